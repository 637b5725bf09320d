#!/usr/bin/env bash
# The OS-free part of the ETW back end, run natively under ASan and UBSan, and then fuzzed.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
flags=(-std=c99 -g "${WARNINGS[@]}" -Wno-unused-function -I"$ROOT")
[ "${TIER:-all}" = quick ] || flags+=("-fsanitize=address,undefined" -fno-sanitize-recover=all)

need native gcc cc || exit
for name in schedules corners proof raw_records; do
    quietly "$name" cc "${flags[@]}" "$SUITE/$name.c" -o "$OUT/$name" && tests "$name" "$OUT/$name"
done
[ "${TIER:-all}" = all ] || exit 0

if need fuzz_events "clang libclang-rt-dev" clang &&
    quietly fuzz_events clang "${flags[@]}" -O1 -fsanitize=fuzzer "$SUITE/fuzz_events.c" -o "$OUT/fuzz"; then
    check fuzz_events "$OUT/fuzz" -seed=1 -runs="${FUZZ_RUNS:-20000}" -max_len=2048 -len_control=0 -timeout=10 \
        -artifact_prefix="$OUT/"
fi

#!/usr/bin/env bash
# The OS-free part of the ETW back end, run natively under ASan and UBSan.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
flags=(-std=c99 -g -O1 "${WARNINGS[@]}" -Wno-unused-function -I"$ROOT" -fno-sanitize-recover=all)

for name in schedules corners watermark raw_records; do
    quietly "$name" cc "${flags[@]}" -fsanitize=address,undefined "$SUITE/$name.c" -o "$OUT/$name" &&
        tests "$name" "$OUT/$name"
done

if need fuzz_events "clang libclang-rt-dev" clang &&
    quietly fuzz_events clang "${flags[@]}" -fsanitize=fuzzer,address,undefined "$SUITE/fuzz_events.c" -o "$OUT/fuzz"; then
    check fuzz_events "$OUT/fuzz" -seed=1 -runs="${FUZZ_RUNS:-100000}" -max_len=2048 -len_control=0 -timeout=10 \
        -artifact_prefix="$OUT/"
fi

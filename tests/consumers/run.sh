#!/usr/bin/env bash
# The summary and the capture: each *_test.c under ASan and UBSan and under Wine, then the fuzzer, for FUZZ_SECONDS.
# run.sh [TOPICS [PART-OF-A-TEST'S-NAME]] runs only those, without sanitizers, as in run.sh "self gaps".
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

FLAGS=(-std=c99 "${WARNINGS[@]}" -I"$ROOT")
read -ra TOPICS <<<"${1:-$(basename -s _test.c "$SUITE"/*_test.c | xargs)}"
ONLY_TEST=${2:-}
REACH_INSIDE=" damage memory short_way " # these compile the implementation themselves; the others share one object

# run_topics PREFIX EXTENSION COMPILER FLAG...: RUNNER starts each program.
run_topics() {
    local topic compile=("${@:3}" "${FLAGS[@]}") object=$OUT/library$2.o library
    quietly "${1}library" "${compile[@]}" -x c -DPMCTRACE_IMPLEMENTATION -c "$ROOT/pmctrace.h" -o "$object" || return
    for topic in "${TOPICS[@]}"; do
        library=(-DPMCTRACE__IMPLEMENTED "$object")
        [[ $REACH_INSIDE != *" $topic "* ]] || library=()
        quietly "$1$topic" "${compile[@]}" "$SUITE/${topic}_test.c" "${library[@]}" -o "$OUT/$topic$2" &&
            tests "$1$topic" "${RUNNER[@]}" "$OUT/$topic$2" ${ONLY_TEST:+"$ONLY_TEST"}
    done
}

need native gcc cc || exit
RUNNER=(env LOCPATH="$OUT/locales")
if [ "${TIER:-all}" = quick ] || [ $# -gt 0 ]; then
    run_topics "" "" cc -DWITHOUT_LOCALES
    exit 0
fi

if need locale locales localedef && [ ! -d "$OUT/locales/de_DE.UTF-8" ]; then
    mkdir -p "$OUT/locales"
    localedef -i de_DE -f UTF-8 "$OUT/locales/de_DE.UTF-8" 2>/dev/null || echo "missing locale: locales"
fi
run_topics "" "" cc -g -fsanitize=address,undefined -fno-sanitize-recover=all

if use_wine windows; then
    RUNNER=(env LC_ALL=C.UTF-8 wine)
    run_topics windows/ .exe x86_64-w64-mingw32-gcc -static
fi

if need reader_fuzz "clang libclang-rt-dev" clang; then
    mkdir -p "$OUT/corpus"
    cp "$SUITE"/*.pmc "$OUT/corpus"
    quietly reader_fuzz clang "${FLAGS[@]}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        "$SUITE/reader_fuzz.c" -o "$OUT/reader_fuzz" &&
        check reader_fuzz "$OUT/reader_fuzz" -seed=1 -max_total_time="${FUZZ_SECONDS:-10}" -max_len=16384 -timeout=30 \
            -rss_limit_mb=1024 -malloc_limit_mb=64 -artifact_prefix="$OUT/" "$OUT/corpus"
fi

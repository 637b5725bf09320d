#!/bin/bash
# The summary and the capture: each *_test.c under ASan and UBSan and under Wine, then the fuzzer.
# FUZZ_SECONDS sets how long that runs.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

FLAGS=(-std=c99 "${WARNINGS[@]}" -I"$ROOT")

if need locale locales localedef && [ ! -d "$OUT/locales/de_DE.UTF-8" ]; then
    mkdir -p "$OUT/locales"
    localedef -i de_DE -f UTF-8 "$OUT/locales/de_DE.UTF-8" 2>/dev/null || echo "missing locale: locales"
fi

if need native gcc gcc; then
    for source in "$SUITE"/*_test.c; do
        name=$(basename "$source" _test.c)
        quietly "$name" gcc "${FLAGS[@]}" -g -fsanitize=address,undefined -fno-sanitize-recover=all "$source" \
            -o "$OUT/$name" && tests "$name" env LOCPATH="$OUT/locales" "$OUT/$name"
    done
fi

if use_wine windows; then
    for source in "$SUITE"/*_test.c; do
        name=$(basename "$source" _test.c)
        quietly "windows/$name" x86_64-w64-mingw32-gcc "${FLAGS[@]}" -static "$source" -o "$OUT/$name.exe" &&
            tests "windows/$name" env LC_ALL=C.UTF-8 wine "$OUT/$name.exe"
    done
fi

if need reader_fuzz "clang libclang-rt-dev" clang; then
    mkdir -p "$OUT/corpus"
    cp "$SUITE"/*.pmc "$OUT/corpus"
    quietly reader_fuzz clang "${FLAGS[@]}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        "$SUITE/reader_fuzz.c" -o "$OUT/reader_fuzz" &&
        check reader_fuzz "$OUT/reader_fuzz" -seed=1 -max_total_time="${FUZZ_SECONDS:-10}" -max_len=3000 -timeout=30 \
            -rss_limit_mb=1024 -malloc_limit_mb=64 -artifact_prefix="$OUT/" "$OUT/corpus"
fi

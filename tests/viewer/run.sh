#!/usr/bin/env bash
# pmcview, built with ASan and UBSan, and then its Windows build under Wine. The quick tier has a plain build only.
#   run.sh [PATTERN]   only the tests whose names match, such as linux/hot or windows/
# shellcheck disable=SC2317 # quietly calls the builds
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/viewer/expect.sh
. "$SUITE/expect.sh"
# shellcheck source=tests/viewer/subject.sh
. "$SUITE/subject.sh"

ONLY=${1:-.}
SKIPPED=77 # a test exits with this, after saying why
COMPILE=(-std=c99 -O1 -g "${WARNINGS[@]}" -I"$ROOT")
mapfile -t SOURCES < <(find "$ROOT/examples/pmcview" -name page -prune -o -name '*.c' -print)
SANITIZE="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
export LC_ALL=C.UTF-8 ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99
export LSAN_OPTIONS=use_stacks=0:use_registers=0 # once main has returned, a stale pointer must not hide a leak
unset DEBUGINFOD_URLS

run_test() {
    local name=$1 folder=$OUT/scratch/$1 output
    rm -rf "$folder" && mkdir -p "$folder"
    output=$(cd "$folder" && { "$2"; exit 0; } 2>&1)
    case $? in
    0) echo "ok $name" ;;
    "$SKIPPED") echo "skip $name: $output" ;;
    *) printf '%s\n' "  ${output//$'\n'/$'\n'  }" "FAIL $name" ;;
    esac
}

# run_topics SYSTEM TOPIC...: every function test_* of each test_TOPIC.sh.
run_topics() {
    local topic test
    for topic in "${@:2}"; do (
        # shellcheck source=/dev/null
        . "$SUITE/test_$topic.sh"
        for test in $(compgen -A function test_); do
            [[ ! $1/$topic/${test#test_} =~ $ONLY ]] || run_test "$1/$topic/${test#test_}" "$test"
        done
    ); done
}

# Each source of pmcview is compiled once, for it and for the programs that make and judge captures.
build_plain() {
    local objects=$OUT/objects
    rm -rf "$objects" && mkdir "$objects" &&
        make -C "$ROOT/examples" BUILD="$OUT/plain" "$OUT/plain/pmcview_page.h" &&
        (cd "$objects" && cc "${COMPILE[@]}" -I"$OUT/plain" -c "${SOURCES[@]}") &&
        cc "$objects"/*.o -pthread -o "$OUT/plain/pmcview" && rm "$objects/main.o" &&
        cc "${COMPILE[@]}" "$SUITE/gate_test.c" "$objects"/*.o -pthread -o "$OUT/gate_test" &&
        cc "${COMPILE[@]}" "$SUITE/results_test.c" "$objects"/*.o -pthread -o "$OUT/results_test" &&
        cc "${COMPILE[@]}" "$SUITE/recorded.c" "$objects/library.o" -pthread -o "$OUT/recorded" &&
        cc "${COMPILE[@]}" "$SUITE/forge.c" "$objects/library.o" -pthread -o "$OUT/forge" &&
        cc "${COMPILE[@]}" -Wl,--build-id "$SUITE/workload.c" "$objects/library.o" -pthread -o "$OUT/workload"
}

build_checked() {
    make -C "$ROOT/examples" BUILD="$OUT/checked" CFLAGS="$SANITIZE" \
        LDFLAGS="-Wl,--wrap=exit $SUITE/leak_check.c" pmcview &&
        make -C "$ROOT/examples" BUILD="$OUT/plain" lock_hog
}

build_windows() {
    x86_64-w64-mingw32-gcc "${COMPILE[@]}" -I"$OUT/plain" "${SOURCES[@]}" -o "$OUT/pmcview.exe" &&
        x86_64-w64-mingw32-gcc "${COMPILE[@]}" "$SUITE/modelled_tool.c" -o "$OUT/modelled_tool.exe"
}

need viewer "gcc make" cc make || exit 0
quietly linux/build build_plain || exit
for name in gate results; do
    [[ ! $name =~ $ONLY ]] || (mkdir -p "$OUT/scratch" && cd "$OUT/scratch" && tests "$name" "$OUT/${name}_test")
done

PORTABLE=(options tree flat frames files baseline follow gaps notes marks seek shares why)
if [ "${TIER:-all}" = quick ]; then
    PMCVIEW=("$OUT/plain/pmcview")
    run_topics linux "${PORTABLE[@]}" counted
    exit
fi

quietly linux/build build_checked || exit
PORTABLE+=(trace)
if need formats nodejs node; then
    if [ -e /usr/share/nodejs/d3-dsv ]; then PORTABLE+=(formats); else echo "missing formats: node-d3-dsv"; fi
fi
PMCVIEW=("$OUT/checked/pmcview")
run_topics linux "${PORTABLE[@]}" counted live
need linux locales localedef && run_topics linux linux
need hot llvm llvm-readobj llvm-objdump llvm-symbolizer && run_topics linux hot symbols
need stacks "clang lld llvm linux-perf" clang ld.lld llvm-objcopy perf && run_topics linux stacks kernel

use_wine windows || exit 0
quietly windows/build build_windows || exit
PMCVIEW=(wine "$OUT/pmcview.exe")
run_topics windows "${PORTABLE[@]}"
need windows/symbols "clang lld llvm" clang lld-link llvm-readobj llvm-objdump || exit 0
run_topics windows windows

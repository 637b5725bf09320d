#!/usr/bin/env bash
# Prints each figure beside its floor or its peer, measured in the same run, and whether its target is met.
#   bench.sh            every group, in about 4 minutes
#   bench.sh GROUP...   those of ALL_GROUPS below
#   bench.sh compile    only checks that the benchmarks compile
# A missed target is reported; the exit status is non-zero only if a benchmark could not be built or run.
# shellcheck disable=SC2317 # quietly calls the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/arm64/guest.sh
. "$ROOT/tests/arm64/guest.sh"

ALL_GROUPS=(none software rdpmc push process marks flight recorder threads arrivals memory idle sampling stacks
    waits tracy arm64 windows consumer capture viewer)
FLAGS=(-std=c99 -O2 "${WARNINGS[@]}" -I"$ROOT")
HOST_CC=("${CC:-cc}" "${FLAGS[@]}")
HOST_CXX=("${CXX:-c++}" -std=c++11 -fno-exceptions "${FLAGS[@]:1}")
WINDOWS_CC=(x86_64-w64-mingw32-gcc -static "${FLAGS[@]}")
# The library is an object of its own, as in a program, so that no call to it is inlined.
LIBRARY=(-x c -DPMCTRACE_IMPLEMENTATION -c)
PAPI=()
"${HOST_CC[@]}" -E -include papi.h -x c /dev/null >/dev/null 2>&1 && PAPI=(-DWITH_PAPI -lpapi)

# Frame pointers are for the row on stacks.
build_linux() {
    "${HOST_CC[@]}" "${LIBRARY[@]}" "$ROOT/pmctrace.h" -o "$OUT/library.o" &&
        "${HOST_CC[@]}" -pthread -fno-omit-frame-pointer "$SUITE/linux.c" "$OUT/library.o" "${PAPI[@]}" -o "$OUT/linux" &&
        "${HOST_CXX[@]}" -c "$SUITE/zones.cpp" -o "$OUT/zones.o" &&
        "${HOST_CC[@]}" -pthread "$SUITE/recorder.c" "$OUT"/{zones,library}.o -o "$OUT/recorder"
}

build_tracy() {
    "${HOST_CXX[@]}" -c "$SUITE/tracy_zones.cpp" -o "$OUT/tracy_zones.o" &&
        "${HOST_CC[@]}" -pthread -DTRACY_ENABLE= "$SUITE/tracy.c" "$ROOT/examples/tracy/TracyClient.c" \
            "$OUT/tracy_zones.o" -o "$OUT/tracy"
}

build_arm64() {
    local papi=()
    [ -d "$GUEST/papi" ] &&
        papi=(-DWITH_PAPI -isystem "$GUEST/papi/usr/include" -L"$GUEST/papi/usr/lib/aarch64-linux-gnu" -lpapi -lpfm)
    build_for_guest arm64 "$SUITE/arm64.c" "${papi[@]}"
}

build_model() {
    [ ! "$OUT/library.obj" -nt "$OUT/library.o" ] || return 0
    "${WINDOWS_CC[@]}" -O1 -r -nostdlib "$ROOT"/tests/windows/model/*.c -o "$OUT/model.o" &&
        "${WINDOWS_CC[@]}" "${LIBRARY[@]}" "$ROOT/pmctrace.h" -o "$OUT/library.obj"
}

# over_model NAME INPUT [ARGUMENT...]: builds NAME.c with one more file or flag, and runs it under Wine.
over_model() {
    quietly "$1/build" "${WINDOWS_CC[@]}" "$SUITE/$1.c" "$2" "$OUT/model.o" -lntdll -o "$OUT/$1.exe" || return
    timeout 900 wine "$OUT/$1.exe" "${@:3}" | tr -d '\r'
    return "${PIPESTATUS[0]}"
}

# beside_example EXAMPLE NAME [LIBRARY]: builds an example, and the benchmark NAME.c that needs it.
beside_example() {
    quietly "$2/build" make -s -C "$ROOT/examples" BUILD="$OUT" "$1" &&
        quietly "$2/build" "${HOST_CC[@]}" "$SUITE/$2.c" "${@:3}" -o "$OUT/$2"
}

run_group() {
    case $1 in
    arm64)
        use_guest arm64 || return 0
        quietly arm64/build build_arm64 && "$ROOT/tests/arm64/boot.sh" "$GUEST/Image" "$OUT/arm64/initrd"
        ;;
    windows) # Of windows.c's rows, only these mean anything without the real ETW.
        use_wine windows || return 0
        quietly model/build build_model && over_model modelled_calls "$OUT/library.obj" &&
            over_model windows -DOVER_MODEL latency recorder
        ;;
    consumer)
        use_wine consumer || return 0
        quietly model/build build_model && over_model modelled_consumer "$OUT/library.obj"
        ;;
    capture)
        beside_example game capture "$OUT/library.o" &&
            quietly capture/game "$OUT/game" --frames 1000 --capture "$OUT/game.pmct" &&
            timeout 900 "$OUT/capture" "$OUT/game.pmct"
        ;;
    viewer) beside_example pmcview viewer && timeout 1200 "$OUT/viewer" "$OUT/pmcview" "$OUT" ;;
    tracy) quietly tracy/build build_tracy && (cd "$OUT" && PMCTRACE_COUNTERS=none timeout 900 ./tracy && rm tracy.pmc) ;;
    push | process | marks | flight | recorder | waits) (cd "$OUT" && timeout 900 ./recorder "$1") ;;
    *) timeout 900 "$OUT/linux" "$1" ;;
    esac
}

check_syntax() {
    "${HOST_CC[@]}" -fsyntax-only "$SUITE"/{linux,recorder,tracy,arm64,capture,viewer}.c &&
        "${HOST_CC[@]}" -fsyntax-only "${PAPI[@]:0:1}" "$SUITE"/{linux,arm64}.c || return
    ! command -v "${HOST_CXX[0]}" >/dev/null || "${HOST_CXX[@]}" -fsyntax-only "$SUITE"/{zones,tracy_zones}.cpp || return
    command -v "${WINDOWS_CC[0]}" >/dev/null || return 0
    "${WINDOWS_CC[@]}" -fsyntax-only "$SUITE"/{windows,modelled_consumer,modelled_calls}.c
}

if [ "$*" = compile ]; then
    check_syntax
    exit
fi
groups=("$@")
[ $# -eq 0 ] && groups=("${ALL_GROUPS[@]}")
for group in "${groups[@]}"; do
    [[ " ${ALL_GROUPS[*]} " == *" $group "* ]] && continue
    echo "bench.sh: there is no group \"$group\"; choose from: ${ALL_GROUPS[*]}" >&2
    exit 2
done

quietly linux/build build_linux || exit
"$OUT/linux" heading
status=0
for group in "${groups[@]}"; do
    run_group "$group" || status=1
done
echo "That took $SECONDS s."
exit "$status"

#!/usr/bin/env bash
# The Windows build of the header under Wine, over the ETW model in model/.
#   run.sh                  every program
#   run.sh PROGRAM [TEST]   one, such as run.sh safeguards wrap. It builds only what is out of date.
# x86/PROGRAM is the 32-bit build, and clang_cl/PROGRAM has the library as clang-cl compiles it.
# PMCTRACE_HEADER_DIR names another header's folder.
# shellcheck disable=SC2317 # quietly calls the functions
# shellcheck source=tests/lib.sh
source "$(dirname "$0")/../lib.sh"

# Wine is so slow to create a thread that the full 100,000 would take minutes.
export PMCTRACE_THREADS=${PMCTRACE_THREADS:-1000}
export LC_ALL=C.UTF-8 # or Wine cannot name a file that is not ASCII

HEADER_DIR=${PMCTRACE_HEADER_DIR:-$ROOT}
[ -z "${PMCTRACE_HEADER_DIR:-}" ] || OUT=$PMCTRACE_HEADER_DIR
FLAGS=(-std=c99 -static -g "${WARNINGS[@]}" -I"$HEADER_DIR")
ETW_IMPORTS='StartTrace|ControlTrace|TraceSetInformation|OpenTrace|ProcessTrace|CloseTrace|TraceEvent|Event(Register|Unregister|Enabled|Write)'

# A name that the model forgot would reach Wine's stubs, which falsely succeed.
imports_no_etw() { ! "${CC%gcc}objdump" -p "$1" | grep -E "\b($ETW_IMPORTS)"; }

# build FILE COMMAND...: makes $BUILD/FILE, unless it is newer than the shared headers and every file in the command.
build() {
    local file=$BUILD/$1 input is_stale=
    for input in "$0" "$SUITE"/{.,..,model,plugin}/*.h "${@:2}"; do
        [ ! -f "$input" ] || [ "$file" -nt "$input" ] || is_stale=1
    done
    [ -z "$is_stale" ] || quietly "windows/${BUILD##*/}/build_$1" "${@:2}" -o "$file"
}

# prepare KIND: starts its Wine, and builds what its programs share. Returns 2 if a tool is missing.
prepare() {
    BUILD=$OUT/$1 CC=x86_64-w64-mingw32-gcc LIBRARY=$OUT/$1/library.o
    mkdir -p "$BUILD"
    if [ "$1" = x86 ]; then
        CC=i686-w64-mingw32-gcc
        use_wine32 windows/x86 || return 2
    else
        use_wine "windows/$1" || return 2
    fi
    LINK=("$CC" "${FLAGS[@]}")
    if [ "$1" = clang_cl ]; then
        # With _MSC_VER the header has other atomics, and an exit hook that has to survive the removal of unused data.
        need windows/clang_cl "clang lld" clang ld.lld || return 2
        LINK=(clang --target=x86_64-w64-mingw32 -fuse-ld=lld "-Wl,--gc-sections" "${FLAGS[@]}"
            -L"$(dirname "$("$CC" -print-libgcc-file-name)")" "$SUITE/wine/microsofts_runtime.c")
        build library.o "${CLANG_CL[@]}" /O2 /GS- /Zl /DPMCTRACE_IMPLEMENTATION /c /Tc "$HEADER_DIR/pmctrace.h" || return
    else
        build library.o "${LINK[@]}" "${OPTIMISE:--O2}" -DPMCTRACE_IMPLEMENTATION -c -x c "$HEADER_DIR/pmctrace.h" &&
            build plugin.dll "${LINK[@]}" -shared -DLIBRARY_IS_LINKED "$SUITE/plugin/plugin.c" "$LIBRARY" || return
    fi
    build model.o "$CC" "${FLAGS[@]}" -O1 -r -nostdlib "$SUITE"/model/*.c
}

run_program() {
    local name=$1 kind=${BUILD##*/}/ library=(-DLIBRARY_IS_LINKED "$LIBRARY") model=("$BUILD/model.o" -lntdll)
    local sources=("$SUITE/$name.c")
    case $name in
    no_etw) sources=("$SUITE/wine/no_etw.c") model=() ;;
    leaks | guest | record_again | stuck_consumer) library=() ;;
    live) sources+=("$SUITE/wine/live_over_model.c") library=() ;;
    esac
    [ "${#library[@]}" -gt 0 ] || [ "$BUILD/$name.exe" -nt "$LIBRARY" ] || rm -f "$BUILD/$name.exe"
    build "$name.exe" "${LINK[@]}" "${sources[@]}" "${library[@]}" "${model[@]}" || return
    [ "$name" = no_etw ] || quietly "windows/imports_of_$name" imports_no_etw "$BUILD/$name.exe" || return
    tests "windows/${kind#x64/}$name" wine "$BUILD/$name.exe" "${@:2}" || return
    [ "$name" != live ] || MACHINE=no_pmu tests windows/live_without_a_pmu wine "$BUILD/live.exe" "${@:2}"
}

# run_programs KIND NAME...: some at a time, since much of their time is spent waiting for deliveries.
run_programs() (
    prepare "$1" || exit $(($? == 1))
    for name in "${@:2}"; do
        [ "$(jobs -rp | wc -l)" -lt $((4 * $(nproc))) ] || wait -n
        run_program "$name" >"$BUILD/$name.log" &
    done
    wait
    for name in "${@:2}"; do cat "$BUILD/$name.log"; done | tee "$BUILD/all.log"
    ! grep -aq '^FAIL ' "$BUILD/all.log"
)

if [ $# -gt 0 ]; then
    kind=$(dirname "$1")
    prepare "${kind/./x64}" || exit $(($? == 1))
    run_program "${1##*/}" "${@:2}"
    exit
fi

names=(no_etw) status=0
for source in "$SUITE"/*.c; do names+=("$(basename "$source" .c)"); done
run_programs x64 "${names[@]}" || status=1
run_programs clang_cl exact lifetime recorder || status=1
run_programs x86 exact proof wide_machines stacks recorder dlls killed labels publishing thread_names plain_zones no_etw || status=1
exit $status

#!/usr/bin/env bash
# The Windows build of the header under Wine, over the ETW model in model/.
# Usage: run.sh [PROGRAM [TEST]], such as run.sh safeguards wrap. PMCTRACE_HEADER_DIR names another header's folder.
# The PROGRAM clang_cl runs some of the others against the library as clang-cl compiles it.
# shellcheck source=tests/lib.sh
source "$(dirname "$0")/../lib.sh"
use_wine windows || exit 0

# Wine is so slow to create a thread that the full 100,000 would take minutes.
export PMCTRACE_THREADS=${PMCTRACE_THREADS:-2000}

HEADER_DIR=${PMCTRACE_HEADER_DIR:-$ROOT}
CC=(x86_64-w64-mingw32-gcc -std=c99 -static "${WARNINGS[@]}" -I"$HEADER_DIR")
[ -z "${PMCTRACE_HEADER_DIR:-}" ] || OUT=$PMCTRACE_HEADER_DIR
MODEL=("$OUT/model.o" -lntdll)
ETW_IMPORTS='StartTrace|ControlTrace|TraceSetInformation|OpenTrace|ProcessTrace|CloseTrace|TraceEvent|Event(Register|Unregister|Enabled|Write)'

# A name that the model forgot would reach Wine's stubs, which falsely succeed.
# shellcheck disable=SC2317 # quietly calls it
imports_no_etw() { ! x86_64-w64-mingw32-objdump -p "$1" | grep -E "\b($ETW_IMPORTS)"; }

# With _MSC_VER the header has other atomics, and another exit hook, which has to survive the removal of unused data.
run_clang_cl() {
    local name status=0 link=(clang --target=x86_64-w64-mingw32 -fuse-ld=lld "-Wl,--gc-sections" "${CC[@]:1}")
    need windows/clang_cl "clang lld" clang ld.lld || return 0
    quietly windows/clang_cl/build "${CLANG_CL[@]}" /O2 /GS- /Zl /DPMCTRACE_IMPLEMENTATION /TC /c /Fo"$OUT/library.obj" \
        -- "$HEADER_DIR/pmctrace.h" || return
    for name in exact lifetime tickets; do
        quietly "windows/clang_cl/build_$name" "${link[@]}" -L"$(dirname "$("${CC[0]}" -print-libgcc-file-name)")" \
            -DLIBRARY_IS_LINKED "$SUITE/$name.c" "$SUITE/wine/microsofts_runtime.c" "$OUT/library.obj" "${MODEL[@]}" \
            -o "$OUT/clang_cl_$name.exe" &&
            tests "windows/clang_cl/$name" wine "$OUT/clang_cl_$name.exe" || status=1
    done
    return "$status"
}

run_program() {
    local name=$1 source=$SUITE/$1.c link=(-DLIBRARY_IS_LINKED "$OUT/library.o" "${MODEL[@]}")
    case $name in
    clang_cl) run_clang_cl; return ;;
    no_etw) source=$SUITE/wine/no_etw.c link=() ;;
    unload) quietly "windows/build_plugin" "${CC[@]}" -shared "$SUITE/plugin/plugin.c" "${MODEL[@]}" -o "$OUT/plugin.dll" ;;
    leaks) link=("${MODEL[@]}") ;;
    live) link=("$SUITE/wine/live_over_model.c" "${MODEL[@]}") ;;
    esac
    quietly "windows/build_$name" "${CC[@]}" "$source" "${link[@]}" -o "$OUT/$name.exe" || return
    [ "$name" = no_etw ] || quietly "windows/imports_of_$name" imports_no_etw "$OUT/$name.exe" || return
    tests "windows/$name" wine "$OUT/$name.exe" "${@:2}"
}

quietly windows/build_model "${CC[@]}" -O2 -r -nostdlib "$SUITE"/model/*.c -o "$OUT/model.o" || exit 1
quietly windows/build_library "${CC[@]}" -O2 -DPMCTRACE_IMPLEMENTATION -c -x c "$HEADER_DIR/pmctrace.h" -o "$OUT/library.o" || exit 1
if [ $# -gt 0 ]; then
    run_program "$@"
    exit
fi

# Side by side, since most of their time is spent waiting for deliveries.
names=(clang_cl no_etw) jobs=() status=0
for source in "$SUITE"/*.c; do names+=("$(basename "$source" .c)"); done
for name in "${names[@]}"; do
    run_program "$name" >"$OUT/$name.log" &
    jobs+=($!)
done
for i in "${!names[@]}"; do
    wait "${jobs[i]}" || status=1
    cat "$OUT/${names[i]}.log"
done
exit $status

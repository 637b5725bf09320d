# Part of run.sh: one way to call each compiler, and to run what it built.
# shellcheck shell=bash

IMPLEMENT=-DPMCTRACE_IMPLEMENTATION
OLD_GLIBC=$ROOT/build/conda/sysroot_linux-64/x86_64-conda-linux-gnu/sysroot

# with COMPILER STANDARD ARGUMENT...: warnings are errors. Sources follow the standard's language.
with() {
    local compiler=$1 standard=$2 language=c plus=gcc flags=("${WARNINGS[@]}" -I"$ROOT")
    shift 2
    [[ $standard != c++* ]] || language=c++ plus=g++
    flags+=(-std="$standard" -x "$language" "$@")
    case $compiler in
    gcc) "$plus" "${flags[@]}" ;;
    clang) "clang${language#c}" "${flags[@]}" ;;
    mingw) "x86_64-w64-mingw32-$plus" "${flags[@]}" ;;
    mingw_x86) "i686-w64-mingw32-$plus" "${flags[@]}" ;;
    musl) musl-gcc "${flags[@]}" ;;
    old_glibc) clang --sysroot="$OLD_GLIBC" --gcc-toolchain=/usr -static-libgcc -Qunused-arguments "${flags[@]}" ;;
    linux_arm64) aarch64-linux-gnu-gcc "${flags[@]}" ;;
    linux_x86) clang --target=i686-linux-gnu -nostdlibinc -isystem /usr/i686-linux-gnu/include "${flags[@]}" ;;
    windows_*) clang --target="${compiler#windows_}-w64-mingw32" -nostdlibinc -isystem "$MINGW_INCLUDE" "${flags[@]}" ;;
    clang_cl)
        "${CLANG_CL[@]}" -Wvla -Wgnu -Wshadow -Wconversion -Wsign-conversion /Zs /I"$ROOT" \
            "$([ $language = c ] && echo /TC || echo "/TP")" "/std:${standard/c99/c11}" "${@:1:$#-1}" -- "${@: -1}"
        ;;
    esac
}

# compiles COMPILER STANDARD FLAG...: every call, with the implementation.
compiles() {
    local output=(-c -o /dev/null)
    [ "$1" != clang_cl ] || output=()
    with "$@" "$IMPLEMENT" "${output[@]}" "$SUITE/every_call.c"
}

# after COMPILER STANDARD TEXT [LATER]: that, with some text before the header, and perhaps some after it.
after() {
    printf '%b\n#include "every_call.c"\n%b\n' "$3" "${4:-}" | with "$1" "$2" "$IMPLEMENT" -I"$SUITE" -fsyntax-only -
}

# runs COMPILER PROGRAM
runs() {
    local status=0 loader=()
    case $1 in
    mingw*) loader=(wine) ;;
    old_glibc) loader=("$OLD_GLIBC/lib64/ld-linux-x86-64.so.2" --library-path "$OLD_GLIBC/lib64") ;;
    esac
    timeout 120 "${loader[@]}" "./$2" || status=$?
    [ "$status" -eq 0 ] || ! echo "exit status $status"
}

# library COMPILER: makes library_COMPILER.o, the implementation with no switch, once in a run.
library() { (flock 9 && { [ -e "library_$1.o" ] || with "$1" c99 -c "$SUITE/library.c" -o "library_$1.o"; }) 9>"$1.lock"; }

# works COMPILER NAME FLAG...: every call, linked with that object and those flags alone.
works() {
    library "$1" && with "$1" c99 "${@:3}" "$SUITE/every_call.c" -x none "library_$1.o" -o "$1_$2.exe" && runs "$1" "$1_$2.exe"
}

#!/usr/bin/env bash
# stand_in.sh NAME ARGUMENT...: plays the Windows program NAME for build.bat, and notes the call in $STAND_IN_LOG.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
echo "$*" >>"$STAND_IN_LOG"
name=$1
shift

# clang-cl judges the options and the source; MinGW then builds what was asked for.
play_cl() {
    local argument before_link=() translated=() linking=
    for argument; do
        [ "$argument" = /link ] && linking=1
        [ -n "$linking" ] || before_link+=("$argument")
        case $argument in
        /Fe* | /Fo*.obj) translated+=(-o "${argument#/F?}") ;;
        /c) translated+=(-c) ;;
        /LD) translated+=(-shared) ;;
        /INCREMENTAL:*) ;;
        /[ID]*) translated+=("-${argument#/}") ;;
        /*) ;;
        *.lib) translated+=("-l${argument%.lib}") ;;
        *) translated+=("$argument") ;;
        esac
    done
    "${CLANG_CL[@]}" /Zs -Wno-unused-command-line-argument "${before_link[@]}" &&
        x86_64-w64-mingw32-gcc -static "${translated[@]}"
}

# For speed, with no optimisation and no vector intrinsics: other suites try those. With STAND_IN_KEEP, only the tests
# like that keep the program that was built for them.
play_gcc() {
    local test
    [ "$1" != -dumpmachine ] || exec printf '%s\r\n' "${STAND_IN_TRIPLE:-x86_64-w64-mingw32}"
    x86_64-w64-mingw32-gcc -Werror "$@" -O0 -g0 -pipe -D_X86INTRIN_H_INCLUDED ${STAND_IN_FLAG:+"$STAND_IN_FLAG"} || return
    test=$(grep -oE 'build/(consumers|windows)_\w+\.exe' <<<"$*") || return 0
    [[ $test =~ ${STAND_IN_KEEP:-.} ]] || cp "$OUT/empty.exe" "$test"
}

case $name in
gcc) play_gcc "$@" ;;
clang) clang --target=x86_64-w64-mingw32 -Werror -L"$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")" "$@" ;;
cl) play_cl "$@" ;;
vswhere) printf '%s' "${STAND_IN_STUDIO:+$STAND_IN_STUDIO$'\r\n'}" ;;
fltmc) [ -n "${STAND_IN_ELEVATED:-}" ] ;;
*) exit 99 ;;
esac

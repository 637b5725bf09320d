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

case $name in
gcc) x86_64-w64-mingw32-gcc -Werror "$@" -O0 -g0 ${STAND_IN_FLAG:+"$STAND_IN_FLAG"} ;; # other suites try -O2
clang) clang --target=x86_64-w64-mingw32 -Werror -L"$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")" "$@" ;;
cl) play_cl "$@" ;;
vswhere) printf '%s' "${STAND_IN_STUDIO:+$STAND_IN_STUDIO$'\r\n'}" ;;
fltmc) [ -n "${STAND_IN_ELEVATED:-}" ] ;;
*) exit 99 ;;
esac

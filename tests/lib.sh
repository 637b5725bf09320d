# Sourced by each suite's run.sh. A suite prints "ok NAME", "FAIL NAME", "skip NAME: why" (the machine or the
# recordings lack something that cannot be installed) or "missing NAME: PACKAGES". With CI=true the last is a failure,
# and so is a skip that expected_skips.txt does not list. With TIER=quick a suite uses only a C compiler and make.
# shellcheck shell=bash disable=SC2034

SUITE=$(cd "$(dirname "$0")" && pwd)
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
OUT=$ROOT/build/tests/$(basename "$SUITE")
WARNINGS=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
MINGW_INCLUDE=/usr/share/mingw-w64/include
# Microsoft's dialect without its SDK: MinGW's headers want a GNU version, and clash with clang's own <intrin.h>.
CLANG_CL=(clang --driver-mode=cl /W4 /WX -Xclang -fgnuc-version=12.2 /D__INTRIN_H /imsvc "$MINGW_INCLUDE")
export PMCTRACE_DATA=${PMCTRACE_DATA:-$ROOT/../shared/data}
mkdir -p "$OUT"

# need NAME PACKAGES COMMAND...: whether every command is installed; says what to install if not.
need() {
    local name=$1 packages=$2 command
    for command in "${@:3}"; do
        command -v "$command" >/dev/null || { echo "missing $name: $packages"; return 1; }
    done
}

# need_from_conda NAME PACKAGE[=VERSION]: for a tool that Debian lacks. Puts it in build/conda/PACKAGE, once.
need_from_conda() {
    local folder=$ROOT/build/conda/${2%%=*} output=
    [ ! -e "$folder/complete" ] || return 0
    command -v micromamba >/dev/null && rm -rf "$folder" &&
        output=$(micromamba create -y -q -p "$folder" --override-channels -c conda-forge "$2" 2>&1) &&
        touch "$folder/complete" && return
    [ -z "$output" ] || tail -n 5 <<<"$output" | sed 's/^/  /'
    echo "missing $1: ($2, which is fetched from conda-forge if micromamba is on the PATH)"
    return 1
}

# quietly NAME COMMAND...: a step that is no test in itself, such as a build. Only a failure is reported.
quietly() {
    local output
    output=$("${@:2}" 2>&1) && return
    tail -n 40 <<<"$output" | sed 's/^/  /'
    echo "FAIL $1"
    return 1
}

# check NAME COMMAND...: one test, which passes if the command does.
check() { quietly "$@" && echo "ok $1"; }

# tests NAME COMMAND...: runs a program built on check.h, and puts NAME before the names of its tests.
tests() {
    local output status=0
    output=$(timeout -k 5 "${TEST_SECONDS:-600}" "${@:2}" 2>&1) || status=$?
    tr -d '\r' <<<"$output" | sed -E "s,^(ok|FAIL|skip) ,\\1 $1/,"
    if ! grep -qE '^(ok|FAIL|skip) ' <<<"$output" || { [ "$status" -ne 0 ] && ! grep -q '^FAIL ' <<<"$output"; }; then
        echo "FAIL $1: exit status $status"
    fi
    return "$status"
}

# shellcheck source=tests/wine.sh
. "$ROOT/tests/wine.sh"

# Sourced by each suite's run.sh. A suite prints "ok NAME", "FAIL NAME", "skip NAME: why" (the machine or the
# recordings lack something that cannot be installed) or "missing NAME: PACKAGES" (a failure when CI=true).
# shellcheck shell=bash disable=SC2034

SUITE=$(cd "$(dirname "$0")" && pwd)
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
OUT=$ROOT/build/tests/$(basename "$SUITE")
WARNINGS=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
export PMCTRACE_DATA=${PMCTRACE_DATA:-$ROOT/../shared/data}
mkdir -p "$OUT"

# need NAME PACKAGES COMMAND...: whether every command is installed; says what to install if not.
need() {
    local name=$1 packages=$2 command
    for command in "${@:3}"; do
        command -v "$command" >/dev/null || { echo "missing $name: $packages"; return 1; }
    done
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

# use_wine NAME: sets up the Wine prefix that the suites share, if Wine and MinGW are installed.
use_wine() {
    need "$1" "wine wine64 gcc-mingw-w64-x86-64" wine x86_64-w64-mingw32-gcc || return 1
    export WINEPREFIX=$ROOT/build/wine WINEDEBUG=-all
    export WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d'
    [ -f "$WINEPREFIX/system.reg" ] || flock "$ROOT/build" -c 'timeout 300 wineboot -i' >/dev/null 2>&1
}

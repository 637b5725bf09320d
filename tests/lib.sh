# Sourced by each suite's run.sh. A suite prints "ok NAME", "FAIL NAME", "skip NAME: why" (the machine or the
# recordings lack something that cannot be installed) or "missing NAME: PACKAGES" (a failure when CI=true).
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

# Wine's server quits soon after its last program, and one that starts just then fails with "Connection reset by peer".
# So an idle cmd keeps the server up until this suite exits. It may itself start at such a moment, and then tries again.
# rundll32 starts Wine's desktop, which lasts as long: if a test started it, it would hold that test's output open.
keep_wine_up() {
    local log=$OUT/wine.log deadline=$((SECONDS + 300))
    rm -f "$log" && touch "$log" # a new file, since the last run may still write to the old one
    {
        for _ in 1 2 3; do
            wine cmd < <(echo "rundll32 & echo Wine is up." && exec tail --pid=$$ -s 0.2 -f /dev/null) && break
        done
        echo "Wine is down."
    } </dev/null >>"$log" 2>&1 &
    disown # or a suite's "wait" would wait for it
    until grep -aqE 'Wine is (up|down)' "$log" || [ "$SECONDS" -gt "$deadline" ]; do sleep 0.1; done
    grep -aq 'Wine is up' "$log" || ! cat "$log"
}

# Debian's Wine reserves no addresses, so a start dies now and then, when Linux puts the heap at random on a page
# that Windows has at a fixed place. This puts a wine without that randomisation first on the PATH.
fix_wines_addresses() {
    local wrapper=$ROOT/build/tests/bin/wine real
    real=$(command -v wine)
    [ "$real" != "$wrapper" ] && setarch -R true 2>/dev/null || return 0
    mkdir -p "${wrapper%/*}"
    printf '#!/usr/bin/env bash\nexec setarch -R %q "$@"\n' "$real" >"$wrapper.$BASHPID"
    chmod +x "$wrapper.$BASHPID" && mv "$wrapper.$BASHPID" "$wrapper" && PATH=${wrapper%/*}:$PATH
}

# use_wine NAME: starts Wine in the prefix that the suites share, if Wine and MinGW are installed.
use_wine() {
    need "$1" "wine wine64 gcc-mingw-w64-x86-64" wine x86_64-w64-mingw32-gcc || return 1
    export WINEPREFIX=$ROOT/build/wine WINEDEBUG=-all
    export WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d'
    fix_wines_addresses
    [ -n "${WINE_IS_UP:-}" ] || { LC_ALL=C.UTF-8 quietly "$1/start_wine" keep_wine_up && WINE_IS_UP=1; }
}

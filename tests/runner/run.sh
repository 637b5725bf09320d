#!/usr/bin/env bash
# The runner itself, over made-up suites and a stand-in for apt: a runner that missed a failure would hide them all.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

TREE=$OUT/tree
rm -rf "$TREE"
mkdir -p "$TREE/tests" "$TREE/bin"
cp "$ROOT"/tests/{run.sh,lib.sh,Makefile} "$TREE/tests"
printf '%s\n' '# comment' present absent 'elsewhere bash' >"$TREE/tests/packages.txt"

script() {
    mkdir -p "$(dirname "$TREE/$1")"
    printf '#!/usr/bin/env bash\n%s\n' "$2" >"$TREE/$1"
    chmod +x "$TREE/$1"
}

# shellcheck disable=SC2016 # the scripts expand these
{
    script bin/id 'echo "${STAND_IN_USER:-1000}"'
    script bin/dpkg-query '[ "${*: -1}" = present ] && echo installed'
    script bin/apt-get 'echo "$*" >>"$(dirname "$0")/apt.log"'
    script bin/x86_64-w64-mingw32-gcc true
    script bin/wine 'echo started >>"$STARTS"; [ "$(wc -l <"$STARTS")" -gt "$RESETS" ] && cat && echo ended >>"$STARTS"'
    script tests/uses_wine/run.sh '. ./lib.sh; use_wine a && use_wine b && check held test -z "$(grep ended "$STARTS")"'
    script tests/crashes/run.sh 'echo "ok a"; printf "half a line"; kill -KILL $$'
}
script tests/passes/run.sh 'echo "ok a"; echo "ok b"; echo "skip c: no PMU"'
script tests/fails/run.sh 'echo "ok a"; echo "FAIL b"'
script tests/gives_up/run.sh 'echo "ok a"; exit 1'
script tests/silent/run.sh 'echo "  nothing"'
script tests/hangs/run.sh 'echo "FAIL a"; exec sleep 600'
script tests/lacks/run.sh 'echo "ok a"; echo "missing b: wine cpio"; echo "missing c: wine"; exit 1'

# runs STATUS LAST_LINE SUITES [VARIABLE=VALUE]...
runs() {
    local status=0 suites
    read -ra suites <<<"$3"
    env PATH="$TREE/bin:$PATH" CI= "${@:4}" "$TREE/tests/run.sh" "${suites[@]}" >"$OUT/output" 2>&1 || status=$?
    cat "$OUT/output"
    # shellcheck disable=SC2053 # it is a pattern
    [ "$status" -eq "$1" ] && [[ $(tail -n 1 "$OUT/output") == $2 ]]
}

names_the_install_line() {
    runs 0 "1 passed, 0 failed" lacks && grep -q 'sudo apt-get install cpio wine$' "$OUT/output" &&
        [ ! -e "$TREE/bin/apt.log" ]
}

installs_only_what_is_absent() {
    runs 0 "2 passed, 0 failed" passes STAND_IN_USER=0 &&
        diff "$TREE/bin/apt.log" <(printf '%s\n' update 'install -y --no-install-recommends absent')
}

make_passes_the_suites_on() {
    env -u MAKEFLAGS -u MAKELEVEL PATH="$TREE/bin:$PATH" CI= make -C "$TREE/tests" SUITES="passes lacks" |
        grep -v ^make | tail -n 1 | grep -x "3 passed, 0 failed"
}

# wine_is_reset TIMES STATUS LAST_LINE: the stand-in fails to start that often.
wine_is_reset() {
    : >"$OUT/starts"
    runs "$2" "$3" uses_wine RESETS="$1" STARTS="$OUT/starts"
}

wine_is_retried_held_and_let_go() {
    wine_is_reset 1 0 "1 passed, 0 failed" || return
    local deadline=$((SECONDS + 60))
    until grep -q ended "$OUT/starts" || [ "$SECONDS" -gt "$deadline" ]; do sleep 0.1; done
    diff "$OUT/starts" <(printf '%s\n' started started ended)
}

# Left alone, the real one is gone within two seconds. Signal 0 only asks whether it is there.
wines_server_outlasts_a_pause() { wine cmd /c exit && sleep 4 && wineserver -k0; }

# A heap of 40 MB, placed at random, would kill a few of these starts.
wine_starts_every_time() {
    GLIBC_TUNABLES=glibc.malloc.top_pad=$((40 << 20)) wine cmd /c 'for /l %i in (1,1,150) do @cmd /c echo started' |
        grep -c ^started | grep -x 150
}

check a_skip_is_no_pass runs 0 "2 passed, 0 failed" passes CI=true
check a_failure_counts runs 1 "3 passed, 1 failed" "fails passes"
check a_crash_fails runs 1 "1 passed, 1 failed" crashes
check an_unexplained_exit_fails runs 1 "1 passed, 1 failed" gives_up
check a_silent_suite_fails runs 1 "0 passed, 1 failed" silent
check a_hang_fails runs 1 "0 passed, [12] failed" hangs SUITE_SECONDS=1
check a_missing_tool_fails_in_ci runs 1 "1 passed, 2 failed" lacks CI=true
check an_unknown_suite_is_refused runs 2 'There is no suite "pases". Choose from: crashes *' pases
check names_the_install_line names_the_install_line
check installs_only_what_is_absent installs_only_what_is_absent
check make_passes_the_suites_on make_passes_the_suites_on
check wine_is_retried_held_and_let_go wine_is_retried_held_and_let_go
check a_wine_that_never_starts_fails wine_is_reset 9 1 "0 passed, 1 failed"
use_wine wine || exit
check wines_server_outlasts_a_pause wines_server_outlasts_a_pause
if setarch -R true 2>/dev/null; then
    check wine_starts_every_time wine_starts_every_time
else
    echo "skip wine_starts_every_time: this machine does not let address randomisation be turned off"
fi

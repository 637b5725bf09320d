#!/usr/bin/env bash
# The runner itself, over made-up suites and a stand-in for apt: a runner that missed a failure would hide them all.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

TREE=$OUT/tree
rm -rf "$TREE"
mkdir -p "$TREE"/{tests,bin,examples,.ci}
cp "$ROOT"/tests/{run.sh,lib.sh,wine.sh,Makefile} "$TREE/tests"
cp "$ROOT/.ci/run" "$TREE/.ci"
printf '%s\n' '# comment' '' '^passes/c: no PMU' ': .*PMCTRACE_DATA' >"$TREE/tests/expected_skips.txt"
printf '%s\n' '# comment' '' present absent 'elsewhere bash' >"$TREE/tests/packages.txt"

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
    for suite in linux consumers attribution viewer; do
        script "tests/$suite/run.sh" 'echo "ok a"; [ "$TIER" = quick ] || echo "ok b"; [ "$TIER" != "$BREAK" ] || exit 3'
    done
    # Each waits for the other, so they end only if they run side by side.
    for suite in left right; do
        script "tests/$suite/run.sh" 'echo "ok lane_${LANE:-1}"; echo >>met
            until [ "$(wc -l <met)" -eq 2 ]; do sleep 0.1; done; echo "ok met"'
    done
}
script tests/passes/run.sh 'echo "ok a"; echo "ok b"; echo "skip c: no PMU"'
script tests/fails/run.sh 'echo "ok a"; echo "FAIL b"'
script tests/gives_up/run.sh 'echo "ok a"; exit 1'
script tests/silent/run.sh 'echo "  nothing"'
script tests/hangs/run.sh 'exec sleep 600'
script tests/skips/run.sh 'echo "ok a"; echo "skip c: no PMU"'
script tests/replays/run.sh 'echo "skip a: nothing in PMCTRACE_DATA"'
script tests/lacks/run.sh 'echo "ok a"; echo "missing b: wine cpio"; echo "missing c: wine"; exit 1'

# ends STATUS LAST_LINE [VARIABLE=VALUE]... COMMAND...: in the made-up tree, and untouched by the run that this is in.
ends() {
    local status=0
    rm -f "$TREE/bin/apt.log"
    (cd "$TREE" && env -i PATH="$TREE/bin:$PATH" "${@:3}") >"$OUT/output" 2>&1 || status=$?
    cat "$OUT/output"
    # shellcheck disable=SC2053 # it is a pattern
    [ "$status" -eq "$1" ] && [[ $(tail -n 1 "$OUT/output") == $2 ]]
}

# runs STATUS LAST_LINE SUITES [VARIABLE=VALUE]...
runs() {
    local suites
    read -ra suites <<<"$3"
    ends "$1" "$2" "${@:4}" tests/run.sh "${suites[@]}"
}

said() { grep -qE -- "$1" "$OUT/output" || ! echo "expected a line like: $1"; }
installed_nothing() { [ ! -e "$TREE/bin/apt.log" ]; }

a_hang_fails() { runs 1 "0 passed, 1 failed" hangs SUITE_SECONDS=1 && said '^FAIL hangs: it ran out of time'; }

an_unlisted_skip_fails_in_ci_alone() {
    runs 0 "1 passed, 0 failed" skips && runs 1 "1 passed, 1 failed" skips CI=true &&
        said '^FAIL skips/c: no PMU.*expected_skips.txt'
}

recordings_that_are_there_must_be_used() {
    runs 0 "0 passed, 0 failed" replays CI=true PMCTRACE_DATA=absent &&
        runs 1 "0 passed, 1 failed" replays CI=true PMCTRACE_DATA=.
}

suites_run_side_by_side_and_print_whole() {
    runs 0 "4 passed, 0 failed" "left right" LANES=2 SUITE_SECONDS=60 && said lane_1 && said lane_2 &&
        said '^Seconds: left [0-9]+, right [0-9]+,' &&
        [ "$(sed -nE 's,^ok (left|right)/.*,\1,p' "$OUT/output" | uniq | wc -l)" -eq 2 ]
}

names_the_install_line() {
    runs 0 "1 passed, 0 failed" "--install lacks" && said 'sudo apt-get install cpio wine$' && installed_nothing
}

make_runs_the_quick_tier_and_names_the_rest() {
    ends 0 "4 passed, 0 failed" STAND_IN_USER=0 make -s -C tests && installed_nothing &&
        said '^Left out: .* the suites crashes fails ' && ! said '^Left out: .*linux' && said 'make -C tests all'
}

make_runs_named_suites_whole() {
    ends 0 "3 passed, 0 failed" STAND_IN_USER=0 make -s -C tests SUITES="linux lacks" && installed_nothing
}

make_all_installs_only_what_is_absent() {
    ends 0 "2 passed, 0 failed" STAND_IN_USER=0 make -s -C tests all SUITES=linux &&
        diff "$TREE/bin/apt.log" <(printf '%s\n' update 'install -y --no-install-recommends absent')
}

# ci_ends STATUS LAST_LINE EXAMPLES_RECIPE [VARIABLE=VALUE]...: over the four suites that have both tiers.
ci_ends() {
    mkdir -p "$TREE/ci"/{tests,examples}
    cp -r "$TREE/.ci" "$TREE/ci"
    cp -r "$TREE"/tests/{*.*,Makefile,linux,consumers,attribution,viewer} "$TREE/ci/tests"
    echo "all: ; $3" >"$TREE/ci/examples/Makefile"
    ends "$1" "$2" "${@:4}" ci/.ci/run
}

every_kind_of_check_can_fail() {
    ends 1 "*" "$OUT/harness" && said '^ok holds$' && said '^skip skips: why$' &&
        [ "$(grep -c '^FAIL fails_' "$OUT/output")" -eq "$(grep -c 'RUN(fails_' "$SUITE/harness.c")" ]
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
check a_missing_tool_fails_in_ci runs 1 "1 passed, 2 failed" lacks CI=true
check an_unknown_suite_is_refused runs 2 'There is no suite "pases". Choose from: attribution *' pases
check an_unknown_tier_is_refused runs 2 'There is no tier "fast". Choose from: *' passes TIER=fast
for test in a_hang_fails an_unlisted_skip_fails_in_ci_alone recordings_that_are_there_must_be_used \
    suites_run_side_by_side_and_print_whole names_the_install_line make_runs_the_quick_tier_and_names_the_rest \
    make_runs_named_suites_whole make_all_installs_only_what_is_absent; do check "$test" "$test"; done
check ci_counts_each_test_once ci_ends 0 "9 passed, 0 failed" true
check ci_fails_with_the_quick_tier ci_ends 1 "9 passed, 4 failed" true BREAK=quick
check ci_fails_with_the_full_tier ci_ends 1 "9 passed, 4 failed" true BREAK=all
check ci_fails_with_the_examples ci_ends 1 "8 passed, 1 failed" false
check ci_fails_with_the_runner ci_ends 1 "1 passed, 2 failed" true LANES=none
quietly harness/build cc -std=c99 "${WARNINGS[@]}" "$SUITE/harness.c" -o "$OUT/harness" &&
    check every_kind_of_check_can_fail every_kind_of_check_can_fail
check wine_is_retried_held_and_let_go wine_is_retried_held_and_let_go
check a_wine_that_never_starts_fails wine_is_reset 9 1 "0 passed, 1 failed"
use_wine wine || exit
check wines_server_outlasts_a_pause wines_server_outlasts_a_pause
if setarch -R true 2>/dev/null; then
    check wine_starts_every_time wine_starts_every_time
else
    echo "skip wine_starts_every_time: this machine does not let address randomisation be turned off"
fi

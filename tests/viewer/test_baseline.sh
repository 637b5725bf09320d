# --baseline and --fail-over on captures with known values. noise_test.c has the statistics.
# shellcheck shell=bash

# forge_run FILE COUNTERS FIELDS [LINE...]: 64 calls of "update" with those fields, then any other lines.
forge_run() { forge "$1" < <(echo "counters $2" && yes "result update $3" | head -n 64 && printf '%s\n' "${@:4}"); }

test_a_regression_fails_past_the_limit() {
    forge_run old.pmc instructions "wall=500 c0=1000" "result dropped wall=9"
    forge_run new.pmc instructions "wall=500 c0=1080" "result added wall=7"
    view new.pmc --baseline old.pmc
    has_row "update instructions 1000 1080 +8.0% 0.5% worse"
    has_row "update 64 wall 500 ns 500 ns +0.0% 50.0% within noise"
    has_row "added 0 > 1 wall - 7 ns - - new"
    has_row "dropped 1 > 0 wall 9 ns - - - gone"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 7.9 --csv a.csv
    has out "worse: FAIL" && has out "FAIL: 1 of 1 figures" && has a.csv update
    view new.pmc --baseline old.pmc --fail-over 8 && has out PASS
    view old.pmc --baseline new.pmc --fail-over 0 && has out better
}

test_each_counter_has_its_documented_noise_floor() {
    local pair
    for pair in {instructions:uk,TotalIssues,branches,page-faults,minor-faults}=0.5 {cycles,major-faults,r01c2}=10.0; do
        forge_run a.pmc "${pair%=*}" c0=1000
        view a.pmc --baseline a.pmc && has_row "update ${pair%=*} 1000 1000 +0.0% ${pair#*=}% within noise"
    done
}

test_a_capture_never_regresses_against_itself() {
    forge a.pmc < <(echo "counters instructions cycles" &&
        awk 'BEGIN { for (; i < 5000; i++) printf "result l%d wall=%d cpu=%d c0=%d c1=%d\n", 40 * rand() ^ 4, 1e9 * rand(), i, 1e9 * rand() ^ 9, i % 2 }')
    view a.pmc --baseline a.pmc --fail-over 0 --fail-on wall --fail-on cpu --fail-on instructions --fail-on cycles
    lacks out 'worse|better'
}

test_results_that_are_not_ok_are_not_averaged_in() {
    forge_run old.pmc instructions c0=1000 "result update status=LOST" "result update status=PARTIAL"
    forge_run new.pmc instructions c0=1000
    view new.pmc --baseline old.pmc && has_row "update instructions 1000 1000 +0.0% 0.5% within noise"
}

test_growth_from_zero_fails_but_a_stray_event_does_not() {
    forge_run old.pmc page-faults c0=0
    forge_run stray.pmc page-faults c0=0 "result update c0=3"
    forge_run new.pmc page-faults c0=1
    view stray.pmc --baseline old.pmc --fail-over 0
    view_exits 1 new.pmc --baseline old.pmc --fail-over 1000
}

test_times_are_judged_when_asked_or_when_alone() {
    forge_run old.pmc instructions "wall=1000 c0=5"
    forge_run new.pmc instructions "wall=2000 c0=5"
    view new.pmc --baseline old.pmc --fail-over 10 && has out "worse, not judged"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 10 --fail-on wall
    forge_run old.pmc "" wall=1000
    forge_run new.pmc "" wall=2000
    view_exits 1 new.pmc --baseline old.pmc --fail-over 10 && has out "Judged: wall."
    forge_run old.pmc "" "wall=1000 cpu=900"
    forge_run new.pmc "" "wall=2000 cpu=900"
    view new.pmc --baseline old.pmc --fail-over 10 && has out "Judged: cpu."
}

test_counters_are_matched_by_name() {
    forge_run old.pmc "branches cycles instructions" "c0=7 c1=9 c2=1000"
    forge_run new.pmc "instructions page-faults branches" "c0=1000 c1=3 c2=7"
    view new.pmc --baseline old.pmc --fail-over 0
    has out "The baseline lacks page-faults." && has out "Only the baseline has cycles."
    refuses "the baseline lacks it" new.pmc --baseline old.pmc --fail-over 0 --fail-on page-faults
}

test_a_run_that_crashed_does_not_pass() {
    forge_run whole.pmc instructions c0=1000 flush "result update c0=1000"
    head -c -1 whole.pmc >cut.pmc
    refuses "cannot judge cut.pmc" cut.pmc --baseline whole.pmc --fail-over 5
    refuses "cannot judge cut.pmc" whole.pmc --baseline cut.pmc --fail-over 5
    view cut.pmc --baseline whole.pmc && has out "within noise"
}

test_a_check_that_compares_nothing_does_not_pass() {
    forge_run new.pmc instructions c0=1000
    forge_run other.pmc cycles c0=1000
    forge unrelated.pmc <<<$'counters instructions\nmachine another\nresult draw c0=5'
    refuses "share no counter" new.pmc --baseline other.pmc --fail-over 5
    refuses "no label has enough OK calls" new.pmc --baseline unrelated.pmc --fail-over 5
    view new.pmc --baseline unrelated.pmc && has out "or in another way: another"
}

test_filters_apply_to_both_sides() {
    forge_run old.pmc instructions c0=1000 "result load c0=1000 tag=1"
    forge_run new.pmc instructions c0=1000 "result load c0=2000 tag=1"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5
    view new.pmc --baseline old.pmc --fail-over 5 --tag 0 && lacks out load
}

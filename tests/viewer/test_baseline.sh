# --baseline and --fail-over on captures with known values. gate_test.c has the statistics.
# shellcheck shell=bash

# cannot_judge REASON ARGUMENT...
cannot_judge() { view_exits 2 "${@:2}" --fail-over 5 && matches out "^INCONCLUSIVE: .*$1"; }

# forge_run FILE COUNTERS FIELDS [LINE...]: 64 calls of "update" with those fields, then any other lines.
forge_run() { forge "$1" < <(echo "counters $2" && yes "result update $3" | head -n 64 && printf '%s\n' "${@:4}"); }

test_a_regression_fails_past_the_limit() {
    forge_run old.pmc instructions "wall=500 c0=1000" "result dropped wall=9"
    forge_run new.pmc instructions "wall=500 c0=1080" "result added wall=7"
    view new.pmc --baseline old.pmc
    has_row "update instructions call 1000 1080 +8.0% 0.5% 64 worse"
    has_row "update wall call 500 ns 500 ns +0.0% 50.0% 64 within noise"
    has_row "added wall call - 7 ns - - 0 > 1 new"
    has_row "dropped wall call 9 ns - - - 1 > 0 gone"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 7.9 --csv a.csv
    has out "worse: FAIL" && has out "FAIL: the work grew by more than 7.9% and" && has a.csv update
    view new.pmc --baseline old.pmc --fail-over 8 && has out PASS && has out "There are no frames"
    has out 'could have seen is +8.0% of instructions per call in "update"'
    view old.pmc --baseline new.pmc --fail-over 0 && has out better
}

test_each_counter_has_its_documented_noise_floor() {
    local pair
    for pair in {instructions:uk,TotalIssues,branches,page-faults,minor-faults}=0.5 {cycles,major-faults,r01c2}=10.0; do
        forge_run a.pmc "${pair%=*}" c0=1000
        view a.pmc --baseline a.pmc && has_row "update ${pair%=*} call 1000 1000 +0.0% ${pair#*=}% 64 within noise"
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
    view new.pmc --baseline old.pmc && has_row "update instructions call 1000 1000 +0.0% 0.5% 64 within noise"
    view_exits 2 new.pmc --baseline old.pmc --fail-over 5 && has out "INCONCLUSIVE: 0 results of this run and 2 of"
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
    view new.pmc --baseline old.pmc --fail-over 10 && has out "worse, not judged" && has out "--fail-on wall would"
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
    has out "Only this run has page-faults." && has out "Only the baseline has cycles."
    refuses "not every file has it" new.pmc --baseline old.pmc --fail-over 0 --fail-on page-faults
}

test_a_run_that_crashed_does_not_pass() {
    forge_run whole.pmc instructions c0=1000 flush "result update c0=1000"
    head -c -1 whole.pmc >cut.pmc
    cannot_judge "cut.pmc is incomplete" cut.pmc --baseline whole.pmc
    cannot_judge "cut.pmc is incomplete" whole.pmc --baseline cut.pmc
    view cut.pmc --baseline whole.pmc && has out "within noise"
}

test_a_check_that_compares_nothing_does_not_pass() {
    forge_run new.pmc instructions c0=1000
    forge_run other.pmc cycles c0=1000
    forge unrelated.pmc <<<$'counters instructions\nmachine another\nresult draw c0=5'
    cannot_judge "share no counter" new.pmc --baseline other.pmc
    cannot_judge "no label has enough OK calls" new.pmc --baseline unrelated.pmc
    view new.pmc --baseline unrelated.pmc && has out "or in another way: another"
}

test_filters_apply_to_both_sides() {
    forge_run old.pmc instructions c0=1000 "result load c0=1000 tag=1"
    forge_run new.pmc instructions c0=1000 "result load c0=2000 tag=1"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5
    view new.pmc --baseline old.pmc --fail-over 5 --tag 0 && lacks out load
}

# forge_frames FILE FRAMES STATEMENTS: frames of 100 us. In frame f, the awk statements call job(LABEL, INSTRUCTIONS) for
# a job on a worker, or put(LABEL, FIELDS) for any result; t is the frame's start, and span its length.
forge_frames() {
    forge "$1" < <(awk -v frames="$2" '
        function put(label, fields) { print "result", label, fields }
        function job(label, work) { put(label, "thread=2 start=" t + 10 " wall=100 c0=" work) }
        BEGIN {
            print "counters instructions"
            for (f = 0; f < frames; f++) {
                t = 200000 * (f + 1)
                span = 100000
                '"$3"'
                put("frame", "start=" t " wall=" span " c0=100 tag=" 1000 + f)
            }
        }')
}

# gate_gives STATUS FRAMES STATEMENTS [ARGUMENT...]: against old.pmc.
gate_gives() { forge_frames new.pmc "$2" "$3" && view_exits "$1" new.pmc --baseline old.pmc --fail-over 5 "${@:4}"; }

test_more_work_in_a_frame_fails_whatever_its_label() {
    forge_frames old.pmc 40 'job("job", 1000)'
    gate_gives 1 40 'for (i = 0; i < 3; i++) job("job", 1000)'
    has_row "(whole frame) instructions frame 1100 3100 +181.8% 0.5% 40 worse: FAIL"
    gate_gives 1 40 'job("job", 1000); job("new_system", 110)'
    has out "instructions per frame went from 1100 to 1210 (+10.0%)."
    gate_gives 1 40 'job("job", 1000); put("between_frames", "start=" t + 150000 " wall=10 c0=110")'
}

test_the_same_work_passes_however_it_is_labelled() {
    forge_frames old.pmc 40 'job("job", 500 + 10 * f); job("job", 500); job("other", 300)'
    gate_gives 0 40 'job("job", 1000 + 10 * f); job("other", 300)'
    has out "could have seen is +5.0% of instructions per frame."
    gate_gives 0 40 'job("renamed", 1000 + 10 * f); job("other", 300)'
    gate_gives 0 40 'job("job", 1300 + 10 * f)' && has out "worse, but the total did not grow with it"
    gate_gives 0 40 'job("other", 300); put("inner", "thread=2 depth=1 parent=" f + 1 " start=" t " c0=900")
        put("job", "thread=2 id=" f + 1 " start=" t " wall=9 c0=" 1000 + 10 * f)'
}

test_a_longer_or_shorter_run_passes() {
    local load='job("job", 1000 + 10 * f); if (!f) put("load", "c0=90000")
        if (f == frames - 1) put("main_loop", "thread=3 wall=" t + 150000 " c0=" 50 * frames)'
    forge_frames old.pmc 40 "$load"
    gate_gives 0 100 "$load" && has out "the first 40 of each are compared"
    gate_gives 0 20 "$load"
    gate_gives 2 100 'job("job", f < 40 ? 1000 + 10 * f : 100000)'
    has out "after the first 40 frames" && has out "record them all for as long"
}

test_a_steady_label_fails_though_it_is_small_or_outside_the_frames() {
    forge_frames old.pmc 40 'job("job", 100000); job("small", 1000); if (!f) put("load", "c0=5000")'
    gate_gives 1 40 'job("job", 100000); job("small", 1100); if (!f) put("load", "c0=5000")'
    has out 'instructions per frame in "small" went from 1000 to 1100'
    gate_gives 1 40 'job("job", 100000); job("small", 1000); if (!f) put("load", "c0=6000")'
    has out 'instructions per call in "load" went from 5000 to 6000'
}

test_a_regression_in_part_of_a_run_names_its_frames() {
    forge_frames old.pmc 300 'job("job", 1000 + f % 7)'
    gate_gives 1 300 'job("job", f >= 96 && f < 171 ? 100000 : 1000)' && has out "; in frames 1096-1170, from 1103 to 100100."
    gate_gives 1 300 'job("job", f >= 280 ? 1200 : 1000)' && has out "; in frames 1280-1299,"
    gate_gives 1 300 'job("job", f % 100 < 15 ? 9000 : 1000)' && has out "; in frames 1000-1014, from 1103 to 9100."
    gate_gives 1 300 'job("job", f % 4 ? 1000 : 100000)'
}

test_work_that_only_comes_later_in_the_run_passes() {
    forge_frames old.pmc 300 'job("job", f >= 50 && f < 70 ? 9000 : 1000)'
    gate_gives 0 300 'job("job", f >= 90 && f < 110 ? 9000 : 1000)'
}

test_one_spike_is_inconclusive_until_more_runs_settle_it() {
    forge_frames old.pmc 100 'job("job", 1000)'
    gate_gives 2 100 'job("job", f == 42 ? 50000 : 1000)'
    has out "not settled: INCONCLUSIVE" && has out "; in frame 1042," && has out "To settle it,"
    view_exits 1 new.pmc{,,} --baseline old.pmc{,,} --fail-over 5
    view new.pmc --baseline old.pmc --fail-over 50
}

test_any_bracket_may_mark_the_frames() {
    forge old.pmc < <(echo "counters instructions" && seq -f 'result tick start=%g wall=9 c0=100' 10 10 200)
    forge new.pmc < <(echo "counters instructions" && seq -f 'result tick start=%g wall=9 c0=100' 10 10 200 &&
        seq -f 'result extra thread=2 start=%g c0=100' 10 10 200)
    view new.pmc --baseline old.pmc --fail-over 5
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5 --frame-label tick
    refuses 'did you mean "tick"?' new.pmc --baseline old.pmc --frame-label tock
}

test_tags_are_frames_only_if_they_follow_one_another() {
    tagged() { forge "$1" < <(awk -v calls="$2" 'BEGIN { for (; i < calls; i++) print "result job start=" 10 * i, "wall=9 tag=" 1 + '"$3"' }'); }
    tagged old.pmc 100 'int(i / 5)' && tagged new.pmc 200 'int(i / 10)'
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5
    tagged old.pmc 100 'i % 10' && tagged new.pmc 200 'i % 10'
    view new.pmc --baseline old.pmc --fail-over 5
}

test_the_scheduler_is_judged_only_when_asked() {
    forge_run old.pmc "context-switches page-faults" "c0=10 c1=5"
    forge_run new.pmc "context-switches page-faults" "c0=30 c1=5"
    view new.pmc --baseline old.pmc --fail-over 5 && has out "Judged: page-faults."
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5 --fail-on context-switches
}

test_the_whole_frames_wall_is_its_length() {
    local parallel='span = 25000; put("wait", "start=" t " wall=24000")
        for (i = 2; i < 6; i++) put("job", "thread=" i " start=" t " wall=20000")'
    local serial='span = 75000; put("wait", "start=" t " wall=10")
        for (i = 0; i < 4; i++) put("job", "start=" t + 18000 * i " wall=18000")'
    forge_frames old.pmc 40 "$parallel"
    gate_gives 1 40 "$serial" --fail-on wall
    has_row "(whole frame) wall frame 25.0 us 75.0 us +200.0% 50.0% 40 worse: FAIL"
    has_row "frame wall frame 25.0 us 75.0 us +200.0% 50.0% 40 worse: FAIL"
    view old.pmc --baseline new.pmc --fail-over 5 --fail-on wall && has out "worse, but the total did not grow with it"
    view new.pmc --baseline old.pmc --fail-over 5 --fail-on wall --label job && has out "its wall time is a sum over threads"
}

test_a_labels_wall_fails_only_if_the_frame_got_longer() {
    forge_frames old.pmc 40 'put("mix", "thread=2 start=" t " wall=30000"); put("job", "thread=3 start=" t " wall=60000")'
    gate_gives 0 40 'put("mix", "thread=2 start=" t " wall=90000"); put("job", "thread=3 start=" t " wall=60000")' --fail-on wall
    gate_gives 1 40 'put("mix", "thread=2 start=" t " wall=60000"); span = 130000' --fail-on wall
    gate_gives 0 40 'put("mix", "thread=2 start=" t " wall=90000")' --fail-on wall
}

# lasting LABEL FIRST LAST INSTRUCTIONS [FIELDS]: a statement for a bracket that begins in one frame and ends in another.
lasting() { echo "if (f == $3) put(\"$1\", \"thread=3 ${5-} start=\" 200000 * ($2 + 1) + 5 \" wall=\" 200000 * ($3 - $2) \" c0=\" $4);"; }

test_a_long_bracket_is_judged_by_its_work_in_each_frame_that_it_spans() {
    mixer() { echo "job(\"job\", 900); $(lasting "${2-mixer}" 0 'frames - 1' "$1")"; }
    forge_frames old.pmc 60 "$(mixer '500 * frames')"
    gate_gives 0 61 "$(mixer '500 * frames')" && has_row "mixer instructions frame 500 500 +0.0% 0.5% 1 within noise"
    gate_gives 0 200 "$(mixer '500 * frames' renamed)"
    gate_gives 1 61 "$(mixer '2000 * frames')" && has out 'instructions per frame in "mixer" went from 500 to 2000'
    gate_gives 1 59 "$(mixer '600 * frames')"
    forge_frames old.pmc 60 'job("job", 900)'
    gate_gives 1 60 "$(mixer '300 * frames')" && has out "instructions per frame went from 1000 to 1300"
    gate_gives 1 60 "job(\"job\", 900); $(lasting stream 20 28 18000)" && has out "; in frames 1020-1028, from 1000 to 3000."
}

test_a_long_brackets_fixed_cost_does_not_fail_a_shorter_run() {
    local work
    work="job(\"job\", 900); $(lasting mixer 0 'frames - 1' 30000)"
    forge_frames old.pmc 60 "$work"
    gate_gives 2 30 "$work" && has out "runs of one length"
}

test_a_loop_is_judged_by_its_own_work() {
    loop() {
        echo "put(\"job\", \"thread=3 parent=7 depth=1 start=\" t + 5 \" c0=$1\");"
        lasting "${3-worker}" 0 'frames - 1' "($1 + $2) * frames" id=7
    }
    forge_frames old.pmc 60 "$(loop 900 200)"
    gate_gives 0 90 "$(loop 900 200)" && has_row "worker (loop) instructions frame 200 200 +0.0% 50.0% 1 within noise"
    gate_gives 1 61 "$(loop 900 400)" && has out 'instructions per frame in "worker" went from 200 to 400'
    gate_gives 0 60 "$(loop 600 500)"
    gate_gives 1 60 "$(loop 1100 0)"
    gate_gives 0 60 "$(loop 900 200 renamed)"
    forge_frames old.pmc 60 'job("job", 900)'
    gate_gives 1 60 "$(loop 900 200)" && has out '"worker" went from 0 to 200'
}

test_a_heavy_frame_does_not_hide_a_rise_in_the_others() {
    forge_frames old.pmc 200 'job("job", f ? 100 : 900000)'
    gate_gives 0 200 'job("job", f ? 100 : 900000)'
    gate_gives 1 200 'job("job", f ? 130 : 900000)' && has out "; in at least 4 of 5 frames, from 200 to 230."
    gate_gives 1 200 'job("job", f ? 300 : 860200)' && has out "; in at least 4 of 5 frames, from 200 to 400."
    gate_gives 1 200 'job("job", !f ? 5000 : f >= 50 && f < 60 ? 300 : 100)' && has out "; in frames 1050-1059, from 200 to 400."
    gate_gives 1 200 'job("job", !f ? 948000 : f >= 50 && f < 60 ? 300 : 100)' && has out "; in frames 1050-1059,"
    forge_frames old.pmc 200 'job("job", f == 90 ? 900000 : 100)'
    gate_gives 1 200 'job("job", f == 90 ? 900000 : 130)' && has out "; in at least 4 of 5 frames, from 200 to 230."
}

test_a_heavy_frame_does_not_hide_a_small_label() {
    forge_frames old.pmc 100 'job("job", f ? 90000 : 9e7); job("small", f ? 100 : 900000)'
    gate_gives 1 100 'job("job", f ? 90000 : 9e7); job("small", f ? 150 : 900000)'
    has out 'in "small" went from 9099 to 9148 (+0.5%); in at least 4 of 5 frames, from 100 to 150.'
}

test_a_long_run_does_not_hide_eight_frames() {
    forge_frames old.pmc 9000 'job("job", 900 + f % 7); job("other", 1000)'
    gate_gives 1 9000 'job("job", 900 + f % 5); job("other", f >= 4003 && f < 4011 ? 2000 : 1000)'
    has out "; in frames 5003-5010,"
    gate_gives 0 9000 'moved = f >= 4000 && f < 4400 ? 90 : 0; job("job", 900 + f % 7 - moved); job("other", 1000 + moved)'
}

test_work_that_is_spread_over_more_frames_or_fewer_passes() {
    forge_frames old.pmc 300 'job("job", f == 50 ? 61000 : 1000)'
    gate_gives 0 300 'job("job", f >= 60 && f < 90 ? 3000 : 1000)'
    view old.pmc --baseline new.pmc --fail-over 5
    forge_frames old.pmc 300 'job("job", !f ? 900000 : f >= 50 && f < 70 ? 9000 : 1000)'
    gate_gives 0 300 'job("job", !f ? 1000 : f >= 90 && f < 110 ? 9000 : 1000)'
}

test_a_frames_number_is_no_tag() {
    forge a.pmc < <(seq -f 'result frame start=%g wall=9' 10 10 200)
    refuses "to skip a warm-up, use --from" a.pmc --baseline a.pmc --fail-over 5 --tag 1-19
}

test_runs_of_different_lengths_are_lined_up_from_their_start() {
    local levels='job("job", f < 40 ? 900 : 4900)'
    forge_frames old.pmc 120 "$levels" && forge_frames shorter.pmc 90 "$levels" && forge_frames shortest.pmc 40 "$levels"
    gate_gives 0 120 "$levels" --baseline shorter.pmc
    has_row "(whole frame) instructions frame 3222 3222 +0.0% 0.5% 105 > 120 within noise"
    has out "The runs have from 90 to 120 frames, so the first 90 of each are compared."
    gate_gives 0 120 "$levels" --baseline shortest.pmc
    gate_gives 2 120 'job("job", f < 40 ? 900 : 49000)' --baseline shortest.pmc
    forge_frames slow.pmc 40 'job("job", 1100)'
    gate_gives 1 120 'job("job", f < 40 ? 1100 : 5900)' slow.pmc && has out "per frame went from 1000 to 1200 (+20.0%)."
}

test_calls_are_lined_up_from_their_start_where_there_are_no_frames() {
    calls() { forge "$1" < <(echo "counters instructions" && seq "$2" | awk '{ print "result job c0=" ($1 > 40 ? 5000 : 1000) }'); }
    calls new.pmc 120 && calls long.pmc 120 && calls short.pmc 60
    view new.pmc --baseline long.pmc --baseline short.pmc --fail-over 5 && has out "the calls that every run has"
}

test_both_sides_take_the_same_threads_frames() {
    local label
    for label in Frame frame; do
        forge_frames old.pmc 40 "put(\"$label\", \"thread=2 start=\" t + 50000 \" wall=90000 c0=300\")"
        gate_gives 0 40 "put(\"$label\", \"thread=2 start=\" t + 110000 \" wall=9000 c0=300\")"
        has_row "(whole frame) instructions frame 400 400 +0.0% 0.5% 40 within noise" && has out "Several threads mark frames"
        view old.pmc --baseline new.pmc --fail-over 5
        has_row "(whole frame) instructions frame 400 400 +0.0% 0.5% 40 within noise"
    done
}

test_a_shorter_loading_screen_does_not_fail() {
    after_loading() { echo "g = f - $1; job(g < 0 ? \"spinner\" : \"world\", g < 0 ? 10 : $2)"; }
    forge_frames old.pmc 200 "$(after_loading 50 '3000 + f * 37 % 11')"
    gate_gives 2 175 "$(after_loading 25 '3000 + f * 37 % 13')"
    has out "; in frames 1025-1049," && has out "paired by position" && lacks out FAIL
    gate_gives 2 200 "$(after_loading 25 3000)"
    gate_gives 1 175 "$(after_loading 25 3600)"
    gate_gives 0 230 "$(after_loading 80 3000)"
    forge_frames old.pmc 200 "$(after_loading 50 '2000 + 20 * g + (g > 70) * 9000')"
    gate_gives 2 175 "$(after_loading 25 '2000 + 20 * g + (g > 70) * 9000')"
    gate_gives 2 200 "$(after_loading 25 '2000 + 20 * g + (g > 70) * 9000')"
}

test_a_rise_before_a_heavier_level_does_not_pass() {
    forge_frames old.pmc 200 'job("job", f >= 100 && f < 140 ? 5000 : 1000)'
    gate_gives 2 200 'job("job", f >= 80 && f < 140 ? 5000 : 1000)' && has out "; in frames 1080-1099,"
}

test_a_run_that_lost_the_baselines_work_counters_does_not_pass() {
    forge_run old.pmc "cycles instructions page-faults" "c0=9 c1=9 c2=1"
    forge_run new.pmc "task-clock page-faults" "c0=9 c1=1"
    cannot_judge "the baseline has cycles, but not every file does" new.pmc --baseline old.pmc
    view new.pmc --baseline old.pmc --fail-over 5 --fail-on page-faults
    view new.pmc --baseline old.pmc
}

test_frames_on_one_side_only_do_not_pass() {
    marked() { forge "$1" < <(seq "$3" | awk '{ print "result '"$2"' start=" 10 * $1, "wall=9 tag=" '"$4"' }'); }
    marked frames.pmc frame 20 0 && marked ticks.pmc tick 20 0 && marked tags.pmc tick 20 NR && marked few.pmc frame 3 0
    cannot_judge "ticks.pmc has 0 frames, and another run has 20" ticks.pmc --baseline frames.pmc
    cannot_judge "frames.pmc has 0 frames" ticks.pmc --baseline frames.pmc --frame-label tick
    cannot_judge "few.pmc has 3 frames" frames.pmc --baseline frames.pmc --baseline few.pmc
    cannot_judge 'tags.pmc has no bracket labelled "frame"' tags.pmc --baseline frames.pmc
    view ticks.pmc --baseline frames.pmc && has out "compared per call"
}

test_a_job_that_outgrows_the_label_of_during_does_not_pass() {
    job_of() { echo "put(\"physics\", \"start=\" t \" wall=500 c0=9\"); put(\"job\", \"thread=2 start=\" t \" wall=\" ($1) \" c0=9\")"; }
    forge_frames old.pmc 60 "$(job_of 400)"
    gate_gives 0 60 "$(job_of 'f == 7 ? 600 : 400')" --during physics && lacks out '^frame'
    gate_gives 2 60 "$(job_of 600)" --during physics
    has out 'INCONCLUSIVE: 60 calls of "job" lie only partly in the time of --during, against 0'
    gate_gives 2 60 "$(job_of 'f % 2 ? 600 : 400')" --during physics
    view new.pmc --baseline new.pmc --fail-over 5 --during physics
}

# forge_timed FILE STATEMENTS [MACHINE]: 100 frames with no counters. In frame f, the awk statements set the CPU times
# `work` and `wait`, in microseconds.
forge_timed() {
    forge "$1" < <(echo "machine ${3-any}" && awk 'BEGIN {
        for (f = 0; f < 100; f++) {
            wait = 10
            '"$2"'
            print "result work thread=2 start=" f + 1 "000000 wall=9 cpu=" work "000"
            print "result wait thread=3 start=" f + 1 "000000 wall=9 cpu=" wait "000"
            print "result frame start=" f + 1 "000000 wall=900000 cpu=0"
        }
    }')
}

# timed_gate_gives STATUS STATEMENTS [MACHINE]: against old.pmc.
timed_gate_gives() { forge_timed new.pmc "${@:2}" && view_exits "$1" new.pmc --baseline old.pmc --fail-over 5; }

test_a_time_past_the_limit_never_passes() {
    forge_timed old.pmc 'work = 190'
    timed_gate_gives 0 'work = 199'
    timed_gate_gives 2 'work = 202' && has out "Unchanged runs can differ by this much"
    timed_gate_gives 2 'work = 270' && has out "(+40.0%), with a noise of 50.0%." && has out "record 3 or more runs"
    view_exits 1 new.pmc{,,} --baseline old.pmc{,,} --fail-over 5
    timed_gate_gives 1 'work = 390'
}

test_a_stall_in_the_baseline_hides_nothing() {
    forge_timed old.pmc 'work = f == 43 ? 50000 : 190'
    timed_gate_gives 0 'work = 190'
    timed_gate_gives 2 'work = 270' && has out "; in at least 4 of 5 frames, from 200 us to 280 us."
    timed_gate_gives 1 'work = 390'
}

test_a_small_labels_time_does_not_fail() {
    forge_timed old.pmc 'work = 290'
    timed_gate_gives 0 'work = 290; wait = 22' && has out "worse, but small beside the total"
    timed_gate_gives 2 'work = 290; wait = 40'
    timed_gate_gives 1 'work = 290; wait = 70' && has out 'cpu per frame in "wait" went from 10.0 us to 70.0 us'
}

test_a_label_does_not_fail_for_a_machine_that_is_slower_throughout() {
    forge_timed old.pmc 'work = 100; wait = 100'
    timed_gate_gives 2 'work = 135; wait = 160' && has out "worse, but so is the rest of the frame"
}

test_a_burst_of_page_faults_is_inconclusive_and_a_tenth_of_the_run_fails() {
    bursts() {
        forge "$1" < <(echo "counters page-faults" &&
            awk 'BEGIN { for (; f < 300; f++) print "result frame start=" 10 * f + 10, "wall=9 c0=" ('"$2"' ? 90 : 30) }')
    }
    bursts old.pmc 0 && bursts short.pmc 'f >= 50 && f < 58' && bursts long.pmc 'f >= 50 && f < 80'
    view_exits 2 short.pmc --baseline old.pmc --fail-over 10 && has out "; in frames 50-57, from 30 to 90."
    view_exits 1 short.pmc{,,} --baseline old.pmc{,,} --fail-over 10
    view_exits 1 long.pmc --baseline old.pmc --fail-over 10 && has out "; in frames 50-79, from 30 to 90."
    bursts old.pmc 'f >= 200 && f < 208'
    view short.pmc --baseline old.pmc --fail-over 10
    view_exits 2 long.pmc --baseline old.pmc --fail-over 10
}

test_another_cpu_settles_only_steady_counters() {
    local amd=Linux%206.8,%20AMD%20EPYC,%204%20CPUs,%20rdpmc intel=Linux%206.8,%20Intel%20Xeon,%204%20CPUs,%20rdpmc
    on() { forge "$1" < <(printf 'counters instructions cycles\nmachine %s\n' "$2" && yes "result f $3" | head -n 64); }
    on old.pmc $amd "c0=1000 c1=1000" && on faster.pmc $intel "c0=1000 c1=500" && on more.pmc $intel "c0=1100 c1=1000"
    cannot_judge "old.pmc was recorded on another CPU, so a change in cycles" faster.pmc --baseline old.pmc
    cannot_judge "another CPU" old.pmc --baseline faster.pmc && lacks out FAIL
    cannot_judge "more.pmc was recorded on another CPU" old.pmc --baseline old.pmc more.pmc --fail-on wall
    view faster.pmc --baseline old.pmc --fail-over 5 --fail-on instructions
    view_exits 1 more.pmc --baseline old.pmc --fail-over 5
    on new_kernel.pmc "${amd/6.8/6.9}" "c0=1000 c1=2000"
    view_exits 1 new_kernel.pmc --baseline old.pmc --fail-over 5
}

test_new_work_outside_the_frames_is_judged() {
    loading() { echo "job(\"job\", 900); if (!f) { $1 }"; }
    forge_frames old.pmc 40 "$(loading 'put("load", "c0=5000")')"
    gate_gives 1 40 "$(loading 'put("load", "c0=5000"); put("shaders", "c0=3000")')"
    has out 'instructions outside the frames went from 5000 to 8000 (+60.0%); the label that added the most is "shaders".'
    gate_gives 1 40 "$(loading 'put("load", "c0=5000"); put("load", "c0=5000")')"
    gate_gives 0 40 "$(loading 'put("renamed", "c0=2000"); put("split", "c0=3000")')"
    gate_gives 0 40 "$(loading 'put("load", "c0=5000"); put("job", "c0=900")')"
    forge_frames old.pmc 40 'job("job", 900)'
    gate_gives 1 40 "$(loading 'put("shaders", "c0=3000")')"
}

test_every_file_after_baseline_is_a_baseline() {
    local i
    for i in 1 2 3; do forge_run "old$i.pmc" instructions c0=1000; done
    forge_run new.pmc instructions c0=1100
    view_exits 1 new.pmc --baseline old?.pmc --fail-over 5 && has out "from 1000 to 1100"
    view_exits 1 --baseline old?.pmc --fail-over 5 new.pmc && has out "from 1000 to 1100"
    view_exits 1 --fail-over 5 --baseline old1.pmc new.pmc
    view_exits 1 new.pmc --baseline ./*.pmc --fail-over 5 && has out "from 1000 to 1100" && has err "on both sides"
    view_exits 1 ./*.pmc --baseline old?.pmc --fail-over 5 && has out "from 1000 to 1100"
    refuses "name this run first" --baseline old?.pmc new.pmc
}

test_the_rows_that_matter_come_first() {
    nested() {
        echo "for (i = 0; i < 30; i++) job(\"a\" i, 1000); job(\"better\", $2)
            put(\"solver\", \"thread=2 depth=1 parent=\" 9000 + f \" start=\" t \" c0=$1\")
            put(\"physics\", \"thread=2 id=\" 9000 + f \" start=\" t \" wall=9 c0=\" $1 + 100)"
    }
    forge_frames old.pmc 20 "$(nested 1000 500)"
    gate_gives 1 20 "$(nested 1500 400)"
    same "$(squeezed | sed -n '2,6s/ .*//p' | paste -sd ' ')" "solver physics (whole (whole better"
    has out "Not shown: 50 within noise. --top 70 shows every row."
    view new.pmc --baseline old.pmc --top 70 && lacks out "Not shown"
}

test_json_holds_the_verdict_and_every_row() {
    forge_frames old.pmc 40 'job("job", 1000); job("gone", 0)'
    gate_gives 1 40 'job("job", f < 20 ? 1000 : 1500)' --json a.json --top 1
    has a.json '"verdict": "FAIL",' && has a.json '"exit_status": 1,' && has a.json '"baseline": {"files": ["old.pmc"]'
    has a.json '{"label": "job", "kind": "label", "measure": "instructions", "unit": "events", "per": "frame", "baseline": 1000, "now": 1250, "change_percent": 25,'
    has a.json '"part": {"first": 1020, "last": 1039, "baseline": 1000, "now": 1500}, "change": "worse", "excuse": null, "verdict": "FAIL"}'
    has a.json '"baseline": 100, "now": null, "change_percent": null, "noise": null,'
    view new.pmc --baseline old.pmc --json - && same "$(head -n 2 out | paste -sd ' ')" '{ "verdict": null,' && lacks out ^label
    head -c -1 new.pmc >cut.pmc
    view_exits 2 cut.pmc --baseline old.pmc --fail-over 5 --json a.json && has a.json '"verdict": "INCONCLUSIVE",'
    lacks a.json FAIL
    refuses "add --baseline" new.pmc --json a.json
    refuses "is a capture" new.pmc --baseline old.pmc --json old.pmc
}

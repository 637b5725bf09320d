# --baseline and --fail-over on captures with known values. gate_test.c has the statistics.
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
    has_row "added instructions - 0 - - new"
    has_row "dropped 1 > 0 wall 9 ns - - - gone"
    view_exits 1 new.pmc --baseline old.pmc --fail-over 7.9 --csv a.csv
    has out "worse: FAIL" && has out "FAIL: 1 of the figures" && has a.csv update
    view new.pmc --baseline old.pmc --fail-over 8 && has out PASS && has out "There are no frames"
    has out 'could have seen is +8.0% of instructions per call in "update"'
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
    has_row "(whole frame) instructions 1100 3100 +181.8% 0.5% worse: FAIL"
    gate_gives 1 40 'job("job", 1000); job("new_system", 110)'
    has out "instructions per frame went from 1100 to 1210 (+10.0%)."
    gate_gives 1 40 'job("job", 1000); put("between_frames", "start=" t + 150000 " wall=10 c0=110")'
}

test_the_same_work_passes_however_it_is_labelled() {
    forge_frames old.pmc 40 'job("job", 500 + 10 * f); job("job", 500); job("other", 300)'
    gate_gives 0 40 'job("job", 1000 + 10 * f); job("other", 300)'
    has out "could have seen is +5.0% of instructions per frame."
    gate_gives 0 40 'job("renamed", 1000 + 10 * f); job("other", 300)'
    gate_gives 0 40 'job("job", 1300 + 10 * f)' && has out "worse, but the frame did not grow with it"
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
    has out "in frames 1040-1099" && has out "record it for as long"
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
    gate_gives 1 300 'job("job", f % 100 < 15 ? 9000 : 1000)' && has out "; in some of frames 1000-1214, from 1103 to 9100."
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
    view_exits 1 new.pmc --baseline=old.pmc{,,,,} --fail-over 5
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
    has_row "(whole frame) 40 wall 25.0 us 75.0 us +200.0% 50.0% worse: FAIL"
    has_row "frame 40 wall 25.0 us 75.0 us +200.0% 50.0% worse: FAIL"
    view old.pmc --baseline new.pmc --fail-over 5 --fail-on wall && has out "worse, but the frame got shorter"
    view new.pmc --baseline old.pmc --fail-over 5 --fail-on wall --label job && has out "its wall is a sum over threads"
}

test_a_labels_wall_fails_if_the_frame_or_the_sum_of_threads_grew_with_it() {
    forge_frames old.pmc 40 'put("mix", "thread=2 start=" t " wall=30000"); put("job", "thread=3 start=" t " wall=60000")'
    gate_gives 1 40 'put("mix", "thread=2 start=" t " wall=90000"); put("job", "thread=3 start=" t " wall=60000")' --fail-on wall
    gate_gives 1 40 'put("mix", "thread=2 start=" t " wall=60000"); span = 130000' --fail-on wall
    gate_gives 0 40 'put("mix", "thread=2 start=" t " wall=90000")' --fail-on wall
}

# lasting LABEL FIRST LAST INSTRUCTIONS [FIELDS]: a statement for a bracket that begins in one frame and ends in another.
lasting() { echo "if (f == $3) put(\"$1\", \"thread=3 ${5-} start=\" 200000 * ($2 + 1) + 5 \" wall=\" 200000 * ($3 - $2) \" c0=\" $4);"; }

test_a_long_bracket_is_judged_by_its_work_in_each_frame_that_it_spans() {
    mixer() { echo "job(\"job\", 900); $(lasting "${2-mixer}" 0 'frames - 1' "$1")"; }
    forge_frames old.pmc 60 "$(mixer '500 * frames')"
    gate_gives 0 61 "$(mixer '500 * frames')" && has_row "mixer instructions 500 500 +0.0% 0.5% within noise"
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
    gate_gives 0 30 "$work" && has out "could have seen is +33.8% of instructions per frame."
}

test_a_loop_is_judged_by_its_own_work() {
    loop() {
        echo "put(\"job\", \"thread=3 parent=7 depth=1 start=\" t + 5 \" c0=$1\");"
        lasting "${3-worker}" 0 'frames - 1' "($1 + $2) * frames" id=7
    }
    forge_frames old.pmc 60 "$(loop 900 200)"
    gate_gives 0 90 "$(loop 900 200)" && has_row "worker 1 instructions 200 200 +0.0% 0.5% within noise"
    gate_gives 1 61 "$(loop 900 400)" && has out 'instructions per frame in "worker" went from 200 to 400'
    gate_gives 0 60 "$(loop 600 500)"
    gate_gives 1 60 "$(loop 1100 0)"
    gate_gives 0 60 "$(loop 900 200 renamed)"
    forge_frames old.pmc 60 'job("job", 900)'
    gate_gives 1 60 "$(loop 900 200)" && has out '"worker" went from 0 to 200'
}

test_a_heavy_frame_does_not_hide_a_rise_in_the_others() {
    forge_frames old.pmc 200 'job("job", f ? 100 : 900000)'
    gate_gives 0 200 'job("job", f ? 100 : 900000)' && has out "per frame; without the heaviest frames, +5.0%."
    gate_gives 1 200 'job("job", f ? 130 : 900000)' && has out "; in frames 1001-1199, from 200 to 230."
    gate_gives 1 200 'job("job", f ? 300 : 860200)' && has out "; in frames 1001-1199, from 200 to 400."
    gate_gives 1 200 'job("job", !f ? 5000 : f >= 50 && f < 60 ? 300 : 100)' && has out "; in frames 1050-1059, from 200 to 400."
    gate_gives 1 200 'job("job", !f ? 948000 : f >= 50 && f < 60 ? 300 : 100)' && has out "; in frames 1050-1059,"
    forge_frames old.pmc 200 'job("job", f == 90 ? 900000 : 100)'
    gate_gives 1 200 'job("job", f == 90 ? 900000 : 130)' && has out "; in some of frames 1000-1199, from 200 to 230."
}

test_a_heavy_frame_does_not_hide_a_small_label() {
    forge_frames old.pmc 100 'job("job", f ? 90000 : 9e7); job("small", f ? 100 : 900000)'
    gate_gives 1 100 'job("job", f ? 90000 : 9e6); job("small", f ? 150 : 900000)'
    has out 'in "small" went from 9099 to 9148 (+0.5%); in frames 1001-1099, from 100 to 150.'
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
    has_row "(whole frame) instructions 3222 3222 +0.0% 0.5% within noise"
    has out "The runs have from 90 to 120 frames, so the first 90 of each are compared."
    gate_gives 0 120 "$levels" --baseline shortest.pmc
    gate_gives 2 120 'job("job", f < 40 ? 900 : 49000)' --baseline shortest.pmc
    forge_frames slow.pmc 40 'job("job", 1100)'
    gate_gives 1 120 'job("job", f < 40 ? 1100 : 5900)' slow.pmc && has out "per frame went from 1000 to 1200 (+20.0%)."
}

test_so_are_their_calls_where_there_are_no_frames() {
    calls() { forge "$1" < <(echo "counters instructions" && seq "$2" | awk '{ print "result job c0=" ($1 > 40 ? 5000 : 1000) }'); }
    calls long.pmc 120 && calls short.pmc 60
    view long.pmc --baseline long.pmc --baseline short.pmc --fail-over 5 && has out "as many as they all have"
}

test_both_sides_take_the_same_threads_frames() {
    local label
    for label in Frame frame; do
        forge_frames old.pmc 40 "put(\"$label\", \"thread=2 start=\" t + 50000 \" wall=90000 c0=300\")"
        gate_gives 0 40 "put(\"$label\", \"thread=2 start=\" t + 110000 \" wall=9000 c0=300\")"
        has_row "(whole frame) instructions 400 400 +0.0% 0.5% within noise" && has out "Several threads mark frames"
        view old.pmc --baseline new.pmc --fail-over 5
        has_row "(whole frame) instructions 400 400 +0.0% 0.5% within noise"
    done
}

test_a_shorter_loading_screen_does_not_fail() {
    after_loading() { echo "g = f - $1; job(g < 0 ? \"spinner\" : \"world\", g < 0 ? 10 : $2)"; }
    forge_frames old.pmc 200 "$(after_loading 50 '3000 + f * 37 % 11')"
    gate_gives 2 175 "$(after_loading 25 '3000 + f * 37 % 13')"
    has out "may only come 25 frames sooner" && has out "paired by position" && lacks out FAIL
    gate_gives 2 200 "$(after_loading 25 3000)"
    gate_gives 1 175 "$(after_loading 25 3600)"
    gate_gives 0 230 "$(after_loading 80 3000)"
    forge_frames old.pmc 200 "$(after_loading 50 '2000 + 20 * g + (g > 70) * 9000')"
    gate_gives 2 175 "$(after_loading 25 '2000 + 20 * g + (g > 70) * 9000')"
    gate_gives 2 200 "$(after_loading 25 '2000 + 20 * g + (g > 70) * 9000')"
}

test_a_rise_before_a_heavier_level_is_no_shift_if_the_level_stays_in_place() {
    forge_frames old.pmc 200 'job("job", f >= 100 && f < 140 ? 5000 : 1000)'
    gate_gives 1 200 'job("job", f >= 80 && f < 140 ? 5000 : 1000)' && has out "; in frames 1080-1099,"
}

test_a_run_that_lost_the_baselines_work_counters_does_not_pass() {
    forge_run old.pmc "cycles instructions page-faults" "c0=9 c1=9 c2=1"
    forge_run new.pmc "task-clock page-faults" "c0=9 c1=1"
    refuses "the baseline's cycles, instructions, which this run lacks" new.pmc --baseline old.pmc --fail-over 5
    view new.pmc --baseline old.pmc --fail-over 5 --fail-on page-faults
    view new.pmc --baseline old.pmc
}

test_frames_on_one_side_only_do_not_pass() {
    marked() { forge "$1" < <(seq "$3" | awk '{ print "result '"$2"' start=" 10 * $1, "wall=9 tag=" '"$4"' }'); }
    marked frames.pmc frame 20 0 && marked ticks.pmc tick 20 0 && marked tags.pmc tick 20 NR && marked few.pmc frame 3 0
    refuses "ticks.pmc has 0 frames and another run 20" ticks.pmc --baseline frames.pmc --fail-over 5
    refuses "frames.pmc has 0 frames" ticks.pmc --baseline frames.pmc --fail-over 5 --frame-label tick
    refuses "few.pmc has 3 frames" frames.pmc --baseline frames.pmc --baseline few.pmc --fail-over 5
    refuses 'tags.pmc has no bracket labelled "frame"' tags.pmc --baseline frames.pmc --fail-over 5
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

# Each note, mark and remedy is true in every case in which it prints.
# shellcheck shell=bash

# frames COUNT: frames of 90 ns and 1 instruction, every 100 ns from 100.
frames() { echo "counters instructions" && seq -f 'result frame start=%g wall=90 c0=1' 100 100 $((100 * $1)); }

frame_totals() { csv_column instructions a.pmc --frames; }

# samples COUNT FROM_NS: on thread 1, a microsecond apart.
samples() { seq -f 'sample 1 %.0f 0x10' "$2" 1000 $(($2 + 1000 * ($1 - 1))); }

test_during_lists_what_only_overlaps_with_the_time_that_it_does() {
    forge a.pmc <<'END'
thread 2 audio
result wait start=100 wall=50
result wait start=300 wall=50
result decode thread=2 id=2 parent=1 depth=1 start=90 wall=40
result decode thread=2 id=1 start=80 wall=60
result decode thread=2 start=345 wall=60
result stream thread=3 start=0 wall=1000
result before thread=4 start=50 wall=50
END
    view a.pmc --during wait
    same "$(tree_labels)" wait
    has_row "stream thread 3 1 100 ns" && has_row "decode audio 3 45 ns" && lacks out before
    view a.pmc --during wait --thread audio && has_row "decode audio 3 45 ns" && lacks out stream
    view a.pmc --during wait --top 1 && has out "(1 more" && lacks out decode
    refuses "no result passes" a.pmc --during wait --thread 4
    view a.pmc --during stream && lacks out "Also open"
    forge a.pmc <<<$'thread 1 game\nthread 2 game\nresult wait start=10 wall=5\nresult holder thread=2 wall=12'
    view a.pmc --during wait && has_row "holder game 2 1 2 ns"
}

test_a_parent_of_many_small_brackets_is_marked_with_its_overhead() {
    forge a.pmc < <(echo $'counters instructions\nempty 10 44' && seq -f 'result tiny parent=2 depth=2 start=%g wall=11' 50 &&
        printf 'result %s\n' "light id=2 parent=1 depth=1 wall=600" "heavy parent=1 depth=1 wall=5000" "frame id=1 wall=5700")
    local table
    for table in --sort=wall --flat; do
        view a.pmc "$table"
        matches out '^ *light .* ~ overhead about 510 ns$' && matches out '^ *tiny .* ~ near empty$'
        lacks out '(heavy|frame) .*~' && has out "an empty bracket (10 ns, 44 instructions)"
    done
    view a.pmc --label light && matches out '^light .* ~ overhead about 510 ns$'
}

test_recursion_is_in_the_overhead_once() {
    forge a.pmc < <(echo "empty 10" && seq -f 'result tiny parent=2 depth=2 start=%g wall=11' 8 &&
        printf 'result %s\n' "walk id=2 parent=1 depth=1 wall=150" "walk id=1 wall=200")
    view a.pmc --flat && matches out '^walk .* ~ overhead about 100 ns$' && lacks out "no counters"
}

test_a_row_that_holds_a_long_wait_is_not_marked_as_overhead() {
    forge a.pmc < <(echo "empty 10" && seq -f 'result lock start=%g wall=12' 39 && echo "result lock wall=58000000")
    view a.pmc && lacks out '~'
    forge a.pmc <<<"result tiny wall=0"
    view a.pmc && lacks out '~'
}

test_hot_advises_a_higher_rate_only_where_it_would_help() {
    forge a.pmc < <(echo "rate 1000" && samples 5 900000000 && cat <<'END'
result blocked start=0 wall=60000000 cpu=20000
result in_kernel start=100000000 wall=50000000 cpu=50000000
result brief start=200000000 wall=300000 cpu=300000
result hung start=300000000 wall=90000000 status=OFF cause=STILL_OPEN thread=2
result mostly_kernel start=900000000 wall=50000000 cpu=50000000
END
    )
    refuses "off the CPU for 100% of its 60.0 ms" a.pmc --hot blocked && has err '--during "blocked"' && lacks err raise
    refuses "50.0 ms of CPU time is enough for 50" a.pmc --hot in_kernel && has err "the kernel" && lacks err raise
    refuses "in 90.0 ms, so it was waiting, or in the kernel" a.pmc --hot hung && lacks err raise
    refuses "raise sample_hz" a.pmc --hot brief
    view a.pmc --hot mostly_kernel && has out "stand for only about 10% of the brackets' CPU time"
}

test_hot_counts_the_time_of_nested_brackets_once() {
    forge a.pmc < <(echo "rate 1000" && samples 30 1000 &&
        for id in 4 3 2 1; do echo "result f id=$id parent=$((id - 1)) depth=$((id - 1)) wall=30000000 cpu=30000000"; done)
    view a.pmc --hot f && has out "30 samples" && lacks out "stand for only|never begun"
    view a.pmc --hot '*' && has out "A thread that has never begun a bracket is not sampled."
}

test_frame_totals_say_what_they_cover() {
    forge a.pmc < <(frames 3)
    view a.pmc --frames && has out "the brackets of all threads; work outside brackets is in none"
    view a.pmc --frames --thread 1 && has out "the brackets that pass the filter"
}

test_a_frame_that_a_pause_cut_has_no_exact_total() {
    forge a.pmc < <(frames 3 && echo "result NULL id=0 thread=0 status=OFF cause=PAUSED start=350 wall=500" &&
        echo "result frame start=900 wall=90 c0=1")
    same "$(frame_totals)" "1 1  1"
    view a.pmc --frames && has out "in 1 of the frames: the recording was paused."
    view a.pmc && lacks out 'OFF|Not OK' && same "$(cat err)" ""
    same "$(csv_column status a.pmc)" "OK OK OK OK"
}

test_a_burst_of_pauses_is_no_loss_and_its_tag_is_no_tag() {
    forge a.pmc < <(frames 4 && echo "result NULL id=0 thread=0 status=OFF cause=PAUSED start=250 wall=100 tag=4096")
    same "$(frame_totals)" "1   1"
    view a.pmc --frames && has out "in 2 of the frames: pauses came too fast to be kept one by one."
    for output in --flat --frames --csv=- --trace=-; do
        view a.pmc "$output" && lacks out '4,?096|ring_size|PAUSED|missing' && same "$(cat err)" ""
    done
}

test_a_gap_touches_the_frames_whose_work_runs_late() {
    forge a.pmc < <(echo "counters instructions" && for i in 1 2 3 4; do echo "result frame start=${i}00 wall=90 tag=$i c0=1"; done &&
        echo "result render thread=2 start=210 wall=9 tag=1 c0=5" &&
        echo "result NULL id=0 thread=2 status=EXPIRED items=1 start=410 wall=9")
    same "$(frame_totals)" "6 1  "
}

test_the_last_frames_before_a_crash_have_no_exact_totals() {
    forge a.pmc < <(frames 7 && echo flush && echo "result job thread=2 start=710 wall=50 c0=5")
    same "$(frame_totals)" "1 1 1 1 1 1 6"
    cp a.pmc whole.pmc
    local cut=1
    while head -c "-$cut" whole.pmc >a.pmc && view a.pmc && grep -q '^job' out; do cut=$((cut + 8)); done
    same "$(frame_totals)" "1 1     "
    view a.pmc --frames && has out "in 5 of the frames: the recording ended."
}

test_an_incomplete_capture_does_not_claim_the_zone_of_a_crash() {
    local zone
    for zone in physics script; do
        forge "$zone.pmc" <<<"result $zone start=10 wall=9000000 status=OFF cause=STILL_OPEN"$'\nflush\nresult x'
    done
    head -c -3 physics.pmc >killed.pmc
    view killed.pmc && has out "At the capture's last write, the program was in some brackets" && lacks out "ended inside some"
    has out "If the program hung, this is where. A crash may lie in a later zone" && has out "pmctrace_finish in a crash handler"
    view script.pmc && has out "The recording ended inside some brackets" && lacks out 'last write|crash'
    view killed.pmc script.pmc
    matches <(grep -A 1 "The recording ended inside" out) '^  script, on'
    matches <(grep -A 1 "last write" out) '^  physics, on'
}

test_a_capture_that_was_cut_in_a_pause_shows_no_hang() {
    forge a.pmc <<'END'
event 1 1000000 frame count=0
event 1 2000000 frame count=1
result NULL id=0 thread=0 status=OFF cause=PAUSED start=3000000 wall=900000000
result level start=0 wall=903000000 status=OFF cause=STILL_OPEN
flush
result x
END
    head -c -3 a.pmc >killed.pmc
    view killed.pmc --frame worst && has out "Frame 1 took" && has out "level, on" && lacks out 'hung|not ended'
    has out "killed.pmc: paused for 900 ms in all, and still at the end."
    view killed.pmc --html a.html && has a.html '"mayShowHang":false'
    view killed.pmc --about && matches out '^paused +for 900 ms'
}

test_a_save_counts_only_the_part_of_a_pause_that_it_holds() {
    forge a.pmc <<'END'
event 0 5000000000 kept span=2000000000
flush
result NULL id=0 thread=0 status=OFF cause=PAUSED start=1000000000 wall=4500000000
result x start=6000000000
END
    view a.pmc && has out "a.pmc: paused for 500 ms in all. "
}

test_the_brackets_in_which_a_game_hung_are_named() {
    forge a.pmc < <(echo $'thread 1 main\nrate 1000' && samples 3 5000 && cat <<'END'
result read_file id=3 parent=2 depth=2 start=30 wall=5
result load_boss id=2 parent=1 depth=1 start=20 wall=3000000000 status=OFF cause=STILL_OPEN
result frame id=1 start=10 wall=3000000010 status=OFF cause=STILL_OPEN
result idle thread=2 start=5 status=OFF cause=STILL_OPEN
result idle thread=3 start=5 status=OFF cause=STILL_OPEN
result job thread=4 start=100 wall=7
END
    )
    view a.pmc && same "$(tree_labels)" "job|frame|  load_boss|    read_file|idle"
    has_row "  frame > load_boss, on main; the innermost for at least 3.00 s" && has_row "  idle, on thread 2 and 1 more"
    view a.pmc --flat && has out "frame > load_boss"
    view a.pmc --hot load_boss && has out "3 samples under load_boss"
    view a.pmc --during load_boss && matches out '^job +1 '
    refuses "no frame ended during the recording" a.pmc --frames
}

test_lost_results_are_not_blamed_on_overlap() {
    forge a.pmc < <(echo "counters instructions" && cat <<'END'
result inner parent=9 depth=2 start=120 wall=5 c0=3
result NULL id=0 status=EXPIRED cause=RING_FULL items=40 tag=8192 start=110 wall=30
result frame id=1 start=100 wall=90 c0=7
END
    )
    view a.pmc && has out "? Self is not known where results are missing." && lacks out overlap
    has out "(parent not seen) holds calls whose parent is not in the capture."
    view a.pmc --frames && has out "brackets lost their parents" && lacks out 'overlap|suspended'
}

test_a_filter_does_not_call_a_working_counter_dead() {
    forge a.pmc <<<$'counters page-faults cache-misses\nresult quiet tag=1\nresult busy thread=2 tag=2 c0=9'
    local filter
    for filter in --tag=1 --thread=1 --label=quiet; do
        view a.pmc --flat "$filter" && lacks out "page-faults never" && has out "cache-misses never moved"
        view a.pmc "$filter" && lacks out "page-faults never"
    done
}

test_a_start_that_frames_shows_keeps_its_frame_under_from() {
    forge a.pmc < <(printf 'result frame start=%s wall=200000\n' 1999300999 1999600500 1999999999)
    local number start rest
    view a.pmc --frames && cp out table
    for number in 0 1 2; do
        read -r _ start rest < <(grep -E "^ +$number " table)
        same "$(csv_column frame a.pmc --frames --from "${start}s" | cut -d ' ' -f 1) ${rest%% *}" "$number s"
    done
}

test_one_line_says_what_was_recorded_and_about_has_the_rest() {
    forge a.pmc <<'END'
message No%20PMU.%0A%20%20Sampling%20is%20off.
date 1700000000000000000
result frame start=60000000000 wall=1500000000
END
    local options
    for options in "" --flat --frames --follow; do
        view a.pmc $options && lacks out PMU
        has_row "Recorded on forged: 1.50 s, 2023-11-14 22:14 UTC. See --about for what was unavailable."
    done
    view a.pmc --about && has_row "at start-up No PMU." && has out "Sampling is off." && has_row "length 1.50 s"
    refuses "run it on its own" a.pmc --about --csv a.csv
    forge b.pmc <<<"result frame wall=5"
    view b.pmc b.pmc && has_row "Recorded on forged: 10 ns in 2 files."
}

test_a_setting_that_the_recorder_ignored_is_shown_unasked() {
    PMCTRACE_SAMPLE_HZ=fast PMCTRACE_COUNTERS=cylces must "$OUT/recorded" a.pmc 1
    view a.pmc && has out 'a.pmc: PMCTRACE_SAMPLE_HZ is "fast"' && has out 'PMCTRACE_COUNTERS is "cylces"'
    forge a.pmc <<<$'message Another%20program%20is%20using%20it.%0ANo%20PMU.\nresult x'
    view a.pmc && has_row "a.pmc: Another program is using it." && lacks out PMU
}

test_a_real_recording_shows_its_pause_its_open_brackets_and_its_date() {
    PMCTRACE_COUNTERS=none must "$OUT/recorded" a.pmc 1
    view a.pmc --frames && has out "in 1 of the frames: the recording was paused." && has out "shutdown > flush, on "
    has out "The recording ended inside some brackets" && lacks out 'last write|crash'
    matches out 'Recorded on .*, 20[0-9-]{8} [0-9:]{5} UTC'
}

# Any 128 of the pauses that come between two writes make a burst.
test_a_real_burst_of_pauses_keeps_the_calls_between_them() {
    PMCTRACE_COUNTERS=none must "$OUT/recorded" a.pmc 100000
    view a.pmc --frames && has out "pauses came too fast to be kept one by one"
    view a.pmc --flat && matches out '^between +100 ' && lacks out 'ring_size|Not OK' && same "$(cat err)" ""
    view a.pmc --html a.html && has a.html 'paused for at most'
}

test_flat_counts_recursion_once_through_a_bracket_that_is_filtered_out() {
    forge a.pmc <<'END'
result f id=3 parent=2 depth=2 wall=4 tag=1
result g id=2 parent=1 depth=1 wall=9
result f id=1 wall=16 tag=1
END
    view a.pmc --flat --tag 1 && matches out '^f +2 +16 ns '
}

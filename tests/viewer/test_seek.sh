# --last, --from, --to and --frame N read only part of a long capture, and answer as a full read does.
# shellcheck shell=bash

# long_run FILE KIND [FRAMES]: frames of 100 ms, each with six jobs. KIND is marked, tagged or untagged.
# With PAUSES=1, each is followed by a pause of 1 ms.
long_run() {
    forge "$1" < <(awk -v kind="$2" -v frames="${3:-3000}" -v pauses="${PAUSES:-0}" 'BEGIN {
        print "date 1700000000000000000"; print "counters a b c d"; srand(1)
        for (n = 1; n <= frames; n++) {
            for (j = 1; j <= 6; j++)
                printf "result job id=%d parent=%d depth=1 start=%.0f wall=%d c0=%d c1=%d c2=%d c3=%d\n", 7 * n + j, 7 * n,
                    n * 1e8 + j * 1e7, rand() * 1e6, rand() * 2e9, rand() * 2e9, rand() * 2e9, rand() * 2e9
            printf "result frame id=%d start=%.0f wall=90000000 tag=%d\n", 7 * n, n * 1e8, kind == "tagged" ? n : 0
            if (pauses) printf "result NULL id=0 thread=0 status=OFF cause=PAUSED start=%.0f wall=1000000\n", n * 1e8 + 9.5e7
            if (kind == "marked") printf "event 1 %.0f frame count=%d\n", (n + 1) * 1e8, n
        }
    }')
}

# A capture with a damaged block gives a warning only if that block is read.
damage() { printf 'damage' | dd of="$1" bs=1 seek=$(($(wc -c <"$1") * $2 / 100)) conv=notrunc status=none; }

# rows_between FILE FROM_NS TO_NS: those of a full read.
rows_between() {
    view "$1" --csv all.csv
    awk -F, -v from="$2" -v to="$3" 'NR == 1 || ($11 >= from && $11 + $12 <= to)' all.csv
}

test_a_time_in_the_middle_is_read_alone() {
    long_run a.pmc marked
    rows_between a.pmc 150e9 160e9 >expected
    damage a.pmc 20 && damage a.pmc 98
    view a.pmc --from 2m30s --to '2 min 40 s' --csv -
    must diff expected out
    same "$(cat err)" ""
    same "$(csv_column frame a.pmc --frames --from 150s --to 150.3s)" "1500 1501 1502"
    view a.pmc --from 50s --to 70s
    has err damaged
    lacks err incomplete
}

test_a_part_of_a_file_does_not_give_its_pauses_as_all() {
    PAUSES=1 long_run a.pmc marked
    view a.pmc && has out "paused for 3.00 s in all."
    view a.pmc --from 150s --to 160s && matches out 'paused for [0-9]+ ms near the selected time\.'
}

test_last_counts_from_the_end_of_each_file() {
    long_run a.pmc marked
    long_run short.pmc marked 100
    rows_between a.pmc 290.1e9 1e12 >expected
    damage a.pmc 50
    view a.pmc --last 10s --csv -
    must diff expected out
    same "$(cat err)" ""
    same "$(csv_column frame a.pmc short.pmc --frames --last 200ms)" "2999 3000 99 100"
    view a.pmc --last 1s
    has out "forged: 300 s"
}

test_last_works_on_a_capture_that_was_cut_off() {
    long_run a.pmc tagged
    head -c $(($(wc -c <a.pmc) - 40000)) a.pmc >cut.pmc
    view cut.pmc --csv -
    rows_between cut.pmc "$(awk -F, '$11 + $12 > end { end = $11 + $12 } END { printf "%.0f", end - 5e9 }' out)" 1e12 >expected
    damage cut.pmc 50
    view cut.pmc --last 5s --csv -
    must diff expected out
    has err incomplete
    lacks err damaged
}

test_joined_captures_are_read_whole() {
    long_run a.pmc tagged 1000
    long_run b.pmc tagged 20
    cat a.pmc b.pmc >ab.pmc
    cat a.pmc a.pmc >aa.pmc
    same "$(csv_column tag ab.pmc --label frame --from 1s --to 1.1s)" "10 10"
    same "$(csv_column tag aa.pmc --label frame --last 100ms)" "1000 1000"
}

test_frames_with_no_tags_keep_their_numbers() {
    long_run a.pmc untagged
    same "$(csv_column frame a.pmc --frames --last 200ms)" "2998 2999"
}

test_a_late_result_is_not_missed() {
    forge a.pmc < <(awk 'BEGIN { for (n = 1; n < 60000; n++) printf "result x start=%.0f wall=%d\n", n * 1e7, n * n % 999983 }' &&
        echo "result late thread=2 start=1000000000 wall=1" && echo "result x start=700000000000 wall=1")
    same "$(csv_column label a.pmc --to 2s --thread 2)" late
}

test_one_frame_is_found_by_its_number() {
    for kind in marked tagged; do
        long_run a.pmc "$kind" 32000
        damage a.pmc 30
        view a.pmc --frame 20000
        has out "Frame 20000 took"
        matches out "The median is that of the [0-9]+ frames around this one"
        same "$(cat err)" ""
    done
    refuses "numbered from 1 to 32000" a.pmc --frame 40000
}

test_times_may_be_in_minutes_and_hours() {
    forge a.pmc < <(printf 'result x wall=1 %s\n' "start=5399999999999 tag=1" "start=5400000000000 tag=2")
    for time in 1.5h 90m 90min 1h30m "1 hour 30 minutes" 89m60s; do
        same "$(csv_column tag a.pmc --from "$time")" 2
    done
    refuses "is not a time" a.pmc --from 30m1h
    refuses "is not a time" a.pmc --last 10
    refuses "selects nothing" a.pmc --last 0s
    refuses "one way or the other" a.pmc --last 1s --from 1s
}

test_follow_shows_the_latest_seconds() {
    long_run whole.pmc tagged 1000
    head -c 60000 whole.pmc >a.pmc
    timeout 120 "${PMCVIEW[@]}" a.pmc --follow --last 1s --label frame >out 2>err &
    until grep -q Following out || ! kill -0 $!; do sleep 0.1; done
    tail -c +60001 whole.pmc >>a.pmc
    must wait $!
    has out "a.pmc is complete."
    same "$(awk '$1 == "frame" { print ($2 <= 10 && $2 >= 9) }' out | sort -u)" 1
}

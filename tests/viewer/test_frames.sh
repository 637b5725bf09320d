# --frames: which frame a result is in, and the totals over all threads.
# shellcheck shell=bash

# totals_are EXPECTED [ARGUMENT...]: the instructions in each frame of the capture that standard input describes.
totals_are() {
    forge a.pmc < <(echo "counters instructions" && cat)
    same "$(csv_column instructions a.pmc --frames "${@:2}")" "$1"
}

# Frames of 90 ns and 1 instruction, every 100 ns from 100.
plain_frames() { seq -f 'result frame start=%g wall=90 c0=1' 100 100 $((100 * $1)); }

test_the_csv_has_a_row_a_frame_and_a_column_a_counter() {
    forge_game a.pmc
    view a.pmc --frames --csv -
    must diff - out <<'END'
frame,file,start_ns,wall_ns,all_threads_wall_ns,cpu_ns,instructions,cycles
1,1,1000,900,925,,31,31
2,1,2000,900,930,,32,31
END
}

test_the_worst_frames_come_first() {
    forge a.pmc < <(echo "counters instructions" && plain_frames 9 &&
        printf 'result %s\n' "frame start=1000 wall=95 c0=1" "job thread=2 start=410 wall=5 c0=70")
    view a.pmc --frames --top 1
    same "$(squeezed | sed -n '2,3s/^ *//p')" $'9 0.000001 s 95 ns 95 ns 1\n4 0.000000 s 90 ns 90 ns 1 median'
    has out "The worst 1 of 10 frames by wall."
    view a.pmc --frames --sort instructions
    same "$(squeezed | sed -n '2s/^ *//p')" "3 0.000000 s 90 ns 95 ns 71"
}

test_filters_choose_results_and_frames() {
    forge_game a.pmc
    same "$(csv_column instructions a.pmc --frames --label physics --label collide)" "21 20"
    same "$(csv_column instructions a.pmc --frames --thread 'worker*')" "1 2"
    same "$(csv_column instructions a.pmc --frames --during physics)" "21 22"
    same "$(csv_column frame a.pmc --frames --tag 2)" 2
    same "$(csv_column frame a.pmc --frames --from 1001ns)" 2
    refuses "no whole frame passes" a.pmc --frames --from 1001ns --to 2899ns
}

test_a_tag_puts_late_work_in_its_own_frame() {
    totals_are "51 1 8" <<'END'
result frame start=100 wall=90 tag=7 c0=1
result frame start=200 wall=90 tag=8 c0=1
result draw thread=2 parent=5 depth=1 start=310 wall=5 c0=20
result render thread=2 id=5 start=210 wall=120 tag=7 c0=50
result other thread=3 start=310 wall=5 tag=99 c0=7
result frame start=300 wall=90 tag=9 c0=1
END
}

test_a_bracket_around_or_between_frames_is_in_no_frame() {
    totals_are "1 11 1 1 1 1 1 21" < <(plain_frames 8 && cat <<'END'
result job thread=2 parent=5 depth=1 start=210 wall=5 c0=10
result job thread=2 parent=5 depth=1 start=810 wall=5 c0=20
result main_loop thread=2 id=5 start=110 wall=900 c0=5000
result idle thread=3 start=195 wall=3 c0=400
END
    )
    view a.pmc --frames && has out "Brackets that took 3 ns are in no frame"
    totals_are "1 2" <<'END'
result frame parent=5 depth=1 start=100 wall=90 c0=1
result frame parent=5 depth=1 start=200 wall=90 c0=2
result level id=5 start=100 wall=190 c0=900
END
}

test_a_job_counts_where_it_began_unless_it_lasts_through_more_than_five_frames() {
    totals_are "1 51 1 1 1 1 1 1" < <(plain_frames 8 && echo "result load thread=2 start=210 wall=490 c0=50")
    totals_are "1 1 1 1 1 1 1 1" < <(plain_frames 8 && echo "result load thread=2 start=210 wall=491 c0=50")
    view a.pmc --frames && has out "Brackets that took 491 ns are in no frame"
}

test_a_total_that_lacks_results_is_a_lower_bound() {
    totals_are "1  1" < <(plain_frames 3 && printf 'result %s\n' "inner thread=2 parent=5 depth=1 start=211 c0=7" \
        "job thread=2 id=5 start=210 wall=5 status=LOST")
    view a.pmc --frames && matches out '>=8( |$)' && has out "may lack some results, in 1 of the frames: some results are not OK."
    totals_are "1   1" < <(plain_frames 4 && echo "result NULL id=0 status=EXPIRED items=3 start=250 wall=100")
    totals_are " " < <(plain_frames 2 && echo "result NULL id=0 status=EXPIRED items=3")
}

test_tags_or_another_label_may_mark_the_frames() {
    local results=$'result a start=10 wall=5 tag=4 c0=1\nresult b thread=2 start=12 wall=9 tag=4 c0=2\nresult a start=30 wall=5 tag=5 c0=4'
    totals_are "3 4" <<<"$results"
    same "$(csv_column wall_ns a.pmc --frames)" "11 5"
    totals_are 2 --frame-label b <<<"$results"
    refuses 'no bracket has the label "c"' a.pmc --frames --frame-label c
    forge a.pmc <<<"result a"
    refuses "--frame-label LABEL" a.pmc --frames
}

test_merged_files_keep_their_frames_apart() {
    forge_game a.pmc
    forge b.pmc <<<$'counters cycles\nresult Frame start=1000 wall=500 c0=6'
    same "$(csv_column cycles a.pmc b.pmc --frames)" "31 31 6"
    same "$(csv_column instructions a.pmc b.pmc --frames)" "31 32 "
}

# Thousands of parents wait at once, and end in another order than they began.
test_many_open_parents_are_each_counted_once() {
    totals_are 30001 < <(plain_frames 1 && awk 'BEGIN {
        for (i = 0; i < 3000; i++) print "result inner depth=1 start=110 c0=3 parent=" 100000 + 64 * i, "thread=" 2 + i
        for (i = 0; i < 3000; i++) print "result job start=110 c0=10 id=" 100000 + 64 * (i * 7 % 3000), "thread=" 2 + i * 7 % 3000 }')
}

# marks LABEL FIELDS [OFFSET]: three brackets, as far apart as plain_frames are.
marks() { seq -f "result $1 start=%g $2" $((100 + ${3-0})) 100 399; }

test_one_thread_is_chosen_when_two_mark_frames_at_once() {
    totals_are "11 11 11" < <(marks frame "wall=60 c0=1" && marks Frame "thread=2 wall=50 c0=10" 30)
    has err 'those labelled "frame" are taken; --frame-label "Frame" takes the others'
    same "$(csv_column wall_ns a.pmc --frames --frame-label Frame)" "50 50 50"
    forge a.pmc < <(echo $'thread 9 game\nthread 2 render' && marks frame "thread=2 wall=50" && marks frame "thread=9 wall=60" 30)
    same "$(csv_column wall_ns a.pmc --frames)" "60 60 60"
    view a.pmc --frames && has out 'those of "game" are taken; --frame-thread "render"'
    same "$(csv_column wall_ns a.pmc --frames --frame-thread render)" "50 50 50"
    refuses "no such thread marks a frame in a.pmc" a.pmc --frames --frame-thread audio
    totals_are "11 11 11" < <(marks frame "thread=9 wall=60 c0=1" && marks frame "thread=2 wall=50 c0=10" 30)
    has err "those of thread 9 are taken; --frame-thread 2"
}

test_frames_may_move_between_threads() {
    moving() { for i in 1 2 3; do echo "result frame thread=$i start=${i}00 wall=$1 tag=$(($2 * i)) c0=$i"; done; }
    totals_are "1 2 3" < <(moving 90 0) && lacks err Several
    totals_are "1 2 3" < <(moving 150 1) && lacks err Several
    totals_are "11 12 13" < <(moving 90 0 && marks Frame "thread=7 wall=80 c0=10" 30)
}

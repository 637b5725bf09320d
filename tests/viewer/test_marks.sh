# Frame marks, plots, messages, and a flight recorder's captures.
# shellcheck shell=bash

# marks_at NUMBER:TIME...
marks_at() { for mark; do echo "event 1 ${mark#*:} frame count=${mark%:*}"; done; }

# marked_run WORK: 50 frames of 1000 ns after a long start-up.
marked_run() {
    echo "counters instructions"
    for n in $(seq 0 50); do
        echo "result work start=$((99100 + n * 1000)) wall=800 c0=$1"
        marks_at "$n:$((100000 + n * 1000))"
    done
}

test_a_mark_ends_its_frame_and_wins_over_a_label() {
    forge a.pmc < <(echo "counters instructions" && marks_at 0:1000 1:1100 2:1300 &&
        printf 'result %s\n' "load start=10 wall=900 c0=9" "frame start=1010 wall=50 c0=1" \
            "job thread=2 start=1090 wall=100 c0=2" "frame start=1110 wall=60 c0=4" "quit start=1400 wall=5 c0=8")
    view a.pmc --frames --csv -
    must diff - out <<'END'
frame,file,start_ns,wall_ns,all_threads_wall_ns,cpu_ns,instructions
0,1,0,1000,900,,9
1,1,1000,100,150,,3
2,1,1100,200,60,,4
END
    same "$(csv_column wall_ns a.pmc --frames --frame-label frame)" "50 60"
}

test_the_start_up_is_listed_but_never_ranked() {
    forge a.pmc < <(marks_at 0:9000 1:9100 2:9400 3:9600 && echo "result load start=10 wall=8000")
    view a.pmc --frames
    same "$(sed -n 2,5p out | awk '{ print $1, $NF }' | paste -sd ' ')" "2 ns 3 median 1 ns 0 start-up"
    view a.pmc --frame worst
    has out "Frame 2 took 300 ns, against a median of 200 ns."
    view a.pmc --frame 0
    has out "Frame 0, the start-up, took 9.00 us, against a median of 200 ns."
}

test_a_frame_that_lacks_a_mark_is_left_out() {
    forge a.pmc < <(marks_at 0:100 1:200 4:500 5:600 && echo "event 0 200 marks-lost other=11 count=2 span=250")
    same "$(csv_column frame a.pmc --frames)" "0 1 5"
    has err "2 frame marks were lost"
}

test_a_bracket_that_holds_a_mark_is_divided_among_frames() {
    forge a.pmc < <(echo "counters instructions" && marks_at 0:100 1:200 2:300 &&
        printf 'result %s\n' "before parent=1 depth=1 start=180 wall=10 c0=1" \
            "after parent=1 depth=1 start=210 wall=70 c0=20" "tick id=1 start=170 wall=120 c0=321")
    same "$(csv_column instructions a.pmc --frames)" "0 1 320"
}

test_a_bracket_that_holds_whole_frames_is_in_none() {
    forge a.pmc < <(echo "counters instructions" && marks_at 0:100 1:200 2:300 3:400 &&
        printf 'result %s\n' "draw parent=1 depth=1 start=210 wall=70 c0=20" "loading id=1 start=150 wall=200 c0=500")
    same "$(csv_column instructions a.pmc --frames)" "0 0 20 0"
}

test_the_gate_compares_marked_frames() {
    forge old.pmc < <(marked_run 100000)
    forge new.pmc < <(marked_run 120000)
    forge lossy.pmc < <(marked_run 100000 && echo "event 0 150000 marks-lost other=11 count=2 span=250")
    cp old.pmc same.pmc
    view same.pmc --baseline old.pmc --fail-over 5
    view_exits 1 new.pmc --baseline old.pmc --fail-over 5
    has out "(whole frame)"
    view_exits 2 lossy.pmc --baseline old.pmc --fail-over 5
    has out "lacks some frame marks"
}

test_a_saved_capture_says_what_it_holds() {
    forge a.pmc <<END
event 0 5000000000 kept span=2000000000 count=10 other=3
flush
$(marks_at 6:4900000000 7:5100000000 8:5200000000 9:5300000000)
result edge start=4950000000 wall=100000000
event 1 5300000000 hitch count=10 span=1500000000 cut
END
    view a.pmc --frame worst
    has out "Frame 10 had not ended after 1.70 s, against a median of 100 ms."
    has out "holds the time from 5.000 s to 7.000 s."
    has out "held less than the 10 s"
    has out "The hitch is frame 10 at 5.300 s"
    has out "3 hitches are in no file"
    has out "forged: 2.00 s"
    same "$(cat err)" ""
    same "$(csv_column frame a.pmc --frames)" "8 9 10"
    same "$(csv_column wall_ns a.pmc --frames)" "100000000 100000000 "
}

test_a_bracket_that_the_save_cut_is_no_frame() {
    forge a.pmc < <(echo "event 0 1000 kept span=1000" && echo flush &&
        printf 'result frame %s\n' "start=100 wall=1000 tag=1" "start=1100 wall=300 tag=2" "start=1400 wall=300 tag=3")
    same "$(csv_column frame a.pmc --frames)" "2 3"
}

test_a_crash_after_a_long_time_in_one_frame_makes_it_the_worst() {
    forge a.pmc < <(marks_at 0:100 1:200 2:300 && printf '%s\n' "result job thread=2 start=400 wall=900" flush \
        "result job thread=2 start=1400 wall=1")
    view a.pmc --frame worst
    has out "Frame 1 took"
    head -c -3 a.pmc >cut.pmc
    view cut.pmc --frame worst
    has out "Frame 3 had not ended after 1.10 us"
}

forge_marks() {
    forge a.pmc <<'END'
thread 1 main
thread 2 loader
result work start=0 wall=10
event 1 1000 plot text=bodies value=3
event 1 2000 plot text=bodies value=nan
event 1 3000 plot text=bodies value=-0.1
event 1 4000 plot text=bodies value=7
event 1 5000 plot text==a,"b" value=-inf
event 2 1500 message text=%1B[2J"x",%FF
event 1 2500 message text==level%202 cut
END
}

test_plots_as_a_table_and_as_csv() {
    forge_marks
    view a.pmc --plots
    has_row "bodies 4 -0.1 3 7 0.000004 s 7 1 NaN or infinite, and left out"
    has_row '=a,"b" 1 - - - - -Infinity 1 NaN or infinite, and left out'
    view a.pmc --plots --csv -
    must diff - out <<'END'
name,time_ns,value
bodies,1000,3
bodies,2000,NaN
bodies,3000,-0.1
bodies,4000,7
"'=a,""b""",5000,-Infinity
END
    same "$(csv_column value a.pmc --plots --label 'bod*' --from 2.5us)" "-0.1 7"
    same "$(csv_column time_ns a.pmc --plots --label bodies --last 1us)" 4000
}

test_messages_stay_text() {
    forge_marks
    view a.pmc --messages
    has_row '0.000001 s loader \x1B[2J"x",\xFF'
    has_row '0.000002 s main =level 2 (cut short)'
    view a.pmc --messages --thread main --csv -
    same "$(cat out)" "time_ns,thread,text"$'\n'"2500,main,\"'=level 2\""
    has err "1 of the messages lack their ends"
    view a.pmc --messages --label nothing
    has out "No message passes --label nothing."
    refuses "no thread has the name" a.pmc --messages --thread mian
    refuses "two views" a.pmc --messages --plots
    refuses "only brackets have tags" a.pmc --messages --tag 1
}

test_lost_marks_reach_every_output() {
    forge a.pmc < <(printf '%s\n' "result x wall=1" "event 0 5 marks-lost other=13 count=70 span=9")
    for output in --plots --messages --flat --csv=- --trace=-; do
        view a.pmc "$output"
        matches err "70 messages were lost.*Send fewer messages"
    done
    has out '"name":"messages missing"'
}

test_a_frame_lists_its_messages_and_the_plots_that_jumped() {
    forge a.pmc < <(marked_run 1 && for n in $(seq 1 50); do
        echo "event 1 $((99500 + n * 1000)) plot text=steady value=$((n * 100))"
        echo "event 1 $((99500 + n * 1000)) plot text=bodies value=$((n == 20 ? 900 : 10 + n % 3))"
        echo "event 1 $((99600 + n * 1000)) message text=said%20$n"
    done)
    view a.pmc --frame 20
    has_row "  bodies from 11 to 900"
    matches out "at 600 ns .* said 20$"
    lacks out "steady|said (19|21)"
    view a.pmc --frame 30
    lacks out jumped
}

test_a_trace_has_plots_messages_and_frames() {
    forge_marks
    view a.pmc --trace -
    has out '{"ph":"C","cat":"plot","name":"bodies","pid":1,"tid":0,"ts":3.000,"args":{"value":-0.1}}'
    has out '"name":"bodies is NaN"'
    has out '"cat":"message","name":"=level 2","pid":1,"tid":1,"ts":2.500'
    lacks out $'\x1B|:NaN|:-Inf'
    forge b.pmc < <(marks_at 0:100 1:1200)
    view b.pmc --trace -
    matches out '"ph":"B".*"name":"frame".*"ts":0.100,"args":\{"number":1\}'
    matches out '"ph":"E".*"name":"frame".*"ts":1.200'
}

# --trace: the order and the tracks of its slices. tests/engine loads traces in Perfetto and speedscope themselves.
# shellcheck shell=bash

# Each slice as NAME:TRACK, where an extra track is +1, +2 and so on.
slices() {
    view "$@" --trace -
    sed -nE 's/^\{"ph":"X","name":"([^"]*)".*"tid":([0-9]+),.*/\1:\2/p' out | sed 's/:100000000/:+/' | paste -sd ' '
}

test_a_parent_comes_before_a_child_with_its_times() {
    forge a.pmc <<'END'
result shorter id=3 parent=2 depth=2 start=1000 wall=50
result child id=2 parent=1 depth=1 start=1000 wall=100
result parent id=1 start=1000 wall=100
result next id=4 start=1100 wall=100
END
    same "$(slices a.pmc)" "parent:1 child:1 shorter:1 next:1"
}

test_a_bracket_that_only_overlaps_gets_a_track_with_its_children() {
    forge a.pmc <<'END'
thread 1 main
result early id=3 parent=2 depth=2 start=210 wall=10
result upload id=1 start=100 wall=200
result late id=4 parent=2 depth=1 start=310 wall=10
result decode id=2 start=200 wall=200
result after id=5 start=500 wall=10
result other id=6 thread=1000000001 start=0 wall=999
END
    same "$(slices a.pmc)" "upload:1 decode:+2 early:+2 late:+2 after:1 other:+1"
    has out '"tid":1000000002,"args":{"name":"main 1, overlapping 1"}'
    same "$(slices a.pmc --label decode)" "decode:1"
}

test_stages_that_go_hand_over_hand_need_two_tracks() {
    forge a.pmc < <(seq -f 'result stage start=%.0f0 wall=15' 20000)
    same "$(slices a.pmc | tr ' ' '\n' | sort | uniq -c | xargs)" "10000 stage:+1 10000 stage:1"
}

test_a_bracket_around_a_long_run_comes_first() {
    forge a.pmc < <(seq -f 'result step parent=1 depth=1 start=%.0f0 wall=10' 20000 && echo result run id=1 start=10 wall=200000)
    same "$(slices a.pmc | tr ' ' '\n' | uniq -c | xargs)" "1 run:1 20000 step:1"
}

test_what_runs_while_a_fiber_is_suspended_is_not_inside_it() {
    forge a.pmc <<'END'
result own id=2 parent=1 depth=1 start=110 wall=10
result other id=3 start=200 wall=10
result job id=1 start=100 wall=900 flags=4
END
    same "$(slices a.pmc)" "job:1 own:1 other:+1"
}

test_a_gap_is_marked_where_it_was_and_nowhere_else() {
    forge a.pmc <<'END'
result NULL id=0 status=EXPIRED cause=RING_FULL items=40 tag=8192 start=5000 wall=1000
result NULL id=0 thread=0 status=LIMIT cause=TOO_MANY_THREADS items=2 tag=256 start=7000 wall=1
result NULL id=0 status=EXPIRED items=7
result leaked status=MISUSE cause=NEVER_ENDED start=8000
result loop status=OFF cause=STILL_OPEN start=9000
result late status=LOST cause=EVENTS_DROPPED start=9500 wall=5
END
    same "$(slices a.pmc)" late:1
    matches out '"s":"t","name":"40 results missing",.*"ts":5.000,.*"RING_FULL".*ring_size.*8192.*"until_ns":6000'
    matches out '"s":"p","name":"2 results missing",.*"ts":7.000,.*max_threads'
    matches out '"name":"leaked \(never ended\)",.*"ts":8.000'
    matches out '"name":"loop \(still open\)",.*"ts":9.000'
    matches out '"name":"late".*"cause":"EVENTS_DROPPED"'
    has out '"name":"a.pmc (50 results missing, 7 of them at times not known)"'
    lacks out '"ts":0'
}

forge_waits() {
    forge a.pmc < <(cat - <<'END'
has 3
thread 1 main
thread 2 au"dio
result sound start=1000 wall=9000
result tick start=10000 wall=10
result mix thread=2 start=0 wall=8000
event 1 2000 blocked reason=1
event 1 7000 woken other=2
event 1 7500 resumed
event 1 20000 preempted other=0xFFFFFFFE
event 1 21000 resumed
event 2 9000 blocked
event 2 9500 resumed
END
        printf '%s\n' "$@")
}

test_waits_have_a_track_and_only_what_is_known() {
    forge_waits
    same "$(slices a.pmc)" "sound:1 tick:1 mix:2"
    has out '"tid":1000000001,"args":{"name":"main 1, waits"}'
    has out '"name":"blocked: lock","pid":1,"tid":1000000001,"ts":2.000,"dur":5.500,"args":{"kind":"blocked","reason":"lock","label":"sound","woken_by":"au\"dio","woken_by_label":"mix","woken_ns":7000}}'
    has out '"ts":20.000,"dur":1.000,"args":{"kind":"preempted","cpu_taken_by":"another process"}}'
    has out '"name":"blocked","pid":1,"tid":1000000002,"ts":9.000,"dur":0.500,"args":{"kind":"blocked"}}'
    lacks out missing
    view a.pmc --trace - --label sound && same "$(grep -c '"cat":"wait"' out)" 1
    view a.pmc --trace - --from 8us --to 20.5us && same "$(grep -c '"cat":"wait"' out)" 1
    view a.pmc --trace - --thread main && same "$(grep -c '"cat":"wait"' out)" 2
}

test_lost_waits_are_told_in_the_trace() {
    forge_waits "event 2 30000 lost count=5 span=100"
    view a.pmc --trace - && has out '"name":"a.pmc (waits are missing)"' && has err "waits are missing"
}

# --frame and --waits, over forged captures.
# shellcheck shell=bash

LOCK=1 IO=4 OTHER_PROCESS=4294967294 INTERRUPT=4294967295

# Frames 0 to 4 begin every 100 ms and take 10, of which "work" has 8. Frame 5 begins at 500 ms and takes 50, and
# standard input has what else there is. Times that end in "ms" are converted.
# forge_hitch HAS [COUNTER]...
forge_hitch() {
    forge a.pmc < <({
        printf '%s\n' "has $1" "counters ${*:2}" "thread 1 main" "thread 2 ${AUDIO:-audio}" "thread 3 hog" "event 3 0 started"
        for i in 0 1 2 3 4; do
            echo "result work id=$((10 + i)) parent=$((20 + i)) depth=1 start=${i}01ms wall=8ms cpu=8ms items=10 c0=8000 c1=100"
            echo "result frame id=$((20 + i)) start=${i}00ms wall=10ms cpu=10ms c0=10000 c1=100"
        done
        cat
    } | sed -E 's/([ =])0+([0-9]+ms)/\1\2/g; s/([0-9])ms/\1000000/g')
}

# hitch CPU_MS [FIELD]...: frame 5, in which "work" takes 48 ms.
hitch() {
    echo "result ${WORK:-work} id=2 parent=1 depth=1 start=501ms wall=48ms cpu=$1ms items=10 c0=8000 c1=100 ${*:2}"
    echo "result frame id=1 start=500ms wall=50ms cpu=$(($1 + 2))ms c0=10000 c1=100 ${*:2} items=0"
}

# The holder began before the frame, and unlocks just after the zone that did the work.
held_lock() {
    hitch 8
    echo "result decode thread=2 id=4 parent=3 depth=1 start=490ms wall=54ms cpu=54ms"
    echo "result ${MIX:-mix} thread=2 id=3 start=489ms wall=57ms cpu=57ms"
    printf '%s\n' "event 1 545ms resumed" "event 1 545ms woken other=${1:-2}" "event 1 505ms blocked reason=$LOCK"
}

explain() { view a.pmc --frame worst "$@" && tr '\n' ' ' <out | tr -s ' ' >said; }
wait_rows() { view a.pmc --waits --csv - "$@" && tail -n +2 out | sed 's/000000,/ms,/g' | paste -sd ' '; }

test_a_lock_names_its_waker_and_what_that_ran() {
    forge_hitch 3 < <(held_lock) && explain
    has said 'Frame 5 took 50.0 ms, against a median of 10.0 ms. +40.0 ms work was blocked on a lock or an event.'
    has said 'Thread "audio" woke it, from mix. For most of the wait, that thread was in mix > decode.'
    has said 'Meanwhile, on other threads: +44.0 ms decode, on thread "audio", ran during the frame. It began 10.0 ms before it.'
    lacks out 'root|preempted|frame, '
    same "$(wait_rows)" "main,work,505ms,40ms,blocked,lock,audio,mix"
    same "$(head -n 1 out)" "thread,label,start_ns,wall_ns,kind,reason,woken_by,woken_by_label"
    view a.pmc --waits && has_row "work main blocked: lock 1 40.0 ms 40.0 ms 0 ns woken by audio, from mix"
    view a.pmc && has out "--frame worst says why"
}

test_without_rights_no_waker_is_named_and_the_remedy_comes_once() {
    forge_hitch 1 < <(held_lock | grep -v woken | sed 's/ reason=.*//') && explain
    has said '+40.0 ms work was blocked. Meanwhile, on other threads: +44.0 ms decode'
    same "$(grep -c 'as root' out)" 1
}

test_a_thread_that_was_woken_on_time_does_not_blame_its_waker() {
    forge_hitch 3 < <(held_lock | sed 's/545ms woken/506ms woken/') && explain
    has said 'ms. +39.0 ms Thread "main" was woken, and then had to wait for a CPU, in work.'
    lacks out 'woke it'
}

test_a_waker_that_was_starved_is_said_to_be() {
    forge_hitch 3 < <(hitch 8 && printf 'event %s\n' "1 505ms blocked" "1 545ms woken other=2" "1 545ms resumed" \
        "2 506ms preempted other=3" "2 544ms resumed") && explain
    has said 'Thread "audio" woke it. For most of the wait, that thread was waiting for a CPU.'
}

test_preemption_in_several_zones_is_one_finding() {
    forge_hitch 3 <<END && explain
result work id=2 parent=1 depth=1 start=501ms wall=28ms cpu=8ms items=10
result frame id=1 start=500ms wall=50ms cpu=10ms
event 1 505ms preempted other=3
event 1 525ms resumed
event 1 529ms preempted other=$OTHER_PROCESS
event 1 549ms resumed
END
    has said '+40.0 ms Thread "main" was preempted 2 times. Its CPU went to "hog" and another process.'
    same "$(grep -c '^ *+' out)" 1
}

test_a_device_and_the_id_of_an_ended_thread_are_no_thread_of_ours() {
    forge_hitch 3 < <(held_lock "$INTERRUPT" | sed "s/reason=$LOCK/reason=$IO/") && explain
    has said 'work was blocked on I/O or other work in the kernel. An interrupt (a timer or a device) woke it.'
    forge_hitch 3 < <(held_lock 3 && echo "event 3 400ms ended") && explain
    has said 'Another process woke it.'
}

# "nap" is blocked for 4 ms in each frame, and "work" makes frame 5 the worst.
# forge_naps LINE...
forge_naps() {
    forge a.pmc < <({
        echo "has 3"
        for i in 1 2 3 4 5; do
            local work=$((i == 5 ? 9 : 1))
            echo "result nap id=1$i parent=$i depth=1 start=${i}00ms wall=5ms cpu=1ms"
            echo "result work id=2$i parent=$i depth=1 start=${i}05ms wall=${work}ms cpu=${work}ms"
            echo "result frame id=$i start=${i}00ms wall=$((5 + work))ms cpu=$((1 + work))ms"
            printf '%s\n' "event 1 ${i}00ms blocked" "event 1 ${i}04ms resumed"
        done
        printf '%s\n' "$@"
    } | sed -E 's/([0-9])ms/\1000000/g')
}

test_a_usual_wait_that_one_frame_lacks_is_no_finding() {
    local gap
    for gap in "result NULL thread=0 id=0 start=501ms wall=9ms status=OFF cause=PAUSED tag=200" \
        "event 1 101ms lost span=350ms"; do
        forge_naps "$gap" && explain
        has said '+8.00 ms work' && has err 'waits are missing' && lacks said 'nap|less than in the median'
    done
}

test_a_wait_that_may_lack_an_event_is_a_counted_gap() {
    local damage
    for damage in "event 1 520ms lost count=1 span=1ms" "event 0 520ms lost span=1ms" "event 1 545ms ended" \
        "result NULL thread=0 id=0 start=520ms wall=1ms status=OFF cause=PAUSED"; do
        forge_hitch 3 < <(held_lock | if [[ $damage = *ended ]]; then grep -v resumed; else cat; fi && echo "$damage") && explain
        has said '+40.0 ms work was off the CPU, for a reason that was not recorded.'
        has out 'Some waits in this frame may be missing' && has err 'waits are missing, at least 1'
        same "$(wait_rows)" ""
    done
    forge_hitch 3 < <(held_lock && echo "event 2 520ms lost count=7 span=1ms")
    same "$(wait_rows)" "main,work,505ms,40ms,blocked,lock,audio,mix"
    view a.pmc --waits && has err 'at least 7'
}

test_of_two_leaves_in_a_row_the_first_is_dropped_with_its_waker() {
    forge_hitch 3 < <(hitch 8 && printf 'event 1 %s\n' "505ms blocked" "510ms woken other=2" "520ms blocked" "545ms resumed")
    same "$(wait_rows)" "main,work,520ms,25ms,blocked,,,"
}

test_a_hang_lasts_to_the_end_and_a_repeated_event_is_one() {
    forge_hitch 3 < <(hitch 48 && printf 'event 2 %s\n' "300ms blocked" "300ms blocked")
    same "$(wait_rows)" "audio,,300ms,250ms,blocked,,,"
    view a.pmc --waits && has_row "(no zone) audio blocked 1 250 ms >=250 ms"
    same "$(cat err)" ""
}

# Some waits begin just as the one before ends, as they may with a coarse clock.
test_shuffled_events_give_the_same_waits() {
    local seed
    for seed in 1 2 3; do
        awk -v seed="$seed" 'BEGIN {
            srand(seed); split("main audio hog", names)
            for (thread = 1; thread <= 3; thread++) for (time = i = 0; i < 100; i++) {
                start = time + int(rand() * 3); time = start + 2 + int(rand() * 50); other = thread % 3 + 1
                blocked = rand() < 0.5; woken = blocked && rand() < 0.8
                print rand(), "event", thread, start, blocked ? "blocked" : "preempted other=" other
                if (woken) print rand(), "event", thread, start + 1, "woken other=" other
                print rand(), "event", thread, time, "resumed"
                print names[thread] ",," start "," time - start "," (blocked ? "blocked" : "preempted") ",," (woken ? names[other] : "") "," >"expected"
            }
        }' | sort | cut -d ' ' -f 2- >events
        forge a.pmc < <(printf '%s\n' "has 3" "thread 1 main" "thread 2 audio" "thread 3 hog" && cat events)
        view a.pmc --waits --csv -
        must diff <(sort expected) <(tail -n +2 out | sort)
    done
}

test_more_work_is_told_from_slower_work() {
    forge_hitch 3 instructions cache-misses < <(hitch 48 items=60) && explain
    has said '+40.0 ms work did more work: 60 items, against 10.'
    forge_hitch 3 instructions cache-misses < <(hitch 48 c0=48000) && explain
    has said '+40.0 ms work did more work: 48000 instructions, against 8000.'
    forge_hitch 3 instructions cache-misses < <(hitch 48 c1=900000 items=11) && explain
    has said '+40.0 ms work ran slower: 8000 instructions, against 8000. It had 900000 cache-misses, against 100.'
    forge_hitch 3 instructions page-faults < <(hitch 48 c1=30000) && explain
    has said '+40.0 ms work had 30000 page faults, against 100.'
    forge_hitch 3 instructions page-faults < <(hitch 48 c1=300) && explain
    lacks out 'page.faults'
}

test_slower_work_gets_its_top_down_verdict() {
    forge_hitch 3 instructions slots topdown-be-bound < <(hitch 48 c1=90000000 c2=80000000) && explain
    has said 'work ran slower: 8000 instructions, against 8000. The core waits for data'
}

test_more_calls_are_more_work() {
    forge_hitch 0 < <(for i in 1 2 3 4 5 6; do echo "result work id=10$i parent=1 depth=1 start=$((493 + 8 * i))ms wall=8ms cpu=8ms"; done
        echo "result frame id=1 start=500ms wall=50ms cpu=50ms") && explain
    has said '+40.0 ms work did more work: 6 calls, against 1.'
}

test_a_capture_with_no_waits_gets_what_it_allows() {
    forge_hitch 0 < <(held_lock | grep -v ^event) && explain
    has said '+40.0 ms work was off the CPU' && has said 'decode, on thread "audio", was open during the frame.'
    has out 'This capture has no waits'
    refuses 'record with pmctrace_record' a.pmc --waits
}

test_filters_choose_frames_zones_and_waits() {
    forge_hitch 3 < <(held_lock) && explain --thread audio
    lacks out 'work was' && has out decode
    explain --to 450ms && has out 'Frame 0 took 10.0 ms' && has out 'No zone took notably longer'
    same "$(wait_rows --label work --thread main)" "main,work,505ms,40ms,blocked,lock,audio,mix"
    same "$(wait_rows --label mix)$(wait_rows --thread hog)$(wait_rows --from 506ms)$(wait_rows --tag 3)" ""
}

test_a_wait_that_the_times_cut_is_left_out_and_is_no_gap() {
    forge_hitch 3 < <(held_lock && echo "event 1 549ms ended")
    same "$(wait_rows --to 520ms)$(cat err)$(wait_rows --from 520ms)$(cat err)" ""
    same "$(wait_rows --from 505ms --to 545ms)" "main,work,505ms,40ms,blocked,lock,audio,mix"
}

test_time_that_only_moved_is_said_to_have_fallen_elsewhere() {
    forge_hitch 3 < <(printf '%s\n' "result other id=2 parent=1 depth=1 start=501ms wall=9ms cpu=9ms" \
        "result frame id=1 start=500ms wall=11ms cpu=11ms") && explain
    has said '+9.00 ms other ran in this frame' && has out 'The rest of the frame took 8.00 ms less'
}

test_a_marked_frame_may_wait_outside_any_zone() {
    forge a.pmc < <(printf '%s\n' "has 3" "thread 1 main" "event 1 4500 blocked" "event 1 8500 woken other=$INTERRUPT" \
        "event 1 8500 resumed" "event 1 9000 frame count=4" && for i in 0 1 2 3; do echo "event 1 $((i + 1))000 frame count=$i"; done)
    explain && has said '+4.00 us Code outside any zone was blocked. An interrupt'
}

test_a_median_frame_that_lost_results_gives_way_to_a_whole_one() {
    forge_hitch 3 < <(held_lock && echo "result NULL id=0 start=205ms wall=1ms status=EXPIRED cause=RING_FULL items=3") && explain
    has said 'against a median of 10.0 ms. +40.0 ms work was blocked'
    lacks out 'median frame may lack'
}

test_a_frame_that_does_not_exist_gets_the_range() {
    forge_hitch 3 < <(hitch 48)
    refuses 'there is no frame 6; the frames are numbered from 0 to 5' a.pmc --frame 6
    refuses 'numbered from 2 to 5' a.pmc --frame 1 --from 200ms
    refuses 'give its number or the word worst' a.pmc --frame -1
    refuses 'a view of its own' a.pmc --frame 1 --frames
    view a.pmc --frame 5 && has out 'Frame 5 took 50.0 ms'
}

test_hostile_names_stay_text() {
    AUDIO='=a%1B[2J%25s,"b' forge_hitch 3 < <(MIX='@m%0A%25n%FF' WORK='w%07%25s' held_lock) && explain
    has said 'w\x07%s was blocked' && has said 'Thread "=a\x1B[2J%s,"b" woke it, from @m\x0A%n\xFF.'
    view a.pmc --waits && lacks out '[[:cntrl:]]' && has out 'from @m\x0A%n\xFF'
    view a.pmc --waits --csv - && has out "\"'=a" && has out "\"'@m"
}

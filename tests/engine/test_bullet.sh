# Bullet on three workers, with pmctrace_push and pmctrace_pop as its profile hooks.
# shellcheck shell=bash

FRAMES=30 BOXES=200 WORKERS=3

# simulate BOXES [COMMAND...]
simulate() { must timeout 300 "${@:2}" "$OUT/bullet" a.pmc "$FRAMES" "$1" "$WORKERS" ${RING_SIZE:+"$RING_SIZE"}; }
count_zones() { must "$OUT/bullet" count "$FRAMES" "$BOXES" "$WORKERS" >opened; }

test_every_zone_is_an_ok_result() {
    count_zones && simulate "$BOXES"
    view a.pmc --csv -
    must diff <(sed 's/ / OK /' opened | sort) <(awk -F, 'NR > 1 { n[$2 " " $1]++ } END { for (k in n) print n[k], k }' out | sort)
    must test "$(wc -l <opened)" -gt 15
    same "$(cat err)" ""
}

test_with_too_small_a_ring_every_zone_is_accounted_for() {
    count_zones && RING_SIZE=8 simulate "$BOXES"
    same $(($(ok_results) + $(other_results))) "$(awk '{ sum += $1 } END { print sum }' opened)"
    every_output_says ring_size
    trace_loads_whole
}

test_the_selfs_sum_to_the_total() { simulate "$BOXES" && selfs_sum_to_the_total; }

test_page_faults_agree_with_perf() { FRAMES=3 faults_agree_with_perf simulate 5 4000; }

test_the_trace_loads_with_every_slice() {
    simulate "$BOXES" && trace_loads_whole && trace_keeps_depths
    same "$(perfetto a.json "select name from thread where name like 'worker%' and name not like '%, waits' order by name" | xargs)" "worker 1 worker 2 worker 3"
}

# Debian's Bullet is stripped and keeps no frame pointers, and its names are long.
test_hot_spots_are_readable_and_say_why_stacks_are_cut() {
    PMCTRACE_SAMPLE_HZ=4000 simulate 1000
    view a.pmc --hot step --folded a.folded
    matches out 'btSequentialImpulseConstraintSolver::.* libBulletDynamics'
    matches out 'stacks are cut in libBullet.*keeps no frame pointer' && has out -fno-omit-frame-pointer
    [ "$(wc -L <out)" -le 300 ] || die "a row is $(wc -L <out) columns wide"
    same "$(speedscope a.folded | awk -F '\t' '!$2 { sum += $3 } END { print sum }')" "$(awk '/ samples under step/ { print $1 }' out)"
}

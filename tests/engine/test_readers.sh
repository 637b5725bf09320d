# Forged captures, in Perfetto's and speedscope's own importers.
# shellcheck shell=bash

test_brackets_that_overlap_or_share_times_keep_their_places() {
    local seed
    for seed in 1 2; do
        forge a.pmc < <(node "$SUITE/tangle.cjs" script "$seed")
        view a.pmc --trace a.json
        must perfetto a.json "select slice.name || char(9) || ifnull(outer_slice.name, '') || char(9) || slice.dur
            from slice left join slice as outer_slice on outer_slice.id = slice.parent_id" >rows
        must node "$SUITE/tangle.cjs" check "$seed" <rows
        must speedscope a.json >rows
        must node "$SUITE/tangle.cjs" check "$seed" <rows
    done
}

test_a_gap_is_at_its_time_or_at_none() {
    forge a.pmc <<'END'
result NULL id=0 status=EXPIRED items=7
result NULL id=0 status=EXPIRED cause=RING_FULL items=40 tag=8192 start=5000 wall=1000
result NULL id=0 thread=0 status=LIMIT cause=TOO_MANY_THREADS items=2 tag=256 start=7000 wall=1
result work start=9000 wall=5
END
    view a.pmc --trace a.json
    same "$(perfetto a.json "select ts || ' ' || name from slice union all select name from process where pid = 1
        union all select name from stats where value and severity != 'info'" | paste -sd '|')" \
        "5000 40 results missing|7000 2 results missing|9000 work|a.pmc (49 results missing, 7 of them at times not known)"
    same "$(speedscope a.json | cut -f 1)" work
}

test_an_awkward_name_is_one_frame_in_speedscope() {
    forge a.pmc <<<$'stacks\nmodule C:\\a;b%0Ac%201 01\nsample 1 1 16 32\nsample 1 2 16 32'
    view a.pmc --folded a.folded
    local frame='(unnamed code in a\x3Bb\x0Ac 1)'
    same "$(speedscope a.folded | cut -f 3,4 | paste -sd '|')" $'2\t'"$frame > $frame|2"$'\t'"$frame"
}

# Each wait begins in the nanosecond in which the last ended, and late enough for rounding to matter.
test_waits_keep_their_times_and_causes() {
    forge a.pmc < <(echo has 3 && echo thread 2 audio && echo result mix thread=2 start=9000000000 wall=900000 &&
        for ((at = 9000000001; at < 9000000001 + 200 * 1237; at += 1237)); do
            printf 'event 1 %d blocked reason=1\nevent 1 %d woken other=2\nevent 1 %d resumed\n' "$at" $((at + 9)) $((at + 1237))
        done)
    view a.pmc --trace a.json
    same "$(perfetto a.json "select count(*) || ' ' || max(depth) || ' ' || (min(dur) > 1235) from slice
        where category = 'wait' and extract_arg(arg_set_id, 'args.woken_by') = 'audio'
        union all select name from stats where value and severity != 'info'")" "200 0 1"
    same "$(speedscope a.json | cut -f 1,2 | grep -cx $'blocked: lock\t')" 200
}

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

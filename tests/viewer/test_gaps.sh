# What a capture lacks reaches every output, and what cannot be known is shown so.
# shellcheck shell=bash

# Eight frames. Brackets were refused in the third and fourth, and a ring overflowed in the seventh.
forge_gaps() {
    forge "$1" < <(echo "counters instructions" && seq -f 'result frame start=%g wall=90 c0=1000' 100 100 800 && cat <<'END'
result audio id=0 status=LIMIT cause=TOO_MANY_OPEN items=12 start=350 wall=100
result NULL id=0 thread=0 status=EXPIRED cause=RING_FULL items=40 tag=8192 start=710 wall=10
END
    )
}

names_both_remedies() { matches "$1" '12.*LIMIT.*audio|LIMIT.*12.*audio' && matches "$1" 'EXPIRED.*ring_size.*8192'; }

test_each_output_gives_the_cause_and_the_remedy() {
    forge_gaps a.pmc
    forge whole.pmc < <(echo "counters instructions" && seq -f 'result frame start=%g wall=90 c0=1000' 100 100 800)
    local options
    for options in "" --flat --frames --follow "--label frame --to 200ns" "--baseline whole.pmc" "--csv -"; do
        # shellcheck disable=SC2086 # the options are several words
        view a.pmc $options && names_both_remedies out
    done
    view whole.pmc --baseline a.pmc && names_both_remedies out
    view a.pmc --frames --csv - && names_both_remedies err
    view a.pmc --trace a.json --thread 1 && names_both_remedies err
    same "$(csv_column instructions a.pmc --frames)" "1000 1000   1000 1000  1000"
    view whole.pmc --csv - && lacks out remedy
}

test_the_gate_passes_no_gap_on_either_side() {
    forge whole.pmc < <(echo "counters instructions" && seq -f 'result frame start=%g wall=90 c0=1000' 100 100 800)
    local gap
    for gap in "id=0 status=EXPIRED items=1" "id=0 status=LIMIT cause=TOO_MANY_THREADS items=1 start=5" \
        "id=0 status=MISUSE cause=NOT_OPEN items=1 start=5" "status=MISUSE cause=NEVER_ENDED start=5" \
        "status=PARTIAL cause=FROZEN" "status=LOST cause=EVENTS_DROPPED"; do
        forge a.pmc < <(echo "counters instructions" && seq -f 'result frame start=%g wall=90 c0=1000' 100 100 800 &&
            echo "result other $gap")
        view_exits 2 a.pmc --baseline whole.pmc --fail-over 5 && has out "INCONCLUSIVE: 1 results of this run and 0"
        view_exits 2 whole.pmc --baseline a.pmc --fail-over 5 && has out "INCONCLUSIVE: 0 results of this run and 1"
    done
}

test_a_bracket_open_at_the_end_is_not_a_gap() {
    forge a.pmc < <(echo "counters instructions" && seq -f 'result frame parent=1 depth=1 start=%g wall=90 c0=1000' 100 100 800 &&
        echo "result main id=1 status=OFF cause=STILL_OPEN start=5")
    view a.pmc --baseline a.pmc --fail-over 5 && same "$(cat err)" ""
    view a.pmc && has out "ended inside some brackets"
    same "$(csv_column wall_ns a.pmc --label main)" ""
    same "$(csv_column start_ns a.pmc --label main)" 5
}

test_self_is_not_known_beside_an_overlap_or_a_missing_child() {
    forge a.pmc <<'END'
result first id=1 start=10 wall=20 flags=1
result second id=2 start=20 wall=20 flags=1
result child id=4 parent=3 depth=1 start=51 wall=5 tag=1
result parent id=3 start=50 wall=20 tag=2
END
    local options
    for options in --sort=wall --flat; do
        view a.pmc "$options"
        has_row "first 1 20 ns ? 20 ns 20 ns 20 ns 20 ns" && has out "? Self is not known"
        has_row "parent 1 20 ns 15 ns 20 ns 20 ns 20 ns 20 ns"
        view a.pmc "$options" --tag 2 && has_row "parent 1 20 ns ? 20 ns 20 ns 20 ns 20 ns" && has out "filtered out"
        view a.pmc "$options" --label parent && lacks out '\?'
    done
}

test_a_frame_with_brackets_that_overlap_has_no_total() {
    forge a.pmc <<'END'
counters instructions
result a id=2 parent=1 depth=1 start=110 wall=20 flags=1 c0=5
result b id=3 parent=1 depth=1 start=120 wall=20 flags=1 c0=5
result frame id=1 start=100 wall=90 c0=7
result frame start=200 wall=90 c0=7
result a thread=2 start=210 wall=20 flags=1 c0=5
result b thread=2 start=220 wall=20 flags=1 c0=5
END
    same "$(csv_column instructions a.pmc --frames)" "7 "
    view a.pmc --frames && has out "not known, in 1 of the frames"
}

test_a_fiber_that_changes_threads_counts_once() {
    forge a.pmc <<'END'
counters instructions
result step thread=2 parent=1 depth=1 start=110 wall=5 c0=30
result other thread=2 start=120 wall=10 c0=4
result step thread=3 parent=1 depth=1 start=140 wall=5 c0=30
result job thread=3 id=1 start=105 wall=50 flags=4 c0=70
result frame start=100 wall=90 c0=1
END
    view a.pmc --frames --csv - && same "$(tail -n 1 out)" "0,1,100,90,,,75"
}

test_format_1_opens_whole() {
    cp "$ROOT/tests/consumers/format1.pmc" a.pmc
    view a.pmc --csv a.csv --trace a.json
    same "$(grep -cE ',[A-Z_]+,1,' a.csv)" 400
    has err "EXPIRED" && has err ring_size
    forge a.pmc <<<"result NULL id=0 thread=7 status=EXPIRED items=40"
    view a.pmc --csv - && matches out '^,EXPIRED,1,,,,,,,40,,,,,,.*ring_size'
}

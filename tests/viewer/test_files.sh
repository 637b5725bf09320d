# Nothing is lost: not an input, not an earlier output, and not the whole blocks of a damaged capture.
# shellcheck shell=bash

test_a_capture_is_never_overwritten() {
    forge_game a.pmc
    cp a.pmc kept && cp a.pmc other.pmc && ln a.pmc hard && ln -s a.pmc soft
    for name in a.pmc ./a.pmc hard soft other.pmc; do
        for option in --csv --trace --html; do refuses "would destroy it" a.pmc "$option" "$name"; done
        must cmp kept "$name"
    done
}

test_a_failed_run_leaves_outputs_alone() {
    forge_game a.pmc
    echo earlier >a.csv
    refuses "no bracket has the label" a.pmc --csv a.csv --trace new.json --label absent
    refuses "cannot read absent.pmc" a.pmc absent.pmc --csv a.csv
    refuses "create its folder first" a.pmc --csv a.csv --trace absent/a.json
    refuses "two outputs would go to" a.pmc --csv a.csv --trace ./a.csv
    refuses "is a folder" a.pmc --csv .
    same "$(cat a.csv)" earlier
    [ ! -e new.json ] || die "a failed run left an output"
    no_litter
    view a.pmc --csv a.csv && has a.csv physics && no_litter
}

test_paths_are_utf8() {
    mkdir "папка 物理"
    forge_game "папка 物理/größe 🎮.pmc"
    view "папка 物理/größe 🎮.pmc" --csv "папка 物理/é.csv"
    has "папка 物理/é.csv" physics
    refuses "cannot read 物理.pmc" 物理.pmc
}

# Three frames, each with jobs that fill several blocks. The damage is among the second frame's jobs.
test_a_damaged_block_costs_only_itself() {
    forge a.pmc < <(awk 'BEGIN { for (f = 1; f <= 3; f++) {
        for (j = 0; j < 9000; j++) print "result job thread=2 wall=5 tag=" f, "start=" f * 100000 + 10 * j
        print "result frame wall=90000 tag=" f, "start=" f * 100000 } }')
    printf '\xA5\x5A' | dd of=a.pmc bs=1 seek=$(($(wc -c <a.pmc) / 2)) conv=notrunc status=none
    view a.pmc --csv a.csv --trace a.json
    same "$(grep -c '^pmcview: warning: a.pmc: ' err)" 1
    local jobs
    read -ra jobs < <(grep '^job' a.csv | cut -d , -f 9 | uniq -c | paste -sd ' ')
    same "${jobs[0]} ${jobs[4]}" "9000 9000"
    ((jobs[2] >= 9000 - 4096 && jobs[2] < 9000)) || die "${jobs[2]} jobs of the second frame were read"
    same "$(csv_column all_threads_wall_ns a.pmc --frames)" "  "
    view a.pmc --frames && has out "in 3 of the frames: results were lost or refused."
}

test_damage_is_mentioned_beside_an_error() {
    forge_blocks a.pmc
    head -c $(($(wc -c <a.pmc) / 2)) a.pmc >cut.pmc
    refuses "no result passes" cut.pmc --tag 3
    has err incomplete
}

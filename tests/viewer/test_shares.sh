# Shares, verdicts and advice, from captures of the named sets.
# shellcheck shell=bash

# forge_slots FILE SOLVE: SOLVE is how the million slots of "solve" went.
forge_slots() {
    forge "$1" <<END
counters slots topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound
$(yes "result solve wall=900 c0=1000000 $2" | head -n 8)
result sort wall=500 c0=1000000 c1=300000 c2=500000 c3=100000 c4=100000
result tiny wall=1 c0=10 c4=10
END
}

test_the_tree_and_the_flat_view_give_shares_and_a_verdict() {
    forge_slots a.pmc "c1=100000 c2=20000 c3=80000 c4=800000"
    local options
    for options in --sort=wall --flat; do
        view a.pmc "$options"
        matches out '^solve .* 10.0% +2.0% +8.0% +80.0% +back-end bound$'
        matches out '^sort .* 30.0% +50.0% +10.0% +10.0% +bad speculation$'
        matches out '^tiny .*( +-){5}$' && has out "too short"
        matches out '^back-end bound: .{40}' && matches out '^bad speculation: .{40}' && lacks out '^front-end bound:'
    done
}

test_a_comparison_shows_both_sides_and_judges_only_the_slots() {
    forge_slots old.pmc "c1=100000 c2=20000 c3=80000 c4=800000"
    forge_slots new.pmc "c1=100000 c2=20000 c3=780000 c4=100000"
    view new.pmc --baseline old.pmc --fail-over 5
    has_row "solve 10.0% > 10.0% 2.0% > 2.0% 8.0% > 78.0% 80.0% > 10.0% back-end bound > front-end bound"
    matches out '^front-end bound: .{40}' && has out "Judged: slots."
}

test_memory_gives_the_share_that_missed_each_level() {
    forge a.pmc <<<$'counters loads loads-missed-L1 loads-missed-L2 loads-missed-L3\nresult chase c0=1000000 c1=900000 c2=600000 c3=500000'
    view a.pmc && matches out '^chase .* 1000000 +90.0% +60.0% +50.0% +[a-zA-Z]'
}

# --follow, on a file that the test lets grow.
# shellcheck shell=bash

start_following() {
    timeout 120 "${PMCVIEW[@]}" live.pmc --follow "$@" >out 2>err &
    follower=$!
    trap 'kill "$follower" 2>/dev/null' EXIT
}

# until_it_has FILE PATTERN
until_it_has() {
    for _ in {1..600}; do
        grep -qsE -- "$2" "$1" && return
        sleep 0.1
    done
    die "$1 never matched: $2"
}

test_the_table_grows_with_the_file_and_ends_with_it() {
    forge_blocks a.pmc
    local size
    size=$(wc -c <a.pmc)
    start_following
    until_it_has err "waiting for it"
    head -c $((size / 2)) a.pmc >>live.pmc
    until_it_has out '^x +5 ' && until_it_has out "Following live.pmc"
    tail -c +$((size / 2 + 1)) a.pmc >>live.pmc
    must wait "$follower"
    matches out '^x +15 +45 ns' && has out "live.pmc is complete."
    lacks err incomplete
}

test_a_new_recording_starts_over() {
    forge_blocks a.pmc
    head -c $(($(wc -c <a.pmc) / 2)) a.pmc >live.pmc
    start_following --flat
    until_it_has out '^x +5 '
    forge_game live.pmc
    must wait "$follower"
    sed -i '1,/^Following/d' out
    matches out '^physics +2 ' && lacks out '^x '
}

test_a_file_that_is_not_a_capture_is_not_waited_for() {
    mkdir folder
    refuses "is a folder" folder --follow
}

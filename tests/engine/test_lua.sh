# Lua through its call hook, with recursion past the limit on open brackets, and errors that jump past returns.
# shellcheck shell=bash

# play HOOK FRAMES DEPTH ENTITIES [COMMAND...]
play() { must timeout 300 "${@:5}" "$OUT/lua_host" a.pmc "$1" "$SUITE/level.lua" "${@:2:3}" >opened; }
play_with_entities() { play careful 50 10 "$@"; }

test_every_call_is_an_ok_result_though_errors_jump() {
    play careful 100 40 50
    same "$(ok_results) $(other_results)" "$(cat opened) 0"
    selfs_sum_to_the_total && trace_loads_whole && trace_keeps_depths
}

# The script and its frame take 2 of a thread's 64 places, so 38 of each search's 100 calls are refused.
test_recursion_past_the_limit_is_accounted_for() {
    play careful 100 100 50
    same "$(ok_results) $(other_results)" "$(($(cat opened) - 3800)) 3800"
    every_output_says 'search.*64|64.*search'
    trace_loads_whole && trace_keeps_depths
    same "$(perfetto a.json "select name from process where pid = 1")" "a.pmc (3800 results missing)"
    # Only the deepest search holds calls that gave no result.
    same "$("$OUT/selfs" a.pmc | cut -d ' ' -f 3 | xargs)" "1 1"
}

# Each error leaves 3 calls open: the function given to pcall, open_door and error.
test_calls_that_an_error_left_open_are_accounted_for() {
    play careless 100 10 50
    same "$(ok_results) $(other_results)" "$(($(cat opened) - 30)) 30"
    view a.pmc && has out 'ended inside some brackets' && has out '(anonymous) > open_door > error > (anonymous)'
    trace_loads_whole
}

test_calls_refused_after_many_errors_are_accounted_for() {
    play careless 400 10 50
    same $(($(ok_results) + $(other_results))) "$(cat opened)"
    view a.pmc --csv - && has out ,LIMIT,
    every_output_says '64 brackets open.*End each bracket'
    trace_loads_whole
}

test_page_faults_agree_with_perf() { faults_agree_with_perf play_with_entities 1 4000; }

# A host that reloads Bullet's plug-in 20 times, makes 7 captures on a key while its workers push, and then ends.
# If SYSTEM is windows, it runs under Wine over the model of ETW.
# shellcheck shell=bash

CAPTURES=7 LAST_FRAME=108
EXACT_COUNTER=r01ee # the model's MODEL_QUIET_COUNTER
if [ "$SYSTEM" = windows ]; then
    HOST=(wine "$OUT/windows/host.exe") LIBRARY_SUFFIX=dll
    COUNTER_SETS=("$EXACT_COUNTER" none "instructions,$EXACT_COUNTER")
    CRASHED=$((0xC000001D % 256)) # STATUS_ILLEGAL_INSTRUCTION
else
    HOST=("$OUT/linux/host") LIBRARY_SUFFIX=so
    COUNTER_SETS=(page-faults:u none "task-clock,page-faults:u")
    CRASHED="$((128 + $(kill -l ILL)))|$((128 + $(kill -l TRAP)))"
fi

# live ENDING FORM: FORM is "shared" if the plug-in uses the host's copy of the library, or "own".
live() {
    local status=0 expected=$CRASHED
    [ "$1" != exit ] || expected=0
    ulimit -c 0
    ln -s "$OUT/$SYSTEM/$2"_{a,b}."$LIBRARY_SUFFIX" .
    timeout 300 "${HOST[@]}" "$1" "./$2"_{a,b}."$LIBRARY_SUFFIX" "${COUNTER_SETS[@]}" >opened 2>err || status=$?
    [[ $status =~ ^($expected)$ ]] || die "the host's exit status is $status, expected $expected"
    same "$(echo *.pmc*)" "$(seq -f %g.pmc "$CAPTURES" | xargs)"
    matches opened ',whole,.*,build a,' && matches opened ',whole,.*,build b,' && matches opened ',solveConstraints,'
}

# capture_is_right NUMBER [CRASH_FRAME]: it has its own counters, and in each frame the zones that the host counted.
capture_is_right() {
    local counters=${COUNTER_SETS[($1 - 1) % ${#COUNTER_SETS[@]}]}
    view "$1.pmc" --csv results.csv
    same "$(head -n 1 results.csv | tr , '\n' | grep -E "page-faults|task-clock|instructions|$EXACT_COUNTER" | paste -sd ,)" "${counters#none}"
    same "$(awk -F, -v capture="$1" -v crash_frame="${2:--1}" -v exact="$EXACT_COUNTER" \
        -f "$SUITE/zone_counts.awk" opened results.csv 2>&1 | head)" ""
}

earlier_captures_are_right() {
    local number
    for number in $(seq $((CAPTURES - 1))); do capture_is_right "$number" && lacks err 'incomplete|damaged'; done
}

# The zones that the crashed thread had open, from the outside in.
crashed_zones() {
    awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        $at["status"] == "OFF" { label[$at["id"]] = $at["label"]; parent[$at["id"]] = $at["parent_id"] }
        $at["label"] == "broken script" { id = $at["id"] }
        END { for (; id in label; id = parent[id]) print label[id] }' results.csv | tac | paste -sd '|'
}

# crashes ENDING FORM
crashes() {
    live "$@" && earlier_captures_are_right && capture_is_right "$CAPTURES" "$LAST_FRAME"
    same "$(crashed_zones)" "job 1|build a|step|internalSingleStepSimulation|rules|broken script"
    view "$CAPTURES.pmc" && has out "rules > broken script, on"
    if [ "$1" = crash ]; then
        has err incomplete && has out "At the capture's last write" && has out "If the program hung, this is where."
    else
        lacks err incomplete && has out "The recording ended inside" && lacks out "last write|later zone"
    fi
}

exits() {
    live exit "$1" && earlier_captures_are_right && capture_is_right "$CAPTURES"
    lacks err incomplete && lacks results.csv ,OFF,
}

test_a_hang_before_a_crash_names_its_zone() { crashes crash shared; }
test_a_hang_before_a_crash_names_its_zone_in_a_plugin_with_its_own_library() { crashes crash own; }
test_a_crash_handler_names_a_short_zone() { crashes handled-crash shared; }
test_a_crash_handler_names_a_short_zone_in_a_plugin_with_its_own_library() { crashes handled-crash own; }
test_an_exit_completes_the_capture() { exits shared; }
test_an_exit_completes_the_capture_of_a_plugin_with_its_own_library() { exits own; }

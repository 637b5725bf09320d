#!/usr/bin/env bash
# Replays files of "doctor --dump" through the library: those of dumps/ and $PMCTRACE_DUMPS, and some made over the model.
# shellcheck disable=SC2016 # the programs in quotes are awk's
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/examples/programs.sh
. "$ROOT/tests/examples/programs.sh"
cd "$OUT" || exit

replays() { run 0 replay "$1" && said '^[1-9][0-9]* results are as the machine gave them'; }

# changed AWK_PROGRAM: replays busy.events after that change. LATE is a line well into the session.
changed() { awk -v LATE=600 "$1 { print }" busy.events >changed.events && run "${STATUS:-[01]}" replay changed.events; }

# breaks ASSUMPTION AWK_PROGRAM
breaks() { changed "$2" && said "^  BROKE +$1"; }

a_sound_machine_breaks_no_assumption() { replays busy.events && said '^  held ' && said 'last in turn, [1-9]' && none_broke && ! said untried; }

stray_markers_break_no_assumption() { replays no_pmu.events && none_broke; }

a_changed_count_is_noticed() {
    STATUS=1 changed '$1 == "result" && $3 == "OK" && !done++ { $NF += 1 }' && said 'branch-misses' &&
        STATUS=1 changed '$1 == "result" && $3 == "OK" && !done++ { $6 += 1000 }' && said 'CPU time' &&
        STATUS=1 changed '$1 == "enter" && NF > 7 { $8 += 1 }' && said 'instructions'
}

a_missing_event_is_noticed() { STATUS=1 changed '$1 == "exit" { $1 = "enter"; $5 = 51 }' && said 'is not OK'; }

# The model's other programs have ids from 2^30, and its kernel is at the top of memory.
other_programs_are_left_out() {
    awk '$1 == "switch" { hidden += $7 % 2; if ($7 >= 2 ^ 30 || $8 >= 2 ^ 30) exit 1 }
        $1 == "marker" && $7 % 2 { exit 1 }
        ($1 == "enter" || $1 == "exit") && NF != 6 && NF != 10 { exit 1 }
        END { if (!hidden) exit 1 }' busy.events && ! grep -iE 'f8ffff|\.exe' busy.events
}

# refused MESSAGE: the file on standard input.
refused() { cat >bad.events && run 2 replay bad.events && said "^\"bad.events\" $1" && ! said 'results are'; }

a_cut_off_file_is_refused() {
    local size bytes
    size=$(wc -c <busy.events)
    for bytes in 18 60 $((size / 2)) $((size - 4)) $((size - 2)); do
        head -c "$bytes" busy.events | refused 'is cut off' || return
    done
}

a_foreign_file_is_refused() {
    refused 'is empty' </dev/null && refused 'is not a file of doctor' <"$ROOT/LICENSE" &&
        refused 'is not a file of doctor' <"$ROOT/tests/consumers/format1.pmc" &&
        sed '1s/1$/2/' busy.events | refused "is in another version's format" &&
        run 2 replay absent.events && said 'cannot be opened' && run 2 replay . && said 'cannot be read'
}

a_damaged_file_is_refused() {
    local change
    for change in '$1 = "swatch"' '$2 = 4096' '$3 = "1e3"' 'NF = 4' '$0 = $0 " 1 2 3 4 5 6 7 8 9"'; do
        awk "NR == 100 { $change } { print }" busy.events | refused 'is damaged: line 100 ' || return
    done
    sed 2d busy.events | refused 'is damaged: line 2 ' && sed '/^marker/s/.$//' busy.events | refused 'is damaged.*payload'
}

a_file_may_come_by_mail() {
    { printf '\xEF\xBB\xBF' && sed 's/$/ \r/' busy.events && echo; } >mailed.events && replays mailed.events
}

a_file_with_no_result_proves_nothing() { STATUS=1 changed '$1 == "result" { next }' && said 'nothing to compare'; }

test_assumptions() {
    local once='NR > LATE && !done++'
    check breaks/markers_come breaks 'Every marker comes' "\$1 == \"session\" { \$5 += 1 }"
    check breaks/buffers_suffice breaks 'The buffers are' "\$1 == \"session\" { \$6 = 3 }"
    check breaks/flush_works breaks 'FLUSH delivers' "\$1 == \"marker\" { \$8 = 2600000 }"
    check breaks/buffers_keep_up breaks "No CPU's buffer" "\$1 == \"enter\" && $once { \$3 += 20000000 }"
    check breaks/cpus_are_in_order breaks "A CPU's events come" "\$1 == \"exit\" && $once { \$3 = -5 }"
    check breaks/the_clock_is_ours breaks 'Those times' "\$1 == \"marker\" && $once { \$8 = -5 }"
    check breaks/cpus_fit breaks "A CPU's number" "\$1 == \"session\" { \$7 = 4 }"
    check breaks/switches_name_threads breaks 'Switches are logged' "\$1 == \"switch\" && $once { \$6 = 4 }"
    check breaks/switches_chain breaks 'A switch takes out' "\$1 == \"switch\" && $once { \$8 = 99999 }"
    check breaks/markers_name_threads breaks "A marker's thread" "\$1 == \"marker\" && $once { \$7 = 99999 }"
    check breaks/a_marker_is_one_call breaks 'A marker is one' "\$1 == \"enter\" { \$1 = \"exit\" }"
    check breaks/events_carry_counters breaks 'System calls and switches carry' "\$1 == \"exit\" && $once { NF = 6 }"
    check breaks/counters_rise breaks "A CPU's counters only" "\$1 == \"exit\" && $once { \$7 = -5 }"
    check breaks/counters_move breaks 'Every counter moves' "\$1 ~ /^(enter|exit|switch)\$/ && NF > 8 { \$NF = 0 }"
    check breaks/no_corruption breaks 'Windows reports corruption' "$once { print \"corruption 0 0 832 49 0\" }"
}

make_dumps() {
    quietly model/build build_modelled_doctor &&
        MACHINE=busy,corruption_at_stop quietly model/dump run '[01]' modelled_doctor --dump busy.events &&
        MACHINE=busy,no_pmu,stray_markers quietly model/dump run '[13]' modelled_doctor --dump no_pmu.events &&
        MACHINE=busy,no_pmu,no_count quietly model/dump run '[13]' modelled_doctor --dump no_count.events
}

quietly build cc -std=c99 -g "${WARNINGS[@]}" -Wno-unused-function -I"$ROOT" -fsanitize=address,undefined \
    -fno-sanitize-recover=all "$SUITE"/*.c "$EXAMPLES/doctor/assumptions.c" -o replay || exit
for file in "$SUITE"/dumps/* ${PMCTRACE_DUMPS:+"$PMCTRACE_DUMPS"/*}; do
    [ "${file##*/}" = README.md ] || check "dumps/${file##*/}" replays "$file"
done

in_wine model make_dumps || exit
check model/with_no_pmu_and_stray_markers stray_markers_break_no_assumption
check model/with_no_switch_count replays no_count.events
for test in a_sound_machine_breaks_no_assumption a_changed_count_is_noticed a_missing_event_is_noticed \
    other_programs_are_left_out a_cut_off_file_is_refused a_foreign_file_is_refused a_damaged_file_is_refused \
    a_file_may_come_by_mail a_file_with_no_result_proves_nothing; do check "$test" "$test"; done
test_assumptions

# Part of run.sh: the doctor passes a sound machine, and names what is wrong with each other.
# shellcheck shell=bash

doctor_passes_on_software_events() {
    run 0 doctor --counters page-faults,task-clock && verdict '^PASS$' && said 'ok +fresh memory +page-faults +1000,' &&
        said 'An empty bracket costs [1-9]' && said 'A result is final'
}

doctor_explains_a_missing_pmu() {
    run 3 doctor && verdict '^FAIL: .*(PMU|paranoid)' && said 'ok +fresh memory +page-faults +1000,' && ! said '^  FAIL'
}

doctor_passes() { run 0 doctor && verdict '^PASS$' && said 'ok +counted loop +instructions'; }

doctor_explains_a_missing_etw() { run 3 doctor && verdict '^FAIL: .*ETW' && said 'ok +sleep +wall ns'; }

doctor_has_no_events_to_dump() { run 2 doctor --dump never.events && said 'only Windows' && [ ! -e never.events ]; }

doctor_explains_a_bad_dump() {
    run 2 doctor --dump "no folder/x.events" && said 'cannot write "no folder/x.events"' &&
        run 2 doctor --dump /dev/full && said 'cannot write "/dev/full"'
}

# The doctor brings its own copy of the library, so the one that build_for_guest adds goes unused.
doctor_passes_on_an_emulated_pmu() {
    build_for_guest doctor_arm64 "$EXAMPLES"/doctor/*.c -Wl,--allow-multiple-definition &&
        "$ROOT/tests/arm64/boot.sh" "$GUEST/Image" "$OUT/doctor_arm64/initrd" | tee output && verdict '^PASS$' &&
        said 'ok +counted loop +instructions +1000'
}

# doctor_notices FAULT VERDICT
doctor_notices() { FAULT=$1 run 1 faulty_doctor --counters page-faults && verdict "^FAIL: The $2"; }

test_doctors_checks() {
    quietly faulty_doctor cc -std=c99 "${WARNINGS[@]}" -I"$ROOT" -pthread "$EXAMPLES"/doctor/*.c \
        "$SUITE/faulty_library.c" -Wl,--wrap=pmctrace_wait -o faulty_doctor || return
    check doctor_notices/one_fault_short doctor_notices one_short "fresh memory gave 999"
    check doctor_notices/other_threads_counted doctor_notices other_threads "sleep gave 1000"
    check doctor_notices/a_fast_clock doctor_notices fast_clock "sleep gave .* wall ns"
    check doctor_notices/a_slow_clock doctor_notices slow_clock "counted loop gave .* wall ns"
    check doctor_notices/time_asleep_counted doctor_notices time_asleep ".* (CPU ns|task-clock)"
    check doctor_notices/switches_missed doctor_notices no_switches "sleep gave 0 for context switches"
    check doctor_notices/lost_results doctor_notices lost "counted loop came back LOST"
    if [ "$(nproc)" -gt 1 ]; then
        check doctor_notices/counts_left_on_a_cpu doctor_notices one_cpu_only "migration gave 1000"
    else
        echo "skip doctor_notices/counts_left_on_a_cpu: there is one CPU"
    fi
}

# modelled_doctor MACHINE STATUS VERDICT
modelled_doctor() { MACHINE=$1 run "$2" modelled_doctor && verdict "$3"; }

held() { said "^  held +$1"; }
broke() { said "^  BROKE +$1" && said '^Of the assumptions about ETW, [1-9]'; }

# The model makes a logged call take three times as long.
etw_is_sound() {
    none_broke && held 'Every marker comes back' && held "The kernel's count of switches" && held 'A CPU logs an event' &&
        held 'A pause stops the logging' && held 'The first bracket after resume' && held 'STOP loses no' &&
        said '^  running .* (2\.9|3\.0). times' && said '^  paused .* (0\.9|1\.0). times'
}

# The machine has four general counters and three fixed ones.
modelled_doctor_passes() {
    modelled_doctor corruption_at_stop 0 '^PASS$' && said '^  7 fit' && said 'ok +migration +instructions' &&
        said 'ok +random branching +branch-misses' && etw_is_sound && ! said untried &&
        held 'Windows reports corruption only at STOP +0 events before it, and 8 after' && said ' 8 of corruption' &&
        said 'ok +tight loop .* (89|90)\..%' && said 'ok +random branching .* (39|40)\..%' &&
        said 'ok +pointer chase .* (98|99)\..%' && said 'ok +pointer chase .* 80\.0%'
}

modelled_doctor_checks_all_but_the_counters() {
    modelled_doctor no_pmu 3 '^FAIL: .*(PMU|virtual machine)' && etw_is_sound && ! said '^  FAIL' &&
        said 'ok +sleep +task-clock' && said 'ok +migration +context switches' &&
        [ "$(grep -c 'untried' output)" = "$(grep -c 'untried.*no hardware counter' output)" ]
}

modelled_doctor_shows_a_wrong_switch_count() {
    modelled_doctor no_pmu,high_count 3 '^FAIL: .*PMU' && ! said '^  FAIL' && broke "The kernel's count of switches"
}

modelled_doctor_shows_a_cpu_that_stays_silent() { modelled_doctor no_pmu,never_moves '[13]' '^FAIL' && broke 'A CPU logs an event'; }

modelled_doctor_shows_a_bad_pause() {
    modelled_doctor no_pmu,never_pauses 3 '^FAIL: .*PMU' && broke 'A pause stops the logging'
}

modelled_doctor_shows_missing_events() {
    modelled_doctor no_syscall_events 3 '^FAIL: .*system.call' && broke 'System calls are logged'
}

modelled_doctor_shows_lost_events() {
    modelled_doctor lossy '[013]' '^(PASS|FAIL)' && broke 'The buffers are enough' && said 'for the cause EVENTS_DROPPED'
}

in_folder() { mkdir -p "runs/$1" && cp modelled_doctor.exe "runs/$1" && cd "runs/$1" && "${@:2}"; }

# apart NAME COMMAND...: beside other tests, since each spends most of its time asleep.
apart() { spawn_check "model/$1" in_folder "$@"; }

test_doctor_over_the_model() {
    local test
    local -x JOBS=4
    for test in passes checks_all_but_the_counters shows_a_wrong_switch_count shows_a_bad_pause shows_missing_events \
        shows_lost_events shows_a_cpu_that_stays_silent; do apart "doctor_$test" "modelled_doctor_$test"; done
    apart doctor_names/not_elevated modelled_doctor not_elevated 3 '^FAIL: .*(elevated|administrator)'
    apart doctor_names/counters_taken modelled_doctor counters_taken 3 '^FAIL: .*pmcsessions'
    apart doctor_names/a_stuck_counter modelled_doctor stuck_misses 1 '^FAIL: The random branching gave 0 '
    apart doctor_names/doubled_counts modelled_doctor doubled 1 '^FAIL: The counted loop gave 500.* instructions'
    apart doctor_names/a_wrong_event modelled_doctor wrong_event 1 '^FAIL: The random branching gave .* bad spec'
    apart doctor_names/a_dead_event modelled_doctor dead_event 1 '^FAIL: The pointer chase gave 0.0% .*L2'
    wait
}

#!/usr/bin/env bash
# Each example as a user builds and runs it, on Linux and in Wine. Usage: run.sh [PART]...
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/arm64/guest.sh
. "$ROOT/tests/arm64/guest.sh"
cd "$OUT" || exit
EXAMPLES=$ROOT/examples
BUILD=../build/tests/examples # relative, since make cannot take a path with spaces
LAUNCH=() # what goes before a program's name
EXE=

# run STATUS PROGRAM ARGUMENT...: leaves what it printed in "output". STATUS is a pattern.
run() {
    local status=0
    timeout -k 5 300 "${LAUNCH[@]}" "./$2$EXE" "${@:3}" >raw 2>&1 || status=$?
    tr -d '\r' <raw | tee output
    echo "exit status $status, expected $1"
    # shellcheck disable=SC2053
    [[ $status == $1 ]]
}

said() { grep -qE -- "$1" output || ! echo "expected a line like: $1"; }
verdict() { tail -n 1 output | grep -E -- "$1" || ! echo "expected a verdict like: $1"; }
checksum() { grep -oE 'checksum [0-9a-f]{8}' output; }

# column NAME LABEL: that column of results.csv, for the rows with that label.
column() {
    tr -d '\r"' <results.csv | awk -F, -v name="$1" -v label="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        $at["label"] == label && name in at { print $at[name] }'
}

minimal_measures() { run 0 minimal && said '^count to a million: [1-9][0-9]{4,} ns'; }

make_run_shows_a_comparison() {
    make -s -C "$EXAMPLES" BUILD="$BUILD" run >output && cat output && said '^(shuffled|reused) +[0-9.]+'
}

compare_shows_page_faults() {
    run 0 compare --counters page-faults && said '^fresh +[0-9.]+ +409[67]$' && said '^reused +[0-9.]+ +0$'
}

compare_runs_with_no_counter() { run 0 compare --counters none && said '^sorted ' && said '^shuffled '; }

compare_shows_mispredictions() {
    run 0 compare --counters branch-misses &&
        awk '$1 == "sorted" { few = $3 } $1 == "shuffled" { many = $3 } END { exit !(many > 1e6 && few < 1e5) }' output
}

game_captures_every_frame() {
    run 0 game --frames 70 --capture "gäme 世界.pmc" && said '^ +70 .* frame$' && said '^ +2240 .* zone$' &&
        said '^The slowest was frame' && run 0 pmcview "gäme 世界.pmc" --csv results.csv &&
        diff <(column tag frame) <(seq 0 69) && [ "$(wc -l <results.csv)" -gt $((70 * 200)) ] &&
        [ "$(column status zone | sort -u)" = OK ] && grep -q 'worker 3' results.csv
}

game_does_the_same_work_each_time() {
    local first
    run 0 game --frames 70 && first=$(checksum) && run 0 game --frames 70 --counters none --sample 1000 &&
        [ "$(checksum)" = "$first" ] && run 0 game --frames 71 && [ "$(checksum)" != "$first" ]
}

games_spike_shows_in_its_counters() {
    run 0 game --frames 70 --counters page-faults --capture spike.pmc && run 0 pmcview spike.pmc --csv results.csv &&
        paste <(column page-faults frame) <(column tag frame) | sort -n | tail -n 1 | grep -E '\s60$'
}

game_plays_on_with_a_full_disk() { run 1 game --frames 20 --capture /dev/full && said '^Ran 20 frames' && said 'space|full'; }

game_publishes() { run 0 game --frames 5 --publish && said '^Ran 5 frames'; }

lock_hog_serves_every_request() { run 0 lock_hog --requests 10 && said '^ +30 .* lock_held$'; }

lock_hog_is_found_out() {
    run 0 lock_hog --capture lock.pmc && run 0 pmcview lock.pmc --hot lock_held &&
        head -n 1 output | grep -E '[0-9]%.*scan_table|scan_table.*[0-9]%' && ! grep build_request output &&
        run 0 pmcview lock.pmc --hot request && head -n 1 output | grep build_request
}

mistakes_are_explained() {
    local program
    for program in compare game lock_hog doctor; do
        run 0 "$program" --help && said "^Usage: $program" && run 2 "$program" --bogus && said 'no flag "--bogus"' ||
            return
    done
    for frames in 0 -1 1e3 "" " 1" 4294967297 99999999999999999999999; do
        run 2 game --frames "$frames" && said 'give a whole number from 1 to' || return
    done
    run 2 game --capture && said 'needs FILE' &&
        run 1 game --counters cycels && said 'cycles' && run 1 compare --counters cycels && said 'cycles' &&
        run 1 game --frames 1 --capture "no folder/x.pmc" && said 'no folder' &&
        run 1 lock_hog --requests 1 --capture "no folder/x.pmc" && said 'no folder'
}

doctor_passes_on_software_events() {
    run 0 doctor --counters page-faults,task-clock && verdict '^PASS$' && said 'ok +fresh memory +page-faults +1000,' &&
        said 'An empty bracket costs [1-9]' && said 'A result is final'
}

doctor_explains_a_missing_pmu() {
    run 3 doctor && verdict '^FAIL: .*(PMU|paranoid)' && said 'ok +fresh memory +page-faults +1000,' && ! said '^  FAIL'
}

doctor_passes() { run 0 doctor && verdict '^PASS$' && said 'ok +counted loop +instructions'; }

doctor_explains_a_missing_etw() { run 3 doctor && verdict '^FAIL: .*ETW' && said 'ok +sleep +wall ns'; }

# doctor_notices FAULT VERDICT
doctor_notices() { FAULT=$1 run 1 faulty_doctor --counters page-faults && verdict "^FAIL: The $2"; }

test_everywhere() {
    local test
    for test in minimal_measures compare_runs_with_no_counter game_captures_every_frame \
        lock_hog_serves_every_request mistakes_are_explained "${@:2}"; do check "$1/$test" "$test"; done
}

build_examples() { make -j2 -C "$EXAMPLES" BUILD="$BUILD" CFLAGS="-O2 -g -Werror" "$@"; }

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

# The machine has four general counters and three fixed ones.
modelled_doctor_passes() {
    modelled_doctor healthy 0 '^PASS$' && said '^  7 fit' && said 'ok +migration +instructions' &&
        said 'ok +random branching'
}

modelled_game_loses_nothing() {
    run 0 modelled_game --frames 30 --capture modelled.pmc && said '^ +960 .* zone$' && said 'branch-misses on the main'
}

test_over_the_model() {
    local compile=(x86_64-w64-mingw32-gcc -std=c99 -static "${WARNINGS[@]}" -I"$ROOT")
    quietly model/build "${compile[@]}" -r -nostdlib "$ROOT"/tests/windows/model/*.c -o model.o &&
        quietly model/build "${compile[@]}" "$EXAMPLES"/game/*.c model.o -lntdll -o modelled_game.exe &&
        quietly model/build "${compile[@]}" "$EXAMPLES"/doctor/{main,checks}.c "$SUITE/modelled_workloads.c" model.o \
            -lntdll -o modelled_doctor.exe || return
    check model/game_loses_nothing modelled_game_loses_nothing
    check model/doctor_passes modelled_doctor_passes
    check model/doctor_names/not_elevated modelled_doctor not_elevated 3 '^FAIL: .*(elevated|administrator)'
    check model/doctor_names/counters_taken modelled_doctor counters_taken 3 '^FAIL: .*pmcsessions'
    check model/doctor_names/no_pmu modelled_doctor no_pmu 3 '^FAIL: .*(PMU|virtual machine)'
    check model/doctor_names/no_syscall_events modelled_doctor no_syscall_events 3 '^FAIL: .*system.call'
    check model/doctor_names/a_stuck_counter modelled_doctor stuck_misses 1 '^FAIL: The random branching gave 0 '
    check model/doctor_names/doubled_counts modelled_doctor doubled 1 '^FAIL: The counted loop gave 500.* instructions'
}

# The doctor brings its own copy of the library, so the one that build_for_guest adds goes unused.
doctor_passes_on_an_emulated_pmu() {
    build_for_guest doctor_arm64 "$EXAMPLES"/doctor/{checks,main,workloads}.c -Wl,--allow-multiple-definition &&
        "$ROOT/tests/arm64/boot.sh" "$GUEST/Image" "$OUT/doctor_arm64/initrd" | tee output && verdict '^PASS$' &&
        said 'ok +counted loop +instructions +1000'
}

compile_in_msvcs_dialect() {
    "${CLANG_CL[@]}" /std:c11 /Zs -Wvla -Wgnu /I"$ROOT" -- "$EXAMPLES"/*.c "$EXAMPLES"/{game,doctor}/*.c
}

# The profile has to name the provider that the library registers, and refer only to ids that it defines.
the_profile_is_sound() {
    local profile=$EXAMPLES/pmctrace.wprp
    xmllint --xpath '//EventProvider[@Name="dfd74d5c-7bc1-5791-e7e0-19e1235044c5"]' "$profile" &&
        [ "$(xmllint --xpath 'count(//*[substring(name(), string-length(name()) - 1) = "Id"][not(@Value = //@Id)])' \
            "$profile")" = 0 ]
}

test_on_linux() {
    quietly linux/build build_examples CPPFLAGS=-Wl,--build-id=none || # as some toolchains have it
        return
    test_everywhere linux make_run_shows_a_comparison game_does_the_same_work_each_time game_plays_on_with_a_full_disk
    if ./compare --counters page-faults >/dev/null 2>&1; then
        for test in compare_shows_page_faults games_spike_shows_in_its_counters lock_hog_is_found_out \
            doctor_passes_on_software_events; do check "linux/$test" "$test"; done
        test_doctors_checks
        if ./compare --counters branch-misses >/dev/null 2>&1; then
            check linux/compare_shows_mispredictions compare_shows_mispredictions
            check linux/doctor_passes doctor_passes
        else
            echo "skip linux/compare_shows_mispredictions: this machine has no PMU"
            check linux/doctor_explains_a_missing_pmu doctor_explains_a_missing_pmu
        fi
    elif [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -gt 2 ]; then
        echo "skip linux/counters: kernel.perf_event_paranoid is above 2"
    else
        check linux/compare_shows_page_faults compare_shows_page_faults
    fi
}

test_in_wine() {
    quietly wine/build build_examples CC=x86_64-w64-mingw32-gcc HOST_CC=cc EXE=.exe LDFLAGS=-static &&
        test_everywhere wine game_publishes doctor_explains_a_missing_etw
}

in_wine() {
    local LAUNCH=(env LC_ALL=C.UTF-8 wine) EXE=.exe
    use_wine "$1" && "$2"
}

[ $# -gt 0 ] || set -- linux wine model arm64 msvc profile
for part; do
    case $part in
    linux) test_on_linux ;;
    wine) in_wine wine test_in_wine ;;
    model) in_wine model test_over_the_model ;;
    arm64) use_guest arm64 && check arm64/doctor_passes doctor_passes_on_an_emulated_pmu ;;
    msvc) need msvc "clang mingw-w64-common" clang && check compile_in_msvcs_dialect compile_in_msvcs_dialect ;;
    profile) need profile libxml2-utils xmllint && check the_profile_is_sound the_profile_is_sound ;;
    esac
done

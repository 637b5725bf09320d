#!/usr/bin/env bash
# Each example as a user builds and runs it, on Linux and in Wine. Usage: run.sh [PART]...
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/arm64/guest.sh
. "$ROOT/tests/arm64/guest.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
# shellcheck source=tests/examples/programs.sh
. "$SUITE/programs.sh"
# shellcheck source=tests/examples/doctor.sh
. "$SUITE/doctor.sh"
# shellcheck source=tests/examples/machines.sh
. "$SUITE/machines.sh"
# shellcheck source=tests/examples/snippets.sh
. "$SUITE/snippets.sh"
cd "$OUT" || exit
BUILD=../build/tests/examples # relative, since make cannot take a path with spaces

checksum() { grep -oE 'checksum [0-9a-f]{8}' output; }

# column NAME LABEL: that column of results.csv, for the rows with that label.
column() {
    tr -d '\r"' <results.csv | awk -F, -v name="$1" -v label="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        $at["label"] == label && name in at { print $at[name] }'
}

# holds CAPTURE LABEL COUNT: it has so many results with that label, all OK. Leaves results.csv.
holds() {
    "${LAUNCH[@]}" "./pmcview$EXE" "$1" --csv results.csv && column status "$2" | uniq -c | tee output && verdict "^ *$3 OK$" &&
        [ "$(wc -l <output)" -eq 1 ]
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
    run 0 game --frames 70 --capture "gäme 世界.pmc" && said '^The slowest was frame' && ! said 'results were' &&
        holds "gäme 世界.pmc" zone 2240 && diff <(column tag frame) <(seq 0 69) &&
        [ "$(wc -l <results.csv)" -gt $((70 * 200)) ] && grep -q 'worker 3' results.csv
}

game_shows_an_overlay() { run 0 game --frames 5 && said '^ +[1-9][0-9]* +0 .* zone$'; }

game_keeps_stacks() {
    run 0 game --frames 200 --stacks --capture stacks.pmc && run 0 pmcview stacks.pmc --folded stacks.txt &&
        grep -E 'zone_[a-z_]+.* [0-9]+$' stacks.txt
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

game_plays_on_when_its_file_can_grow_no_more() {
    (ulimit -f 8 && run 1 game --frames 100 --capture full.pmc) && said '^Ran 100 frames' && said 'full.pmc'
}

game_publishes() { run 0 game --frames 5 --publish && said '^Ran 5 frames'; }

lock_hog_serves_every_request() { run 0 lock_hog --requests 10 && said '^ +30 .* lock_held$'; }

lock_hog_is_found_out() {
    run 0 lock_hog --capture lock.pmc && run 0 pmcview lock.pmc --hot lock_held &&
        head -n 1 output | grep -E '[0-9]%.*scan_table|scan_table.*[0-9]%' && ! grep build_request output &&
        run 0 pmcview lock.pmc --hot request && head -n 1 output | grep build_request &&
        run 0 pmcview lock.pmc --waits --label lock_wait && said '^lock_wait .* blocked' &&
        said 'woken by server [123].* lock_held|record as root'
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

test_everywhere() {
    local test
    for test in minimal_measures compare_runs_with_no_counter game_captures_every_frame \
        lock_hog_serves_every_request mistakes_are_explained "${@:2}"; do check "$1/$test" "$test"; done
}

build_examples() { make -j2 -C "$EXAMPLES" BUILD="$BUILD" CFLAGS="-O2 -g -Werror" "$@"; }

test_over_the_model() {
    quietly model/build build_modelled_doctor || return
    test_real_machines
    test_doctor_over_the_model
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
    test_everywhere linux make_run_shows_a_comparison game_does_the_same_work_each_time game_shows_an_overlay \
        game_plays_on_when_its_file_can_grow_no_more doctor_has_no_events_to_dump
    if ./compare --counters page-faults >/dev/null 2>&1; then
        for test in compare_shows_page_faults games_spike_shows_in_its_counters lock_hog_is_found_out \
            game_keeps_stacks doctor_passes_on_software_events; do check "linux/$test" "$test"; done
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
        test_everywhere wine game_publishes doctor_explains_a_missing_etw doctor_explains_a_bad_dump
}

quietly extract "$SUITE/extract.sh" . || exit
[ $# -gt 0 ] || set -- linux snippets wine model arm64 msvc profile
for part; do
    case $part in
    linux) test_on_linux ;;
    snippets) test_snippets ;;
    wine) in_wine wine test_in_wine ;;
    model) in_wine model test_over_the_model ;;
    arm64) use_guest arm64 && check arm64/doctor_passes doctor_passes_on_an_emulated_pmu ;;
    msvc) need msvc "clang mingw-w64-common" clang && check compile_in_msvcs_dialect compile_in_msvcs_dialect ;;
    profile) need profile libxml2-utils xmllint && check the_profile_is_sound the_profile_is_sound ;;
    esac
done

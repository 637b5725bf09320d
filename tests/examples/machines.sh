# Part of run.sh: the README's programs, the game and the doctor, unchanged, over the model of each machine in
# windows/model/machines.h. Every OK result must equal the model's truth, and every refusal must name its true cause.
# Then pmcview must explain three hitches that are planted in the model.
# shellcheck shell=bash

is_true() { ../../check_truth "$@" | tee output && ((!PIPESTATUS[0])); }

# game_counts FIRST_COUNTER [FLAG...]
game_counts() {
    run 0 ../../modelled_game --frames 10 --capture game.pmc "${@:2}" && is_true game.pmc &&
        said "^[1-9][0-9]{2,} results of $1 are OK and true"
}

# game_is_refused SET CAUSE
game_is_refused() { run 1 ../../modelled_game --frames 1 --counters "$1" && said "$2"; }

# readme_is_true COUNTER: each program either leaves a capture, or prints a time and then its counts.
readme_is_true() {
    local program wall_ns printed
    for program in ../../readme_*.exe; do
        rm -f ./*.pmc && run 0 "${program%.exe}" || return
        if compgen -G '*.pmc'; then
            is_true ./*.pmc || return
        else
            wall_ns=$(sed -nE 's/^OK: ([0-9]+) ns$/\1/p' output) && printed=$(grep -E "^[1-9][0-9]* $1\$" output) &&
                is_true "$wall_ns" "$1" && said "^$printed\$" || return
        fi
    done
}

doctor_passes_with() { run 0 ../../modelled_doctor && verdict '^PASS$' && none_broke && said "ok +$1"; }

on_raptor_lake() {
    readme_is_true instructions && game_counts cycles && said ' 0 ran on an E-core' &&
        game_counts slots --counters topdown && game_counts loads --counters memory &&
        game_counts loads --counters memory --sample 1000 && MACHINE=raptor_lake doctor_passes_with 'pointer chase .* 80\.0%' &&
        said 'ok +pointer chase .*back-end' && said 'skip +pointer chase +on CPU 15 '
}

on_tiger_lake() {
    readme_is_true instructions && game_counts cycles && game_counts slots --counters topdown &&
        game_counts loads --counters memory && MACHINE=tiger_lake doctor_passes_with 'pointer chase .* 80\.0%' &&
        said 'ok +pointer chase .*back-end'
}

on_zen_3() {
    readme_is_true instructions && game_counts cycles && game_counts loads --counters memory &&
        game_is_refused topdown 'has no known events for "topdown"' &&
        run 0 ../../modelled_game --frames 1 --sample 1000 && said 'one counter fewer' &&
        MACHINE=zen_3 doctor_passes_with 'pointer chase .* 80\.0%' && said '^  4 fit'
}

# The doctor's run there is among its own tests.
on_no_pmu() {
    local programs=(../../readme_*.exe)
    run 0 "${programs[0]%.exe}" && ../../pmcview ./*.pmc --about | tee output && said 'virtual machines' &&
        PMCTRACE_COUNTERS=task-clock readme_is_true task-clock &&
        game_counts task-clock --counters "cycles | task-clock" &&
        run 0 ../../modelled_game --frames 1 && said 'virtual machines' && game_is_refused topdown 'virtual machines' &&
        game_is_refused memory 'virtual machines'
}

# explains HITCH PATTERN: just one cause on the worst frame's thread takes seconds, and it matches.
explains() {
    mkdir -p "runs/$1" && cd "runs/$1" && MACHINE=raptor_lake run 0 ../../modelled_hitches "$1" hitch.pmc &&
        ../../pmcview hitch.pmc --frame worst | tee output && said '^Frame 10 took' &&
        sed -n '/^Meanwhile/q; 2,$p' output | tr -d '\n' | tr + '\n' | grep -E '^[0-9.]+ s ' >causes &&
        [ "$(wc -l <causes)" -eq 1 ] && grep -E "$2" causes
}

on_machine() { rm -rf "runs/$1" && mkdir -p "runs/$1" && cd "runs/$1" && MACHINE=busy,$1 "on_$1"; }

build_with_truth() {
    "${MINGW[@]}" "${@:2}" "$ROOT/tests/windows/wine/live_over_model.c" "$SUITE/modelled_truth.c" model.o -lntdll -o "$1.exe"
}

build_readme_programs() {
    local source
    rm -f readme_*
    awk '/^```/ { inside = $0 == "```c"; count++; next } inside { print >("readme_" count ".c") }' "$ROOT/README.md"
    for source in readme_*.c; do
        ! grep -q '^int main' "$source" || build_with_truth "${source%.c}" "$source" || return
    done
}

# Needs model.o and modelled_doctor.exe.
test_real_machines() {
    local machine
    local -x JOBS=4
    quietly model/build cc -std=c99 "${WARNINGS[@]}" -I"$ROOT" "$SUITE/check_truth.c" -o check_truth &&
        quietly model/build build_with_truth modelled_game "$EXAMPLES"/game/*.c &&
        quietly model/build build_with_truth modelled_hitches "$SUITE/modelled_hitches.c" &&
        quietly model/build build_examples "$BUILD/pmcview" && quietly model/build build_readme_programs || return
    for machine in raptor_lake tiger_lake zen_3 no_pmu; do spawn_check "model/$machine" on_machine "$machine"; done
    spawn_check model/a_held_lock_is_explained explains lock 'sounds was blocked.*"audio".*mix > decode_music'
    spawn_check model/a_blocking_write_is_explained explains write 'save was blocked.*I/O'
    spawn_check model/starvation_is_explained explains starve 'preempted, in physics.*"streamer"'
    wait
}

#!/usr/bin/env bash
# Shows that the tests can fail: breaks one safeguard at a time in a copy of the header, and expects a named test,
# which passes in its own suite, to go red. run.sh [PART] runs the mutants whose names contain PART.
# shellcheck disable=SC2317 # check calls the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
ONLY=${1:-}
MINGW=(x86_64-w64-mingw32-gcc -std=c99 -static)

build_model() {
    "${MINGW[@]}" -O1 -r -nostdlib -DLIBRARY_IS_LINKED -I"$ROOT" "$ROOT"/tests/windows/{safeguards.c,model/*.c} -o "$OUT/model.o"
}

# goes_red FOLDER PROGRAM TEST OLD NEW: a crash or a broken build is no proof, so the test itself must say FAIL.
goes_red() {
    local folder=$1 program=$2 test=$3 old=$4 new=$5 run
    [ "$(grep -cF -- "$old" "$ROOT/pmctrace.h")" -eq 1 ] || { echo "not exactly once in the header: $old"; return 1; }
    mkdir -p "$folder"
    OLD=$old NEW=$new awk '{
        at = index($0, ENVIRON["OLD"])
        print at ? substr($0, 1, at - 1) ENVIRON["NEW"] substr($0, at + length(ENVIRON["OLD"])) : $0
    }' "$ROOT/pmctrace.h" >"$folder/pmctrace.h"
    if [ "$program" = model ]; then
        "${MINGW[@]}" -DPMCTRACE_IMPLEMENTATION -x c "$folder/pmctrace.h" -x none "$OUT/model.o" -lntdll -o "$folder/test.exe" || return
        run=(wine "$folder/test.exe")
    else
        cc -std=c99 -I"$folder" "$ROOT/tests/attribution/$program.c" -o "$folder/test" || return
        run=("$folder/test")
    fi
    timeout 300 "${run[@]}" "$test" >"$folder/log" 2>&1
    grep -q "^FAIL $test" "$folder/log" || { cat "$folder/log"; return 1; }
}

# mutant NAME PROGRAM TEST OLD NEW. PROGRAM is one in tests/attribution, or "model" for tests/windows/safeguards.c.
mutant() {
    [[ $1 == *"$ONLY"* ]] && [[ $2 != model || -n $HAVE_MODEL ]] || return 0
    spawn_check "$1" goes_red "$OUT/$1" "${@:2}"
}

HAVE_MODEL=
use_wine over_the_model && quietly build_model build_model && HAVE_MODEL=1

mutant no_hold_back model hold_back_waits \
    'safe -= pmctrace__min(safe, delivery->hold);' 'safe = beat->written;'
mutant hold_back_never_grows model hold_back_grows \
    'safe -= pmctrace__min(safe, delivery->hold);' ''
mutant no_tie_order model tie_order \
    'link = pmctrace__track_pick(a, track);' ';'
mutant loss_totals_ignored model loss_totals \
    'if (losses != session->losses_seen) pmctrace__note_loss(session);' ''
mutant stale_owner_trusted model distrust \
    'if (step->cpu != track->cpu && step->kind >= PMCTRACE__ENTER) return;' ''
mutant no_wrap model wrap_at_48 \
    '(value - last) & 0xFFFFFFFFFFFFu' 'value - last'
mutant names_mapped_wrongly model name_mapping \
    '"BranchInstructions Branch' '"BranchMispredictions Branch'
mutant switches_counted_twice model switch_count \
    'case PMCTRACE__IN: track->now.away' 'case PMCTRACE__IN: track->now.switches++; track->now.away'
mutant missing_markers_ignored schedules one_event_lost \
    ' || number != track->next_mark' ''

mutant steps_not_sorted schedules every_bracket \
    'if (track->is_unsorted) pmctrace__track_sort(a, track);' ''
mutant markers_charged_to_parents schedules every_bracket \
    'memcpy(track->now.counts, track->entered.counts, sizeof track->now.counts);' ''
mutant resets_believed corners a_wrap_counts \
    'if (moved && !pmctrace__is_possible(' 'if (0 && !pmctrace__is_possible('
mutant frozen_counters_believed corners a_counter_frozen \
    'lane->flags |= PMCTRACE__FROZEN;' ';'
mutant late_steps_forgotten corners a_stay_that_comes_late \
    'track->lost_until = pmctrace__max(track->lost_until, pmctrace__max(time, a->watermark));' ';'
mutant advance_by_the_clock watermark the_time_of_arrival \
    'is_crowded ? beat->flushed : pmctrace__min(beat->flushed, beat->echoed)' 'now - a->second / 10'
mutant sleep_counted_as_running watermark a_sleep_does_not \
    'return delivery->quarters[0];' 'return written - second * 9 / 4;'
mutant flush_believed_unproved watermark full_buffers \
    'delivery->round_was_prompt && had_part_filled' 'delivery->round_was_prompt'
wait

#!/usr/bin/env bash
# How often --fail-over 5 fails unchanged programs, and how often it catches a regression, on real captures.
#   measure_gate.sh [RUNS]   records each program this often (20), and compares every run with every other
# Pairs share runs, so they are not independent trials. A missed target is reported; the exit status is non-zero only
# if something could not be built or run.
# shellcheck disable=SC2317 # quietly calls the build
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

RUNS=${1:-20}
FOLDER=$OUT/gate

build() {
    make -s -C "$ROOT/examples" BUILD="$FOLDER" pmcview game &&
        cc -O2 -x c -DPMCTRACE_IMPLEMENTATION -c "$ROOT/pmctrace.h" -o library.o &&
        cc -O2 -I"$ROOT" "$ROOT/tests/viewer/bursts.c" library.o -pthread -o bursts &&
        c++ -O2 -I"$ROOT" -isystem /usr/include/bullet "$ROOT/tests/engine/bullet.cpp" library.o \
            -lBulletDynamics -lBulletCollision -lLinearMath -pthread -o bullet
}

record() {
    ./game --frames 100 --counters none --capture "game$1.pmc" &&
        ./game --frames 100 --counters page-faults --capture "faults$1.pmc" &&
        ./bursts "bursts$1.pmc" "$1" 20 && ./bursts "more$1.pmc" $((RUNS + $1)) 22 &&
        PMCTRACE_COUNTERS=none ./bullet "bullet$1.pmc" 60 200 2 &&
        PMCTRACE_COUNTERS=none ./bullet "doubled$1.pmc" 60 200 4
}

print_row() { printf '%-34s %6s %5s %12s %5s  %s\n' "$@"; }

# files NAME FIRST COUNT: consecutive runs, wrapping around.
files() { for ((k = 0; k < $3; k++)); do echo "$1$((($2 + k) % RUNS)).pmc"; done; }

# row WHAT NEW COUNT OLD COUNT: one comparison for each way to place the two sides without sharing a run.
row() {
    local tally=(0 0 0) new old target met
    for ((first = 0; first < RUNS; first++)); do
        for ((gap = $3; gap + $5 <= RUNS; gap++)); do
            mapfile -t new < <(files "$2" "$first" "$3")
            mapfile -t old < <(files "$4" $((first + gap)) "$5")
            ./pmcview "${new[@]}" --baseline "${old[@]}" --fail-over 5 >report 2>&1
            local status=$?
            grep -qE '^(PASS|FAIL|INCONCLUSIVE)' report || { cat report && exit 1; }
            tally[status]=$((tally[status] + 1))
            [[ $2 != "$4" || $status != 1 ]] || cat report >>false_alarms
        done
    done
    local all=$((tally[0] + tally[1] + tally[2]))
    if [ "$2" = "$4" ]; then
        target="<= 1% FAIL" met=$((100 * tally[1] <= all))
    else
        target=">= 95% FAIL" met=$((100 * tally[1] >= 95 * all))
    fi
    ((met)) || target+=": MISSED"
    print_row "$1" "$all" "${tally[0]}" "${tally[2]}" "${tally[1]}" "$target"
}

[ -e /usr/include/bullet ] || { echo "missing gate: libbullet-dev" && exit 1; }
mkdir -p "$FOLDER" && cd "$FOLDER" && rm -f ./*.pmc false_alarms || exit
quietly gate/build build || exit
for ((run = 0; run < RUNS; run++)); do record "$run" >/dev/null || exit; done

./pmcview game0.pmc | grep '^Recorded'
echo "Load average: $(cut -d ' ' -f 1 /proc/loadavg)"
print_row "" trials PASS INCONCLUSIVE FAIL target
row "the game, no counters" game 1 game 1
row "the game, five baselines" game 1 game 5
row "the game, three runs a side" game 3 game 3
row "the game, page faults" faults 1 faults 1
row "Bullet, no counters" bullet 1 bullet 1
row "bursts of page faults" bursts 1 bursts 1
row "bursts, and 10% more page faults" more 1 bursts 1
row "Bullet, twice the CPU time" doubled 1 bullet 1
[ ! -e false_alarms ] || echo "The reports of the false alarms are in $FOLDER/false_alarms"

#!/usr/bin/env bash
# How often --fail-over 5 raises a false alarm, and how often it catches a regression, on real runs of Bullet.
#   measure_gate.sh [ROUNDS]   100 by default, in about 2 minutes. Each round gives one pair for each row.
# A missed target is reported; the exit status is non-zero only if something could not be built or run.
# shellcheck disable=SC2317 # quietly calls the build
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

ROUNDS=${1:-100}
RUNS=$OUT/gate
export PMCTRACE_COUNTERS="instructions,task-clock | page-faults,task-clock"

build() {
    make -s -C "$ROOT/examples" BUILD="$RUNS" pmcview &&
        cc -O2 -x c -DPMCTRACE_IMPLEMENTATION -c "$ROOT/pmctrace.h" -o "$RUNS/library.o" &&
        c++ -O2 -I"$ROOT" -isystem /usr/include/bullet "$ROOT/tests/engine/bullet.cpp" "$RUNS/library.o" \
            -lBulletDynamics -lBulletCollision -lLinearMath -pthread -o "$RUNS/bullet"
}

# record NAME FRAMES BOXES WORKERS
record() { ./bullet "$1.pmc" "${@:2}" >/dev/null || exit; }

# judge ROW ARGUMENT...: notes the verdict, and the whole frame's change.
judge() {
    local measure=task-clock verdict
    [ "$1" != steady ] || measure=$STEADY
    ./pmcview "${@:2}" --fail-over 5 >report 2>&1
    verdict=$(grep -oE '^(PASS|FAIL|INCONCLUSIVE)' report) || { cat report && exit 1; }
    echo "$1 $verdict $(grep -E "^\(whole frame\) +$measure " report | grep -oE '[-+][0-9.]+%')" >>verdicts
    [[ $1 != same* || $verdict == PASS ]] || cat report >>false_alarms
}

# row ROW WHAT: a false alarm is anything but PASS, and only FAIL is a catch.
row() {
    grep "^$1 " verdicts | sort -g -k 3 | awk -v name="$1" -v what="$2" '
        { count[$2]++; change[NR] = $3 }
        END {
            same = name ~ /^same/
            met = same ? 100 * (NR - count["PASS"]) <= NR : 100 * count["FAIL"] >= 95 * NR
            printf "%-44s %5d %5d %12d %5d  %8s %8s %8s  %-16s %s\n", what, NR, count["PASS"], count["INCONCLUSIVE"],
                count["FAIL"], change[1], change[int((NR + 1) / 2)], change[NR], same ? ">= 99% PASS" : ">= 95% FAIL",
                met ? "met" : "MISSED"
        }'
}

[ -e /usr/include/bullet ] || { echo "missing gate: libbullet-dev" && exit 1; }
mkdir -p "$RUNS" && cd "$RUNS" && rm -f ./*.pmc verdicts false_alarms || exit
quietly gate/build build || exit
for earlier in 0 1 2 3 4; do record "earlier$earlier" 100 200 2; done
record earlier_ten 30 100 10
STEADY=$(./pmcview earlier0.pmc --frames --csv - | head -n 1 | cut -d , -f 7)
for ((round = 0; round < ROUNDS; round++)); do
    record old 100 200 2 && record new 100 200 2 && record doubled 100 400 2
    record ten 30 100 10 && record eleven 30 100 11
    judge same new.pmc --baseline old.pmc
    judge same_ten ten.pmc --baseline earlier_ten.pmc
    judge same_five new.pmc --baseline={earlier0,earlier1,earlier2,earlier3,earlier4}.pmc
    judge steady eleven.pmc --baseline ten.pmc --fail-on "$STEADY"
    judge doubled doubled.pmc --baseline old.pmc --fail-on task-clock
    mv old.pmc "earlier$((round % 5)).pmc" && mv ten.pmc earlier_ten.pmc
done

./pmcview new.pmc | grep '^Recorded on'
printf '%-44s %5s %5s %12s %5s  %8s %8s %8s  %s\n' "" pairs PASS INCONCLUSIVE FAIL least median most target
row same "unchanged, 2 workers"
row same_ten "unchanged, 10 workers"
row same_five "unchanged, against five runs"
row steady "11 workers for 10, by $STEADY"
row doubled "twice the boxes, by task-clock"
echo "Least, median and most are of the change per frame: in $STEADY where it is named, else in task-clock."
[ ! -e false_alarms ] || echo "The false alarms' reports are in $RUNS/false_alarms"

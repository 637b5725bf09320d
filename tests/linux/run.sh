#!/usr/bin/env bash
# The library against this machine's kernel and against a mock PMU: plain, then under the sanitizers.
# Arguments narrow the run: run.sh [plain|debug|asan|tsan|msan|valgrind [TOPICS [PART-OF-A-TEST'S-NAME]]],
# as in run.sh debug "pmu rings". debug is the quickest to build. HEADER_DIR names a folder with another pmctrace.h to test.
# shellcheck disable=SC2317 # check and quietly call the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$OUT" || exit 1

HEADER_DIR=${HEADER_DIR:-$ROOT}
FLAGS=(-std=c99 -g -fno-omit-frame-pointer "${WARNINGS[@]}" -I"$HEADER_DIR")
# The longest come first, so that the CPUs finish together.
TOPICS=(hitches flight marks sampling recorder again labels crashes waits everywhere again_pmu paths environment
    lifetime pmu races disabled modules descriptors files times counting nesting rings gaps misuse
    config names perf_names sets refusals forks cancellation plugins pushing pausing fibers stacks stuck_write)
UNSANITIZED_TOPICS=(footprint reentry clock)
# gcc 12 misjudges the bounds of a loaded library's thread-local storage, and its leak check then crashes.
export ASAN_OPTIONS=intercept_tls_get_addr=0 TSAN_OPTIONS=halt_on_error=1
export ASK_PERF=$SUITE/ask_perf.sh

# build OUTPUT COMMAND...: runs the compiler, unless the command, the files that it names and the headers are unchanged.
build() {
    local word inputs=("$HEADER_DIR/pmctrace.h" "$SUITE"/*.h "$SUITE/../check.h") stamp
    for word in "${@:3}"; do [ -f "$word" ] && inputs+=("$word"); done
    stamp=$(cat - "${inputs[@]}" <<<"$* $("$2" --version)" | cksum)
    [ -f "$1" ] && [ "$stamp" = "$(cat "$1.stamp" 2>/dev/null)" ] && return
    rm -f "$1"
    "${@:2}" -o "$1" && echo "$stamp" >"$1.stamp"
}

build_shared_objects() {
    local shared=(cc "${FLAGS[@]}" -shared -fPIC)
    build plugin.so "${shared[@]}" -pthread "$SUITE/plugin.c" &&
        build one.so "${shared[@]}" -O1 "$SUITE/module.c" -Wl,--build-id=0x1111111111111111 &&
        build two.so "${shared[@]}" -O1 "$SUITE/module.c" -DLABEL='"two"' -Wl,--build-id=0x2222222222222222
}

# run_topic WAY TOPIC COMPILER FLAG...
run_topic() {
    local name=$1/$2 extra=() launch=()
    read -ra launch <<<"${LAUNCHER:-}"
    grep -qE '"(mock_pmu|spellings).h"' "$SUITE/$2.c" &&
        extra=("$SUITE/mock_pmu.c" "-Wl,--wrap=syscall,--wrap=mmap,--wrap=munmap")
    grep -q '"spy.h"' "$SUITE/$2.c" && extra=("-Wl,--wrap=syscall")
    grep -q 'pfmlib.h' "$SUITE/$2.c" && extra+=(-lpfm)
    # Older sanitizers cannot start under the address randomisation of newer kernels.
    [[ $* = *-fsanitize* ]] && setarch -R true 2>/dev/null && launch=(setarch -R)
    quietly "$name/build" build "$name" "${@:3}" -fPIE -pie -pthread "$SUITE/$2.c" "${extra[@]}" "$1/library.o" \
        -Wl,-z,now -ldl || return
    mkdir -p "files-of-$1-$2" && cd "files-of-$1-$2" &&
        tests "${LAUNCHER:+under-valgrind/}$name" "${launch[@]}" "../$name" ${ONLY_TEST:+"$ONLY_TEST"}
}

# run_way NAME COMPILER FLAG...: builds every topic in that way and runs it, one on each CPU at a time.
run_way() {
    local name=$1 compile=("${@:2}" "${FLAGS[@]}") topics=("${TOPICS[@]}") topic
    [[ $* = *-fsanitize* ]] || topics+=("${UNSANITIZED_TOPICS[@]}")
    [ -n "$ONLY_TOPICS" ] && read -ra topics <<<"$ONLY_TOPICS"
    mkdir -p "$name"
    quietly shared-objects build_shared_objects &
    quietly "$name/build" build "$name/library.o" "${compile[@]}" -c "$SUITE/library.c" && wait $! || return
    for topic in "${topics[@]}"; do
        [ "$(jobs -rp | wc -l)" -lt "${JOBS:-$(nproc)}" ] || wait -n
        printf '%s\n' "$(run_topic "$name" "$topic" "${compile[@]}")" &
    done
    wait
}

fuzz() {
    clang "${FLAGS[@]}" -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        "$SUITE/fuzz_counters.c" "$SUITE/library.c" -o fuzz_counters &&
        timeout 120 ./fuzz_counters -seed=1 -max_total_time="${FUZZ_SECONDS:-5}" -max_len=1100 \
            -dict="$SUITE/fuzz_counters.dict"
}

# agrees_with_perf EVENT: perf also counts the program's start and exit, which are under 1% of it.
agrees_with_perf() {
    local ours theirs
    ours=$(timeout 120 perf stat -x, -o perf.csv -e "$1:u" ./whole_program "$1") || return
    # On a hybrid CPU perf prints a line for each kind of core, scaled up by the share in its fifth column.
    theirs=$(awk -F, '$1 ~ /^[0-9]+$/ { sum += $1 * $5 / 100 } END { printf "%.0f", sum }' perf.csv)
    echo "pmctrace counted $ours, perf $theirs"
    ((ours * 100 >= theirs * 99 && ours * 100 <= theirs * 101))
}

# The program prints its thread, a span of time, and that thread's blocked and preempted waits and their total in it.
waits_agree_with_perf() {
    local thread from until blocked preempted total theirs
    read -r thread from until blocked preempted total <<<"$(
        timeout 120 perf record -q -e dummy:u --switch-events -k CLOCK_MONOTONIC_RAW -o perf.data ./print_waits)"
    read -ra theirs < <(perf script -i perf.data --show-switch-events --ns -F tid,time | awk -v thread="$thread" \
        -v from="$from" -v until="$until" '{ time = $2 * 1e9 } $1 != thread || time < from || time > until { next }
        $4 == "OUT" { waits[$5 == "preempt"]++; left = time } $4 == "IN" { total += time - left }
        END { printf "%d %d %.0f\n", waits[0], waits[1], total }')
    echo "pmctrace saw $blocked blocked, $preempted preempted and $total ns; perf ${theirs[*]}"
    ((blocked >= 20 && blocked == theirs[0] && preempted == theirs[1] && total * 50 >= theirs[2] * 49 && total * 50 <= theirs[2] * 51))
}

compare_with_perf() {
    local event
    need perf-stat linux-perf perf &&
        quietly perf-stat/build cc "${FLAGS[@]}" -O2 -pthread "$SUITE/whole_program.c" plain/library.o -o whole_program ||
        return
    quietly perf-record/build cc "${FLAGS[@]}" -O2 -pthread "$SUITE/print_waits.c" plain/library.o -o print_waits &&
        check perf-record/waits waits_agree_with_perf
    for event in page-faults instructions branches; do
        if perf stat -x, -e "$event:u" true 2>&1 | grep -q '^[0-9]'; then
            check "perf-stat/$event" agrees_with_perf "$event"
        else
            echo "skip perf-stat/$event: perf cannot count it on this machine"
        fi
    done
}

ask_the_oracles() {
    need oracles linux-perf perf || return
    if cc -E -include perfmon/pfmlib.h -x c /dev/null >/dev/null 2>&1; then
        ONLY_TOPICS=oracles run_way plain cc -O2
    else
        echo "missing oracles: libpfm4-dev"
    fi
}

# Valgrind runs the plain build. Any report of its own is a failure.
under_valgrind() {
    need valgrind valgrind valgrind &&
        LAUNCHER="valgrind -q --error-exitcode=9 --leak-check=full" ONLY_TOPICS="tour valgrind" run_way plain cc -O2
}

ONLY_TOPICS=${2:-} ONLY_TEST=${3:-}
need linux gcc cc || exit
quietly may_count/build build may_count cc "${FLAGS[@]}" "$SUITE/may_count.c" || exit
if ! ./may_count; then
    echo "skip linux: perf events are forbidden; set kernel.perf_event_paranoid=2, and give a container CAP_PERFMON"
    exit
fi

WAYS=plain
[ "${TIER:-all}" = all ] && WAYS="plain asan tsan msan valgrind"
for way in ${1:-$WAYS}; do
    case $way in
    plain) run_way plain cc -O2 ;;
    debug) run_way debug cc -O0 ;;
    asan) run_way asan cc -O1 -DSANITIZED=1 -fsanitize=address,undefined -fno-sanitize-recover=all ;;
    tsan) need tsan "clang libclang-rt-dev" clang && run_way tsan clang -O1 -DSANITIZED=1 -fsanitize=thread ;;
    msan) need msan "clang libclang-rt-dev" clang && ONLY_TOPICS=tour run_way msan clang -O1 -DSANITIZED=1 -fsanitize=memory ;;
    valgrind) under_valgrind ;;
    esac
done
[ $# -eq 0 ] && [ "${TIER:-all}" = all ] || exit 0
compare_with_perf
ask_the_oracles
need fuzz "clang libclang-rt-dev" clang && check fuzz/counter-string fuzz
check benchmarks-compile "$ROOT/tests/bench/bench.sh" compile

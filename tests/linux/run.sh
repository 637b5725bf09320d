#!/usr/bin/env bash
# The library against this machine's kernel and against a mock PMU: plain, then under the sanitizers.
# Arguments narrow the run: run.sh [plain|asan|tsan [TOPIC [PART-OF-A-TEST'S-NAME]]]
# shellcheck disable=SC2317 # check and quietly call the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$OUT" || exit 1

FLAGS=(-std=c99 -g "${WARNINGS[@]}" -I"$ROOT")
TOPICS=(counting times rings misuse config names lifetime refusals sampling races pmu)
# gcc 12 misjudges the bounds of a loaded library's thread-local storage, and its leak check then crashes.
export ASAN_OPTIONS=intercept_tls_get_addr=0 TSAN_OPTIONS=halt_on_error=1

# run_build NAME COMPILER FLAG...: builds every topic in that way, and runs it.
run_build() {
    local name=$1 compile=("${@:2}" "${FLAGS[@]}") topics=("${TOPICS[@]}") launch=() topic extra
    [ "$name" = plain ] && topics+=(footprint)
    [ -n "$ONLY_TOPIC" ] && topics=("$ONLY_TOPIC")
    # Older sanitizers cannot start under the address randomisation of newer kernels.
    [ "$name" != plain ] && setarch -R true 2>/dev/null && launch=(setarch -R)
    mkdir -p "$name"
    quietly "$name/build" "${compile[@]}" -c "$SUITE/library.c" -o "$name/library.o" || return
    for topic in "${topics[@]}"; do
        extra=()
        [ "$topic" = pmu ] && extra=("$SUITE/mock_pmu.c" "-Wl,--wrap=syscall,--wrap=mmap,--wrap=munmap")
        quietly "$name/$topic/build" "${compile[@]}" -fPIE -pie -pthread "$SUITE/$topic.c" "${extra[@]}" \
            "$name/library.o" -Wl,-z,now -ldl -o "$name/$topic" &&
            tests "$name/$topic" "${launch[@]}" "$name/$topic" ${ONLY_TEST:+"$ONLY_TEST"}
    done
}

build_shared_objects() {
    local shared=(cc "${FLAGS[@]}" -O1 -shared -fPIC)
    "${shared[@]}" "$SUITE/plugin.c" -o plugin.so &&
        "${shared[@]}" "$SUITE/module.c" -Wl,--build-id=0x1111111111111111 -o one.so &&
        "${shared[@]}" "$SUITE/module.c" -Wl,--build-id=0x2222222222222222 -o two.so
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

compare_with_perf() {
    local event
    need perf-stat linux-perf perf &&
        quietly perf-stat/build cc "${FLAGS[@]}" -O2 -pthread "$SUITE/whole_program.c" plain/library.o -o whole_program ||
        return
    for event in page-faults instructions branches; do
        if perf stat -x, -e "$event:u" true 2>&1 | grep -q '^[0-9]'; then
            check "perf-stat/$event" agrees_with_perf "$event"
        else
            echo "skip perf-stat/$event: perf cannot count it on this machine"
        fi
    done
}

ONLY_TOPIC=${2:-} ONLY_TEST=${3:-}
need linux gcc cc || exit
quietly may_count/build cc "${FLAGS[@]}" "$SUITE/may_count.c" -o may_count || exit
if ! ./may_count; then
    echo "skip linux: perf events are forbidden; set kernel.perf_event_paranoid=2, and give a container CAP_PERFMON"
    exit
fi
quietly shared-objects build_shared_objects || exit

for build in ${1:-plain asan tsan}; do
    case $build in
    plain) run_build plain cc -O2 ;;
    asan) run_build asan cc -O1 -DSANITIZED=1 -fsanitize=address,undefined -fno-sanitize-recover=all ;;
    tsan) need tsan "clang libclang-rt-dev" clang && run_build tsan clang -O1 -DSANITIZED=1 -fsanitize=thread ;;
    esac
done
[ $# -gt 0 ] && exit
compare_with_perf
need fuzz "clang libclang-rt-dev" clang && check fuzz/counter-string fuzz
check benchmarks-compile "$ROOT/tests/bench/bench.sh" compile

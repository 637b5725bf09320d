#!/usr/bin/env bash
# run.sh [--install] [SUITE]...: a suite is a folder here with a run.sh, whose lines lib.sh describes.
#   --install   as root on Debian, first installs what packages.txt lists
#   TIER=quick  only the tests that need a C compiler and make
#   LANES=1     one suite at a time, with its lines shown as they come; the default is two at a time
#   CI=true     a missing tool fails, and so does a skip that expected_skips.txt does not list
set -u
cd "$(dirname "$0")" || exit 2
export TIER=${TIER:-all}
LOGS=../build/tests
RESULTS=$LOGS/$TIER.results # every test's line, for .ci/run
QUICK=(linux viewer consumers attribution)
LONGEST=(windows mutation linux viewer batch lint dropin examples page) # started first, so that the lanes end together

refuse() {
    echo "$1" >&2
    exit 2
}

absent_packages() {
    local package command
    while read -r package command; do
        [ -n "$command" ] && command -v "$command" >/dev/null && continue
        # shellcheck disable=SC2016 # the format is dpkg's to expand
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || echo "$package"
    done < <(grep '^[^#]' packages.txt)
}

install_packages() {
    local packages
    [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null || return 0
    mapfile -t packages < <(absent_packages)
    [ "${#packages[@]}" -gt 0 ] || return 0
    echo "Installing ${packages[*]}"
    {
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
    } </dev/null >"$LOGS/install.log" 2>&1 && return
    tail -n 10 "$LOGS/install.log" | sed 's/^/  /'
    echo "That failed; running what can run without them."
}

# Prints a suite's lines with its name before each test's. A suite may exit with 1 if one of its lines says why.
run_suite() {
    local suite=$1 log=$LOGS/$1.log started=$SECONDS status
    echo "== $suite"
    timeout --foreground -k 10 "${SUITE_SECONDS:-1800}" "./$suite/run.sh" </dev/null 3>&- 2>&1 | tee "$log" |
        sed -uE "s,^(ok|FAIL|skip|missing) ($suite/)?,\\1 $suite/,"
    status=${PIPESTATUS[0]}
    [ -z "$(tail -c 1 "$log")" ] || echo
    if [ "$status" -eq 124 ]; then
        echo "FAIL $suite: it ran out of time"
    elif [ "$status" -gt 1 ] || { [ "$status" -eq 1 ] && ! grep -aqE '^(FAIL|missing) ' "$log"; }; then
        echo "FAIL $suite: exit status $status"
    elif ! grep -aqE '^(ok|FAIL|skip|missing) ' "$log"; then
        echo "FAIL $suite: it ran no test"
    fi
    echo "== $suite took $((SECONDS - started)) s"
}

# run_lane NUMBER SUITE...: runs those that no other lane has taken, and prints each whole when it ends.
run_lane() {
    local suite
    [ "$1" -eq 1 ] || export LANE=$1
    for suite in "${@:2}"; do
        mkdir "$WORK/$suite" 2>/dev/null || continue
        if [ "$LANES" -eq 1 ]; then
            run_suite "$suite" | tee "$WORK/$suite/lines"
        else
            run_suite "$suite" >"$WORK/$suite/lines"
            flock "$WORK" cat "$WORK/$suite/lines"
        fi
    done
}

# The lanes are the stages of a pipeline, which Ctrl-C reaches; it would not reach jobs in the background.
run_lanes() {
    if [ "$1" -eq 1 ]; then run_lane "$@"; else run_lane "$@" >&3 | run_lanes $(($1 - 1)) "${@:2}"; fi
}

expected_skips() {
    local unless='^$'
    [ ! -d "${PMCTRACE_DATA:-../../shared/data}" ] || unless=PMCTRACE_DATA
    grep '^[^#]' expected_skips.txt | grep -v "$unless"
}

# Prints the line of each test of these suites. In CI, what did not run becomes a failure.
gather_results() {
    local suite word rest
    for suite; do
        grep -aqs "^== $suite took" "$WORK/$suite/lines" || echo "FAIL $suite: it did not finish"
        grep -asE '^(ok|FAIL|skip|missing) ' "$WORK/$suite/lines"
    done | while read -r word rest; do
        if [ "${CI:-}" = true ] && [ "$word" = missing ]; then
            echo "FAIL $rest: not installed"
        elif [ "${CI:-}" = true ] && [ "$word" = skip ] && ! grep -aqEf <(expected_skips) <<<"$rest"; then
            echo "FAIL $rest: tests/expected_skips.txt does not list this skip"
        else
            echo "$word $rest"
        fi
    done
}

say_what_is_missing() {
    local wanted
    wanted=$(sed -n '/^missing /{ s/ (.*//; s/.*: //p }' "$WORK"/*/lines | tr ' ' '\n' | LC_ALL=C sort -u | paste -sd ' ')
    [ -z "$wanted" ] || echo "To run what is missing: sudo apt-get install $wanted"
}

say_what_was_left_out() {
    local suite others=()
    for suite in "${EVERY[@]}"; do [ -d "$WORK/$suite" ] || others+=("$suite"); done
    echo "Left out: sanitizers, fuzzers, Windows builds and long runs${others[*]:+, and the suites ${others[*]}}."
    echo "To run everything: make -C tests all (as root on Debian, it installs tests/packages.txt)"
}

EVERY=(*/run.sh)
EVERY=("${EVERY[@]%/run.sh}")
install=
[ "${1:-}" != --install ] || { install=1 && shift; }
if [ $# -eq 0 ]; then
    if [ "$TIER" = quick ]; then set -- "${QUICK[@]}"; else set -- "${EVERY[@]}"; fi
fi
[[ $TIER =~ ^(quick|all)$ ]] || refuse "There is no tier \"$TIER\". Choose from: quick all"
for suite; do
    [[ " ${EVERY[*]} " == *" $suite "* ]] || refuse "There is no suite \"$suite\". Choose from: ${EVERY[*]}"
done
mapfile -t suites < <(printf '%s\n' "${LONGEST[@]}" "$@" | grep -xF "${@/#/-e}" | awk '!seen[$0]++')
LANES=${LANES:-$((${#suites[@]} > 1 && $(nproc) > 1 ? 2 : 1))}
[[ $LANES =~ ^[1-9][0-9]*$ ]] || refuse "LANES is \"$LANES\". Give the number of suites to run at a time, such as 1."

mkdir -p "$LOGS"
[ -z "$install" ] || install_packages
WORK=$(mktemp -d) || exit 2
trap 'rm -rf "$WORK"' EXIT
[ "$LANES" -eq 1 ] || echo "Running ${suites[*]}, $LANES at a time. Each is shown when it ends."
run_lanes "$LANES" "${suites[@]}" 3>&1
gather_results "${suites[@]}" >"$RESULTS"

echo
echo "Seconds: $(sed -n 's/^== \(.*\) took \(.*\) s$/\1 \2,/p' "$WORK"/*/lines | paste -sd ' ') and $SECONDS in all."
grep -av '^ok ' "$RESULTS" | LC_ALL=C sort -s -r -k 1,1
say_what_is_missing
[ "$TIER" = all ] || say_what_was_left_out
failed=$(grep -ac '^FAIL ' "$RESULTS")
echo "$(grep -ac '^ok ' "$RESULTS") passed, $failed failed"
[ "$failed" -eq 0 ]

#!/usr/bin/env bash
# Shows that the tests can fail: breaks one safeguard at a time in a copy of the header, and expects a named test,
# which passes with the header as it is, to go red. run.sh [PATTERN] runs the mutants of mutants.sh whose names match.
# run.sh --list only checks that each mutant still fits the header and names a test, which needs no build.
# shellcheck disable=SC2317 # check calls the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
ONLY=${1:-}
MINGW=(x86_64-w64-mingw32-gcc -std=c99 -static)

uses_mock_pmu() { grep -q '"mock_pmu.h"' "$ROOT/tests/$1.c"; }

# compile_test SUITE/PROGRAM: what does not change with the header, where the library is an object of its own.
compile_test() {
    local sources=("$ROOT/tests/$1.c") object=$OUT/${1/\//_}.o
    [ ! -f "$object" ] || return 0
    ! uses_mock_pmu "$1" || sources+=("$ROOT/tests/linux/mock_pmu.c")
    case $1 in
    linux/*) cc -std=c99 -fPIE -r -nostdlib -I"$ROOT" "${sources[@]}" -o "$object" ;;
    windows/*) "${MINGW[@]}" -r -nostdlib -DLIBRARY_IS_LINKED -I"$ROOT" "${sources[@]}" "$ROOT"/tests/windows/model/*.c -o "$object" ;;
    esac
}

# run_test FOLDER SUITE/PROGRAM TEST: with the folder's pmctrace.h.
run_test() {
    local program=$1/${2/\//_}.exe object=$OUT/${2/\//_}.o wraps=() launch=()
    ! uses_mock_pmu "$2" || wraps=("-Wl,--wrap=syscall,--wrap=mmap,--wrap=munmap")
    ! grep -q '"spy.h"' "$ROOT/tests/$2.c" || wraps=("-Wl,--wrap=syscall")
    [[ $2 != windows/* ]] || launch=(wine)
    [ -f "$program" ] || case $2 in
    linux/*) cc -std=c99 -fPIE -pie -pthread -I"$1" "$ROOT/tests/linux/library.c" "$object" "${wraps[@]}" -Wl,-z,now -ldl -o "$program" ;;
    windows/*) "${MINGW[@]}" -DPMCTRACE_IMPLEMENTATION -x c "$1/pmctrace.h" -x none "$object" -lntdll -o "$program" ;;
    *) cc -std=c99 -I"$1" "$ROOT/tests/$2.c" -o "$program" ;;
    esac || return
    (cd "$1" && timeout -k 5 120 "${launch[@]}" "$program" "$3" 2>&1 | tr -d '\r')
}

# goes_red FOLDER PROGRAM TEST OLD NEW: a crash or a broken build is no proof, so the test itself must say FAIL.
goes_red() {
    local header output
    header=$(<"$ROOT/pmctrace.h")
    mkdir -p "$1"
    printf '%s\n' "${header/"$4"/"$5"}" >"$1/pmctrace.h"
    output=$(run_test "$1" "$2" "$3")
    grep -qE "^FAIL (\w+/)?$3" <<<"$output" || { printf '%s\nThe mutant survived %s.\n' "$output" "$2"; return 1; }
}

# still_fits PROGRAM TEST OLD
still_fits() {
    [ "$(grep -oF -- "$3" "$ROOT/pmctrace.h" | wc -l)" -eq 1 ] || { echo "not exactly once in the header: $3"; return 1; }
    grep -qF -- "$2" "$ROOT/tests/$1.c" || { echo "tests/$1.c has no test $2"; return 1; }
}

# mutant NAME SUITE/PROGRAM TEST OLD NEW: TEST is the start of a test's name, and OLD is text within one line.
mutant() {
    local control
    if [ "$ONLY" = --list ]; then
        check "$1" still_fits "${@:2}"
        return
    fi
    [[ $1 =~ $ONLY && " ${SUITES[*]} " == *" ${2%/*} "* ]] || return 0
    quietly "$1" still_fits "${@:2}" && quietly "$1" compile_test "$2" || return 0
    control=$(run_test "$OUT/unchanged" "$2" "$3" 2>&1)
    if grep -qE "^skip (\w+/)?$3" <<<"$control"; then
        echo "skip $1: $(sed -n 's/^skip [^:]*: //p' <<<"$control" | head -n 1)"
    elif grep -qE "^ok (\w+/)?$3" <<<"$control" && ! grep -q '^FAIL ' <<<"$control"; then
        spawn_check "$1" goes_red "$OUT/$1" "${@:2}"
    else
        printf '  %s\nFAIL %s: %s has no test %s that passes without it\n' "${control//$'\n'/$'\n'  }" "$1" "$2" "$3"
    fi
}

export LC_ALL=C # bash edits a long text far sooner

prepare() {
    need mutation gcc cc || exit
    rm -rf "${OUT:?}"/*
    mkdir "$OUT/unchanged" && cp "$ROOT/pmctrace.h" "$OUT/unchanged"
    SUITES=(attribution consumers)
    use_wine over_the_model && SUITES+=(windows)
    quietly may_count cc -I"$ROOT" "$ROOT/tests/linux/may_count.c" -o "$OUT/may_count" || return
    if "$OUT/may_count"; then SUITES+=(linux); else echo "skip linux: perf events are forbidden"; fi
}

[ "$ONLY" = --list ] || prepare
# shellcheck source=tests/mutation/mutants.sh
. "$SUITE/mutants.sh"
wait

# Sourced after lib.sh: running an example and reading what it said, in the current folder.
# shellcheck shell=bash

EXAMPLES=$ROOT/examples
MINGW=(x86_64-w64-mingw32-gcc -std=c99 -static "${WARNINGS[@]}" -I"$ROOT")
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

# Of the doctor's assumptions. The two on how soon events come are left out, since this machine may be busy.
none_broke() { ! grep '^  BROKE' output | grep -vE "FLUSH delivers|No CPU's buffer"; }

# in_wine NAME FUNCTION: "run" starts Windows programs while the function runs.
in_wine() {
    local LAUNCH=(env LC_ALL=C.UTF-8 wine) EXE=.exe
    use_wine "$1" && "$2"
}

# Leaves model.o, and modelled_doctor.exe, whose machine $MACHINE picks.
build_modelled_doctor() {
    local source sources=()
    for source in "$EXAMPLES"/doctor/*.c; do [[ $source == */workloads.c ]] || sources+=("$source"); done
    "${MINGW[@]}" -r -nostdlib "$ROOT"/tests/windows/model/*.c -o model.o &&
        "${MINGW[@]}" "${sources[@]}" "$ROOT/tests/examples/modelled_workloads.c" model.o -lntdll \
            -Wl,--wrap=time_calls_elsewhere,--wrap=pmctrace_pause -o modelled_doctor.exe
}

# Part of run.sh: what is left of the library with PMCTRACE_DISABLE.
# shellcheck shell=bash

disabled_runs() { with "$1" "$2" -DPMCTRACE_DISABLE "$SUITE/every_call.c" -o "off_$1_$2.exe" && runs "$1" "off_$1_$2.exe"; }

# disabled_leaves_no_label COMPILER STANDARD SOURCE: even with no optimisation.
disabled_leaves_no_label() {
    with "$1" "$2" -O0 -S "$SUITE/$3" -o - | grep -q secret &&
        with "$1" "$2" -O0 -S -DPMCTRACE_DISABLE "$SUITE/$3" -o "labels_$1_$2.s" && ! grep secret "labels_$1_$2.s"
}

instructions() {
    local object=bracketed_$1_$2.o
    with "$@" -O2 -c "$SUITE/bracketed.c" -o "$object" && objdump -dr "$object"
}

disabled_leaves_no_instruction() {
    local bare
    bare=$(instructions "$@") && [ "$(instructions "$@" -DBRACKETS)" != "$bare" ] &&
        diff <(echo "$bare") <(instructions "$@" -DBRACKETS -DPMCTRACE_DISABLE)
}

other_platforms_are_disabled() {
    with clang c99 --target="$1" -ffreestanding "$IMPLEMENT" -S -emit-llvm "$SUITE/every_call.c" -o "$1.ll" &&
        ! grep -E '^declare .*@(pmctrace|malloc)' "$1.ll"
}

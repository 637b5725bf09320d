#!/usr/bin/env bash
# build.bat in Wine's cmd: on the real sources, and its choices and failures on a tree of tiny programs.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
use_wine all || exit
need all "clang" clang || exit

export STAND_IN=$SUITE/stand_in.sh STAND_IN_LOG=$OUT/calls
TINY="$OUT/tiny tree (x86)" # users' paths have spaces and parentheses
PROGRAM_FILES="$OUT/Program Files (x86)"
STUDIO="$PROGRAM_FILES/Visual Studio"

windows_path() { echo "Z:${1//\//\\}"; }

install_shim() {
    mkdir -p "$1"
    cp "$OUT/shim.exe" "$1/$2.exe"
}

set_up_stand_ins() {
    local name
    x86_64-w64-mingw32-gcc -std=c99 "${WARNINGS[@]}" "$SUITE/shim.c" -o "$OUT/shim.exe" || return
    x86_64-w64-mingw32-gcc -x c - -o "$OUT/empty.exe" <<<'int main(void) { return 0; }' || return
    for name in gcc clang cl fltmc; do install_shim "$OUT/path/$name" "$name"; done
    install_shim "$PROGRAM_FILES/Microsoft Visual Studio/Installer" vswhere
    mkdir -p "$STUDIO/VC/Auxiliary/Build"
    printf '%s\r\n' '@echo off' "echo vcvarsall %1>>$(windows_path "$STAND_IN_LOG")" \
        "set \"PATH=$(windows_path "$OUT/path/cl");%PATH%\"" "cd /d C:\\" >"$STUDIO/VC/Auxiliary/Build/vcvarsall.bat"
}

# program FILE [STATEMENTS]: one that says that it ran.
program() {
    mkdir -p "$(dirname "$TINY/$1")"
    printf 'int puts(const char *);\nint main(void) { puts("ran %s"); %s }\n' "$1" "${2:-return 0;}" >"$TINY/$1"
}

set_up_tiny_tree() {
    local file
    rm -rf "$TINY"
    for file in examples/{compare,game/main,doctor/main,pmcview/main,pmcview/page/embed}.c \
        tests/{consumers/a_test,windows/a,windows/live,windows/plugin/plugin,bench/windows,bench/modelled_consumer}.c; do
        program "$file"
    done
    mkdir -p "$TINY/tests/windows/model"
    echo 'long RtlGetLastNtStatus(void); long model(void) { return RtlGetLastNtStatus(); }' \
        >"$TINY/tests/windows/model/model.c"
    cp "$ROOT/build.bat" "$TINY"
    echo 'typedef int pmctrace;' >"$TINY/pmctrace.h"
}

# build TREE "PROGRAMS ON THE PATH" STATUS WORD...: runs build.bat from elsewhere, and expects that exit status.
build() {
    local name path='' status=0
    for name in $2; do path+=${path:+;}$(windows_path "$OUT/path/$name"); done
    : >"$STAND_IN_LOG"
    printf '%s\r\n' '@echo off' "set \"ProgramFiles(x86)=$(windows_path "$PROGRAM_FILES")\"" \
        "set \"VSINSTALLDIR=$(windows_path "$STUDIO/")\"" "set VSCMD_ARG_TGT_ARCH=${PROMPT_FOR:-}" \
        "set PROCESSOR_ARCHITECTURE=${ARCHITECTURE:-AMD64}" "set PROCESSOR_ARCHITEW6432=${TRUE_ARCHITECTURE:-}" \
        "call \"$(windows_path "$1/build.bat")\" ${*:4}" \
        'exit %errorlevel%' >"$OUT/user.bat"
    (cd "$OUT" && WINEPATH=$path timeout -k 5 1500 wine cmd /c user.bat) >"$OUT/raw" 2>&1 || status=$?
    tr -d '\r' <"$OUT/raw" | tee "$OUT/output"
    echo "exit status $status, expected $3"
    [ "$status" -eq "$3" ] && ! grep -q 'Syntax error' "$OUT/output"
}

said() { grep -qF -- "$1" "$OUT/output" || ! echo "expected it to say: $1"; }
called() { grep -qE -- "$1" "$STAND_IN_LOG" || ! echo "expected a call like: $1"; }
ran() { diff <(sed -n 's/^ran //p' "$OUT/output" | grep -v embed.c | paste -sd ' ') <(echo "$*"); }

an_unknown_word_is_refused() {
    build "$TINY" gcc 1 run tset && said 'no word "tset"' && said Usage: && [ ! -s "$STAND_IN_LOG" ]
}

help_builds_nothing() { build "$TINY" gcc 0 --help && said Usage: && [ ! -s "$STAND_IN_LOG" ]; }

a_missing_compiler_is_explained() {
    build "$TINY" "" 1 && said "No C compiler" && said "Build Tools" &&
        build "$TINY" gcc 1 clang && said "No clang compiler"
}

msvc_is_found_from_a_plain_prompt() {
    STAND_IN_STUDIO=$(windows_path "$STUDIO") build "$TINY" "gcc clang" 0 test && called '^vswhere .*x86.x64' &&
        called '^vcvarsall x64' && called '^cl .* ntdll.lib' && ran tests/consumers/a_test.c tests/windows/a.c
}

msvc_targets_arm64_on_arm64() {
    program examples/compare.c "stop here"
    ARCHITECTURE=ARM64 STAND_IN_STUDIO=$(windows_path "$STUDIO") build "$TINY" "" 1 &&
        called '^vswhere .*ARM64' && called '^vcvarsall arm64'
}

a_developer_prompt_is_used_as_it_is() {
    program examples/compare.c "stop here"
    PROMPT_FOR=x64 build "$TINY" "gcc cl" 1 && called '^cl ' && ! called 'vswhere|vcvarsall'
}

# The x86 prompt also points clang at the libraries for x86.
the_x86_prompt_builds_for_the_machine() {
    local PROMPT_FOR=x86
    program examples/compare.c "stop here"
    build "$TINY" cl 1 && called '^vcvarsall x64' && said "Switching to x64" && called '^cl ' &&
        build "$TINY" "cl clang" 1 clang && called '^vcvarsall x64' && called '^clang .*compare' &&
        ARCHITECTURE=x86 TRUE_ARCHITECTURE=AMD64 build "$TINY" cl 1 && called '^vcvarsall x64' &&
        ARCHITECTURE=x86 TRUE_ARCHITECTURE=ARM64 build "$TINY" cl 1 && called '^vcvarsall arm64' &&
        ARCHITECTURE=x86 build "$TINY" cl 1 && called '^cl ' && ! called vcvarsall
}

a_32_bit_gcc_is_pointed_out() {
    program examples/compare.c "stop here"
    STAND_IN_TRIPLE=i686-w64-mingw32 build "$TINY" gcc 1 && said "Install its 64-bit version" &&
        build "$TINY" gcc 1 && called '^gcc .*compare' && ! said 32-bit
}

clang_comes_before_gcc() { build "$TINY" "gcc clang" 0 && called '^clang ' && ! called '^gcc ' && ran; }

words_come_in_any_order_and_case() {
    STAND_IN_ELEVATED=1 build "$TINY" "cl gcc fltmc" 0 bench Test GCC run && ! called '^cl ' &&
        ! called 'live.c.*etw_' && said "Every test that ran passed" &&
        ran examples/compare.c tests/{consumers/a_test,windows/a,windows/live}.c examples/doctor/main.c \
            tests/bench/{windows,modelled_consumer}.c
}

skips_are_named() {
    echo '#undef __x86_64__' >"$OUT/not_x64.h"
    STAND_IN_FLAG=-include$OUT/not_x64.h build "$TINY" "gcc fltmc" 0 test && ran tests/consumers/a_test.c &&
        said "need a compiler for x64" && said "need an elevated prompt"
}

a_compile_error_stops_the_build() {
    program examples/game/main.c "stop here"
    build "$TINY" gcc 1 run test && said 'FAILED: build\game.exe' && ! called doctor && ran
}

# stops_at FILE STATEMENTS: when that program does this, the tests fail and nothing runs after it.
stops_at() {
    program "$1" "$2"
    STAND_IN_ELEVATED=1 build "$TINY" "gcc fltmc" 1 test bench && said FAILED: && ! said "Every test" &&
        [ "$(grep '^ran ' "$OUT/output" | tail -n 1)" = "ran $1" ]
}

a_failing_test_fails() { stops_at tests/consumers/a_test.c "return 1;"; }
a_crashing_test_fails() { stops_at tests/windows/a.c "return (int)0xC0000005;"; }
a_failing_doctor_fails() { stops_at examples/doctor/main.c "return 1;"; }
a_crashing_doctor_fails() { stops_at examples/doctor/main.c "return (int)0xC0000005;"; }

a_doctor_with_no_pmu_is_a_skip() {
    program examples/doctor/main.c "return 3;"
    STAND_IN_ELEVATED=1 build "$TINY" "gcc fltmc" 0 test && said "this machine has none" && said "Every test that ran"
}

# A copy, so that build\ starts empty and anything written outside it shows. Every test is compiled and linked, but
# their own suites run them: here most are then replaced by an empty program. dlls needs the DLL that is built for it.
the_real_tree_builds_runs_and_passes() {
    local tree=$OUT/real name
    rm -rf "$tree"
    mkdir -p "$tree/tests"
    cp -r "$ROOT"/{build.bat,pmctrace.h,examples} "$tree"
    cp -r "$ROOT"/tests/{*.h,consumers,windows,bench} "$tree/tests"
    find "$tree" -type f | sort >"$OUT/before"
    STAND_IN_KEEP='consumers_table_test|windows_(tickets|dlls)' LC_ALL=C.UTF-8 build "$tree" gcc 0 run test &&
        said shuffled && said "Every test that ran passed" && grep -q '^ok ' "$OUT/output" || return
    for name in minimal compare game lock_hog doctor pmcview; do ls "$tree/build/$name.exe" || return; done
    find "$tree" -type f -not -path "$tree/build/*" | sort | diff "$OUT/before" -
}

quietly stand_ins set_up_stand_ins || exit
for test in an_unknown_word_is_refused help_builds_nothing a_missing_compiler_is_explained \
    msvc_is_found_from_a_plain_prompt msvc_targets_arm64_on_arm64 a_developer_prompt_is_used_as_it_is \
    the_x86_prompt_builds_for_the_machine a_32_bit_gcc_is_pointed_out \
    clang_comes_before_gcc words_come_in_any_order_and_case skips_are_named a_compile_error_stops_the_build \
    a_failing_test_fails a_crashing_test_fails a_failing_doctor_fails a_crashing_doctor_fails \
    a_doctor_with_no_pmu_is_a_skip the_real_tree_builds_runs_and_passes; do
    [[ $test == *${1:-}* ]] || continue
    set_up_tiny_tree
    check "$test" "$test"
done

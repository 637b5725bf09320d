#!/usr/bin/env bash
# The header as it lands in somebody's project: any compiler, language, switch and neighbour, with no extra flag.
#   run.sh [PATTERN]   only the tests whose names match, such as ^gcc/ or hooks
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
# shellcheck source=tests/dropin/compilers.sh
. "$SUITE/compilers.sh"
# shellcheck source=tests/dropin/disabled.sh
. "$SUITE/disabled.sh"
cd "$OUT" && rm -f library_*.o || exit
HEADER=$ROOT/pmctrace.h
ONLY=${1:-}

# The implementation in one language and the calls in another, linked with no flag.
links_and_runs() {
    local name=two_$1_$2
    with "$1" "$2" -O2 -c "$SUITE/library.c" -o "$name.o" &&
        with "$1" "$3" "$SUITE/every_call.c" -x none "$name.o" -o "$name.exe" && runs "$1" "$name.exe"
}

# Each of two files has a copy of its own, and neither exports a thing.
static_copies_coexist() {
    with gcc c99 -DPMCTRACE_STATIC -c "$SUITE/library.c" -o static.o && ! nm -g --defined-only static.o | grep . &&
        with gcc c99 -DPMCTRACE_STATIC "$IMPLEMENT" "$SUITE/every_call.c" -x none static.o -o static && runs gcc static
}

public_calls() {
    gcc -E -P -DPMCTRACE_API=PUBLIC -x c "$HEADER" | tr '\n' ' ' | grep -oE 'PUBLIC [^;]*' |
        sed -E 's/__attribute__ *\(\([^)]*\)\)//g; s/ *\(.*//' | grep -oE '\w+$' | sort -u
}

every_call_is_used() { # the private ones are PMCTRACE_ZONE's, which scope.cpp uses
    ! public_calls | grep -v __ | grep -vxFf <(grep -oE '\w+' "$SUITE/every_call.c") && public_calls | grep -q begin
}

a_shared_object_exports_the_public_calls() {
    with gcc c99 -shared -fPIC -fvisibility=hidden '-DPMCTRACE_API=__attribute__((visibility("default")))' \
        "$SUITE/library.c" -o libshared.so && diff <(public_calls) <(nm -D --defined-only -j libshared.so | sort) &&
        with gcc c99 "$SUITE/every_call.c" -L. -lshared -o shared && LD_LIBRARY_PATH=. runs gcc shared
}

a_dll_exports_the_public_calls() {
    with mingw c99 -shared '-DPMCTRACE_API=__declspec(dllexport)' "$SUITE/library.c" -o shared.dll &&
        diff <(public_calls) <(x86_64-w64-mingw32-objdump -p shared.dll | sed -nE 's/^\t\[ *[0-9]+\] (\w+)$/\1/p' | sort) &&
        with mingw c99 '-DPMCTRACE_API=__declspec(dllimport)' "$SUITE/every_call.c" -x none shared.dll -o dll_user.exe &&
        runs mingw dll_user.exe
}

# does_without COMPILER PATTERN FLAG [SOURCE]: the implementation refers to no symbol like that, and works.
does_without() {
    local name=without_$1_$BASHPID
    with "$1" c99 "$3" -c "$SUITE/library.c" -o "$name.o" && nm -u -j "$name.o" >"$name.txt" &&
        ! grep -xE "(__imp_|__mingw_|__)?($2)" "$name.txt" &&
        with "$1" c99 "${@:3}" "$SUITE/every_call.c" -x none "$name.o" -o "$name.exe" &&
        runs "$1" "$name.exe" && rm "$name".*
}

uses_the_allocator() {
    does_without "$1" 'malloc|calloc|realloc|free|strdup|posix_memalign|_?aligned_m?alloc|HeapAlloc' \
        "-include$SUITE/allocator.h" "$SUITE/allocator.c"
}

needs_no_stdio() {
    does_without "$1" '_?w?fopen(64|_s)?|fread|fwrite|fclose|f?puts|v?f?printf|stdout|stderr|__acrt_iob_func' \
        -DPMCTRACE_NO_STDIO
}

# includes_only_standard_headers COMPILER FLAG...
includes_only_standard_headers() {
    local included
    included=$(with "$1" c99 "${@:2}" -H -fsyntax-only "$SUITE/every_call.c" 2>&1 | sed -n 's,^\.\. .*/,,p') &&
        grep -x stdint.h <<<"$included" && ! grep -vxE 'std(def|int)\.h|string\.h' <<<"$included"
}

leaks_no_name() {
    local names
    names=$("$SUITE/own_names.sh" "$HEADER" "$@") && grep -qx pmctrace_begin <<<"$names" &&
        ! grep -vE '^(pmctrace|PMCTRACE)($|_)' <<<"$names"
}

leaks_would_be_seen() {
    printf '%s\n' '#include <stdio.h>' '#define a(x) x' '#define gone' '#undef gone' 'enum b { c };' \
        'typedef struct d { int field; } e;' 'static int f;' 'static int g(int argument) { return argument; }' >leaky.h
    diff <("$SUITE/own_names.sh" leaky.h | sort | paste -sd ' ') <(echo a b c d e f g)
}

# ignoring_warns COMPILER CALL
ignoring_warns() {
    printf '#include "pmctrace.h"\nvoid f(pmctrace_ticket t) { %s; }\n' "$2" | with "$1" c99 -c -o /dev/null - 2>&1 |
        grep unused-result
}

# run_tests NAME STANDARD SOURCE: a program on check.h.
run_tests() {
    [[ $1 =~ $ONLY ]] && quietly "$1" library gcc &&
        quietly "$1" with gcc "$2" "$SUITE/$3" -x none library_gcc.o -o "$1" && tests "$1" "./$1"
}

# hooks_may_bracket COMPILER STANDARD FLAG...
hooks_may_bracket() {
    local link=()
    [ "$1" != mingw ] || link=(-static) # Wine has no C++ runtime
    with "$@" -finstrument-functions "${link[@]}" "$SUITE/hooks.c" -o "hooks_$1_$2.exe" && runs "$1" "hooks_$1_$2.exe"
}

# A run reaches only some of the library's functions; this looks at all.
calls_no_hook() {
    with "$@" -finstrument-functions -c "$SUITE/library.c" -o "no_hook_$1.o" && objdump -dr "no_hook_$1.o" |
        awk '/>:$/ { name = $2; seen = 1 } /__cyg_profile_func_enter/ { print name; hooked = 1 } END { exit hooked || !seen }'
}

# There every system call is a context switch, so a loop that waits for a quiet moment would never end.
works_under_strace() { works gcc traced && timeout -s KILL 120 strace -f -o /dev/null ./gcc_traced.exe; }

# The assembler would give it the library's system calls, and the program would crash.
a_static_named_syscall_is_an_error() {
    ! printf 'static int (*syscall)(int);\n#include "library.c"\n' | gcc -I"$ROOT" -I"$SUITE" -fsyntax-only -x c - 2>clash.txt &&
        grep 'PMCTRACE_IMPLEMENTATION in another file' clash.txt
}

tinycc_is_told_what_to_do() {
    ! tcc -I"$ROOT" -c "$SUITE/library.c" -o /dev/null 2>tcc.txt && head -n 3 tcc.txt | grep -E '#error.*(gcc|GCC|[Cc]lang)'
}

tinycc_calls_a_library_that_gcc_built() {
    with gcc c99 -shared -fPIC "$SUITE/library.c" -o libfor_tcc.so &&
        tcc -Wall -Werror -I"$ROOT" "$SUITE/every_call.c" -L. -lfor_tcc -o tcc.exe && LD_LIBRARY_PATH=. runs tcc tcc.exe
}

# Prints the lines of a C++ file for Windows on which cl.exe would warn C4805: an operator mixes bool with an integer.
lines_that_mix_bool_and_int() {
    local query bool='ignoringParenImpCasts(hasType(booleanType()))'
    query=$(dirname "$(realpath "$(command -v clang-tidy)")")/clang-query
    "$query" -c "match binaryOperator(isExpansionInMainFile(), hasOperands($bool, unless($bool)),
        hasAnyOperatorName(\"|\", \"&\", \"^\", \"|=\", \"&=\", \"^=\", \"==\", \"!=\"))" "$1" -- -x c++ "$IMPLEMENT" \
        --target=x86_64-w64-mingw32 -nostdlibinc -isystem "$MINGW_INCLUDE" -D__X86INTRIN_H -D__IMMINTRIN_H |
        awk -F: '/"root" binds here/ { print $2 }'
}

# No compiler here has that warning. It may only arise where the header has turned it off.
cl_would_not_warn_of_bool_and_int() {
    printf '%s\n' 'int f(int a, bool b) {' 'a |= a > 1;' 'return b == (a < 2);' '}' >mixed.cpp &&
        [ "$(lines_that_mix_bool_and_int mixed.cpp)" = 2 ] &&
        ! lines_that_mix_bool_and_int "$HEADER" | grep -xFf - <(
            awk '/pragma warning\(disable.* 4805/ { is_off = 1 } /pragma warning\(pop/ { is_off = 0 } !is_off { print NR }' "$HEADER")
}

words() { tr -s ' \n' '\n' | grep -vxE '/\*|\*/|'; }

the_licence_ends_the_header() {
    diff <(words <"$ROOT/LICENSE") <(words <"$HEADER" | tail -n "$(words <"$ROOT/LICENSE" | wc -l)")
}

# first_program COMPILER COMMAND: the README's first C block, alone in a folder with the header, prints a count.
first_program() {
    mkdir -p "readme_$1" && cd "readme_$1" && cp "$HEADER" . &&
        awk '/^```c$/ { inside = 1; next } inside && /^```/ { exit } inside' "$ROOT/README.md" >file.c &&
        "$2" file.c && with "$1" c99 -fsyntax-only file.c && runs "$1" a.* >output && grep -E '[1-9][0-9]+' output
}

test_compiler() {
    local compiler=$1 standard switch include=-include
    [ "$compiler" != clang_cl ] || include=/FI
    for standard in "${@:2}"; do spawn_check "$compiler/$standard" compiles "$compiler" "$standard"; done
    for switch in STATIC NO_STDIO DISABLE; do
        spawn_check "$compiler/$2/$switch" compiles "$compiler" "$2" "-DPMCTRACE_$switch"
    done
    for switch in STATIC DISABLE; do
        spawn_check "$compiler/${*: -1}/${switch}_with_NO_STDIO_and_an_allocator" compiles "$compiler" "${*: -1}" \
            "-DPMCTRACE_$switch" -DPMCTRACE_NO_STDIO "$include$SUITE/allocator.h"
    done
}

# What needs the program to run, or the object to be read.
test_toolchain() {
    spawn_check "$1/c_library_in_a_c++_program" links_and_runs "$1" c99 c++11
    spawn_check "$1/c++_library_in_a_c_program" links_and_runs "$1" c++20 c11
    spawn_check "$1/declarations_include_no_os_header" includes_only_standard_headers "$1"
    spawn_check "$1/ignoring_poll_warns" ignoring_warns "$1" "pmctrace_poll(0, t, 0)"
    spawn_check "$1/ignoring_wait_warns" ignoring_warns "$1" "pmctrace_wait(0, t, 0, 0)"
    spawn_check "$1/hooks/may_bracket_in_c" hooks_may_bracket "$1" c99
    spawn_check "$1/hooks/may_bracket_in_c++" hooks_may_bracket "$1" c++11 -Og
    spawn_check "$1/hooks/none_is_called" calls_no_hook "$1" c++11
    spawn_check "$1/disabled/includes_no_os_header" includes_only_standard_headers "$1" -DPMCTRACE_DISABLE "$IMPLEMENT"
    spawn_check "$1/disabled/runs" disabled_runs "$1" c99
    spawn_check "$1/disabled/no_label_in_c" disabled_leaves_no_label "$1" c99 every_call.c
    spawn_check "$1/disabled/no_label_in_c++" disabled_leaves_no_label "$1" c++11 scope.cpp
    spawn_check "$1/disabled/no_instruction_in_c" disabled_leaves_no_instruction "$1" c99
    spawn_check "$1/disabled/no_instruction_in_c++" disabled_leaves_no_instruction "$1" c++11
}

LINUX_HEADERS=$(printf '#include <%s.h>\\n' stdio stdlib time unistd pthread poll link fcntl sys/{mman,ioctl,syscall} linux/perf_event)
WINDOWS_HEADERS=$(printf '#include <%s.h>\\n' windows evntrace evntcons evntprov psapi winternl)
MIN_AND_MAX='#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) > (b) ? (a) : (b))'

spawn_check the_licence_ends_the_header the_licence_ends_the_header
if need gcc "gcc g++" gcc g++; then
    spawn_check every_call_is_used every_call_is_used
    test_compiler gcc c99 c11 c++11 c++20
    test_toolchain gcc
    spawn_check gcc/fortified_at_O3 compiles gcc gnu17 -O3 -D_FORTIFY_SOURCE=2
    spawn_check gcc/after_stdio after gcc c99 '#include <stdio.h>'
    spawn_check gcc/after_system_headers after gcc c99 "#define _GNU_SOURCE\n$LINUX_HEADERS"
    spawn_check gcc/before_system_headers after gcc c++11 '' "$LINUX_HEADERS"
    spawn_check gcc/after_min_and_max after gcc c99 "$MIN_AND_MAX"
    spawn_check gcc/after_using_namespace_std after gcc c++20 '#include <algorithm>\n#include <thread>\nusing namespace std;'
    spawn_check gcc/static_copies_coexist static_copies_coexist
    spawn_check gcc/a_shared_object_exports_the_public_calls a_shared_object_exports_the_public_calls
    spawn_check gcc/uses_the_allocator uses_the_allocator gcc
    spawn_check gcc/needs_no_stdio needs_no_stdio gcc
    spawn_check gcc/the_readme_program first_program gcc cc
    spawn_check gcc/takes_no_ordinary_name with gcc gnu17 -fsyntax-only "$SUITE/unity.c"
    spawn_check gcc/takes_no_ordinary_name_in_c++ with gcc c++11 -fsyntax-only "$SUITE/unity.c"
    spawn_check gcc/a_static_named_syscall_is_an_error a_static_named_syscall_is_an_error
    need gcc/works_under_strace strace strace && spawn_check gcc/works_under_strace works_under_strace
    run_tests scope c++11 scope.cpp
    run_tests coroutines c++20 coroutines.cpp
    run_tests threads c99 threads.c
fi
if need clang "clang" clang clang++; then
    test_compiler clang c99 c11 c++11 c++20
    test_toolchain clang
    spawn_check clang/leaks_would_be_seen leaks_would_be_seen
    spawn_check clang/leaks_no_name leaks_no_name "$IMPLEMENT"
    spawn_check clang/disabled/leaks_no_name leaks_no_name "$IMPLEMENT" -DPMCTRACE_DISABLE
    spawn_check clang/disabled/on_macos other_platforms_are_disabled arm64-apple-macos11
    spawn_check clang/disabled/on_the_web other_platforms_are_disabled wasm32
    # These differ from the common ones in the numbers of ioctl requests, in flags, or in the width of a pointer.
    for target in {powerpc64le,mips64el,s390x,sparc64}-linux-gnu x86_64-linux-gnux32; do
        spawn_check "clang/disabled/on_$target" other_platforms_are_disabled "$target"
    done
    if [ -d /usr/i686-linux-gnu/include ]; then
        for standard in c99 c++11; do spawn_check "linux_x86/$standard" compiles linux_x86 "$standard"; done
    else
        echo "missing linux_x86: libc6-dev-i386-cross"
    fi
fi
if need musl musl-tools musl-gcc; then
    spawn_check musl/works works musl shared
    spawn_check musl/works_in_a_static_program works musl static -static
fi
# Before 2.34, glibc kept threads in a library of their own.
if need old_glibc clang clang && need_from_conda old_glibc sysroot_linux-64=2.17; then
    spawn_check old_glibc/needs_no_flag_without_recording works old_glibc plain -DWITHOUT_RECORDING
    spawn_check old_glibc/records_with_pthread works old_glibc recording -pthread
fi
if need tinycc tcc tcc; then
    spawn_check tinycc/is_told_what_to_do tinycc_is_told_what_to_do
    spawn_check tinycc/calls_a_library_that_gcc_built tinycc_calls_a_library_that_gcc_built
fi
if need linux_arm64 "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" aarch64-linux-gnu-gcc; then
    spawn_check linux_arm64/c99 compiles linux_arm64 c99 -O2
fi
if use_wine mingw && need mingw "g++-mingw-w64-x86-64" x86_64-w64-mingw32-g++; then
    test_compiler mingw c99 c11 c++11 c++20
    test_toolchain mingw
    spawn_check mingw/after_system_headers after mingw c99 "#include <stdio.h>\n$WINDOWS_HEADERS"
    spawn_check mingw/before_system_headers after mingw c++11 '' "$WINDOWS_HEADERS"
    spawn_check mingw/after_min_and_max after mingw c++11 "$MIN_AND_MAX"
    for macro in UNICODE WIN32_LEAN_AND_MEAN NOMINMAX '_WIN32_WINNT 0x0601'; do
        spawn_check "mingw/after_windows_h_with_${macro% *}" after mingw c99 "#define $macro\n#include <windows.h>"
    done
    spawn_check mingw/a_dll_exports_the_public_calls a_dll_exports_the_public_calls
    spawn_check mingw/uses_the_allocator uses_the_allocator mingw
    spawn_check mingw/needs_no_stdio needs_no_stdio mingw
    spawn_check mingw/the_readme_program first_program mingw x86_64-w64-mingw32-gcc
fi
if need clang_for_windows "clang gcc-mingw-w64-x86-64 mingw-w64-common" clang x86_64-w64-mingw32-gcc; then
    test_compiler clang_cl c99 c++14 c++20
    for standard in c99 c++14; do
        spawn_check "clang_cl/$standard/Gv" compiles clang_cl "$standard" /Gv
        for convention in Gv Gz Gr; do
            spawn_check "clang_cl/$standard/x86_$convention" compiles clang_cl "$standard" "/$convention" \
                -m32 "/FI$SUITE/microsofts_x86.h"
        done
    done
    for compiler in windows_i686 windows_aarch64; do
        for standard in c99 c++11; do spawn_check "$compiler/$standard" compiles "$compiler" "$standard"; done
    done
    need cl/bool_and_int clang-tidy clang-tidy && spawn_check cl/bool_and_int cl_would_not_warn_of_bool_and_int
    spawn_check windows/leaks_no_name leaks_no_name "$IMPLEMENT" --target=x86_64-w64-mingw32 \
        -nostdlibinc -isystem "$MINGW_INCLUDE"
fi
wait
if [[ mingw_x86/works =~ $ONLY ]] && use_wine32 mingw_x86; then check mingw_x86/works works mingw_x86 plain; fi

#!/usr/bin/env bash
# The header as it lands in somebody's project: any compiler, language, switch and neighbour, with no extra flag.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
cd "$OUT" || exit
HEADER=$ROOT/pmctrace.h
IMPLEMENT=-DPMCTRACE_IMPLEMENTATION

# with COMPILER STANDARD ARGUMENT...: warnings are errors. Sources follow the standard's language.
with() {
    local compiler=$1 standard=$2 language=c plus=gcc flags=("${WARNINGS[@]}" -I"$ROOT")
    shift 2
    [[ $standard != c++* ]] || language=c++ plus=g++
    flags+=(-std="$standard" -x "$language" "$@")
    case $compiler in
    gcc) "$plus" "${flags[@]}" ;;
    clang) "clang${language#c}" "${flags[@]}" ;;
    mingw) "x86_64-w64-mingw32-$plus" "${flags[@]}" ;;
    linux_arm64) aarch64-linux-gnu-gcc "${flags[@]}" ;;
    linux_x86) clang --target=i686-linux-gnu -nostdlibinc -isystem /usr/i686-linux-gnu/include "${flags[@]}" ;;
    windows_*) clang --target="${compiler#windows_}-w64-mingw32" -nostdlibinc -isystem "$MINGW_INCLUDE" "${flags[@]}" ;;
    clang_cl)
        "${CLANG_CL[@]}" -Wvla -Wgnu -Wshadow -Wconversion -Wno-sign-conversion /Zs /I"$ROOT" \
            "$([ $language = c ] && echo /TC || echo "/TP")" "/std:${standard/c99/c11}" "${@:1:$#-1}" -- "${@: -1}"
        ;;
    esac
}

# compiles COMPILER STANDARD FLAG...: every call, with the implementation.
compiles() {
    local output=(-c -o /dev/null)
    [ "$1" != clang_cl ] || output=()
    with "$@" "$IMPLEMENT" "${output[@]}" "$SUITE/every_call.c"
}

# after COMPILER STANDARD TEXT [LATER]: that, with some text before the header, and perhaps some after it.
after() {
    printf '%b\n#include "every_call.c"\n%b\n' "$3" "${4:-}" | with "$1" "$2" "$IMPLEMENT" -I"$SUITE" -fsyntax-only -
}

# runs COMPILER PROGRAM
runs() {
    local status=0
    if [ "$1" = mingw ]; then timeout 120 wine "$2" || status=$?; else timeout 120 "./$2" || status=$?; fi
    [ "$status" -eq 0 ] || ! echo "exit status $status"
}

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
    gcc -E -P -DPMCTRACE_API=PUBLIC -x c "$HEADER" | tr '\n' ' ' | grep -oE 'PUBLIC [^(]*' | grep -oE '\w+$' | sort -u
}

every_call_is_used() { ! public_calls | grep -vxFf <(grep -oE '\w+' "$SUITE/every_call.c") && public_calls | grep -q begin; }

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

# ignoring_warns COMPILER CALL
ignoring_warns() {
    printf '#include "pmctrace.h"\nvoid f(pmctrace_ticket t) { %s; }\n' "$2" | with "$1" c99 -c -o /dev/null - 2>&1 |
        grep unused-result
}

scope_guard() { with gcc c++11 "$IMPLEMENT" "$SUITE/scope.cpp" -o scope; }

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
    quietly scope scope_guard && tests scope ./scope
fi
if need clang "clang" clang clang++; then
    test_compiler clang c99 c11 c++11 c++20
    test_toolchain clang
    spawn_check clang/leaks_would_be_seen leaks_would_be_seen
    spawn_check clang/leaks_no_name leaks_no_name "$IMPLEMENT"
    spawn_check clang/disabled/leaks_no_name leaks_no_name "$IMPLEMENT" -DPMCTRACE_DISABLE
    spawn_check clang/disabled/on_macos other_platforms_are_disabled arm64-apple-macos11
    spawn_check clang/disabled/on_the_web other_platforms_are_disabled wasm32
    if [ -d /usr/i686-linux-gnu/include ]; then
        for standard in c99 c++11; do spawn_check "linux_x86/$standard" compiles linux_x86 "$standard"; done
    else
        echo "missing linux_x86: libc6-dev-i386-cross"
    fi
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
    for compiler in windows_i686 windows_aarch64; do
        for standard in c99 c++11; do spawn_check "$compiler/$standard" compiles "$compiler" "$standard"; done
    done
    spawn_check windows/leaks_no_name leaks_no_name "$IMPLEMENT" --target=x86_64-w64-mingw32 \
        -nostdlibinc -isystem "$MINGW_INCLUDE"
fi
wait

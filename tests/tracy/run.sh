#!/usr/bin/env bash
# examples/tracy: every macro in C and C++ on both systems, and the ways in which engines build Tracy.
# shellcheck disable=SC2317 # check calls the functions
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
rm -rf "${OUT:?}"/* && cd "$OUT" || exit
PUBLIC=$ROOT/examples/tracy
FLAGS=("${WARNINGS[@]}" -I"$PUBLIC" -I"$PUBLIC/tracy")
ON=("${FLAGS[@]}" -DTRACY_ENABLE)
unset "${!PMCTRACE_@}"

# These use $CC, $CXX, $EXE and $RUN, which each system sets.
run() { timeout 120 "${RUN[@]}" "./$1$EXE" "${@:2}"; }
dump() { "$OUT/dump" "$@" | LC_ALL=C sort; }
# has CAPTURE LINE...: the capture has those lines and no others.
has() { diff <(printf '%s\n' "${@:2}" | LC_ALL=C sort) <(dump "$1"); }

# records_its_comments PROGRAM SOURCE COMMAND...: builds it with that command. It must print nothing.
records_its_comments() {
    local lines output
    mapfile -t lines < <(grep -oP '/\* = \K.*?(?= \*/)' "$SUITE/$2")
    "${@:3}" "${ON[@]}" "$SUITE/$2" -x none client.o -o "$1$EXE" && output=$(run "$1" 2>&1) && [ -z "$output" ] &&
        has "$1.pmc" "${lines[@]}"
}

# leaves_no_trace SOURCE COMMAND...: without TRACY_ENABLE it links alone, and holds no label and nothing of ours.
leaves_no_trace() {
    "${@:2}" "${FLAGS[@]}" "$SUITE/$1" -o off && ./off && [ ! -e off.pmc ] && ! grep -aE 'pmctrace|version 1|audio' off
}

the_client_is_empty_when_off() { "${CC[@]}" "${FLAGS[@]}" -c "$PUBLIC/TracyClient.c" -o off.o && ! nm off.o | grep ' [A-Za-z] '; }

every_macro_is_tested() {
    local macros
    macros=$(sed -n 's/^#define \([A-Z][a-z]\w*\).*/\1/p' "$PUBLIC"/tracy/*) && grep -qx ZoneScoped <<<"$macros" &&
        ! grep -vxFf <(grep -ohE '\w+' "$SUITE"/macros.*) <<<"$macros"
}

# The folder alone with the header in it, and the client built as C++ with no include path.
a_copy_of_the_folder_works() {
    mkdir -p engine/third_party && cp -r "$PUBLIC" engine/third_party/public && cp "$ROOT/pmctrace.h" engine/third_party/public &&
        "${CXX[@]}" -std=c++11 "${WARNINGS[@]}" -DTRACY_ENABLE -Iengine/third_party/public \
            engine/third_party/public/TracyClient.cpp "$SUITE/library.cpp" -x c++ <(echo 'int main() {}') -o copied &&
        run copied && has copied.pmc "zone 0 library's constructor"
}

IN_LIBRARY=("zone 0 main" "zone 1 work_in_library")

a_library_uses_the_programs_client() {
    "${CXX[@]}" "${ON[@]}" -shared -fPIC "$SUITE/library.cpp" -o libzones.so &&
        "${CC[@]}" "${ON[@]}" "$SUITE/host.c" client.o ./libzones.so -o host && run host &&
        has host.pmc "${IN_LIBRARY[@]}" "zone 0 library's constructor"
}

# a_library_holds_the_client FILE LINE...
a_library_holds_the_client() {
    "${CXX[@]}" "${ON[@]}" -shared "${@:2:1}" "$SUITE/library.cpp" client.o -o "$1" &&
        "${CC[@]}" "${ON[@]}" -DTRACY_IMPORTS "$SUITE/host.c" "./$1" -o "guest$EXE" && run guest &&
        has guest.pmc "${IN_LIBRARY[@]}" "${@:3}"
}

a_failure_is_quiet_and_can_be_asked_for() {
    local output
    export PMCTRACE_FILE=no/such/folder.pmc
    output=$(run guest 2>&1 && run c 2>&1) && [ -z "$output" ] && run guest why | grep 'connected 0: .*no/such/folder.pmc'
}

the_file_is_named_after_the_program() { cp "c$EXE" "my game 1.2$EXE" && run "my game 1.2" && dump "my game 1.2.pmc" | grep -x 'frame 1'; }
the_file_can_be_chosen() { PMCTRACE_FILE='"a choice.pmc"' run c && dump "a choice.pmc" | grep -x 'frame 1'; }
the_flight_recorder_can_be_chosen() { PMCTRACE_KEEP_SECONDS=600 run c && [ "$(dump c.pmc | grep -cxE 'kept|frame 1')" = 2 ]; }
the_counters_can_be_chosen() {
    PMCTRACE_COUNTERS='page-faults' run c && dump c.pmc counter | grep -x 'counter page-faults'
}

the_frames_can_be_chosen() {
    PMCTRACE_FRAMES=audio run c && diff <(dump c.pmc | grep -E '^frame|FrameMark') - <<<$'frame 0\nframe 1\nplot FrameMark (ms) a time' &&
        PMCTRACE_FRAMES=absent run c && ! dump c.pmc | grep '^frame'
}

# Every zone is kept, 16384 with their own names. Each text is kept or counted, as is each name past the limit. If
# the recorder was starved, a message with such a count may itself be in a gap.
a_flood_does_no_harm() {
    "${CC[@]}" "${ON[@]}" "$SUITE/flood.c" client.o -o "flood$EXE" && run flood && dump flood.pmc | awk '
        /^zone 0 entity [0-9]+ tag=1$/ { named++ }
        /^zone 0 entity tag=1$/ { unnamed++ }
        /^zone 0 entity 0$/ { known++ }
        /^message entity/ { texts++ }
        /zone texts were left out/ { left_out += $2 }
        /^marks lost/ { has_gap = 1 }
        END {
            print named, unnamed, known, texts, left_out, has_gap
            exit !(named == 16384 && unnamed == 3616 && known == 1 && texts >= 1000 && (has_gap || texts + left_out == 1003616))
        }'
}

# test_system NAME: the client is built as C, so the C program needs nothing of C++.
test_system() {
    quietly "$1/client" "${CC[@]}" -std=c99 "${WARNINGS[@]}" -DTRACY_ENABLE "${@:2}" -c "$PUBLIC/TracyClient.c" -o client.o || return
    check "$1/c_macros" records_its_comments c macros.c "${CC[@]}" -std=c99
    check "$1/c_macros_in_c++" records_its_comments c_in_cpp macros.c "${CXX[@]}" -std=c++11 -x c++
    check "$1/c++_macros" records_its_comments cpp macros.cpp "${CXX[@]}" -std=c++14
    for test in the_file_is_named_after_the_program the_file_can_be_chosen the_flight_recorder_can_be_chosen \
        the_frames_can_be_chosen a_flood_does_no_harm; do
        check "$1/$test" "$test"
    done
}

check every_macro_is_tested every_macro_is_tested
quietly dump cc -I"$ROOT" -pthread "$SUITE/dump.c" -o dump || exit

if need linux "gcc g++" gcc g++; then
    mkdir linux && cd linux || exit
    CC=(gcc -pthread) CXX=(g++ -pthread) EXE='' RUN=()
    test_system linux -fPIC -fvisibility=hidden
    check linux/the_counters_can_be_chosen the_counters_can_be_chosen
    check linux/a_copy_of_the_folder_works a_copy_of_the_folder_works
    check linux/a_library_uses_the_programs_client a_library_uses_the_programs_client
    check linux/a_library_holds_the_client a_library_holds_the_client libclient.so -fPIC "zone 0 library's constructor"
    check linux/a_failure_is_quiet_and_can_be_asked_for a_failure_is_quiet_and_can_be_asked_for
    check off/c leaves_no_trace macros.c "${CC[@]}" -std=c99
    check off/c++ leaves_no_trace macros.cpp "${CXX[@]}" -std=c++14
    check off/the_client_is_empty the_client_is_empty_when_off
fi

# MinGW has std::thread only with POSIX threads. The DLL's constructor runs under the loader lock, so its zone is left out.
if use_wine windows && need windows g++-mingw-w64-x86-64 x86_64-w64-mingw32-g++-posix; then
    mkdir "$OUT/windows" && cd "$OUT/windows" || exit
    CC=(x86_64-w64-mingw32-gcc-posix -static) CXX=(x86_64-w64-mingw32-g++-posix -static) EXE=.exe RUN=(wine)
    test_system windows -DTRACY_EXPORTS
    check windows/a_dll_holds_the_client a_library_holds_the_client client.dll -Wl,--export-all-symbols
    check windows/a_failure_is_quiet_and_can_be_asked_for a_failure_is_quiet_and_can_be_asked_for
fi

# There is no C++ library in Microsoft's dialect here, so Tracy.hpp gets MinGW's <atomic>.
if need clang "clang g++-mingw-w64-x86-64" clang x86_64-w64-mingw32-g++-posix; then
    CL=("${CLANG_CL[@]}" /Zs /DTRACY_ENABLE /I"$PUBLIC")
    CXX_LIBRARY=$(x86_64-w64-mingw32-g++-posix -print-file-name=include/c++)
    check clang_cl/c "${CL[@]}" /TC -- "$PUBLIC/TracyClient.c" "$SUITE/macros.c"
    check clang_cl/c++ "${CL[@]}" /TP '-Wno-#warnings' /imsvc "$CXX_LIBRARY" /imsvc "$CXX_LIBRARY/x86_64-w64-mingw32" \
        -- "$PUBLIC/TracyClient.cpp" "$SUITE/macros.c" "$SUITE/library.cpp"
    check clang/c++ clang++ -std=c++20 "${ON[@]}" -Wold-style-cast -fsyntax-only "$SUITE/macros.cpp"
fi

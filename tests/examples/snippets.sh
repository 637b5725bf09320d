# Part of run.sh: the code in README.md and examples/README.md, built as it stands there, and run.
# shellcheck shell=bash

RECIPES=$SUITE/recipes
NATIVE=("${WARNINGS[@]}" -pthread -I"$ROOT" -iquote .) # with -I, the program "compare" would pass for C++'s <compare>

build_recipe() { cc -std=c99 "${NATIVE[@]}" "$RECIPES/$1.c" library.o -o "$1"; }

readme_records_a_game() {
    build_recipe readme && rm -f run.pmc && run 0 readme && holds run.pmc physics 1
}

overlay_shows_the_tree() {
    build_recipe overlay && run 0 overlay && said '^frame: [1-9][0-9]* calls' &&
        said '^  physics: [1-9][0-9]* calls, [0-9.]+ ms in all$'
}

# A job's first use of its stack, or of the library's code, is a few faults more than its 3 rounds of pages.
fibers_keep_their_own_faults() {
    build_recipe fibers && run 0 fibers && said '^small OK 3[0-4][0-9]$' &&
        said '^large OK 30[0-4][0-9]$'
}

# count_of LABEL PATTERN: its one result is OK, and its page faults match.
count_of() { holds coroutines.pmc "$1" 1 && column page-faults "$1" | grep -xE "$2"; }

coroutines_keep_their_own_faults() { run 0 coroutines && count_of small '3[0-4][0-9]' && count_of large '30[0-4][0-9]'; }

# The small task begins first and ends first. It holds two whole rounds and its own last step; the large one starts a
# step later and ends a step later. Had each ended the newest zone, the two would be 17,200 and 28,300.
coroutines_end_their_own_zones() {
    run 0 coroutines plain && count_of small '223[0-9][0-9]' && count_of large '232[0-9][0-9]'
}

capture_key_makes_a_capture_for_each_two_presses() {
    build_recipe capture_key && rm -f capture[0-9].pmc* && run 0 capture_key &&
        [ "$(echo capture[0-9].pmc*)" = "capture1.pmc capture2.pmc" ] &&
        holds capture1.pmc frame 10 && holds capture2.pmc frame 20
}

zone_macros_nest() {
    c++ -std=c++11 "${NATIVE[@]}" "$RECIPES/zones.cpp" library.o -o zones &&
        run 0 zones && run 0 pmcview zones.pmc --csv results.csv &&
        [ "$(for label in frame load_level parse "level 1" "level 0"; do column depth "$label"; done | xargs)" = "0 1 2 3" ]
}

# The URL is that of a new repository here, since this tree need not be one.
cmake_fetches_the_header() {
    rm -rf fetch && mkdir -p fetch/origin && cp "$ROOT/pmctrace.h" fetch/origin &&
        git -C fetch/origin init -q && git -C fetch/origin add . &&
        git -C fetch/origin -c user.name=test -c user.email=test -c commit.gpgsign=false commit -qm "Add the header" &&
        cp "$RECIPES"/{CMakeLists.txt,fetched.c} fetch.cmake fetch &&
        cmake -S fetch -B fetch/build -DPMCTRACE_URL="file://$PWD/fetch/origin" \
            -DPMCTRACE_COMMIT="$(git -C fetch/origin rev-parse HEAD)" && cmake --build fetch/build &&
        rm -f fetched.pmc && run 0 fetch/build/game && holds fetched.pmc frame 1
}

first_program_has_its_slow_frame() {
    rm -f run.pmc && run 0 first && holds run.pmc frame 100 && holds run.pmc physics 1490 &&
        run 0 pmcview run.pmc --frame 60 && said 'physics.*500'
}

second_program_shows() { run 0 second && said "^[1-9][0-9]* ($1)\$"; }

test_snippets() {
    quietly snippets/build build_examples pmcview &&
        quietly snippets/build cc -std=c99 "${NATIVE[@]}" -DPMCTRACE_IMPLEMENTATION -x c -c "$ROOT/pmctrace.h" -o library.o &&
        quietly snippets/build cc -I"$ROOT" first.c -o first &&
        quietly snippets/build cc -I"$ROOT" second.c -o second || return
    check snippets/first_program_has_its_slow_frame first_program_has_its_slow_frame
    check snippets/readme_records_a_game readme_records_a_game
    check snippets/capture_key capture_key_makes_a_capture_for_each_two_presses
    check snippets/overlay_shows_the_tree overlay_shows_the_tree
    if need snippets/zones g++ c++; then check snippets/zone_macros_nest zone_macros_nest; fi
    if need snippets/cmake "cmake git" cmake git; then check snippets/cmake_fetches_the_header cmake_fetches_the_header; fi
    if [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -gt 2 ] && [ "$(id -u)" -ne 0 ]; then
        echo "skip snippets/counters: kernel.perf_event_paranoid is above 2"
        return
    fi
    check snippets/second_program_shows_a_counter second_program_shows 'instructions|task-clock'
    check snippets/fibers_keep_their_own_faults fibers_keep_their_own_faults
    need snippets/coroutines g++ c++ &&
        quietly snippets/build c++ -std=c++20 "${NATIVE[@]}" "$RECIPES/cxx20/coroutines.cpp" library.o -o coroutines || return
    check snippets/coroutines_keep_their_own_faults coroutines_keep_their_own_faults
    check snippets/coroutines_end_their_own_zones coroutines_end_their_own_zones
}

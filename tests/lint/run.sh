#!/usr/bin/env bash
# clang-format, clang-tidy, shellcheck and actionlint on every source file, or on those named: run.sh [FILE]...
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/parallel.sh
. "$ROOT/tests/parallel.sh"
cd "$ROOT" || exit
# The guards keep out the vector intrinsics that windows.h brings, which would take most of clang-tidy's time.
WINDOWS=(--target=x86_64-w64-mingw32 -D__X86INTRIN_H -D__IMMINTRIN_H)
ARM64=--target=aarch64-linux-gnu

[ $# -gt 0 ] || set -- pmctrace.h .ci .github examples tests
mapfile -t FILES < <(find "$@" -name node_modules -prune -o -type f -print | LC_ALL=C sort)

files_like() { printf '%s\n' "${FILES[@]}" | grep -E "$1"; }

formatted() { files_like '\.(c|h|cpp|hpp)$' | xargs -r clang-format --dry-run -Werror; }
shell_is_clean() { files_like '\.sh$|^\.ci/run$' | xargs -r shellcheck -x; }
workflows_are_valid() { files_like '^\.github/.*\.yml$' | xargs -r "$ROOT/build/conda/actionlint/bin/actionlint"; }

# A suite that needs a package which the runner does not install would pass here and fail on a new machine.
needed_packages_are_listed() {
    ! grep -hE '^[^#]*\bneed ' tests/*/*.sh | grep -oE '(^ *|if |&& |\) )need [^ ]+ ("[^"]+"|[^ ]+)' |
        sed 's/.*need [^ ]* //' | tr -d '"' | tr ' ' '\n' | grep -vxFf <(cut -d ' ' -f 1 tests/packages.txt)
}

sections_are_in_order() { awk -f "$SUITE/sections.awk" "$1"; }

# sections_check_sees SED_SCRIPT COMPLAINT: the check can fail.
sections_check_sees() { sections_are_in_order <(sed "$1" pmctrace.h) | grep "$2"; }

# The order of pmcview's layers is the Makefile's.
layers_are_in_order() {
    local layers
    read -ra layers < <(sed -n 's/^VIEWER_LAYERS = //p' examples/Makefile)
    "$SUITE/layers.sh" "$1" "${layers[@]}"
}

# layers_check_sees FILE INCLUDED COMPLAINT: the check fails on a copy of pmcview in which that file has that include.
layers_check_sees() {
    local copy=$OUT/layers
    rm -rf "$copy" && cp -r examples/pmcview "$copy" && echo "#include \"$2\"" >>"$copy/$1" &&
        ! layers_are_in_order "$copy" >"$OUT/complaints" && grep "$3" "$OUT/complaints"
}

# tidy FILE FLAG...
tidy() {
    local findings flags=(-x c -std=c99)
    [[ $1 != *.cpp ]] || flags=(-std=c++11)
    [[ $1 != */coroutines.cpp ]] || flags=(-std=c++20)
    # The analyser's own budget for a function, 225000, takes several minutes over the tree.
    flags+=(-Xclang -analyzer-config -Xclang "max-nodes=${ANALYZER_NODES:-25000}")
    flags+=(-I. -I"$OUT" -Werror=implicit-function-declaration "${@:2}")
    # So would going over the implementation in each file that holds it: only those that reach inside get it.
    [ "$1" != pmctrace.h ] && findings=$(clang-tidy --quiet "$1" -- "${flags[@]}" -DPMCTRACE__IMPLEMENTED 2>&1) && return
    [ "$1" = pmctrace.h ] || [[ $findings == *clang-diagnostic-* ]] &&
        findings=$(clang-tidy --quiet "$1" -- "${flags[@]}" 2>&1) && return
    grep -A 2 'error: ' <<<"$findings" || echo "$findings"
    return 1
}

tidy_for() {
    case $1 in
    linux) spawn_check "tidy/$2" tidy "${@:2}" ;;
    windows) [ -z "$HAVE_WINDOWS" ] || spawn_check "tidy/$2 (Windows)" tidy "${@:2}" "${WINDOWS[@]}" ;;
    arm64) [ -z "$HAVE_ARM64" ] || spawn_check "tidy/$2 (arm64)" tidy "${@:2}" "$ARM64" ;;
    esac
}

# Headers are checked through the files that include them, and code for two systems once for each.
tidy_file() {
    case $1 in
    pmctrace.h)
        for system in linux windows arm64; do tidy_for "$system" "$1" -DPMCTRACE_IMPLEMENTATION; done
        ;;
    tests/windows/* | tests/batch/* | */windows.c | */modelled_*) tidy_for windows "$1" ;;
    tests/arm64/* | */arm64.c) tidy_for arm64 "$1" ;;
    tests/tracy/macros.cpp) tidy_for linux "$1" -std=c++14 -DTRACY_ENABLE -Iexamples/tracy/tracy ;;
    tests/tracy/*) tidy_for linux "$1" -DTRACY_ENABLE -Iexamples/tracy ;;
    examples/tracy/*.c) for system in linux windows; do tidy_for "$system" "$1" -DTRACY_ENABLE; done ;;
    tests/engine/*) tidy_for linux "$1" -isystem /usr/include/bullet ;;
    *)
        tidy_for linux "$1"
        if [[ $1 == examples/* ]] && grep -q _WIN32 "$1"; then tidy_for windows "$1"; fi
        ;;
    esac
}

embed_page() {
    cc examples/pmcview/page/embed.c -o "$OUT/embed" && "$OUT/embed" "$OUT/pmcview_page.h" examples/pmcview/page/*.{html,css,js}
}

check needed_packages_are_listed needed_packages_are_listed
# shellcheck disable=SC2016 # $ is sed's last line
if files_like '^pmctrace\.h$' >/dev/null; then
    check sections/are_in_order sections_are_in_order pmctrace.h
    check sections/an_unlisted_one_is_seen sections_check_sees '$a /* ==== @extra ==== */' 'sections are.* @extra$'
    check sections/reaching_down_is_seen sections_check_sees \
        's,^/\* ==== @rings ==== \*/,&\nint pmctrace__low(void);,; $a int pmctrace__low(void) { return 0; }' \
        '@rings uses pmctrace__low'
    check sections/a_field_for_the_recorder_is_seen sections_check_sees \
        's,^struct pmctrace {.*,&\n    int extra;,; $a tracer->extra = 1;' 'holds the field extra only for @recorder'
    check sections/reaching_into_the_summary_is_seen sections_check_sees '$a summary->parent_count = 0;' \
        "@recorder uses the summary's field parent_count"
fi
if files_like '^examples/pmcview/' >/dev/null; then
    check layers/are_in_order layers_are_in_order examples/pmcview
    check layers/reaching_down_is_seen layers_check_sees base/text.c ../print/notes.h 'text.c includes print/notes.h'
    check layers/a_cycle_is_seen layers_check_sees base/text.c table.h 'base/table$'
fi
if need format clang-format clang-format; then check format formatted; fi
if need shellcheck shellcheck shellcheck; then spawn_check shellcheck shell_is_clean; fi
if files_like '^\.github/' >/dev/null && need_from_conda actionlint actionlint; then check actionlint workflows_are_valid; fi
if need tidy clang-tidy clang-tidy && quietly tidy/page embed_page &&
    quietly tidy/snippets tests/examples/extract.sh "$OUT"; then
    HAVE_WINDOWS=1 HAVE_ARM64=1
    need tidy/windows gcc-mingw-w64-x86-64 x86_64-w64-mingw32-gcc || HAVE_WINDOWS=
    need tidy/arm64 "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" aarch64-linux-gnu-gcc || HAVE_ARM64=
    for file in $(files_like '^pmctrace\.h$|\.(c|cpp)$'); do tidy_file "$file"; done
fi
wait

#!/usr/bin/env bash
# pmcview --html: the types and lint of the page's files, then its pages in headless Chromium.
#   run.sh TOPIC...  only those test_TOPIC.js, or with TOPIC/TEST one test of it
#   run.sh bench     times a page of a million results, or of as many as follow
# shellcheck disable=SC2317 # check calls the functions below
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

need page "nodejs npm chromium" node npm chromium || exit 0
cd "$ROOT" || exit 1
PAGE=examples/pmcview/page
TOOLS=$SUITE/node_modules/.bin
CHROMIUM=$(command -v chromium)
export OUT CHROMIUM

if [ ! "$SUITE/node_modules/.package-lock.json" -nt "$SUITE/package-lock.json" ]; then
    quietly page/install npm ci --prefix "$SUITE" --ignore-scripts --no-audit --no-fund || exit 1
fi
quietly page/build make -C examples BUILD="$OUT" pmcview game lock_hog || exit 1
compile() { quietly page/build "${CC:-cc}" -std=c99 "${WARNINGS[@]}" -I. "$@" || exit 1; }
[ "$OUT/library.o" -nt pmctrace.h ] || compile -O1 -c examples/pmcview/library.c -o "$OUT/library.o"
for program in make_capture summarize two_callers; do
    compile -g -fno-omit-frame-pointer -Wl,--build-id -pthread "$SUITE/$program.c" "$OUT/library.o" -o "$OUT/$program"
done

[ "${1-}" = bench ] && exec node "$SUITE/bench.js" "${@:2}"

embeds_in_any_order() {
    "$OUT/embed" "$OUT/reordered.h" "$PAGE"/{,*/}*.js "$PAGE"/*.html "$PAGE"/*.css && cmp "$OUT/reordered.h" "$OUT/pmcview_page.h"
}

leaves_no_half_header() {
    "$OUT/embed" "$OUT/half.h" "$PAGE/page.html" "$OUT/absent.js" 2>&1 | grep "cannot read" && [ ! -e "$OUT/half.h" ]
}
layers_finds_faults() {
    rm -rf "$OUT/tangled" && cp -r "$PAGE" "$OUT/tangled" &&
        echo 'import "views/tree.js"; import "lib/dom.js";' >>"$OUT/tangled/lib/format.js" &&
        ! node "$SUITE/layers.js" "$OUT/tangled" >"$OUT/tangled.txt" &&
        grep "higher layer" "$OUT/tangled.txt" && grep "a cycle" "$OUT/tangled.txt"
}

status=0
if [ $# -eq 0 ]; then
    check page/types "$TOOLS/tsc" -p "$SUITE" || status=1
    check page/layers node "$SUITE/layers.js" "$PAGE" || status=1
    check page/layers_finds_faults layers_finds_faults || status=1
    check page/eslint "$TOOLS/eslint" -c "$SUITE/eslint.config.js" "$PAGE" "$SUITE"/*.js tests/*/*.cjs || status=1
    check page/stylelint "$TOOLS/stylelint" --config "$SUITE/stylelint.json" "$PAGE"/*.css || status=1
    check page/prettier "$TOOLS/prettier" --print-width 120 --check "$PAGE" "$SUITE"/*.js tests/*/*.cjs || status=1
    check page/embeds_in_any_order embeds_in_any_order || status=1
    check page/leaves_no_half_header leaves_no_half_header || status=1
fi
tests page node "$SUITE/main.js" "$@" || status=1
exit "$status"

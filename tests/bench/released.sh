# Part of bench.sh: this tree beside the first release, which comes from the repository's history.
# shellcheck shell=bash

RELEASE=06f6334
RELEASED=$OUT/released_$RELEASE

unpack_release() {
    [ ! -e "$RELEASED/game.pmc" ] || return 0
    mkdir -p "$RELEASED/build" && git -C "$ROOT" archive "$RELEASE" | tar -x -C "$RELEASED" &&
        ln -sfn "$GUEST" "$RELEASED/build/arm64" && ln -sfn "$ROOT/build/wine" "$RELEASED/build/wine" &&
        "${HOST_CC[@]}" "${LIBRARY[@]}" "$RELEASED/pmctrace.h" -o "$RELEASED/library.o" &&
        make -s -C "$RELEASED/examples" game && "$RELEASED/build/game" --frames 300 --capture "$RELEASED/new.pmc" &&
        mv "$RELEASED/new.pmc" "$RELEASED/game.pmc"
}

# build_side NAME HEADER_FOLDER LIBRARY: both libraries have the same names, so each side shows only its own.
build_side() {
    "${CC:-cc}" -I"$2" "${FLAGS[@]}" -DSIDE="$1" -r -nostdlib "$SUITE/side.c" "$3" -o "$OUT/$1.o" &&
        objcopy --keep-global-symbol="$1" "$OUT/$1.o"
}

build_sides() {
    unpack_release && build_side this_side "$ROOT" "$OUT/library.o" &&
        build_side released_side "$RELEASED" "$RELEASED/library.o" &&
        "${HOST_CC[@]}" -pthread "$SUITE/released.c" "$OUT"/{this,released}_side.o -o "$OUT/released"
}

# Sets each row of the first file beside the one of the same name in the second, in the columns of bench.h.
join_rows() {
    awk 'function figure() { return substr($0, 54, 16) }
         { what = substr($0, 1, 52) }
         figure() !~ /^ *[0-9]/ { next }
         NR == FNR { ours[what] = figure(); next }
         !(what in ours) { printf "%s %16s  %-30s %s\n", what, "", "the release, run afterwards", figure(); next }
         {
             ratio = ours[what] / figure(); is_rate = figure() ~ /\/s/
             printf "%s %s  %-30s %s %7.3fx  %-14s %s\n", what, ours[what], "the release, run afterwards", figure(), ratio,
                 is_rate ? ">= 1x" : "<= 1x", (is_rate ? ratio >= 1 : ratio <= 1) ? "met" : "MISSED"
         }' "$@"
}

# beside_release KEY [GROUP]...: side.c's rows, or the one with that key. Those groups need a program of their own, so
# the release's benchmark runs them afterwards: a time from there is noisier than one from interleaved pairs.
beside_release() {
    if ! git -C "$ROOT" cat-file -e "$RELEASE" 2>/dev/null; then
        printf '%-52s skipped: %s\n' "beside the released header" "it needs git, and commit $RELEASE (git fetch --unshallow)"
        return
    fi
    quietly released/build build_sides && timeout 900 "$OUT/released" "$RELEASED/game.pmc" ${1:+"$1"} || return
    [ $# -eq 1 ] || "$RELEASED/tests/bench/bench.sh" "${@:2}" | join_rows "$ROWS" -
}

# Helpers for the tests. Each test runs in a subshell and an empty folder, and ends at its first failure.
# shellcheck shell=bash

die() {
    echo "$*"
    for stream in out err; do [ -s "$stream" ] && head -n 30 "$stream" | cat -v | sed "s/^/$stream: /"; done
    exit 1
}

must() { "$@" || die "failed: $*"; }

forge() { must "$OUT/forge" "$1"; }

# record FILE MODE...: a real capture, by workload.c.
record() {
    timeout 120 "$OUT/workload" "$@"
    case $? in
    0) ;;
    "$SKIPPED") exit "$SKIPPED" ;;
    *) die "workload $* failed" ;;
    esac
}

# view_exits STATUS ARGUMENT...: runs the viewer, leaving what it printed in the files out and err.
view_exits() {
    local status=0
    timeout 120 "${PMCVIEW[@]}" "${@:2}" >out 2>err || status=$?
    [ "$status" -eq "$1" ] || die "pmcview ${*:2}: exit status $status, expected $1"
}

view() { view_exits 0 "$@"; }

# refuses MESSAGE ARGUMENT...
refuses() {
    view_exits 2 "${@:2}"
    has err "$1"
}

has() { grep -qF -- "$2" "$1" || die "$1 lacks: $2"; }
matches() { grep -qE -- "$2" "$1" || die "$1 does not match: $2"; }
lacks() { ! grep -qE -- "$2" "$1" || die "$1 should not match: $2"; }
same() { [ "$1" = "$2" ] || die "got \"$1\", expected \"$2\""; }

# Columns are padded to fit, so these take any run of spaces after a line's indent for one.
squeezed() { sed -E 's/([^ ]) +/\1 /g' out; }
has_row() { squeezed | grep -qxF -- "$1" || die "no row: $1"; }
first_line() { squeezed | head -n 1 | sed -E 's/^ +//; s/ #+//'; }
tree_labels() { tail -n +3 out | sed -E '/^$/,$d; s/([^ ])  .*/\1/' | paste -sd '|'; }

# csv_column NAME ARGUMENT...: of a CSV with no quoted field.
csv_column() {
    view "${@:2}" --csv -
    awk -F, -v name="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) n = i; next } { print $n }' out | paste -sd ' '
}

# Two frames on the main thread, and a job on each of two workers. Children end first.
forge_game() {
    forge "$1" <<'END'
counters instructions cycles
thread 1 main
thread 2 worker%201
thread 3 worker%202
result collide id=3 parent=2 depth=2 start=1100 wall=10 tag=1 c0=5 c1=10
result physics id=2 parent=1 depth=1 start=1050 wall=200 tag=1 items=10 c0=20 c1=20
result render id=4 parent=1 depth=1 start=1300 wall=600 tag=1 c0=4 c1=8
result frame id=1 start=1000 wall=900 tag=1 c0=30 c1=30
result collide thread=2 id=9 start=1100 wall=25 tag=1 c0=1 c1=1
result job thread=3 id=10 start=2100 wall=30 tag=2 c0=2 c1=1
result physics id=6 parent=5 depth=1 start=2050 wall=200 tag=2 items=30 c0=20 c1=20
result render id=7 parent=5 depth=1 start=2300 wall=50 tag=2 status=LOST
result frame id=5 start=2000 wall=900 tag=2 c0=30 c1=30
END
}

# Three blocks of five results, tagged by their block.
forge_blocks() { forge "$1" < <(for block in 1 2 3; do seq -f "result x tag=$block wall=%g" 5 && echo flush; done); }

no_litter() { same "$(find . -name '.pmcview*')" ""; }

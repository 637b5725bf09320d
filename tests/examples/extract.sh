#!/usr/bin/env bash
# extract.sh FOLDER: writes the code of README.md and examples/README.md there, for the programs of recipes/ to include.
set -eu
ROOT=$(cd "$(dirname "$0")/../.." && pwd)
FENCE='```'

# recipe HEADING: the first block under it.
recipe() { sed -n "/^### $1\$/,/^$FENCE\$/p" "$ROOT/examples/README.md" | sed "1,/^$FENCE/d; \$d" | grep ''; }

recipe "An overlay" >"$1/overlay.inc"
recipe "A fiber scheduler" >"$1/fibers.inc"
recipe "An engine's own zone macros" >"$1/zones.inc"
recipe "C++20 coroutines" >"$1/coroutines.inc"
recipe "A capture key" >"$1/capture_key.inc"
recipe CMake >"$1/fetch.cmake"

# The README's first two blocks of C are programs, and the others are statements.
awk -v folder="$1" '/^```/ { inside = $0 == "```c"; count += inside; next }
    inside { print >(folder "/" (count == 1 ? "first.c" : count == 2 ? "second.c" : "readme.inc")) }' "$ROOT/README.md"

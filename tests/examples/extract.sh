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

# The README's first block of C is a program, and the others are statements.
sed -n "/^${FENCE}c\$/,/^$FENCE\$/p" "$ROOT/README.md" >"$1/blocks"
sed "1d; /^$FENCE\$/,\$d" "$1/blocks" >"$1/first.c"
sed "1,/^$FENCE\$/d; s/^${FENCE}c\$/{/; s/^$FENCE\$/}/" "$1/blocks" >"$1/readme.inc"

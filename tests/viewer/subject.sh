# Builds of subject.c, and captures whose samples point at known places in them.
# shellcheck shell=bash

line_of() { grep -n "the $1 line" "$SUITE/subject.c" | cut -d : -f 1; }

# places FILE: sets PUBLIC, PRIVATE and INLINED, the offsets of two functions and of the store inlined in the second.
places() {
    local base code
    base=$(llvm-readobj --file-headers "$1" | awk '/ImageBase:/ { print $2 }')
    code=$(llvm-objdump -d --no-show-raw-insn "$1")
    PUBLIC=$((0x$(awk '/<plugin_work>:/ { print $1 }' <<<"$code") - ${base:-0}))
    PRIVATE=$((0x$(awk '/<private_work>:/ { print $1 }' <<<"$code") - ${base:-0}))
    INLINED=$((0x$(awk '/12345/ { print $1; exit }' <<<"$code" | tr -d :) - ${base:-0}))
}

little_endian() { printf '%08x' "$1" | sed -E 's/(..)(..)(..)(..)/\4\3\2\1/'; }

# As another program reads it, so that a fault in the viewer's reading shows.
build_id() {
    local facts
    facts=$(llvm-readobj --file-headers --notes --coff-debug-directory "$1")
    if ! grep -q SizeOfImage <<<"$facts"; then
        awk '/Build ID:/ { print $3 }' <<<"$facts"
        return
    fi
    little_endian "$(sed -n 's/.*TimeDateStamp:.*(\(.*\))/\1/p' <<<"$facts" | head -n 1)"
    little_endian "$(awk '/SizeOfImage:/ { print $2 }' <<<"$facts")"
    sed -n 's/.*PDBGUID: (\(.*\))/\1/p' <<<"$facts" | tr -d ' \n'
    ! grep -q PDBAge <<<"$facts" || little_endian "$(awk '/PDBAge:/ { print $2 }' <<<"$facts")"
}

# forge_samples FILE [PATH_IN_CAPTURE]: a.pmc, where "work" has 3 samples in private_work and 1 in plugin_work.
forge_samples() {
    local path=${2:-$PWD/$1}
    forge a.pmc <<END
module $(printf %s "$path" | od -An -v -tx1 | tr -d '\n' | tr ' ' %) $(build_id "$1")
sample 1 1 $PRIVATE
sample 1 2 $INLINED
sample 1 3 $INLINED
sample 1 4 $PUBLIC
result work wall=10
END
}

# names_both MODULE
names_both() {
    same "$(first_line)" "75.0% 3 private_work $1"
    matches out "25.0% .* plugin_work +$1"
    # A compiler gives a function's first byte to its opening line or to its first statement.
    matches out "subject.c:($(line_of private)|$(($(line_of private) + 1))) +private_work"
}

# names_nothing MODULE NOTE
names_nothing() {
    same "$(first_line)" "100.0% 4 (unnamed code) $1"
    has out "$1+$(printf 0x%x "$INLINED")"
    has out "$2"
    lacks out '_work|subject\.c'
}

# build FILE FLAG...
build() { must cc -O0 -g -Wl,--build-id "${@:2}" "$SUITE/subject.c" -o "$1"; }
build_and_sample() { build "$@" && places "$1" && forge_samples "$1"; }

# with_only TOOL...: the viewer finds no other on its PATH.
with_only() {
    rm -rf tools && mkdir tools
    for tool; do ln -s "$(command -v "$tool")" tools/; done
    PMCVIEW=(env PATH="$PWD/tools" "${PMCVIEW[-1]}")
}

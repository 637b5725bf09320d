#!/usr/bin/env bash
# Prints each figure beside its floor or its peer, measured in the same run, and whether its target is met.
#   bench.sh            every group
#   bench.sh GROUP...   none software rdpmc threads memory idle sampling arm64
#   bench.sh build      only checks that the benchmarks compile
# A missed target is reported; the exit status is non-zero only if a benchmark could not be built or run.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/arm64/guest.sh
. "$ROOT/tests/arm64/guest.sh"

HOST_CC=("${CC:-cc}" -std=c99 -O2 "${WARNINGS[@]}" -I"$ROOT")
ALL_GROUPS=(none software rdpmc threads memory idle sampling arm64)

# The library is an object of its own, as in a program, so that no call to it is inlined.
build_linux() {
    local papi=()
    "${HOST_CC[@]}" -E -include papi.h -x c /dev/null >/dev/null 2>&1 && papi=(-DWITH_PAPI -lpapi)
    "${HOST_CC[@]}" -x c -DPMCTRACE_IMPLEMENTATION -c "$ROOT/pmctrace.h" -o "$OUT/library.o" &&
        "${HOST_CC[@]}" -pthread "$SUITE/linux.c" "$OUT/library.o" "${papi[@]}" -o "$OUT/linux"
}

build_arm64() {
    local papi=()
    [ -d "$GUEST/papi" ] &&
        papi=(-DWITH_PAPI -isystem "$GUEST/papi/usr/include" -L"$GUEST/papi/usr/lib/aarch64-linux-gnu" -lpapi -lpfm)
    build_for_guest arm64 "$SUITE/arm64.c" "${papi[@]}"
}

run_group() {
    case $1 in
    arm64)
        use_guest arm64 || return 0
        quietly arm64/build build_arm64 && "$ROOT/tests/arm64/boot.sh" "$GUEST/Image" "$OUT/arm64/initrd"
        ;;
    *) timeout 600 "$OUT/linux" "$1" ;;
    esac
}

groups=("$@")
[ $# -eq 0 ] && groups=("${ALL_GROUPS[@]}")
for group in "${groups[@]}"; do
    [[ " build ${ALL_GROUPS[*]} " == *" $group "* ]] && continue
    echo "bench.sh: there is no group \"$group\"; choose from: ${ALL_GROUPS[*]}" >&2
    exit 2
done

quietly linux/build build_linux || exit
[ "${1:-}" = build ] && exit
"$OUT/linux" heading
status=0
for group in "${groups[@]}"; do run_group "$group" || status=1; done
exit "$status"

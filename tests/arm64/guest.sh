# Sourced after lib.sh: an emulated arm64 machine, whose Linux drives a PMU that counts instructions exactly.
# shellcheck shell=bash

GUEST=$ROOT/build/arm64
GUEST_CC=(aarch64-linux-gnu-gcc -std=c99 -O2 -static -pthread "${WARNINGS[@]}" -I"$ROOT")

# Fetches Debian's kernel and PAPI for arm64 once, into a private apt state that leaves the host's alone.
fetch_guest() (
    set -e
    mkdir -p "$GUEST/lists/partial"
    cd "$GUEST"
    exec 9>fetching
    flock 9
    [ -f Image ] && exit
    : >status
    apt=(-oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State::Lists="$PWD/lists"
        -oDir::State::status="$PWD/status" -oDir::Cache="$PWD")
    apt-get "${apt[@]}" -qq update || exit
    kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-arm64 | awk '/Depends: linux-image/ { print $2 }')
    [ -n "$kernel" ] && apt-get "${apt[@]}" -qq download "$kernel" || exit
    if apt-get "${apt[@]}" -qq download libpapi-dev libpfm4-dev; then
        for package in libp*.deb; do dpkg-deb -x "$package" papi; done
    fi
    dpkg-deb --fsys-tarfile "$kernel"_*.deb | tar xO --wildcards './boot/vmlinuz*' >Image.part || exit
    mv Image.part Image
    rm -rf lists ./*.deb ./*.bin
)

# use_guest NAME: whether the machine can be booted; says what is missing if not.
use_guest() {
    local output
    need "$1" "qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio" \
        qemu-system-aarch64 aarch64-linux-gnu-gcc cpio || return
    [ -f "$GUEST/Image" ] || output=$(fetch_guest 2>&1) && return
    tail -n 5 <<<"$output" | sed 's/^/  /'
    echo "missing $1: linux-image-cloud-arm64 (fetched from Debian's archive; or put a kernel at build/arm64/Image)"
    return 1
}

# build_for_guest NAME SOURCE [FLAG...]: the library goes in an object of its own.
build_for_guest() {
    mkdir -p "$OUT/$1" &&
        "${GUEST_CC[@]}" "$ROOT/tests/arm64/init.c" -o "$OUT/$1/init" &&
        "${GUEST_CC[@]}" -x c -DPMCTRACE_IMPLEMENTATION -c "$ROOT/pmctrace.h" -o "$OUT/$1/library.o" &&
        "${GUEST_CC[@]}" "$2" "$OUT/$1/library.o" "${@:3}" -o "$OUT/$1/program" &&
        (cd "$OUT/$1" && printf 'init\nprogram\n' | cpio -o -H newc --quiet >initrd)
}

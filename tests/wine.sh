# Part of lib.sh: running Windows programs. After use_wine or use_wine32, "wine PROGRAM.exe" runs one.
# shellcheck shell=bash

WINE32=$ROOT/build/wine32

# Wine's server quits soon after its last program, and one that starts just then fails with "Connection reset by peer".
# So an idle cmd keeps the server up until this suite exits. It may itself start at such a moment, and then tries again.
# rundll32 starts Wine's desktop, which lasts as long: if a test started it, it would hold that test's output open.
keep_wine_up() {
    local log=$OUT/${WINEPREFIX##*/}.log deadline=$((SECONDS + 300))
    rm -f "$log" && touch "$log" # a new file, since the last run may still write to the old one
    {
        for _ in 1 2 3; do
            wine cmd < <(echo "rundll32 & echo Wine is up." && exec tail --pid=$$ -s 0.2 -f /dev/null) && break
        done
        echo "Wine is down."
    } </dev/null >>"$log" 2>&1 &
    disown # or a suite's "wait" would wait for it
    until grep -aqE 'Wine is (up|down)' "$log" || [ "$SECONDS" -gt "$deadline" ]; do sleep 0.1; done
    grep -aq 'Wine is up' "$log" || ! cat "$log"
}

# put_wine_on_path FOLDER LOADER
# Debian's Wine reserves no addresses, so a start dies now and then, when Linux puts the heap at random on a page
# that Windows has at a fixed place. This wine runs without that randomisation, where the machine allows.
put_wine_on_path() {
    local wrapper=$1/wine launch=
    [ "$2" != "$wrapper" ] || return 0
    ! setarch -R true 2>/dev/null || launch="setarch -R"
    mkdir -p "$1"
    printf '#!/usr/bin/env bash\nexec %s %q "$@"\n' "$launch" "$2" >"$wrapper.$BASHPID"
    chmod +x "$wrapper.$BASHPID" && mv "$wrapper.$BASHPID" "$wrapper" && PATH=$1:$PATH
}

# start_wine NAME PREFIX. Suites that run side by side have different LANEs, and so do not share a Windows.
start_wine() {
    export WINEPREFIX=$2${LANE:+-$LANE} WINEDEBUG=-all
    export WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d'
    [ "${WINE_IS_UP:-}" != "$WINEPREFIX" ] || return 0
    LC_ALL=C.UTF-8 quietly "$1/start_wine" keep_wine_up && WINE_IS_UP=$WINEPREFIX
}

# use_wine NAME: starts Wine for x64, if it and MinGW are installed.
use_wine() {
    need "$1" "wine wine64 gcc-mingw-w64-x86-64" wine x86_64-w64-mingw32-gcc || return 1
    put_wine_on_path "$ROOT/build/tests/bin" "$(command -v wine)"
    start_wine "$1" "$ROOT/build/wine"
}

# Unpacks Debian's Wine for x86 under build/, once. To install it would add an architecture to the host and upgrade
# its C library, and console programs need none of what it depends on but libc6-i386.
fetch_wine32() (
    mkdir -p "$WINE32/lists/partial" && cd "$WINE32" && exec 9>fetching && flock 9 || exit
    [ ! -d usr ] || exit 0
    : >status
    apt=(-oAPT::Architecture=i386 -oAPT::Architectures=i386 -oDir::State::Lists="$PWD/lists"
        -oDir::State::status="$PWD/status" -oDir::Cache="$PWD")
    apt-get "${apt[@]}" -qq update && apt-get "${apt[@]}" -qq download wine32 libwine libz-mingw-w64 || exit
    for package in *.deb; do dpkg-deb -x "$package" unpacked || exit; done
    # As libwine's installer does: Wine takes a DLL as its own by these words at byte 64.
    zlib=unpacked/usr/lib/i386-linux-gnu/wine/i386-windows/zlib1.dll
    cp unpacked/usr/i686-w64-mingw32/lib/zlib1.dll "$zlib" &&
        printf 'Wine builtin DLL' | dd of="$zlib" bs=32 seek=2 conv=notrunc,sync status=none &&
        mv unpacked/usr . && rm -rf lists unpacked ./*.deb ./*.bin
)

# use_wine32 NAME: the same for what i686-w64-mingw32-gcc builds. There is no way back, so call it in a subshell.
use_wine32() {
    local output
    need "$1" "gcc-mingw-w64-i686 libc6-i386" i686-w64-mingw32-gcc /lib/ld-linux.so.2 || return 1
    if ! /lib/ld-linux.so.2 --version >/dev/null 2>&1; then
        echo "skip $1: this kernel runs no 32-bit programs"
        return 1
    fi
    if ! output=$(fetch_wine32 2>&1); then
        tail -n 5 <<<"$output" | sed 's/^/  /'
        echo "missing $1: (wine32, which is fetched from Debian's archive)"
        return 1
    fi
    export WINEARCH=win32 WINESERVER=$WINE32/usr/lib/wine/wineserver32
    put_wine_on_path "$WINE32/bin" "$WINE32/usr/lib/wine/wine"
    start_wine "$1" "$WINE32/windows32"
}

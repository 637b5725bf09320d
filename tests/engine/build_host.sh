# Part of run.sh: builds host.cpp and its plug-ins, into a folder for each system.
# shellcheck shell=bash

# MinGW has std::thread only with POSIX threads.
MINGW_CC=(x86_64-w64-mingw32-gcc-posix -static) MINGW_CXX=(x86_64-w64-mingw32-g++-posix -static)
BULLET_SOURCE=$ROOT/build/bullet

# link_plugins SUFFIX HOST COMMAND...: each form has two builds, which differ only in a label. HOST is what the
# shared form must link to reach the host's library, if anything.
link_plugins() {
    local build link
    for build in a b; do
        echo "extern \"C\" const char build_label[] = \"build $build\";" >label.cpp
        link=("${@:3}" -shared -pthread label.cpp)
        "${link[@]}" ${2:+"$2"} -o "shared_$build.$1" && "${link[@]}" -Wl,-Bsymbolic library.o -o "own_$build.$1" || return
    done
}

build_linux_host() (
    mkdir -p "$OUT/linux" && cd "$OUT/linux" && cp ../library.o . &&
        cc "${COMPILE[@]}" -c "$SUITE/linux.c" &&
        c++ "${COMPILE[@]}" -rdynamic "$SUITE/host.cpp" linux.o library.o -ldl -o host &&
        c++ "${COMPILE[@]}" -fPIC -fvisibility=hidden -isystem /usr/include/bullet -c "$SUITE/plugin.cpp" &&
        link_plugins so "" c++ plugin.o "${BULLET[@]}"
)

# Debian has no Bullet for MinGW. This unpacks its source package from the archives that apt already uses, and leaves
# the machine's own lists alone.
fetch_bullet() (
    rm -rf "$BULLET_SOURCE.part" && mkdir -p "$BULLET_SOURCE.part"/{lists/partial,no_parts} && cd "$BULLET_SOURCE.part" || exit
    # shellcheck disable=SC2016 # the format is apt's to expand
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Component: main' |
        sort -u >sources.list
    apt=(-oDir::Etc::SourceList="$PWD/sources.list" -oDir::Etc::SourceParts="$PWD/no_parts"
        -oDir::State::Lists="$PWD/lists" -oDir::Cache="$PWD" -oAcquire::Retries=3)
    apt-get "${apt[@]}" -qq update # one archive with no sources is no reason to stop
    apt-get "${apt[@]}" -qq source --download-only bullet && tar -xf bullet_*.orig.tar.* &&
        mv bullet*/src "$BULLET_SOURCE" && rm -rf "$BULLET_SOURCE.part"
)

# need_bullets_source NAME
need_bullets_source() {
    local output
    [ -d "$BULLET_SOURCE" ] || output=$(fetch_bullet 2>&1) && return
    tail -n 5 <<<"$output" | sed 's/^/  /'
    echo "skip $1: this machine's apt mirror does not serve Bullet's source"
    return 1
}

# Once, unoptimised, and without the parts that the scene does not use: this is the slowest step.
compile_bullet() {
    [ ! bullet.o -nt "$BULLET_SOURCE" ] || return 0
    grep -hvE 'Featherstone|MLCP|Gimpact|Vehicle|Character|Mt\.cpp' "$BULLET_SOURCE"/bt*All.cpp |
        "${MINGW_CXX[@]}" -w -I"$BULLET_SOURCE" -x c++ -c - -o bullet.part && mv bullet.part bullet.o
}

# Each of the model's files would take half a second over <windows.h>, so their common header is precompiled.
compile_model() {
    local model=$ROOT/tests/windows/model
    "${MINGW_CC[@]}" -c "$model/kernel.h" -o kernel.h.gch &&
        "${MINGW_CC[@]}" -I"$model" -include kernel.h -r -nostdlib "$model"/*.c -o model.o && rm kernel.h.gch
}

build_windows_host() (
    flags=("${WARNINGS[@]}" -I"$ROOT")
    mkdir -p "$OUT/windows" && cd "$OUT/windows" || exit
    compile_bullet &
    compile_model &&
        "${MINGW_CC[@]}" "${flags[@]}" -DPMCTRACE_API='__declspec(dllexport)' -c "$ROOT/examples/pmcview/library.c" &&
        "${MINGW_CC[@]}" "${flags[@]}" -c "$SUITE/windows.c" &&
        "${MINGW_CXX[@]}" "${flags[@]}" "$SUITE/host.cpp" windows.o model.o library.o -lntdll -Wl,--out-implib,host.a -o host.exe &&
        "${MINGW_CXX[@]}" "${flags[@]}" -isystem "$BULLET_SOURCE" -c "$SUITE/plugin.cpp" &&
        wait $! && link_plugins dll host.a "${MINGW_CXX[@]}" -s plugin.o bullet.o
)

# prepare_windows: returns 1, having said why, if its tests cannot run.
prepare_windows() {
    use_wine windows && need windows "g++-mingw-w64-x86-64 xz-utils" "${MINGW_CXX[0]}" xz && need_bullets_source windows &&
        quietly windows/build build_windows_host
}

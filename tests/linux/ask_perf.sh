#!/usr/bin/env bash
# Asks perf about a CPU that need not be this one, through a made-up sysfs in the working directory.
#   ask_perf.sh parse intel|amd EVENT          the fields of the event that it would open, on one line
#   ask_perf.sh list intel|amd|hybrid CPUID    a line for each of the vendor's events: its name, then its terms
export SYSFS_PATH=$PWD/sysfs-$2

# add_pmu NAME TYPE EVENT-BITS [CPUS]
add_pmu() {
    local folder=$SYSFS_PATH/bus/event_source/devices/$1 term
    mkdir -p "$folder/format" "$SYSFS_PATH/devices/system/cpu"
    echo 0-1 >"$SYSFS_PATH/devices/system/cpu/online"
    echo "$2" >"$folder/type"
    for term in "event=$3" umask=8-15 edge=18 any=21 inv=23 cmask=24-31; do
        echo "config:${term#*=}" >"$folder/format/${term%=*}"
    done
    [ -z "${4:-}" ] || { echo "$4" >"$folder/cpus" && ln -s "$folder" "$SYSFS_PATH/devices/$1"; }
}

[ -d "$SYSFS_PATH" ] || case $2 in
intel) add_pmu cpu 4 0-7 ;;
amd) add_pmu cpu 4 0-7,32-35 ;;
hybrid) add_pmu cpu_core 4 0-7 0 && add_pmu cpu_atom 10 0-7 1 ;;
esac

case $1 in
parse) perf stat -vv -e "$3" true 2>&1 | sed -n '/^perf_event_attr:/,/^---/ { p; /^---/q }' | tr -s ' \n' ' ' ;;
list) echo && PERF_CPUID=$3 perf list --details 2>&1 | awk '/^  [a-z]/ { name = $1 } /^ +cpu[a-z_]*\// { print name, $1 }' ;;
esac

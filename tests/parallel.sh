# Sourced after lib.sh by suites of many independent checks. End the suite with "wait".
# shellcheck shell=bash

JOBS=${JOBS:-$(nproc)}

# spawn_check NAME COMMAND...: like check, with one on each CPU at a time, and each printed whole.
# If the suite sets ONLY, the name must match that pattern.
spawn_check() {
    [[ $1 =~ ${ONLY:-} ]] || return 0
    [ "$(jobs -rp | wc -l)" -lt "$JOBS" ] || wait -n
    { printf '%s\n' "$(check "$@")"; } &
}

#!/usr/bin/env bash
# Hardware counters through a real kernel driver, in an emulated arm64 machine. Usage: run.sh [PART-OF-A-TEST'S-NAME]
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/arm64/guest.sh
. "$SUITE/guest.sh"

use_guest arm64 && quietly arm64/build build_for_guest pmu "$SUITE/pmu.c" &&
    tests pmu "$SUITE/boot.sh" "$GUEST/Image" "$OUT/pmu/initrd" "$@"

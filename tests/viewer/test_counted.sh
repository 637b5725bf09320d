# Counts of real programs on the real kernel.
# shellcheck shell=bash

test_a_second_run_passes_and_a_regression_fails() {
    record first.pmc pages 50
    for _ in 1 2 3; do record second.pmc pages 50 && view second.pmc --baseline first.pmc --fail-over 0; done
    record worse.pmc pages 53
    view_exits 1 worse.pmc --baseline first.pmc --fail-over 5
    matches out 'touch +page-faults .* 53(\.0)? +\+[56]\..* FAIL'
}

# Samples of real programs on the real kernel.
# shellcheck shell=bash

samples_in() { awk -v name="$1" '!NF { exit } $0 ~ " " name " " { print $2 }' out; }

test_work_split_80_20_is_found_within_sampling_error() {
    record a.pmc split
    view a.pmc --hot work
    [[ $(first_line) == *" four_fifths workload" ]] || die "the first line is not four_fifths"
    lacks out outside
    local heavy light
    heavy=$(samples_in four_fifths) light=$(samples_in one_fifth)
    # Five standard errors of a share of 0.8.
    must awk -v a="$heavy" -v n=$((heavy + light)) 'BEGIN { exit !(n > 200 && (a / n - 0.8) ^ 2 < 25 * 0.16 / n) }'
}

test_a_library_loaded_later_is_named() {
    must cc -O1 -g -shared -fPIC -Wl,--build-id "$SUITE/subject.c" -o late.so
    record a.pmc plugin "$PWD/late.so"
    view a.pmc --hot work
    [[ $(first_line) == *" plugin_work late.so" ]] || die "the first line is not plugin_work"
    must cc -O1 -g -shared -fPIC -Wl,--build-id -DVARIANT=2 "$SUITE/subject.c" -o late.so
    view a.pmc --hot work && has out "was rebuilt" && lacks out plugin_work
}

test_lock_hog_blames_scan_table() {
    must timeout 120 "$OUT/plain/lock_hog" --capture a.pmc --requests 200 >out 2>err
    if grep -qi sampling err; then cat err && exit "$SKIPPED"; fi
    view a.pmc --hot lock_held
    [[ $(first_line) =~ ^[0-9.]+%\ [0-9]+\ scan_table\ lock_hog$ ]] || die "the first line is not scan_table"
    lacks out build_request
    view a.pmc --hot request
    [[ $(first_line) == *" build_request lock_hog" ]] || die "the first line is not build_request"
}

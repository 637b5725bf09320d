# The command line and the exit statuses.
# shellcheck shell=bash

test_help_names_every_option() {
    view --help
    while read -r option; do
        [ "$option" = --help ] || matches out "^  $option "
    done < <(grep -oE 'X\([A-Z_]+, "[a-z-]+"' "$ROOT/examples/pmcview/base/options.c" | cut -d '"' -f 2)
    has out "Exit status"
    view a.pmc -h && has out "usage:"
}

test_mistakes_are_named() {
    forge_game a.pmc
    refuses "no capture given"
    refuses "name it as well as the output" --csv a.pmc
    refuses 'did you mean "--baseline"?' a.pmc --basline b.pmc
    refuses "--csv needs a value" a.pmc --csv
    refuses "--csv needs a value" a.pmc --csv --trace t.json
    refuses "path is empty" a.pmc --csv=
    refuses "--sort is given twice" a.pmc --sort wall --sort cycles
    refuses "add --baseline" a.pmc --fail-over 5
    refuses "add --fail-over" a.pmc --baseline a.pmc --fail-on wall
    refuses "swap them" a.pmc --from 2s --to 1s
    refuses "standard output" a.pmc --csv - --trace -
    refuses "standard output" a.pmc --csv - --baseline a.pmc
    refuses "takes no value" a.pmc --flat=yes
    refuses "one at a time" a.pmc --flat --frames
    refuses "not the flat view" a.pmc --flat --csv a.csv
    refuses "watches one capture" a.pmc a.pmc --follow
    refuses "only the tree or --flat" a.pmc --follow --csv a.csv
    refuses "whole number above 0" a.pmc --top 0
}

test_numbers_are_never_guessed_at() {
    forge_game a.pmc
    for time in 5 1,5s 1.2.3s -1s 1e3ms s 5days 99999999999s; do refuses "is not a time" a.pmc --from "$time"; done
    for tag in x "1," ,1 1,,2 1,000 "1 2" -1 3-2 1- 1.5 18446744073709551616; do refuses "is not a tag" a.pmc --tag "$tag"; done
    for percent in 2,5 -5 nan 5x ''; do refuses "not a percentage" a.pmc --baseline a.pmc --fail-over "$percent"; done
}

test_numbers_may_be_typed_as_people_do() {
    forge_game a.pmc
    same "$(csv_column id a.pmc --from 0 --to '1.25 US' --thread main)" "3 2"
    same "$(csv_column id a.pmc --from .0021ms --thread 3)" "10"
    same "$(csv_column id a.pmc --tag '0, 2 - 3' --thread main)" "6 7 5"
    view a.pmc --baseline a.pmc --fail-over=2.5% --label physics && has out "more than 2.5%"
}

test_a_file_may_begin_with_a_dash() {
    forge_game ./--csv
    view -- --csv && has out physics
}

test_a_file_that_is_not_a_capture_is_refused() {
    mkdir folder
    : >empty.pmc
    seq 1000 >text.pmc
    refuses "cannot read absent.pmc" absent.pmc
    refuses "is a folder" folder
    refuses "empty.pmc: " empty.pmc
    refuses "text.pmc: " text.pmc
    refuses "save it to a file first" -
}

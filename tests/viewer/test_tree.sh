# The tree, its order, the filters, and merged files.
# shellcheck shell=bash

test_figures_are_exact() {
    forge_game a.pmc
    view a.pmc --sort instructions
    has_row "label calls not OK total self min median p99 max per item total total a cycle"
    has_row "frame 2 0 60 ? 30 30 30 30 - 1.80 us 60 1.00"
    has_row "  physics 2 0 40 35 20 20 20 20 1 400 ns 40 1.00"
    has_row "    collide 1 0 5 5 5 5 5 5 - 10 ns 10 0.50"
    has_row "  render 1 1 4 4 4 4 4 4 - 600 ns 8 0.50"
    has out "Not OK: 1 LOST. They are in no figure of their own."
    has out "Recorded on forged"
    forge a.pmc <<<"result x" && view a.pmc
    [ ! -s err ] || die "a valid capture gave a warning"
}

test_siblings_are_sorted() {
    forge_game a.pmc
    view a.pmc && same "$(tree_labels)" "frame|  render|  physics|    collide|job|collide"
    view a.pmc --sort CYCLES && same "$(tree_labels)" "frame|  physics|    collide|  render|collide|job"
    view a.pmc --sort TotalIssues && same "$(tree_labels)" "frame|  physics|    collide|  render|job|collide"
    view a.pmc --sort label && same "$(tree_labels)" "collide|frame|  physics|    collide|  render|job"
    view a.pmc --sort=calls && same "$(tree_labels)" "frame|  physics|    collide|  render|collide|job"
}

test_a_label_filter_keeps_self_true() {
    forge_game a.pmc
    view a.pmc --label physics --sort instructions
    same "$(tree_labels)" "physics"
    has_row "physics 2 40 35 20 20 20 20 1 400 ns 40 1.00"
    view a.pmc --label frame --label 'coll*' && same "$(tree_labels)" "frame|  collide (in physics)|collide"
}

test_filters_select_and_combine() {
    forge_game a.pmc
    same "$(csv_column id a.pmc --label '*r*')" "4 1 7 5"
    same "$(csv_column id a.pmc --thread 'worker*')" "9 10"
    same "$(csv_column id a.pmc --thread 3 --thread 'worker 1')" "9 10"
    same "$(csv_column id a.pmc --tag 2)" "10 6 7 5"
    same "$(csv_column id a.pmc --tag 0-1 --thread main)" "3 2 4 1"
    same "$(csv_column id a.pmc --from 1.05us --to 1250ns)" "3 2 9"
    same "$(csv_column id a.pmc --from 1.051us --to 0.000001249s)" "3 9"
    view a.pmc --from 2050ns --thread main && same "$(tree_labels)" "(parent not seen)|  physics|  render"
}

test_a_mistyped_name_brings_a_suggestion() {
    forge_game a.pmc
    refuses 'did you mean "physics"?' a.pmc --label phisics
    refuses 'did you mean "physics"?' a.pmc --label frame --label Physics --csv a.csv
    refuses '"collide", "physics", "render", "frame", "job"' a.pmc --label zzzzzz
    refuses 'did you mean "cycles"?' a.pmc --sort cylces
    refuses 'did you mean "main"?' a.pmc --thread mian
    refuses '"1", "2", "3"' a.pmc --thread 77
    refuses "no result passes --tag 9" a.pmc --tag 9
}

test_near_labels_are_named_first_among_many() {
    forge a.pmc < <(seq -f 'result zone%g' 100 && printf 'result %s\n' World::solveContacts World::Solve solver)
    refuses 'did you mean "solver"? Choose from "solver", "World::Solve", "World::solveContacts", "zone1"' a.pmc --label solve
    refuses 'did you mean "solver"?' a.pmc --during solve
}

test_during_keeps_what_all_threads_did_meanwhile() {
    forge_game a.pmc
    same "$(csv_column id a.pmc --during physics)" "3 2 9 10 6"
    same "$(csv_column id a.pmc --during 'phys*' --thread 'worker*' --tag 2)" 10
    view a.pmc --during physics --csv a.csv && has err "leaves out 2 brackets that lie only partly"
    forge b.pmc <<<"result elsewhere id=77 start=1100 wall=5"
    same "$(csv_column id a.pmc b.pmc --during physics)" "3 2 9 10 6"
}

test_long_labels_are_shortened_and_stay_apart() {
    local long shown
    long=$(printf 'x%.0s' {1..300})
    forge a.pmc < <(printf 'result %s\n' "${long}1$long id=1" "${long}2$long id=2" "Solver::step(int,$long)const")
    view a.pmc --baseline a.pmc --sort label
    (($(wc -L <out) < 200)) || die "a row is too wide"
    same "$(tree_labels | tr '|' '\n' | sort -u | wc -l)" 3
    has out "Solver::step(...)const #"
    shown=$(tree_labels | cut -d '|' -f 3)
    same "$(csv_column id a.pmc --label "$shown")" 2
}

test_deep_nesting_gives_its_depth_and_stays_narrow() {
    forge a.pmc < <(for ((depth = 40; depth >= 0; depth--)); do echo "result f id=$((depth + 1)) parent=$depth depth=$depth"; done)
    view a.pmc && matches out '^ {30}40> f +1 '
}

test_ids_of_merged_files_stay_apart() {
    forge a.pmc <<<$'thread 1 first\nresult orphan id=2 parent=1 depth=1 wall=5'
    forge b.pmc <<<$'thread 1 second\nresult child id=2 parent=1 depth=1 wall=7\nresult parent id=1 wall=20'
    view a.pmc b.pmc
    same "$(tree_labels)" "parent|  child|(parent not seen)|  orphan"
    has_row "parent 1 20 ns 13 ns 20 ns 20 ns 20 ns 20 ns"
    same "$(csv_column thread_name a.pmc b.pmc)" "first second second"
    same "$(csv_column file a.pmc b.pmc --thread second)" "2 2"
}

test_merged_counters_are_matched_by_name() {
    forge a.pmc <<<$'counters cycles page-faults branches\nresult x c0=100 c1=1 c2=10'
    forge b.pmc <<<$'counters branches r01c2 page-faults\nresult x c0=20 c1=7 c2=2'
    view a.pmc b.pmc --sort branches
    has_row "x 2 30 30 10 10 20 20 0 ns 3"
    has out "cycles is left out, as not every file has it."
    same "$(csv_column cycles a.pmc b.pmc)" "100 "
    same "$(csv_column r01c2 a.pmc b.pmc)" " 7"
    refuses "not every file has that counter" a.pmc b.pmc --sort cycles
    forge c.pmc <<<"counters r1 r2 r3 r4 r5 r6"
    refuses "more than 8 different counters" a.pmc c.pmc
}

test_a_file_given_twice_is_pointed_out() {
    forge a.pmc <<<"result x wall=4"
    view a.pmc ./a.pmc
    matches out '^x +2 +8 ns'
    has err "given more than once"
}

test_gaps_and_counters_that_never_moved_are_shown() {
    forge a.pmc <<<$'counters cache-misses\nresult NULL id=0 status=EXPIRED items=40\nresult NULL wall=3'
    view a.pmc
    matches out '^\(no label\) +1 +3 ns'
    has out "40 EXPIRED"
    has out "cache-misses never moved"
    same "$(csv_column status a.pmc --label '(no label)')" "EXPIRED OK"
    has err "40 EXPIRED: Results were overwritten"
}

test_an_empty_capture_is_not_an_error() {
    forge a.pmc </dev/null
    view a.pmc && same "$(first_line)" "No results."
}

test_many_labels_fit_up_to_the_stated_limit() {
    forge a.pmc < <(seq -f 'result label%g wall=1' 3000)
    view a.pmc && same "$(grep -c '^label[0-9]' out)" 3000
    forge a.pmc < <(seq -f 'result label%g wall=1' 17000)
    view a.pmc && matches out "^[0-9]+ results are left out, as the tree holds 16384 rows"
    same $(($(grep -c '^label[0-9]' out) + $(grep -oE '^[0-9]+' out))) 17000
}

test_wide_characters_keep_columns_aligned() {
    forge a.pmc <<<$'result 物理 wall=2\nresult éé wall=1'
    view a.pmc
    has out "物理       1"
    has out "éé         1"
}

test_sort_prints_the_tree_beside_other_outputs() {
    forge_game a.pmc
    view a.pmc --csv a.csv && same "$(cat out)" ""
    view a.pmc --csv a.csv --sort label && has out physics
}

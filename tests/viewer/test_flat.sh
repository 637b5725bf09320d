# --flat: one row a label.
# shellcheck shell=bash

test_a_label_has_one_row_wherever_it_was_called() {
    forge_game a.pmc
    view a.pmc --flat --sort instructions
    same "$(tree_labels)" "frame|physics|collide|render|job"
    has_row "collide 2 0 6 6 1 1 5 5 - 35 ns 11 0.55"
    has_row "physics 2 0 40 35 20 20 20 20 1 400 ns 40 1.00"
    view a.pmc --flat --label physics --sort instructions
    has_row "physics 2 40 35 20 20 20 20 1 400 ns 40 1.00"
}

test_recursion_is_in_the_total_once() {
    forge a.pmc <<'END'
result even id=4 parent=3 depth=3 wall=1
result even id=3 parent=2 depth=2 wall=4
result odd id=2 parent=1 depth=1 wall=9
result even id=1 wall=16
result even id=6 parent=5 depth=1 wall=2
result even id=5 status=LOST wall=30
END
    view a.pmc --flat
    has_row "even 4 1 18 ns 13 ns 1 ns 2 ns 16 ns 16 ns"
    has_row "odd 1 0 9 ns 5 ns 9 ns 9 ns 9 ns 9 ns"
    view a.pmc a.pmc --flat && has_row "even 8 2 36 ns 26 ns 1 ns 2 ns 16 ns 16 ns"
    view a.pmc --flat --follow && has_row "even 4 1 18 ns 13 ns 1 ns 2 ns 16 ns 16 ns"
}

test_recursion_through_a_bracket_that_never_ended_has_no_total() {
    forge a.pmc <<'END'
result f id=3 parent=2 depth=1 start=30 wall=5
result g id=4 parent=2 depth=1 start=40 wall=6
result f id=1 start=10 wall=90
result leak id=2 start=20 status=MISUSE cause=NEVER_ENDED
END
    view a.pmc --flat
    matches out '^f +2 +(0 +)?\? ' && matches out '^g +1 +(0 +)?6 ns ' && has out "A total is not known"
    view a.pmc && has out "part of another row's total"
}

# --hot on forged samples: which belong to a label, and what they are called.
# shellcheck shell=bash

test_a_sample_belongs_to_the_brackets_open_on_its_thread() {
    forge a.pmc <<'END'
result work id=2 parent=1 depth=1 start=120 wall=20 tag=7
result work id=1 start=100 wall=100
result other thread=2 start=0 wall=1000
result idle start=500 wall=5
flush
sample 1 199 0xa3
sample 1 99 0xb1
sample 1 100 0xa1
sample 1 130 0xa2
sample 1 200 0xb2
sample 2 150 0xb3
END
    forge b.pmc <<<"sample 1 150 0xb4"
    view a.pmc b.pmc --hot work
    same "$(first_line)" "100.0% 3 (unnamed code) (kernel or generated)"
    same "$(grep -o '0x..' out | xargs)" "0xa1 0xa2 0xa3"
    view a.pmc --hot work --tag 7 && same "$(grep -o '0x..' out | xargs)" 0xa2
    view a.pmc --hot work --top 1 && matches out '66.7% +2 +\(2 more\)'
    refuses 'none of the 6 samples fell inside "idle"' a.pmc --hot idle
    refuses 'did you mean "work"?' a.pmc --hot wrok
    forge_game c.pmc
    refuses "set sample_hz" c.pmc --hot frame
}

test_each_tool_gives_names_lines_and_instructions() {
    for flags in -pie -no-pie "-shared -fPIC"; do
        # shellcheck disable=SC2086 # the flags are to be split
        build_and_sample subject $flags
        for tools in "addr2line objdump" "llvm-symbolizer llvm-objdump"; do
            # shellcheck disable=SC2086
            with_only $tools
            view a.pmc --hot work
            names_both subject
            matches out "50.0% .* subject.c:$(line_of inlined) +inner_helper, inlined in private_work"
            matches out "50.0% .* subject\+$(printf 0x%x "$INLINED") .* mov.*(0x3039|12345).* after "
        done
    done
}

test_absent_tools_are_named() {
    build_and_sample subject
    with_only
    view a.pmc --hot work
    names_nothing subject "llvm-symbolizer or addr2line"
    has out "put objdump or llvm-objdump on the PATH"
}

test_a_missing_or_rebuilt_binary_gives_offsets() {
    build_and_sample subject
    mkdir kept && mv subject kept/
    view a.pmc --hot work && names_nothing subject "is missing"
    build subject -DVARIANT=2
    view a.pmc --hot work && names_nothing subject "was rebuilt" && lacks out mov
    view a.pmc --hot work --binaries absent --binaries kept && names_both subject
    mv a.pmc kept/ && view kept/a.pmc --hot work && names_both subject
    build_and_sample subject -Wl,--build-id=none
    view a.pmc --hot work && names_nothing subject "has no build id"
}

test_two_builds_of_one_path_stay_apart() {
    build_and_sample subject && mv a.pmc old.pmc
    build_and_sample subject -DVARIANT=2
    view old.pmc a.pmc --hot work
    same "$(first_line)" "50.0% 4 (unnamed code) subject"
    matches out '37.5% .* private_work'
}

test_stripped_code_is_not_given_a_neighbours_name() {
    build_and_sample subject -shared -fPIC
    must strip --strip-debug subject
    view a.pmc --hot work && same "$(first_line)" "75.0% 3 private_work subject" && has out "no source lines"
    must strip subject
    for tool in addr2line llvm-symbolizer; do
        with_only "$tool" objdump
        view a.pmc --hot work
        same "$(first_line)" "75.0% 3 (unnamed code) subject"
        same "$(grep -c plugin_work out)" 1
        has out "is stripped"
    done
}

test_a_path_is_never_a_command_or_an_option() {
    build subject && places subject
    # shellcheck disable=SC2016 # no shell is to expand it
    for name in '$(touch ran); touch ran "x" `touch ran`' --version @subject; do
        cp subject "./$name"
        forge_samples subject "$name"
        view a.pmc --hot work
        same "$(first_line)" "75.0% 3 private_work $name" && has out mov
    done
    [ ! -e ran ] || die "a path was run"
}

test_a_broken_binary_does_no_harm() {
    build_and_sample subject
    mv subject whole
    mkfifo subject && view a.pmc --hot work && names_nothing subject "is missing" && rm subject
    with_only
    for size in 0 4 63 64 500 900 5000; do head -c "$size" whole >subject && view a.pmc --hot work; done
    for at in 4 32 39 40 47 54 56 58 60; do
        cp whole subject
        printf '\xFF\xFF' | dd of=subject bs=1 seek="$at" conv=notrunc status=none
        view a.pmc --hot work
    done
}

test_during_takes_the_part_of_a_job_within_that_time() {
    forge a.pmc <<'END'
result wait start=100 wall=100
result job thread=2 start=0 wall=1000
sample 2 50 0xb1
sample 2 150 0xa1
END
    view a.pmc --hot job --during wait
    same "$(grep -o '0x..' out | xargs)" 0xa1
}

test_a_sample_whose_module_is_uncertain_says_so() {
    forge a.pmc <<<$'sample 1 1 0xa1 doubt\nsample 1 2 0xa1 doubt\nsample 1 3 0xa1\nresult work wall=10'
    view a.pmc --hot work
    same "$(first_line)" "66.7% 2 (unnamed code) (module in doubt)"
    matches out '33.3% .* \(kernel or generated\)'
    has out "The module of 2 samples is in doubt"
}

test_a_bracket_gets_only_samples_that_are_certainly_inside_it() {
    forge a.pmc <<'END'
result job start=0 wall=100 flags=4
result job start=200 wall=100
result fiber start=0 wall=100 flags=4
result leaked start=0 status=MISUSE cause=NEVER_ENDED
result loop start=250 status=OFF cause=STILL_OPEN
sample 1 50 0xb1
sample 1 210 0xa1
sample 1 9000 0xa2
sample 2 9000 0xb2
END
    view a.pmc --hot job && same "$(grep -o '0x..' out | xargs)" 0xa1 && has out "suspended on a fiber are left out (1)"
    view a.pmc --hot loop && same "$(grep -o '0x..' out | xargs)" 0xa2
    refuses "was suspended on a fiber" a.pmc --hot fiber
    refuses "never ended" a.pmc --hot leaked
}

test_notes_say_what_the_samples_leave_out() {
    build subject && places subject
    forge a.pmc <<END
sample 1 1 0xa1
sample 2 1 0xa1
module $PWD/subject $(build_id subject)
sample 1 2 $INLINED
result wait wall=1000 cpu=100
result busy thread=2 wall=1000 cpu=900
END
    view a.pmc --hot wait
    has out "off the CPU for 90% of their time" && has out "The other 50.0% of the samples have no known line"
    view a.pmc --hot busy && lacks out 'off the CPU|The other'
}

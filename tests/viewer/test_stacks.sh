# Call stacks: forged ones for exact figures, and the kernel's own for whether a caller can be wrong.
# shellcheck shell=bash

address_of() { llvm-nm "$1" | awk -v name="$2" '$3 == name { print "0x" $1 }'; }
folded() { view "$@" --folded - && paste -sd '|' out; }

# build_functions NAME...: a library with frame pointers. inside NAME... gives an address in each.
build_functions() {
    local name
    for name; do echo "void $name(void) { for (volatile int i = 0; i < 9; i++) continue; }"; done >functions.c
    must cc -O0 -g -shared -fPIC -Wl,--build-id functions.c -o functions.so
}

inside() { for name; do echo $(($(address_of functions.so "$name") + 12)); done | xargs; }

# stack COUNT FUNCTION...: samples for forge, innermost first.
stack() { seq -f "sample 1 %g $(inside "${@:2}")" "$1"; }

forge_stacks() { forge a.pmc < <(echo stacks && echo "module ${1:-$PWD/functions.so} $(build_id functions.so)" && cat && echo result run wall=100); }

test_self_total_and_callers_are_exact() {
    build_functions main heavy light work
    forge_stacks < <(stack 6 work heavy main && stack 2 work work work heavy main && stack 2 work light main && stack 10 light main)
    view a.pmc --hot run
    matches out '^ +50.0% +10 +#+ +60.0% +12 +light +functions.so$'
    matches out '^ +50.0% +10 +#+ +50.0% +10 +work +functions.so$'
    same "$(grep -x -A 2 work out | xargs)" "work from 80.0% 8 heavy from 20.0% 2 light"
    same "$(grep -A 4 '^By total' out | tail -n 4 | awk '{ print $2, $3 }' | xargs)" "20 main 12 light 10 work 8 heavy"
    lacks out 'cut|>='
    same "$(folded a.pmc)" "main;heavy;work 6|main;heavy;work;work;work 2|main;light 10|main;light;work 2"
}

test_a_total_that_a_cut_may_hide_is_a_lower_bound() {
    build_functions main heavy work
    forge_stacks < <(stack 3 work heavy main && echo "sample 1 5 $(inside work) cut")
    view a.pmc --hot run
    matches out '^ *100.0% +4 +work' && matches out '^>=75.0% +3 +heavy'
    matches out 'from +25.0% +1 +not known \(stack cut\)'
    has out "1 of 4 stacks are cut in functions.so, as at work, where they go on past the callers"
    same "$(folded a.pmc)" "(stack cut);work 1|main;heavy;work 3" && has err "1 of 4 stacks are cut"
}

test_folded_takes_the_samples_that_the_options_choose() {
    build_functions main inner outer
    forge_stacks <<END
sample 1 15 $(inside inner main)
sample 1 50 $(inside outer main)
sample 1 500 $(inside main)
result part start=10 wall=10 tag=3
END
    same "$(folded a.pmc)" "main 1|main;inner 1|main;outer 1"
    same "$(folded a.pmc --label run)" "main;inner 1|main;outer 1"
    same "$(folded a.pmc --tag 3)" "main;inner 1"
    view a.pmc --hot part --folded a.folded && same "$(cat a.folded)" "main;inner 1"
    refuses "two outputs would go to standard output" a.pmc --hot part --folded -
    refuses "is a capture" a.pmc --folded a.pmc
    build_and_sample subject
    refuses "set sample_stacks" a.pmc --folded new.folded && must test ! -e new.folded
    view a.pmc --hot work && lacks out 'total|cut'
}

test_an_awkward_name_stays_one_frame() {
    build_functions main first second
    local samples
    samples=$(stack 1 first second main)
    must objcopy --strip-debug --redefine-sym 'first=level 2' --redefine-sym $'second=a;b\tc' functions.so
    forge_stacks <<<"$samples"
    same "$(folded a.pmc)" 'main;a\x3Bb\x09c;level\x202 1'
}

test_a_caller_that_cannot_be_checked_is_not_shown() {
    build_functions main work
    forge_stacks /absent/other.so < <(stack 1 work main)
    same "$(folded a.pmc)" "(stack cut);(unnamed code in other.so) 1" && has err "file is needed"
    forge_stacks < <(stack 1 work main)
    must objcopy --only-keep-debug functions.so functions.so.debug && must strip functions.so
    same "$(folded a.pmc)" "main;work 1"
    rm functions.so
    same "$(folded a.pmc)" "(stack cut);work 1"
}

test_a_stack_from_windows_needs_no_check() {
    forge a.pmc <<<$'stacks\nmodule C:\\game.exe 01\nsample 1 1 16 32 48\nsample 1 2 16 cut 32\nsample 1 3 16'
    local frame='(unnamed code in game.exe)'
    same "$(folded a.pmc)" "(stack cut);$frame 1|(stack cut);$frame;$frame 1|$frame;$frame;$frame 1"
}

test_each_step_is_checked_on_each_processor() {
    local target address label
    for target in x86_64 i386 aarch64; do
        must clang --target="$target-linux-gnu" -shared -nostdlib -fuse-ld=lld -Wl,--build-id "$SUITE/subject_frames.S" -o labelled.so
        must llvm-objcopy -w -N 'cut_*' -N 'kept_*' -N '*_address' labelled.so functions.so
        llvm-nm labelled.so | grep -E ' (cut|kept)_' >labels
        same "$(wc -l <labels)" 8
        while read -r address _ label; do
            forge_stacks <<<"sample 1 1 0x$address $(address_of labelled.so return_address)"
            same "$target $label $(folded a.pmc | sed 's/^main;.*/kept/; s/^(stack cut);[^;]*$/cut/')" "$target $label ${label%_*}"
        done <labels
        forge_stacks <<<"sample 1 1 $(address_of labelled.so kept_body) $(address_of labelled.so made_up_address)"
        same "$(folded a.pmc)" "(stack cut);framed 1"
    done
}

test_a_damaged_unwind_table_does_no_harm() {
    build_functions main work
    forge_stacks < <(stack 1 work main)
    local start size at
    read -r start size < <(llvm-readelf -S functions.so | sed -n 's/.* \.eh_frame  *[A-Z_0-9]* *[0-9a-f]* //p' | cut -d ' ' -f 1,2)
    mv functions.so whole
    with_only
    for ((at = 0; at < 0x$size; at++)); do
        cp whole functions.so
        printf '\xFF' | dd of=functions.so bs=1 seek=$((0x$start + at)) conv=notrunc status=none
        view a.pmc --folded -
    done
    [ "$at" -gt 50 ] || die "the table was not found"
}

# build_callers COMPILER FLAG...
build_callers() {
    [ -e library.o ] || must cc -O0 -I"$ROOT" -c "$ROOT/examples/pmcview/library.c"
    must "$@" -g -I"$ROOT" -pthread -Wl,--build-id "$SUITE/subject_callers.c" library.o -o callers
}

# run_callers [COMMAND...]: leaves the stacks that end in work in the file stacks.
run_callers() {
    timeout 120 "$@" ./callers a.pmc >out 2>err
    case $? in
    0) ;;
    "$SKIPPED") cat out && exit "$SKIPPED" ;;
    *) die "the program failed" ;;
    esac
    view a.pmc --folded all.folded --hot run
    grep ';work [0-9]*$' all.folded >stacks
}

through() { awk -v stack="main;frame;$1;work" '$1 == stack { n = $2 } END { print n + 0 }' stacks; }

# shares_agree PART WHOLE OTHER_PART OTHER_WHOLE: within five standard errors of the difference of two shares near 0.8.
shares_agree() {
    must awk -v a="$1" -v n="$2" -v b="$3" -v m="$4" 'BEGIN { exit !(n > 1000 && m > 500 && (a / n - b / m) ^ 2 < 25 * 0.16 * (1 / n + 1 / m)) }'
}

FRAME_FLAGS=(-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer)

test_the_split_between_two_callers_agrees_with_perf() {
    perf record -q -e cpu-clock:u -o perf.data true 2>err || { echo "perf cannot record here" && exit "$SKIPPED"; }
    build_callers gcc -O2 "${FRAME_FLAGS[@]}" -fstack-protector-all
    run_callers perf record -q -N -g --user-callchains -e cpu-clock:u -F 3001 -o perf.data
    local ours theirs
    ours=("$(through heavy)" $(($(through heavy) + $(through light))))
    read -ra theirs < <(perf script -i perf.data -F ip,sym | awk -v RS= '$2 == "work" { n[$4]++ } END { print n["heavy"], n["heavy"] + n["light"] }')
    echo "through heavy: ${ours[0]} of ${ours[1]}, and by perf ${theirs[0]} of ${theirs[1]}" >figures
    shares_agree "${ours[@]}" "${theirs[@]}"
    shares_agree "${ours[@]}" 8e9 1e10
}

# Whatever the flags, what is left of each stack is true, and where it is cut the note names the flag that helps.
test_no_build_gives_a_wrong_caller() {
    local note flags
    while IFS='|' read -r note flags; do
        # shellcheck disable=SC2086 # the flags are to be split
        build_callers $flags
        run_callers
        same "$flags: $(grep -vE '^(main;frame;(heavy|light);|\(stack cut\);((frame;)?(heavy|light);)?)work ' stacks)" "$flags: "
        if [ -n "$note" ]; then has out "$note"; else shares_agree "$(through heavy)" $(($(through heavy) + $(through light))) 8e9 1e10; fi
    done <<END
-fno-omit-frame-pointer|gcc -O2
-fasynchronous-unwind-tables|clang -O2 ${FRAME_FLAGS[*]} -fno-asynchronous-unwind-tables -fno-unwind-tables
-mno-omit-leaf-frame-pointer|clang -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer
|clang -O2 ${FRAME_FLAGS[*]} -DTAIL_CALLS
END
}

test_a_gap_between_tail_calls_is_marked() {
    local target pair
    for target in x86_64 i386 aarch64; do
        must clang --target="$target-linux-gnu" -shared -nostdlib -fuse-ld=lld -Wl,--build-id "$SUITE/subject_tails.S" -o labelled.so
        must llvm-objcopy -w -N 'after_*' -N in_leaf labelled.so functions.so
        for pair in 'once=once' 'either=either;(tail calls)' 'twice=twice;(tail calls)'; do
            forge_stacks <<<"sample 1 1 $(address_of labelled.so in_leaf) $(address_of labelled.so "after_${pair%=*}")"
            same "$target $(folded a.pmc)" "$target main;${pair#*=};leaf 1"
        done
        has err -fno-optimize-sibling-calls
    done
}

test_a_stub_of_the_plt_gets_no_advice_on_flags() {
    local linker start
    echo 'void other(void); void work(void) { other(); }' >functions.c
    for linker in bfd lld; do
        must clang -shared -fPIC -fuse-ld="$linker" -Wl,--build-id functions.c -o functions.so
        start=$(llvm-readelf -S functions.so | sed -n 's/.* \.plt  *PROGBITS *\([0-9a-f]*\) .*/\1/p')
        forge_stacks <<<"sample 1 1 $((0x$start + 16)) $(inside work)"
        view a.pmc --folded - && has out "(stack cut);" && has err "(the PLT)" && lacks err ' -f'
    done
}

# A library in which only "bare" keeps no frame, and main calls outer, which calls inner, which calls bare.
build_chain() {
    echo 'void bare(void) { __asm__ volatile("nop; nop; nop; nop"); }' >bare.c
    must cc -O1 -g -fPIC -fomit-frame-pointer -fvisibility=hidden -c bare.c
    printf 'void bare(void);\nvoid inner(void) { bare(); }\nvoid outer(void) { inner(); }\nint main(void) { outer(); }\n' >functions.c
    must cc -O0 -g -shared -fPIC -fvisibility=hidden -Wl,--build-id functions.c bare.o -o functions.so
}

# returns_from NAME...: the address after the call of each.
returns_from() {
    for name; do
        llvm-objdump -d --no-show-raw-insn functions.so | grep -EA 1 "(call|bl).*<$name>" | awk 'END { print "0x" $1 }' | tr -d :
    done | xargs
}

test_a_kernel_sample_hangs_where_the_thread_entered() {
    build_chain
    local first_byte kernel='(unnamed code in [gpu])_[k]'
    first_byte=$(address_of functions.so bare)
    forge_stacks <<END
kernel [gpu] 01
sample 1 1 16 $(returns_from bare inner outer)
sample 1 2 16 $first_byte $(returns_from inner outer)
sample 1 3 16 $first_byte $(returns_from inner)
sample 1 4 16
END
    same "$(folded a.pmc | tr '|' '\n')" "(stack cut);$kernel 1
(stack cut);bare;$kernel 1
main;outer;inner;(no frame);bare;$kernel 1
main;outer;inner;$kernel 1"
    has err "(no frame) stands where" && has err "no callers in user mode"
}

# blocked THREAD FROM TO [CALLER]...
blocked() { echo "event $1 $2 blocked" && echo "event $1 $3 resumed" && { [ $# = 3 ] || echo "event $1 $2 stack ${*:4}"; }; }

test_a_blocked_label_shows_where_it_waited_by_time() {
    build_chain
    local often once
    read -ra often < <(returns_from bare inner outer)
    read -ra once < <(returns_from inner outer)
    forge_stacks < <(echo has 15 && echo rate 1000 && blocked 1 10 15 "${often[@]}" && blocked 1 20 25 "${often[@]}" &&
        blocked 1 30 65 "${once[@]}" && blocked 1 70 75 && blocked 1 200 900 "${often[@]}" && blocked 2 10 90 "${often[@]}" &&
        printf 'event 1 80 preempted\nevent 1 87 resumed\nevent 1 80 stack %s\n' "${often[*]}" &&
        echo "sample 1 5 $(inside main)" && echo result part start=28 wall=40)
    view a.pmc --hot run
    has out "1 sample under run" && matches out '^100.0% +1 +#+ +100.0% +1 +main'
    same "$(sed -n '/^Where/,/^$/p' out | xargs)" "Where run was blocked, for 50 ns in all: \
70.0% 35 ns 1 wait outer functions.c:3 from main functions.c:4 \
20.0% 10 ns 2 waits inner functions.c:2 from outer functions.c:3 from main functions.c:4 10.0% 5 ns 1 wait (no stack)"
    has out "also preempted for 7 ns"
    view a.pmc --hot run --top 1 && matches out '20.0% +10 ns +2 waits +\(other stacks\)'
    view a.pmc --hot part && same "$(first_line)" "Where part was blocked, for 35 ns in all:" && has out "No sample fell"
    same "$(folded a.pmc)" "main 1"
}

test_a_blocked_label_with_no_stacks_says_what_would_give_them() {
    local has remedy
    while read -r has remedy; do
        forge a.pmc <<<"has $has"$'\nrate 1000\nresult lock wall=60000000 cpu=10'
        refuses "To see where it waited, record with $remedy" a.pmc --hot lock
    done <<'END'
0 pmctrace_record
1 sample_stacks, as root
11 sample_stacks.
END
}

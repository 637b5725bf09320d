# Terminals, locales, signals and full disks.
# shellcheck shell=bash

test_a_cut_anywhere_gives_the_whole_blocks() {
    forge_blocks a.pmc
    local size rows status most=0
    for ((size = 0; size < $(wc -c <a.pmc); size++)); do
        head -c "$size" a.pmc >cut.pmc
        status=0
        "$OUT/plain/pmcview" cut.pmc --csv - >out 2>err || status=$?
        rows=$(grep -c '^x,' out)
        [ "$status" -eq 0 ] || same "$status $most" "2 0"
        ((rows % 5 == 0 && rows >= most)) || die "$rows rows from $size bytes"
        [ "$status" -ne 0 ] || has err incomplete
        most=$rows
    done
    same "$most" 15
}

test_write_errors_are_reported() {
    forge a.pmc < <(seq -f 'result x wall=%g' 20000)
    echo earlier >a.csv
    for option in --csv --trace --html; do refuses "No space left on device" a.pmc "$option" /dev/full; done
    "${PMCVIEW[@]}" a.pmc >/dev/full 2>err
    same "$?" 2 && has err "cannot write to standard output"
    (ulimit -f 100 && refuses "File too large" a.pmc --csv a.csv) || exit
    same "$(cat a.csv)" earlier
    no_litter
}

test_an_interrupted_run_leaves_nothing() {
    forge a.pmc < <(seq -f 'result x wall=%g' 20000)
    "${PMCVIEW[@]}" a.pmc --csv - --trace a.json | head -n 1 >out
    has out label
    [ ! -e a.json ] || die "half a trace was left"
    no_litter
}

test_links_and_permissions_survive() {
    forge_game a.pmc
    echo earlier >real.csv && chmod 640 real.csv && ln -s real.csv link.csv
    umask 022
    view a.pmc --csv link.csv --trace new.json
    has real.csv physics
    same "$(stat -c '%F %a' link.csv real.csv new.json | xargs)" "symbolic link 777 regular file 640 regular file 644"
}

test_the_locale_changes_no_byte() {
    must localedef -i de_DE -f UTF-8 "$PWD/de_DE.UTF-8"
    for locale in C de_DE.UTF-8; do
        mkdir "in.$locale"
        (
            cd "in.$locale" && export LOCPATH=$OLDPWD LC_ALL=$locale
            [ "$locale" = C ] || same "$(env printf "%'.1f" 1234)" "1.234,0"
            forge_game a.pmc
            view a.pmc --csv a.csv --trace a.json --html a.html --baseline a.pmc --fail-over 2.5 --label physics && mv out compared
            view a.pmc --from 0.5us
        ) 2>/dev/null || exit
    done
    must diff -r in.C in.de_DE.UTF-8
}

at_terminal() { must timeout 120 script -qec "$(printf '%q ' "${PMCVIEW[@]}" "$@")" /dev/null </dev/null >screen; }

test_progress_shows_only_at_a_terminal_and_on_long_files() {
    forge long.pmc < <(awk 'BEGIN { for (; i < 200000; i++) printf "result x tag=%d wall=%d items=%d\n", 2e9 * rand(), 2e9 * rand(), 2e9 * rand() }')
    at_terminal long.pmc
    matches screen 'reading +5[0-9]%'
    matches screen $'\r +\r +wall'
    view long.pmc && same "$(cat err)" ""
    forge_game short.pmc
    at_terminal short.pmc && lacks screen reading
}

test_follow_redraws_a_terminal() {
    forge_game a.pmc
    at_terminal a.pmc --follow
    has screen $'\e[H\e[J' && matches screen '^frame +2 '
    same "$(grep -c ' 1 LOST: ' screen)" "$(grep -c '^label' screen)"
}

test_csv_at_a_terminal_holds_no_escape_code() {
    forge a.pmc <<<"result %1B[2J"
    at_terminal a.pmc --csv -
    has screen '"\x1B[2J",OK'
}

# Whole blocks with senseless contents: parents that loop, any depth, values at the ends of their range.
test_any_values_pass_through_every_output() {
    for seed in 1 2 3; do
        forge a.pmc < <(awk -v seed=$seed '
            function any() { return edges[1 + int(rand() * count)] }
            BEGIN {
                srand(seed)
                count = split("0 1 2 3 63 64 65 4294967295 9223372036854775808 18446744073709551615", edges)
                split("OK OK OK OK LOST EXPIRED PENDING MISUSE", statuses)
                print "counters cycles instructions cycles"
                for (i = 0; i < 3000; i++) {
                    printf "result l%d status=%s", 3 * rand(), statuses[1 + int(8 * rand())]
                    for (f = split("thread id parent depth start wall cpu tag items flags c0 c1 c2", fields); f; f--)
                        printf " %s=%s", fields[f], any()
                    print "\nsample", any(), any(), any()
                }
            }')
        view a.pmc a.pmc --hot l1 --sort cycles --baseline a.pmc --csv a.csv --trace a.json --html a.html
        same "$(wc -l <a.csv)" 6001
        lacks out 'nan|inf'
        view a.pmc a.pmc --frames --frame-label l1 --baseline a.pmc && lacks out 'nan|inf'
        view a.pmc --frames --csv a.csv && view a.pmc --flat --during l2 && lacks out 'nan|inf'
        view_exits 2 a.pmc --baseline a.pmc --fail-over 0 && lacks out 'nan|inf'
    done
}

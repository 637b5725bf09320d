# Five hitches planted in a game on Bullet. --frame has to give each its true cause first, and name no false one.
# On a busy machine the game really is preempted, at any time, so that line may come first if the kernel agrees.
# Its figure leaves out the time that a virtual machine's host takes to wake an idle CPU.
# shellcheck shell=bash

PREEMPTED='Thread "main" was (preempted|woken, and then had to wait)'

may_trace() { [ "$(id -u)" -eq 0 ] && [ -r /sys/kernel/tracing/events/sched/sched_waking/format ]; }

# The user "nobody" may be unable to reach this folder by its path, so the program is a copy inside it.
# explain HITCH [COMMAND...]: leaves one line for each finding on the frame's thread in the file "findings".
explain() {
    must cp "$OUT/hitches" . && must chmod 777 . hitches && rm -f a.pmc saved_game
    must timeout 300 "${@:2}" ./hitches a.pmc "$1" >planted
    read -r frame queued_ms <planted
    view a.pmc --frame "$frame"
    grep -E "$PREEMPTED" out | awk -v most="$queued_ms" '$2 ~ /^m?s$/ && $1 * ($2 == "s" ? 1000 : 1) > most * 1.1 + 10 { exit 1 }' ||
        die "the kernel says that the thread waited for a CPU for only $queued_ms ms"
    sed -E '1d; /^(Meanwhile, on|$)/,$d' out | awk '/^ *\+/ && NR > 1 { print "" } { $1 = $1; printf "%s ", $0 } END { print "" }' |
        sed -E 's/^\+[^ ]+ [^ ]+ //; s/ $//' >findings
}

first_cause() { grep -vE "^$PREEMPTED" findings | head -n 1 >first && matches first "$1"; }

# as_each_user HITCH CHECK: CHECK gets "root" if the capture has the causes of waits, and else "user".
as_each_user() {
    if may_trace; then explain "$1" && lacks out 'as root' && "$2" root; fi
    if [ "$(id -u)" -eq 0 ]; then explain "$1" setpriv --reuid 65534 --regid 65534 --clear-groups; else explain "$1"; fi
    lacks findings 'woke it|CPU went to'
    "$2" user
}

check_lock() {
    first_cause '^update_sounds was blocked\.'
    lacks findings 'I/O|page faults|more work'
    matches out 'decode_music, on thread "audio",'
    if [ "$1" = root ]; then
        has first 'Thread "audio" woke it, from mix. For most of the wait, that thread was in mix > decode_music'
        view a.pmc --waits --label update_sounds --csv -
        matches out '^main,update_sounds,[0-9]+,[0-9]{8,},blocked,interruptible,audio,mix$'
    else
        same "$(grep -c 'as root' out)" 1
    fi
}

check_write() {
    first_cause '^autosave was blocked'
    lacks findings 'more work|update_sounds'
    [ "$1" = user ] || has first 'on I/O'
}

check_starvation() {
    head -n 1 findings >first && matches first '^Thread "main" was preempted [0-9]+ times, (mostly )?in render\.'
    lacks findings 'blocked|more work|page faults'
    if [ "$1" = root ]; then matches findings 'Its CPU went to .*"streamer'; else matches findings 'Meanwhile, .*"streamer'; fi
}

check_faults() {
    first_cause '^load_textures had 32[0-9]{3} page faults, against 0\.$'
    lacks findings 'more work'
}

check_bodies() {
    first_cause '^physics did more work: 12000 items, against 100\.$'
    lacks findings 'woke it|slower'
}

test_a_held_lock() { as_each_user lock check_lock; }
test_starvation_by_threads_with_no_zones() { as_each_user starvation check_starvation; }
test_a_burst_of_page_faults() { as_each_user faults check_faults; }
test_more_bodies() { as_each_user bodies check_bodies; }
if [ "$(stat -f -c %T "$OUT")" = tmpfs ]; then
    echo "skip hitches/a_blocking_write: the build folder is in memory, where no write blocks"
else
    test_a_blocking_write() { as_each_user write check_write; }
fi
may_trace || echo "skip hitches/causes: this user may not trace the scheduler"

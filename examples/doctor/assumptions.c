#include "assumptions.h"

#include <stdarg.h>
#include <string.h>

#define COUNTER_MASK ((UINT64_C(1) << 48) - 1)
enum { PROMPT_MS = 250, LEAST_SWITCHES = 3 };

static uint32_t broken;

uint32_t broken_assumptions(void) { return broken; }

void print_assumption(FILE *out, outcome result, const char *assumption, const char *evidence, ...) {
    static const char *const names[] = {"held", "BROKE", "untried"};
    va_list arguments;
    va_start(arguments, evidence);
    broken += result == BROKE;
    fprintf(out, "  %-7s %-53s ", names[result], assumption);
    vfprintf(out, evidence, arguments);
    fputc('\n', out);
    va_end(arguments);
}

/* How often an assumption was put to the test, and how often it failed. */
typedef struct tally {
    unsigned long long tried, failed;
} tally;

static void count(tally *of, int held) {
    of->tried++;
    of->failed += !held;
}

typedef struct findings {
    tally in_range, in_order, switch_named, chained, marker_owned, marker_enclosed, marker_timed, marker_prompt;
    tally counted, rising;
    unsigned long long markers, calls, loss_notices, early_corruptions, late_corruptions;
    uint64_t newest_time, worst_lateness, worst_delay, highest_reading;
    uint32_t highest_cpu, largest_switch, moved_counters;
} findings;

typedef struct cpu_state {
    const raw_event *previous, *before_previous, *last_switch, *last_counted;
    uint32_t left[16], left_count; /* the latest threads to leave it, as a ring */
} cpu_state;

/* A thread may be moved after the kernel has chosen its marker's buffer. The library expects that. */
static int is_stray_marker(const cpu_state *cpu, const raw_event *event) {
    if (event->kind != EVENT_MARKER || !cpu->last_switch || cpu->last_switch->thread_id == event->thread_id) return 0;
    for (size_t i = 0; i < sizeof cpu->left / sizeof *cpu->left; i++)
        if (cpu->left[i] == event->thread_id) return 1;
    return 0;
}

/* A switch may come between any two of a marker's three events, and then this CPU's events do not tell. */
static void examine_neighbours(findings *found, const cpu_state *cpu, const raw_event *next) {
    if (!cpu->before_previous || cpu->previous->kind != EVENT_MARKER) return;
    int before = cpu->before_previous->kind, after = next->kind;
    int is_wrong = (before != EVENT_ENTER && before != EVENT_SWITCH) || (after != EVENT_EXIT && after != EVENT_SWITCH);
    if (is_wrong || (before == EVENT_ENTER && after == EVENT_EXIT)) count(&found->marker_enclosed, !is_wrong);
}

static void examine_marker(findings *found, const event_log *log, const cpu_state *cpu, const raw_event *marker) {
    int is_timed = log->opened <= marker->time && marker->time <= marker->arrived;
    found->markers += marker->time <= log->stopped || !is_timed;
    count(&found->marker_timed, is_timed);
    if (cpu->last_switch)
        count(&found->marker_owned, cpu->last_switch->thread_id == marker->thread_id || is_stray_marker(cpu, marker));
    if (!is_timed) return;
    uint64_t delay = marker->arrived - marker->time;
    if (delay > found->worst_delay) found->worst_delay = delay;
    if (marker->arrived < log->stopped) count(&found->marker_prompt, delay < log->ticks_per_second * PROMPT_MS / 1000);
}

static void examine_switch(findings *found, cpu_state *cpu, const raw_event *event) {
    int is_named = event->payload_size >= 2 * sizeof(uint32_t);
    count(&found->switch_named, is_named);
    if (event->payload_size > found->largest_switch) found->largest_switch = event->payload_size;
    if (is_named && cpu->last_switch) count(&found->chained, cpu->last_switch->thread_id == event->old_thread_id);
    cpu->last_switch = is_named ? event : NULL;
    if (event->old_thread_id)
        cpu->left[cpu->left_count++ % (sizeof cpu->left / sizeof *cpu->left)] = event->old_thread_id;
}

/* Events from before the consumer was opened may be older than the counters. */
static void examine_counters(findings *found, const event_log *log, cpu_state *cpu, const raw_event *event) {
    if (event->time <= log->opened || event->time >= log->stopped) return;
    count(&found->counted, event->counter_count == log->counter_count);
    if (event->counter_count != log->counter_count) return;
    for (uint32_t i = 0; cpu->last_counted && i < event->counter_count; i++) {
        uint64_t rise = (event->counters[i] - cpu->last_counted->counters[i]) & COUNTER_MASK;
        count(&found->rising, rise <= COUNTER_MASK / 2);
        if (rise) found->moved_counters |= 1u << i;
        if (event->counters[i] > found->highest_reading) found->highest_reading = event->counters[i];
    }
    cpu->last_counted = event;
}

static void examine_event(findings *found, const event_log *log, cpu_state *cpu, const raw_event *event) {
    found->loss_notices += event->kind == EVENT_LOSS;
    found->early_corruptions += event->kind == EVENT_CORRUPTION && event->time < log->stopped;
    found->late_corruptions += event->kind == EVENT_CORRUPTION && event->time >= log->stopped;
    if (event->kind > EVENT_MARKER) return;

    count(&found->in_range, event->cpu < log->cpu_limit);
    if (event->cpu > found->highest_cpu) found->highest_cpu = event->cpu;
    if (cpu->previous) count(&found->in_order, event->time >= cpu->previous->time);
    if (event->time > found->newest_time) found->newest_time = event->time;
    if (found->newest_time - event->time > found->worst_lateness)
        found->worst_lateness = found->newest_time - event->time;
    found->calls += event->kind == EVENT_ENTER || event->kind == EVENT_EXIT;
    if (event->kind == EVENT_SWITCH) examine_switch(found, cpu, event);
    if (event->kind == EVENT_MARKER) examine_marker(found, log, cpu, event);
    else if (log->counter_count) examine_counters(found, log, cpu, event);
    if (is_stray_marker(cpu, event)) return;
    examine_neighbours(found, cpu, event);
    cpu->before_previous = cpu->previous;
    cpu->previous = event;
}

static outcome held_if(int condition) { return condition ? HELD : BROKE; }

static outcome outcome_of(tally of) { return of.tried ? held_if(!of.failed) : UNTRIED; }

static void print_tally(FILE *out, const char *assumption, tally of) {
    print_assumption(out, outcome_of(of), assumption, "%llu of %llu", of.tried - of.failed, of.tried);
}

/* For an assumption that a dropped event would seem to break. */
static void print_unless_lost(FILE *out, const event_log *log, const char *assumption, tally of) {
    if (of.failed && log->losses)
        print_assumption(out, UNTRIED, assumption, "%llu of %llu, but events were lost", of.tried - of.failed,
                         of.tried);
    else print_tally(out, assumption, of);
}

static double to_ms(const event_log *log, uint64_t ticks) {
    return (double)ticks * 1000 / (double)log->ticks_per_second;
}

static void print_delivery(FILE *out, const event_log *log, const findings *found) {
    const char *all_come = "Every marker comes back, the last ones at STOP";
    tally markers = {log->markers_written, 0}, prompt = found->marker_prompt;
    if (found->markers < markers.tried) markers.failed = markers.tried - found->markers;
    if (log->is_cut)
        print_assumption(out, UNTRIED, all_come, "the doctor has room for %u events", (unsigned)log->count);
    else print_unless_lost(out, log, all_come, markers);
    print_assumption(out, held_if(!log->losses && !found->loss_notices), "The buffers are enough for this machine",
                     "%llu events or buffers lost, in %llu notices", (unsigned long long)log->losses,
                     found->loss_notices);
    print_assumption(out, prompt.tried ? held_if(prompt.failed <= prompt.tried / 3) : UNTRIED,
                     "FLUSH delivers buffers that are not full",
                     "%llu of %llu markers within %d ms; the slowest %.1f ms", prompt.tried - prompt.failed,
                     prompt.tried, PROMPT_MS, to_ms(log, found->worst_delay));
    print_assumption(out, found->in_range.tried ? held_if(found->worst_lateness <= log->ticks_per_second) : UNTRIED,
                     "No CPU's buffer is a second behind another's", "at most %.1f ms",
                     to_ms(log, found->worst_lateness));
    print_tally(out, "A CPU's events come in the order of their times", found->in_order);
    print_tally(out, "Those times are QueryPerformanceCounter's", found->marker_timed);
}

static void print_scheduling(FILE *out, const event_log *log, const findings *found) {
    tally named = found->switch_named;
    print_assumption(out, outcome_of(found->in_range), "A CPU's number is below 64 for each group",
                     "the highest is %u, of room for %u", (unsigned)found->highest_cpu, (unsigned)log->cpu_limit);
    print_assumption(out, held_if(found->calls != 0), "System calls are logged", "%llu events", found->calls);
    print_assumption(out, held_if(named.tried && !named.failed), "Switches are logged, and name both threads",
                     "%llu of %llu, in up to %u bytes", named.tried - named.failed, named.tried,
                     (unsigned)found->largest_switch);
    print_unless_lost(out, log, "A switch takes out the thread that the last let in", found->chained);
    print_unless_lost(out, log, "A marker's thread is on its CPU, or has just left", found->marker_owned);
    print_unless_lost(out, log, "A marker is one system call: enter, marker, exit", found->marker_enclosed);
}

static void print_counters(FILE *out, const event_log *log, const findings *found) {
    static const char *const carried = "System calls and switches carry the counters";
    static const char *const rise = "A CPU's counters only rise, modulo 2^48", *const move = "Every counter moves";
    static const char *const undisturbed = "Windows reports corruption only at STOP";
    if (!log->counter_count) {
        const char *const all[] = {carried, rise, move, undisturbed};
        for (size_t i = 0; i < sizeof all / sizeof *all; i++)
            print_assumption(out, UNTRIED, all[i], "no hardware counter is in use");
        return;
    }
    tally rising = found->rising, moving = {0, 0};
    int bits = 0;
    while (bits < 64 && found->highest_reading >> bits) bits++;
    for (uint32_t i = 0; rising.tried && i < log->counter_count; i++)
        count(&moving, (found->moved_counters >> i & 1) != 0);
    print_tally(out, carried, found->counted);
    print_assumption(out, outcome_of(rising), rise, "%llu of %llu; the highest has %d bits",
                     rising.tried - rising.failed, rising.tried, bits);
    print_tally(out, move, moving);
    print_assumption(out, held_if(!found->early_corruptions), undisturbed, "%llu events before it, and %llu after",
                     found->early_corruptions, found->late_corruptions);
}

void judge_events(FILE *out, const event_log *log) {
    static cpu_state cpus[MAX_EVENT_CPUS];
    findings found;
    memset(cpus, 0, sizeof cpus);
    memset(&found, 0, sizeof found);
    for (const raw_event *event = log->events; event < log->events + log->count; event++)
        examine_event(&found, log, &cpus[event->cpu], event);
    print_delivery(out, log, &found);
    print_scheduling(out, log, &found);
    print_counters(out, log, &found);
}

/* A switch that falls during a reading may be on either side of it, so the events give a range. A switch from the thread
   to itself is logged but not counted: its wait ended before it had left the CPU. */
void judge_switch_count(FILE *out, const event_log *log, uint32_t thread_id, const switch_reading readings[2]) {
    const char *assumption = "The kernel's count of switches agrees with the events";
    if (!readings) {
        print_assumption(out, BROKE, assumption, "NtQueryInformationThread gives no count");
        return;
    }
    unsigned least = 0, most = 0, counted = readings[1].count - readings[0].count;
    for (const raw_event *event = log->events; event < log->events + log->count; event++) {
        if (event->kind != EVENT_SWITCH || event->thread_id != thread_id || event->old_thread_id == thread_id) continue;
        least += readings[0].after < event->time && event->time < readings[1].before;
        most += readings[0].before <= event->time && event->time <= readings[1].after;
    }
    outcome result = held_if(least <= counted && counted <= most);
    if (result == HELD ? least < LEAST_SWITCHES : log->losses || log->is_cut) result = UNTRIED;
    print_assumption(out, result, assumption, "it counted %u, and they show %u to %u", counted, least, most);
}

void judge_visits(FILE *out, const event_log *log, const int *cpus, int cpu_count, uint64_t since) {
    tally heard = {0, 0};
    for (int i = 0; i < cpu_count && !log->is_cut; i++) {
        const raw_event *event = log->events, *end = event + log->count;
        while (event < end && (event->cpu != cpus[i] || event->time < since || event->kind > EVENT_EXIT)) event++;
        count(&heard, event < end);
    }
    print_unless_lost(out, log, "A CPU logs an event when a thread is moved to it", heard);
}

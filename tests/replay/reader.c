#include "reader.h"
#include "../../examples/doctor/dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define REMAKE "Copy it again, whole and unchanged, or make a new one with doctor --dump."

static struct {
    const char *path;
    FILE *file;
    char line[1 << 18]; /* holds the longest payload */
    char *rest;         /* of the line */
    unsigned long line_number;
} input;

static void refuse(const char *problem, const char *remedy) {
    fprintf(stderr, "\"%s\" %s. %s\n", input.path, problem, remedy);
    exit(2);
}

static void require(int is_sound, const char *expected) {
    char problem[128];
    if (is_sound) return;
    snprintf(problem, sizeof problem, "is damaged: line %lu lacks %s", input.line_number, expected);
    refuse(problem, REMAKE);
}

/* Skips blank lines, and leaves none of a line's end, so that a file may come by mail or through an editor. */
static int next_line(void) {
    while (fgets(input.line, sizeof input.line, input.file)) {
        size_t length = strlen(input.line);
        input.line_number++;
        while (length && strchr(BLANKS, input.line[length - 1])) input.line[--length] = '\0';
        input.rest = input.line + strspn(input.line, BLANKS);
        if (*input.rest) return 1;
    }
    if (ferror(input.file)) refuse("cannot be read", "Name a file of doctor --dump.");
    return 0;
}

static const char *next_word(void) {
    char *word = input.rest, *end = word + strcspn(word, BLANKS);
    input.rest = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

/* A difference may be negative, and wraps as its sum does. */
static uint64_t next_number(uint64_t most) {
    const char *word = next_word();
    char *end;
    errno = 0;
    uint64_t number = strtoull(word, &end, 10);
    require(*word && !*end && !errno && number <= most, "a number that fits its place");
    return number;
}

static const uint8_t *next_payload(size_t size) {
    const char *hex = next_word();
    require(strlen(hex) == 2 * size && strspn(hex, "0123456789abcdefABCDEF") == 2 * size, "its payload");
    uint8_t *bytes = malloc(size);
    if (!bytes) abort();
    for (size_t i = 0; i < size; i++) {
        char pair[3] = {hex[2 * i], hex[2 * i + 1], '\0'};
        bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return bytes;
}

/* An array of count items, with room for one more, which is zeroed. Its capacity is the next power of two. */
static void *grow(void *items, size_t count, size_t item_size) {
    if (!(count & (count - 1))) items = realloc(items, (count ? 2 * count : 1) * item_size);
    if (!items) abort();
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

static raw_event last_on_cpu[MAX_EVENT_CPUS];

static void read_event(event_log *log, event_kind kind) {
    log->events = grow(log->events, log->count, sizeof *log->events);
    raw_event *event = &log->events[log->count++];
    event->kind = (uint8_t)kind;
    event->cpu = (uint16_t)next_number(MAX_EVENT_CPUS - 1);
    raw_event *last = &last_on_cpu[event->cpu];
    event->time = last->time += next_number(UINT64_MAX);
    event->flags = (uint16_t)next_number(UINT16_MAX);
    event->opcode = (uint8_t)next_number(UINT8_MAX);
    event->payload_size = (uint16_t)next_number(UINT16_MAX);
    if (kind == EVENT_SWITCH || kind == EVENT_MARKER) event->thread_id = (uint32_t)next_number(UINT32_MAX);
    if (kind == EVENT_SWITCH) event->old_thread_id = (uint32_t)next_number(UINT32_MAX);
    if (kind == EVENT_MARKER) event->arrived = event->time + next_number(UINT64_MAX);
    if ((kind == EVENT_MARKER || kind == EVENT_CORRUPTION) && event->payload_size)
        event->payload = next_payload(event->payload_size);
    for (; *input.rest && event->counter_count < PMCTRACE_MAX_COUNTERS; event->counter_count++)
        event->counters[event->counter_count] = last->counters[event->counter_count] += next_number(UINT64_MAX);
}

static void read_result(dumped_session *session) {
    session->results = grow(session->results, session->result_count, sizeof *session->results);
    live_result *result = &session->results[session->result_count++];
    result->thread_id = (uint32_t)next_number(UINT32_MAX);
    result->is_ok = strcmp(next_word(), "OK") == 0;
    result->start_ns = next_number(UINT64_MAX);
    result->wall_ns = next_number(UINT64_MAX);
    result->cpu_ns = next_number(UINT64_MAX);
    result->switches = next_number(UINT32_MAX);
    for (; *input.rest && result->counter_count < PMCTRACE_MAX_COUNTERS; result->counter_count++) {
        snprintf(result->counter_names[result->counter_count], PMCTRACE_MAX_NAME, "%s", next_word());
        result->counters[result->counter_count] = next_number(UINT64_MAX);
    }
}

static void begin_session(event_log *log) {
    memset(last_on_cpu, 0, sizeof last_on_cpu);
    log->ticks_per_second = next_number(UINT64_C(1) << 34);
    log->opened = next_number(UINT64_MAX);
    log->stopped = next_number(UINT64_MAX);
    log->markers_written = next_number(UINT64_MAX);
    log->losses = next_number(UINT64_MAX);
    log->cpu_limit = (uint32_t)next_number(MAX_EVENT_CPUS);
    log->counter_count = (uint32_t)next_number(PMCTRACE_MAX_COUNTERS);
    log->is_cut = (uint32_t)next_number(1);
    require(log->ticks_per_second && log->cpu_limit, "a clock rate and a number of CPUs");
}

static void end_session(dumped_session *session, void (*visit)(const dumped_session *)) {
    if (session->log.ticks_per_second) visit(session);
    for (size_t i = 0; i < session->log.count; i++) free((void *)session->log.events[i].payload);
    free(session->log.events);
    free(session->results);
    memset(session, 0, sizeof *session);
}

static void read_session_line(dumped_session *session, const char *word) {
    static const char *const kind_names[] = {DUMP_KIND_NAMES};
    int kind = 0;
    while (kind < EVENT_KINDS && strcmp(word, kind_names[kind]) != 0) kind++;
    require(session->log.ticks_per_second != 0, "the word \"session\"");
    if (strcmp(word, "machine") == 0) {
        snprintf(session->machine, sizeof session->machine, "%s", input.rest);
        input.rest += strlen(input.rest);
    } else if (strcmp(word, "origin") == 0) {
        session->origin = next_number(UINT64_MAX);
    } else if (strcmp(word, "result") == 0) {
        read_result(session);
    } else {
        require(kind < EVENT_KINDS, "a known first word");
        read_event(&session->log, (event_kind)kind);
    }
}

/* Before any session is visited, so that half a file never passes for a whole one. */
static void check_both_ends(void) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    int has_line = next_line(), is_ended = 0;
    if (has_line && strncmp(input.rest, byte_order_mark, 3) == 0) input.rest += 3;
    if (!has_line) refuse("is empty", REMAKE);
    if (strncmp(input.rest, DUMP_NAME, strlen(DUMP_NAME)) != 0)
        refuse("is not a file of doctor --dump", "One is plain ASCII, and starts with \"" DUMP_FIRST_LINE "\".");
    require(!strchr(input.rest, '\r'), "a line feed after its carriage return");
    if (strcmp(input.rest, DUMP_FIRST_LINE) != 0)
        refuse("is in another version's format", "Make a new one with this version's doctor --dump.");
    while (next_line()) is_ended = strcmp(input.rest, "end") == 0;
    if (!is_ended) refuse("is cut off: its last line is not \"end\"", REMAKE);
    input.line_number = 0;
    if (fseek(input.file, 0, SEEK_SET) != 0 || !next_line()) refuse("cannot be read twice", "Name a file, not a pipe.");
}

void read_dump(const char *path, void (*visit)(const dumped_session *)) {
    static dumped_session session;
    input.path = path;
    input.line_number = 0;
    input.file = fopen(path, "rb");
    if (!input.file) refuse("cannot be opened", "Name a file of doctor --dump.");
    check_both_ends();
    while (next_line()) {
        const char *word = next_word();
        int is_new = strcmp(word, "session") == 0;
        if (is_new || strcmp(word, "end") == 0) end_session(&session, visit);
        else read_session_line(&session, word);
        if (is_new) begin_session(&session.log);
        require(!*input.rest, "an end after its last field");
    }
    fclose(input.file);
}

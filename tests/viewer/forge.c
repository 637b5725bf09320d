/* Writes the capture that standard input describes, so that a test knows every value in it: forge FILE

       counters NAME...          first: before any result or sample
       machine TEXT              first
       message TEXT              first: from start-up
       empty WALL COUNT...       first: an empty bracket's cost
       rate HZ                   first: the sampling rate
       date UNIX_NS              first: when the recording began
       stacks                    first: samples carry their callers
       has BITS                  first: PMCTRACE_HAS_WAITS and so on
       thread ID NAME            first
       module PATH HEX_BUILD_ID  for the samples after it; with no path, none
       kernel PATH HEX_BUILD_ID  for the samples up to the next module; their callers stay in the last module
       event THREAD TIME KIND [other= reason= count= span=] [cut] [CALLER]...
                                 KIND: blocked, preempted, resumed, woken, stack, lost, started or ended;
                                 or frame, plot, message, marks-lost, hitch or kept, with [text= value=]
       sample THREAD TIME OFFSET [doubt] [cut] [CALLER]...
       result LABEL [thread= id= parent= depth= start= wall= cpu= tag= items= status= cause= flags= c0= ... c7=]
       flush                     ends a block

   In any text, %XX is a byte. A label of NULL is none. The program takes its locale from the environment. */
#include "pmctrace.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmctrace_capture_config config;
static pmctrace_capture *capture;
static pmctrace_thread threads[64];
static pmctrace_module modules[64], *module, *kernel;
static size_t module_count;
static char texts[16 << 20]; /* the writer may know a label by its address, so none is reused */
static size_t texts_used;

static void require(int held, const char *what) {
    if (held) return;
    fprintf(stderr, "forge: %s\n", what);
    exit(1);
}

static uint8_t hex_byte(const char *digits) {
    char pair[3] = {digits[0], digits[1], 0};
    return (uint8_t)strtoul(pair, NULL, 16);
}

static char *next_word(void) { return strtok(NULL, " \n"); }

static const char *decode_text(const char *word) {
    const char *text = texts + texts_used;
    if (!word) return NULL;
    require(strlen(word) < sizeof texts - texts_used, "too much text");
    for (; *word; word += *word == '%' ? 3 : 1) texts[texts_used++] = (char)(*word == '%' ? hex_byte(word + 1) : *word);
    texts_used++;
    return text;
}

static const char *next_text(void) { return decode_text(next_word()); }

static uint64_t next_number(void) {
    const char *word = next_word();
    require(word != NULL, "a number is missing");
    return strtoull(word, NULL, 0);
}

static pmctrace_capture *opened(void) {
    pmctrace_error error;
    if (!capture && !(capture = pmctrace_capture_open_with(&config, &error))) require(0, error.message);
    return capture;
}

static void set_field(pmctrace_result *result, const char *name, const char *text) {
    uint64_t value = strtoull(text, NULL, 0);
    if (!strcmp(name, "thread")) result->thread_id = (uint32_t)value;
    else if (!strcmp(name, "id")) result->id = value;
    else if (!strcmp(name, "parent")) result->parent_id = value;
    else if (!strcmp(name, "depth")) result->depth = (uint32_t)value;
    else if (!strcmp(name, "start")) result->start_ns = value;
    else if (!strcmp(name, "wall")) result->wall_ns = value;
    else if (!strcmp(name, "cpu")) result->cpu_ns = value, result->has_cpu_time = 1, result->context_switches = 2;
    else if (!strcmp(name, "tag")) result->tag = value;
    else if (!strcmp(name, "items")) result->items = value;
    else if (!strcmp(name, "status"))
        while (result->status < PMCTRACE_OFF && strcmp(pmctrace_status_name(result->status), text)) result->status++;
    else if (!strcmp(name, "flags")) result->flags = (uint32_t)value;
    else if (!strcmp(name, "cause"))
        while (strcmp(pmctrace_cause_name(result->cause), text)) require(++result->cause < PMCTRACE_CAUSE_COUNT, text);
    else if (name[0] == 'c' && name[1] >= '0' && name[1] <= '7') result->counters[name[1] - '0'] = value;
    else require(0, name);
}

static void add_result(void) {
    static uint64_t next_id = 1000;
    pmctrace_result result = {0};
    result.label = next_text();
    if (result.label && !strcmp(result.label, "NULL")) result.label = NULL;
    result.id = next_id++;
    result.thread_id = 1;
    result.counter_count = config.info.counter_count;
    for (char *field; (field = next_word());) {
        char *equals = strchr(field, '=');
        require(equals != NULL, field);
        *equals = '\0';
        set_field(&result, field, equals + 1);
    }
    pmctrace_capture_write(opened(), &result, 1);
}

static void add_sample(void) {
    pmctrace_sample sample = {0};
    pmctrace_caller callers[PMCTRACE_MAX_CALLERS];
    sample.thread_id = (uint32_t)next_number();
    sample.time_ns = next_number();
    sample.offset = next_number();
    sample.module = kernel ? kernel : module;
    sample.callers = callers;
    for (const char *word; sample.caller_count < PMCTRACE_MAX_CALLERS && (word = next_word());) {
        if (!strcmp(word, "doubt")) sample.in_doubt = 1;
        else if (!strcmp(word, "cut")) sample.is_cut = 1;
        else callers[sample.caller_count++] = (pmctrace_caller){strtoull(word, NULL, 0), module};
    }
    pmctrace_capture_write_samples(opened(), &sample, 1);
}

static void add_event(void) {
    static const char *const kinds[] = {"blocked", "preempted", "resumed", "woken",   "stack",      "lost",  "started",
                                        "ended",   "frame",     "plot",    "message", "marks-lost", "hitch", "kept"};
    pmctrace_event event = {0};
    pmctrace_caller callers[PMCTRACE_MAX_CALLERS];
    size_t kind = 0;
    event.thread_id = (uint32_t)next_number();
    event.time_ns = next_number();
    event.callers = callers;
    for (const char *name = next_word(); !name || strcmp(name, kinds[kind]);)
        require(++kind < sizeof kinds / sizeof *kinds, "no such kind of event");
    event.kind = (pmctrace_event_kind)(PMCTRACE_EVENT_BLOCKED + kind);
    for (const char *word; event.caller_count < PMCTRACE_MAX_CALLERS && (word = next_word());) {
        const char *equals = strchr(word, '=');
        uint64_t value = strtoull(equals ? equals + 1 : word, NULL, 0);
        if (!strncmp(word, "other=", 6)) event.other_id = (uint32_t)value;
        else if (!strncmp(word, "reason=", 7)) event.reason = (pmctrace_wait_reason)value;
        else if (!strncmp(word, "count=", 6)) event.count = value;
        else if (!strncmp(word, "span=", 5)) event.span_ns = value;
        else if (!strncmp(word, "text=", 5)) event.text = decode_text(word + 5);
        else if (!strncmp(word, "value=", 6)) event.value = strtod(word + 6, NULL);
        else if (!strcmp(word, "cut")) event.is_cut = 1;
        else callers[event.caller_count++] = (pmctrace_caller){value, module};
    }
    pmctrace_capture_write_events(opened(), &event, 1);
}

static pmctrace_module *read_module(uint32_t is_kernel) {
    const char *path = next_text(), *id = next_word();
    require(module_count < sizeof modules / sizeof *modules, "too many modules");
    if (!path) return NULL;
    pmctrace_module *added = &modules[module_count++];
    added->path = path;
    added->is_kernel = is_kernel;
    for (; id && *id && added->build_id_size < 32; id += 2) added->build_id[added->build_id_size++] = hex_byte(id);
    return added;
}

static void add_thread(void) {
    require(config.thread_count < sizeof threads / sizeof *threads, "too many threads");
    pmctrace_thread *thread = &threads[config.thread_count++];
    thread->thread_id = (uint32_t)next_number();
    snprintf(thread->name, sizeof thread->name, "%s", next_text());
}

static void set_counters(void) {
    for (const char *name; config.info.counter_count < PMCTRACE_MAX_COUNTERS && (name = next_text());)
        config.info.counter_names[config.info.counter_count++] = name;
}

static void set_empty_cost(void) {
    config.info.empty_cost.wall_ns = next_number();
    for (uint32_t i = 0; i < config.info.counter_count; i++) config.info.empty_cost.counters[i] = next_number();
}

int main(int argc, char **argv) {
    static char line[32768];
    pmctrace_error error;
    require(argc == 2, "usage: forge FILE");
    require(setlocale(LC_ALL, "") != NULL, "no such locale");
    config.path = argv[1];
    config.threads = threads;
    config.info.description = "forged";
    while (fgets(line, sizeof line, stdin)) {
        const char *command = strtok(line, " \n");
        if (!command) continue;
        if (!strcmp(command, "result")) add_result();
        else if (!strcmp(command, "sample")) add_sample();
        else if (!strcmp(command, "module")) module = read_module(0), kernel = NULL;
        else if (!strcmp(command, "kernel")) kernel = read_module(1);
        else if (!strcmp(command, "event")) add_event();
        else if (!strcmp(command, "has")) config.info.has = (uint32_t)next_number();
        else if (!strcmp(command, "thread")) add_thread();
        else if (!strcmp(command, "counters")) set_counters();
        else if (!strcmp(command, "machine")) config.info.description = next_text();
        else if (!strcmp(command, "message")) config.info.message = next_text();
        else if (!strcmp(command, "empty")) set_empty_cost();
        else if (!strcmp(command, "rate")) config.info.sample_hz = (uint32_t)next_number();
        else if (!strcmp(command, "date")) config.info.start_unix_ns = next_number();
        else if (!strcmp(command, "stacks")) config.info.sample_stacks = 1;
        else if (!strcmp(command, "flush")) pmctrace_capture_flush(opened());
        else require(0, command);
    }
    require(pmctrace_capture_close(opened(), &error) == PMCTRACE_OK, error.message);
    return 0;
}

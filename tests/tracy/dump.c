/* Prints a capture as lines that are the same on every run, in no fixed order. A zone has its depth, and its tag and
   flags if it has any. With a second argument, the first counter is printed too. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include <stdio.h>
#include <string.h>

static void print_result(const pmctrace_result *result) {
    printf("zone %u %s", (unsigned)result->depth, result->label ? result->label : "(none)");
    if (result->tag) printf(" tag=%llu", (unsigned long long)result->tag);
    if (result->flags & PMCTRACE_OVERLAPS) printf(" overlaps");
    if (result->flags & PMCTRACE_SUSPENDED) printf(" suspended");
    if (result->status != PMCTRACE_OK)
        printf(" %s %llu", pmctrace_cause_name(result->cause), (unsigned long long)result->items);
    printf("\n");
}

static void print_event(const pmctrace_event *event) {
    if (event->kind == PMCTRACE_EVENT_FRAME) printf("frame %llu\n", (unsigned long long)event->count);
    if (event->kind == PMCTRACE_EVENT_MARKS_LOST) printf("marks lost %llu\n", (unsigned long long)event->count);
    if (event->kind == PMCTRACE_EVENT_KEPT) printf("kept\n");
    if (event->kind == PMCTRACE_EVENT_MESSAGE && event->is_cut)
        printf("message of %u bytes, cut\n", (unsigned)strlen(event->text));
    if (event->kind == PMCTRACE_EVENT_MESSAGE && !event->is_cut) printf("message %s\n", event->text);
    if (event->kind != PMCTRACE_EVENT_PLOT || !event->thread_id) return;
    if (strstr(event->text, "(ms)")) printf("plot %s %s\n", event->text, event->value >= 0 ? "a time" : "negative");
    else printf("plot %s %g\n", event->text, event->value);
}

int main(int argc, char **argv) {
    pmctrace_error error;
    pmctrace_block block;
    char last_name[PMCTRACE_MAX_NAME] = "";
    pmctrace_reader *reader = pmctrace_reader_open(argc > 1 ? argv[1] : "", &error);
    if (!reader) return puts(error.message), 1;
    if (argc > 2) printf("counter %s\n", pmctrace_reader_info(reader)->counter_names[0]);
    while (pmctrace_reader_next(reader, &block)) {
        for (size_t i = 0; i < block.result_count; i++) print_result(&block.results[i]);
        for (size_t i = 0; i < block.event_count; i++) print_event(&block.events[i]);
        for (size_t i = 0; i < block.thread_count; i++)
            if (strncmp(block.threads[i].name, "named", 5) == 0)
                memcpy(last_name, block.threads[i].name, sizeof last_name);
    }
    if (last_name[0]) printf("thread %s\n", last_name);
    return pmctrace_reader_close(reader, &error) == PMCTRACE_OK ? 0 : (puts(error.message), 1);
}

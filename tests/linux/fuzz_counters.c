/* libFuzzer on the counter string. Whatever it holds, start gives a working tracer or a reason. */
#include "pmctrace.h"
#include "heap.h"
#include <stdlib.h>
#include <string.h>

static void insist(int held) {
    if (!held) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(1, size + 1);
    pmctrace_config config = {.counters = text, .max_threads = 1, .ring_size = 1};
    pmctrace_error error;
    pmctrace *tracer;
    insist(text != NULL);
    memcpy(text, data, size);
    memset(&error, 0x55, sizeof error);
    tracer = pmctrace_start(&config, &error);
    insist(memchr(error.message, 0, sizeof error.message) != NULL);
    insist(strchr(error.message, '\x1B') == NULL); /* the message goes to a terminal */
    insist(tracer ? error.status == PMCTRACE_OK : error.status >= PMCTRACE_BAD_CONFIG && error.message[0]);
    if (tracer) {
        pmctrace_result result;
        insist(pmctrace_poll(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, "")), &result) != PMCTRACE_PENDING);
        insist(pmctrace_counter_name(tracer, result.counter_count) == NULL);
        for (uint32_t i = 0; i < result.counter_count; i++)
            insist((uint32_t)pmctrace_counter_index(tracer, pmctrace_counter_name(tracer, i)) <= i);
        insist(pmctrace_counter_index(tracer, text) < (int)result.counter_count);
    }
    pmctrace_portable_name(text);
    pmctrace_free(tracer);
    insist(heap_bytes() == 0);
    free(text);
    return 0;
}

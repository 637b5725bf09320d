/* libFuzzer on the reader. Each block and part of the input gets a right checksum, so that mutations reach the
   decoder. What comes out of some goes on to a summary, and must survive being written and read again. */
#define PMCTRACE_IMPLEMENTATION
#include "made_up.h"

static void require(int held) {
    if (!held) abort();
}

static void require_round_trip(const pmctrace_block *block, tape *t) {
    pmctrace_capture_config config = made_up_config(t);
    t->size = 0;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    pmctrace_capture_write(capture, block->results, block->result_count);
    pmctrace_capture_write_samples(capture, block->samples, block->sample_count);
    for (size_t i = 0; i < block->event_count; i++) /* a KEPT event would hide what is outside its span */
        if (block->events[i].kind != PMCTRACE_EVENT_KEPT) pmctrace_capture_write_events(capture, &block->events[i], 1);
    require(pmctrace_capture_close(capture, NULL) == PMCTRACE_OK);
    require(check_contents(tape_open(t, NULL), block->results, block->result_count, block->samples, block->sample_count,
                           NULL) == PMCTRACE_OK);
    require(!check_state.failures);
}

static size_t require_no_escape(void *user, const void *bytes, size_t size) {
    (void)user;
    require(!memchr(bytes, 0x1B, size));
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tape *input, *output;
    static pmctrace_summary *summary;
    if (!input) {
        input = tape_create(1 << 16);
        output = tape_create(32 << 20);
        summary = pmctrace_summary_create_with(made_up_config(NULL).info.counter_names, 3, 16);
    }
    input->size = 0;
    size = tape_write(input, data, size);
    uint32_t mix = seal_tape(input);

    int is_thorough = mix % 16 == 0; /* all that follows the reader costs far more than it does */
    pmctrace_error error;
    pmctrace_block block;
    pmctrace_reader *reader = tape_open(input, &error);
    require(reader || error.message[0]);
    while (pmctrace_reader_next(reader, &block)) {
        require(block.bytes_read <= size);
        if (!is_thorough) continue;
        pmctrace_summary_add(summary, block.results, block.result_count);
        require_round_trip(&block, output);
    }
    pmctrace_reader_close(reader, &error);
    if (!is_thorough) return 0;
    pmctrace_summary_write(summary, require_no_escape, NULL);
    pmctrace_summary_finish(summary);
    pmctrace_summary_reset(summary);
    return 0;
}

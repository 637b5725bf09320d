/* Uses every public call, in what C99 and C++11 share, with brackets alive or compiled out. It prints nothing, so
   that it builds with no stdio; the exit status is the number of the first expectation that failed. */
#include "pmctrace.h"
#include "pmctrace.h" /* twice, as happens in any project */

#if PMCTRACE_VERSION < 300
#error "the preprocessor must be able to compare the version"
#endif

#ifdef PMCTRACE_DISABLE
enum { ENABLED = 0 };
#define OK_OR_OFF PMCTRACE_OFF
#else
enum { ENABLED = 1 };
#define OK_OR_OFF PMCTRACE_OK
#endif

static int expectations, first_failure;

static void expect(int held) {
    expectations++;
    if (!held && !first_failure) first_failure = expectations;
}

static struct {
    unsigned char bytes[1 << 14];
    size_t written, read;
} memory_file;

static size_t write_memory(void *user, const void *bytes, size_t size) {
    size_t done = 0;
    (void)user;
    for (; done < size && memory_file.written < sizeof memory_file.bytes; done++)
        memory_file.bytes[memory_file.written++] = ((const unsigned char *)bytes)[done];
    return done;
}

static size_t read_memory(void *user, void *bytes, size_t size) {
    size_t done = 0;
    (void)user;
    for (; done < size && memory_file.read < memory_file.written; done++)
        ((unsigned char *)bytes)[done] = memory_file.bytes[memory_file.read++];
    return done;
}

static void use_brackets(pmctrace *tracer, pmctrace_result *result) {
    pmctrace_name_thread(tracer, "secret thread");
    pmctrace_bracket outer = pmctrace_begin(tracer, "secret outer");
    pmctrace_ticket inner = pmctrace_end(tracer, pmctrace_begin(tracer, pmctrace_intern(tracer, "secret inner")));
    pmctrace_ticket whole = pmctrace_end_with(tracer, outer, 7, 9);
    expect(pmctrace_flush(tracer, PMCTRACE_FOREVER) == OK_OR_OFF);
    expect(pmctrace_wait(tracer, inner, PMCTRACE_FOREVER, result) == OK_OR_OFF && result->status == OK_OR_OFF);
    expect(pmctrace_poll(tracer, whole, result) == OK_OR_OFF && result->tag == 7u * ENABLED);
    expect(pmctrace_drain(tracer, result, 1) == ENABLED);
    expect(pmctrace_publish(tracer, result, 0) == 0);
}

static void use_pauses_and_fibers(pmctrace *tracer) {
    pmctrace_result result;
    char words[512];
    pmctrace_pause(tracer);
    expect(pmctrace_poll(tracer, pmctrace_end(tracer, pmctrace_begin(tracer, "secret pause")), &result) ==
           PMCTRACE_OFF);
    expect(pmctrace_explain(&result, words, sizeof words) == words);
    pmctrace_resume(tracer);
    pmctrace_bracket job = pmctrace_begin(tracer, "secret job");
    pmctrace_switch_fiber(tracer, words);
    pmctrace_switch_fiber(tracer, NULL);
    expect(pmctrace_wait(tracer, pmctrace_end(tracer, job), PMCTRACE_FOREVER, &result) == OK_OR_OFF);
    expect(result.flags == (ENABLED ? (uint32_t)PMCTRACE_SUSPENDED : 0u));
}

static void use_queries(pmctrace *tracer, const pmctrace_result *result) {
    char name[PMCTRACE_MAX_NAME];
    pmctrace_totals totals;
    pmctrace_sample sample;
    pmctrace_counter_info counter;
    pmctrace_cost cost;
    pmctrace_get_empty_cost(tracer, &cost);
    expect(cost.counters[0] == 0 && (ENABLED || cost.wall_ns == 0));
    pmctrace_get_totals(tracer, &totals);
    expect(totals.results[PMCTRACE_OK] == 2u * ENABLED);
    expect(pmctrace_thread_name(tracer, result->thread_id, name) == ENABLED);
    expect(pmctrace_drain_samples(tracer, &sample, 1) + pmctrace_sample_hz(tracer) + pmctrace_sample_stacks(tracer) ==
           0);
    expect((pmctrace_now_ns(tracer) > 0) == ENABLED && pmctrace_final_ns(tracer) >= result->start_ns);
    expect(!pmctrace_counter_name(tracer, 0) && pmctrace_counter_index(tracer, "cycles") == -1);
    expect(!pmctrace_portable_name("TotalIssues") == !ENABLED);
    expect(pmctrace_status_name(PMCTRACE_LOST) && pmctrace_describe(tracer) && pmctrace_start_message(tracer));
    expect(pmctrace_cause_name(PMCTRACE_CAUSE_RING_FULL)[0] == 'R');
    expect(pmctrace_list_counters(&counter, 1, NULL) == pmctrace_list_counters(NULL, 0, NULL));
}

static void use_summary(pmctrace *tracer, const pmctrace_result *result) {
    pmctrace_row row;
    pmctrace_result gap;
    pmctrace_summary_totals totals;
    pmctrace_share shares[PMCTRACE_MAX_SHARES];
    expect(pmctrace_list_shares(NULL, 0, shares) == 0);
    pmctrace_summary_free(pmctrace_summary_create_with(NULL, 0, 1));
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    pmctrace_summary_add(summary, result, 1);
    pmctrace_summary_finish(summary);
    pmctrace_summary_get_totals(summary, &totals);
    expect(totals.results[PMCTRACE_OK] == ENABLED && pmctrace_summary_gaps(summary, &gap, 1) == 0);
    memory_file.written = 0;
    pmctrace_summary_write(summary, write_memory, NULL);
    expect((memory_file.written > 0) == ENABLED);
    pmctrace_summary_reset(summary);
    expect(pmctrace_summary_rows(summary, &row, 1) == 0);
    pmctrace_summary_free(summary);
}

static void use_capture(pmctrace *tracer, const pmctrace_result *result) {
    pmctrace_capture_config config = PMCTRACE_CONFIG_INIT;
    config.write = write_memory;
    config.tracer = tracer;
    memory_file.written = 0;
    pmctrace_capture *capture = pmctrace_capture_open_with(&config, NULL);
    expect(pmctrace_capture_write(capture, result, 1) == OK_OR_OFF);
    expect(pmctrace_capture_write_samples(capture, NULL, 0) == OK_OR_OFF);
    expect(pmctrace_capture_write_events(capture, NULL, 0) == OK_OR_OFF);
    expect(pmctrace_capture_flush(capture) == OK_OR_OFF);
    expect(pmctrace_capture_close(capture, NULL) == PMCTRACE_OK);

    pmctrace_block block;
    size_t results = 0;
    pmctrace_reader *reader = pmctrace_reader_open_with(read_memory, NULL, NULL);
    expect(pmctrace_reader_info(reader)->counter_count == 0);
    pmctrace_reader_jump(reader, memory_file.read = 0);
    while (pmctrace_reader_next(reader, &block)) results += block.result_count;
    expect(results == ENABLED && pmctrace_reader_close(reader, NULL) == PMCTRACE_OK);
    expect(!pmctrace_capture_open(tracer, "no folder/no file", NULL));
    expect(!pmctrace_reader_open("no folder/no file", NULL));
#ifndef PMCTRACE_NO_STDIO
    pmctrace_summary_print(NULL, NULL);
#endif
}

#ifndef WITHOUT_RECORDING
static void use_recorder(const pmctrace_config *config) {
    pmctrace_totals totals;
    pmctrace_row row;
    expect(!pmctrace_record(config, "no folder/no file", NULL));
    pmctrace *tracer = pmctrace_record(config, NULL, NULL);
    expect(!tracer == !ENABLED && pmctrace_default() == tracer);
    pmctrace_set_default(tracer);
    pmctrace_push("secret push");
    pmctrace_pop();
    pmctrace_push("secret push");
    pmctrace_pop_with(7, 9);
    pmctrace_frame();
    pmctrace_plot("secret plot", 0.5);
    pmctrace_message("secret message");
    expect(pmctrace_save(tracer, "no folder/no file", NULL) == (ENABLED ? PMCTRACE_BAD_CONFIG : PMCTRACE_OFF));
    expect(pmctrace_recorded_rows(tracer, &row, 1) <= ENABLED);
    pmctrace_status finished = pmctrace_finish(tracer, NULL);
    expect(finished == PMCTRACE_OK || finished == OK_OR_OFF);
    pmctrace_get_totals(tracer, &totals);
    expect(totals.results[PMCTRACE_OK] == 2u * ENABLED && !pmctrace_default());
    pmctrace_free(tracer);
}
#endif

int main(void) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    pmctrace_error error;
    pmctrace_result result;
    config.counters = "none";
    pmctrace *tracer = pmctrace_start(&config, &error);
    expect(!tracer == !ENABLED && error.status == OK_OR_OFF);
    use_brackets(tracer, &result);
    use_queries(tracer, &result);
    use_summary(tracer, &result);
    use_capture(tracer, &result);
    use_pauses_and_fibers(tracer);
    pmctrace_stop(tracer);
    pmctrace_free(tracer);
#ifndef WITHOUT_RECORDING
    use_recorder(&config);
#endif
    return first_failure;
}

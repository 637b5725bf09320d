/* Results as TraceLogging events, read back by the model's decoder. */
#include "support.h"

static model_published event;

static const model_field *field(const char *name) {
    static const model_field missing = {"", "", 0, 0, 0};
    for (uint32_t i = 0; i < event.field_count; i++)
        if (!strcmp(event.fields[i].name, name)) return &event.fields[i];
    CHECK_TEXT("no such field", name);
    return &missing;
}

/* These bytes follow from Microsoft's TraceLoggingProvider.h: provider "P", and event "E" with a u64 "n". */
static void the_decoder_reads_known_bytes_and_refuses_broken_ones(void) {
    static const uint8_t provider[] = {0x04, 0x00, 0x50, 0x00}, value[9] = {1, 2};
    static const uint8_t metadata[] = {0x08, 0x00, 0x00, 0x45, 0x00, 0x6E, 0x00, 0x0A};
    CHECK(!model_decode(provider, 4, metadata, 8, value, 8, &event));
    CHECK_TEXT(event.provider, "P");
    CHECK_TEXT(event.name, "E");
    CHECK_EQ(field("n")->number, 0x0201);
    CHECK(model_decode(provider, 3, metadata, 8, value, 8, &event));
    CHECK(model_decode(provider, 4, metadata, 7, value, 8, &event));
    CHECK(model_decode(provider, 4, metadata, 8, value, 7, &event));
    CHECK(model_decode(provider, 4, metadata, 8, value, 9, &event));
}

static void an_event_carries_the_whole_result(void) {
    static const GUID from_name = {0xdfd74d5c, 0x7bc1, 0x5791, {0xe7, 0xe0, 0x19, 0xe1, 0x23, 0x50, 0x44, 0xc5}};
    pmctrace *tracer = start_on(NULL, "cycles,TotalIssues,r01c2");
    pmctrace_bracket bracket = pmctrace_begin(tracer, "caf\xC3\xA9 <\"a\",\n>");
    pmctrace_result result = result_of(tracer, pmctrace_end_with(tracer, bracket, UINT64_C(1) << 40, 7));
    uint64_t before = pmctrace_now_ns(tracer), after;
    CHECK_EQ(model_get_report().providers, 0);
    model_listen(1);
    CHECK_EQ(pmctrace_publish(tracer, &result, 1), 1);
    after = pmctrace_now_ns(tracer);
    CHECK_EQ(model_get_published(0, &event), 1);
    CHECK(!memcmp(event.guid, &from_name, sizeof from_name));
    CHECK_TEXT(event.provider, "pmctrace");
    CHECK_TEXT(event.name, "Bracket");
    CHECK_EQ(event.field_count, 9 + 3);
    CHECK_TEXT(field("label")->text, result.label);
    CHECK_EQ(field("label")->out_type, 35); /* UTF-8 */
    CHECK_EQ(field("thread")->number, GetCurrentThreadId());
    CHECK_EQ(field("start_ns")->number, result.start_ns);
    CHECK_EQ(field("duration_ns")->number, result.wall_ns);
    CHECK_EQ(field("cpu_ns")->number, result.cpu_ns);
    CHECK_RANGE(field("age_ns")->number, before - result.start_ns - result.wall_ns, after - result.start_ns);
    CHECK_TEXT(field("status")->text, "OK");
    CHECK_EQ(field("tag")->number, UINT64_C(1) << 40);
    CHECK_EQ(field("items")->number, 7);
    CHECK_EQ(field("cycles")->number, result.counters[0]);
    CHECK_EQ(field("TotalIssues")->number, result.counters[1]);
    CHECK_EQ(field("r01c2")->number, result.counters[2]);
    CHECK_EQ(field("cycles")->in_type, 10);
    finish(tracer);
}

static void nobody_listening_costs_one_check(void) {
    pmctrace *tracer = start_on(NULL, NULL);
    pmctrace_result results[50] = {{.label = "unheard"}};
    CHECK_EQ(pmctrace_publish(tracer, results, COUNT_OF(results)), 0);
    CHECK_EQ(model_get_report().enabled_checks, 1);
    model_listen(1);
    CHECK_EQ(pmctrace_publish(tracer, results, COUNT_OF(results)), COUNT_OF(results));
    model_listen(0);
    CHECK_EQ(pmctrace_publish(tracer, results, COUNT_OF(results)), 0);
    CHECK_EQ(model_get_published(0, NULL), COUNT_OF(results));
    CHECK_EQ(model_get_report().providers, 1);
    CHECK_EQ(pmctrace_publish(NULL, results, 1), 0);
    CHECK_EQ(pmctrace_publish(tracer, NULL, 0), 0);
    finish(tracer);
}

static void odd_results_are_published_too(void) {
    static char long_label[100000];
    pmctrace *tracer = start_on(NULL, "none");
    pmctrace_result results[2] = {{.status = PMCTRACE_EXPIRED, .items = 9}, {.status = PMCTRACE_LOST}};
    results[1].label = (const char *)memset(long_label, 'x', sizeof long_label - 1);
    model_listen(1);
    pmctrace_stop(tracer);
    CHECK_EQ(pmctrace_publish(tracer, results, 2), 2);
    model_get_published(0, &event);
    CHECK_EQ(event.field_count, 9);
    CHECK_TEXT(field("label")->text, "");
    CHECK_TEXT(field("status")->text, "EXPIRED");
    model_get_published(1, &event);
    CHECK_RANGE(field("label")->number, 200, 65000);
    CHECK_TEXT(field("status")->text, "LOST");
    finish(tracer);
}

/* Without them ETW would take the metadata for values. */
static void nothing_is_written_without_provider_traits(void) {
    static const model_answer answers[] = {MODEL_REFUSES, MODEL_ABSENT};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        pmctrace *tracer = start_on(&(model_settings){.event_set_information = answers[i]}, "none");
        pmctrace_result result = {.label = "plain"};
        model_listen(1);
        CHECK_EQ(pmctrace_publish(tracer, &result, 1), 0);
        finish(tracer);
    }
}

static DWORD WINAPI publish_one(void *tracer) {
    pmctrace_result result = {.label = "raced"};
    return (DWORD)pmctrace_publish((pmctrace *)tracer, &result, 1);
}

static void threads_register_the_provider_once(void) {
    pmctrace *tracer = start_on(NULL, "none");
    HANDLE threads[8];
    model_listen(1);
    for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = spawn(publish_one, tracer);
    for (size_t i = 0; i < COUNT_OF(threads); i++) join(threads[i]);
    CHECK_EQ(model_get_published(0, NULL), COUNT_OF(threads));
    CHECK_EQ(model_get_report().providers, 1);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(the_decoder_reads_known_bytes_and_refuses_broken_ones);
    RUN(an_event_carries_the_whole_result);
    RUN(nobody_listening_costs_one_check);
    RUN(odd_results_are_published_too);
    RUN(nothing_is_written_without_provider_traits);
    RUN(threads_register_the_provider_once);
    return check_finish();
}

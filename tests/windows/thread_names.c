/* The names that SetThreadDescription gives to threads reach the capture. */
#include "names.h"
#include "zones.h"

#define THREE_BYTES "\xE6\xB8\xAC"
#define SURROGATE_PAIR "\xF0\x9F\x8E\xAE"

static file_path path;

static pmctrace *record(const char *counters) {
    model_reset(NULL);
    return pmctrace_record(&(pmctrace_config){.counters = counters}, path.utf8, NULL);
}

static DWORD WINAPI run_under_name(void *name) {
    name_this_thread((const char *)name);
    run_zones();
    return 0;
}

static void check_name(const char *given, const char *expected) {
    pmctrace *tracer = record("none");
    HANDLE thread = spawn(run_under_name, (void *)given);
    DWORD thread_id = GetThreadId(thread);
    join(thread);
    finish(tracer);
    if (!CHECK(file_has_name(&path, thread_id, expected))) printf("  for %s\n", expected);
    CHECK_EQ(take_clean_capture(&path).outer, 1);
}

static void names_come_back_as_utf8(void) {
    static const char *const names[] = {"a", "render worker 12", "caf\xC3\xA9 " THREE_BYTES " " SURROGATE_PAIR};
    for (size_t i = 0; i < COUNT_OF(names); i++) check_name(names[i], names[i]);
}

static void repeat(char *out, const char *character, size_t times) {
    size_t size = strlen(character);
    for (size_t i = 0; i < times; i++) memcpy(out + i * size, character, size);
    out[times * size] = 0;
}

static void a_long_name_is_cut_after_a_whole_character(void) {
    static const char *const characters[] = {"x", "\xC3\xA9", THREE_BYTES, SURROGATE_PAIR};
    for (size_t i = 0; i < COUNT_OF(characters); i++) {
        char given[LONGEST_NAME * 4 + 1], expected[PMCTRACE_MAX_NAME];
        size_t size = strlen(characters[i]);
        repeat(given, characters[i], size == 4 ? LONGEST_NAME / 2 : LONGEST_NAME);
        repeat(expected, characters[i], (PMCTRACE_MAX_NAME - 1) / size);
        check_name(given, expected);
    }
}

/* A thread that crashes in the heap keeps its lock, and its handler then waits for the recorder. */
static void a_new_name_is_recorded_while_the_heap_is_locked(void) {
    pmctrace *tracer = record(MODEL_QUIET_COUNTER); /* with waits, for which the recorder asks for names */
    run_zones();
    /* The library's threads must be running by then, since Windows uses the heap to start one. */
    for (int waited = 0; waited < PATIENCE_MS / 20; waited++, Sleep(20))
        if (read_captured(pmctrace_reader_open(path.utf8, NULL)).outer) break;
    HeapLock(GetProcessHeap());
    name_this_thread("named late");
    CHECK(await_name(&path, GetCurrentThreadId(), "named late"));
    HeapUnlock(GetProcessHeap());
    finish(tracer);
    take_clean_capture(&path);
}

int main(int argc, char **argv) {
    path = beside_program("names.pmc");
    check_start(argc, argv);
    RUN(names_come_back_as_utf8);
    RUN(a_long_name_is_cut_after_a_whole_character);
    RUN(a_new_name_is_recorded_while_the_heap_is_locked);
    return check_finish();
}

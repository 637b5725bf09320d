/* On a recording tracer, a label only has to be valid during the call. The consumer is stalled in each test, so no
   result reaches the recorder before its label is gone. */
#include "zones.h"

static file_path path;

static pmctrace *record_stalled(void) {
    pmctrace *tracer;
    model_reset(NULL);
    tracer = pmctrace_record(&quiet_recording, path.utf8, &last_error);
    if (!CHECK(tracer)) printf("  %s\n", last_error.message);
    model_stall_consumer(1);
    return tracer;
}

static captured finish_recording(pmctrace *tracer) {
    model_stall_consumer(0);
    finish(tracer);
    return take_clean_capture(&path);
}

static char *buffer;

static void push_from_the_buffer(const char *label) {
    pmctrace_push(memcpy(buffer, label, strlen(label) + 1));
    memset(buffer, 'X', strlen(label));
}

static void check_buffer(void *memory) {
    pmctrace *tracer = record_stalled();
    captured sum;
    buffer = (char *)memory;
    for (int i = 0; i < 100; i++) run_zones_through(push_from_the_buffer, pmctrace_pop);
    sum = finish_recording(tracer);
    CHECK_EQ(sum.outer, 100);
    CHECK_EQ(sum.inner, 100);
}

/* The static one is in the program's image, as its literals are. */
static void a_buffer_may_be_used_again_at_once(void) {
    static char in_the_image[16] = "initialised";
    char on_the_stack[16];
    check_buffer(in_the_image);
    check_buffer(on_the_stack);
}

static void memory_may_be_unmapped_while_its_bracket_is_open(void) {
    pmctrace *tracer = record_stalled();
    char *page = (char *)VirtualAlloc(NULL, 4096, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    char *label = (char *)memcpy(page + 4096 - sizeof "inner", "inner", sizeof "inner"); /* nothing follows it */
    pmctrace_bracket bracket = pmctrace_begin(tracer, label);
    VirtualFree(page, 0, MEM_RELEASE);
    model_quiet_work(INNER_WORK);
    pmctrace_end(tracer, bracket);
    CHECK_EQ(finish_recording(tracer).inner, 1);
}

static void a_dll_may_be_reloaded_while_its_labels_are_on_their_way(void) {
    enum { RELOADS = 20 };
    pmctrace *tracer = record_stalled();
    for (int i = 0; i < RELOADS; i++) {
        plugin game_code = load_plugin("reloaded.dll");
        pmctrace_push(game_code.calls.label);
        model_quiet_work(INNER_WORK);
        CHECK(FreeLibrary(game_code.module) && !GetModuleHandleW(L"reloaded.dll"));
        pmctrace_pop();
    }
    CHECK_EQ(finish_recording(tracer).inner, RELOADS);
}

/* Its own literals are then the main program's no more than before. */
static void a_dll_with_its_own_copy_of_the_library_pushes_to_the_hosts_recording(void) {
    enum { RELOADS = 20 };
    pmctrace *tracer = record_stalled();
    captured sum;
    for (int i = 0; i < RELOADS; i++) {
        plugin game_code = load_plugin("own_copy.dll");
        run_zones_through(game_code.calls.push, game_code.calls.pop); /* it has no default tracer yet */
        game_code.calls.set_default(tracer);
        pmctrace_push("outer");
        model_quiet_work(OUTER_WORK - INNER_WORK);
        game_code.calls.push(game_code.calls.label);
        model_quiet_work(INNER_WORK);
        game_code.calls.pop();
        CHECK(FreeLibrary(game_code.module) && !GetModuleHandleW(L"own_copy.dll"));
        pmctrace_pop();
    }
    sum = finish_recording(tracer);
    CHECK_EQ(sum.outer, RELOADS);
    CHECK_EQ(sum.inner, RELOADS);
    CHECK_EQ(sum.depths, RELOADS);
}

static void intern_gives_a_lasting_copy_with_no_tracer(void) {
    char text[] = "inner";
    const char *copy = pmctrace_intern(NULL, text);
    pmctrace *tracer;
    text[0] = 'X';
    tracer = record_stalled();
    pmctrace_push(copy);
    model_quiet_work(INNER_WORK);
    pmctrace_pop();
    CHECK_EQ(finish_recording(tracer).inner, 1);
}

int main(int argc, char **argv) {
    path = beside_program("labels.pmc");
    check_start(argc, argv);
    RUN(a_buffer_may_be_used_again_at_once);
    RUN(memory_may_be_unmapped_while_its_bracket_is_open);
    RUN(a_dll_may_be_reloaded_while_its_labels_are_on_their_way);
    RUN(a_dll_with_its_own_copy_of_the_library_pushes_to_the_hosts_recording);
    RUN(intern_gives_a_lasting_copy_with_no_tracer);
    return check_finish();
}

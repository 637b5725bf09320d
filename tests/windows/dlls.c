/* The library inside DLLs: two that share a tracer, and one that is unloaded while threads that bracketed live on.
   Anything that still pointed into it would crash this program, at the latest when it exits. */
#include "zones.h"
#include <tlhelp32.h>

static plugin guest;
static pmctrace *tracer;
static HANDLE measured, may_exit;

/* Windows may start pool threads of its own at any time, so only those that began in the DLL count. */
static int threads_from(HMODULE module) {
    typedef LONG(WINAPI * query_thread)(HANDLE, int, void *, ULONG, ULONG *);
    enum { START_ADDRESS = 9 };
    query_thread query =
        (query_thread)(void (*)(void))GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationThread");
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    int count = 0;
    for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
        MEMORY_BASIC_INFORMATION region;
        void *start = NULL;
        HANDLE thread;
        if (entry.th32OwnerProcessID != GetCurrentProcessId()) continue;
        thread = OpenThread(THREAD_QUERY_INFORMATION | SYNCHRONIZE, FALSE, entry.th32ThreadID);
        if (!thread) continue;
        query(thread, START_ADDRESS, &start, sizeof start, NULL);
        if (WaitForSingleObject(thread, 0) == WAIT_TIMEOUT && VirtualQuery(start, &region, sizeof region))
            count += region.AllocationBase == module;
        CloseHandle(thread);
    }
    CloseHandle(snapshot);
    return count;
}

static DWORD WINAPI measure_and_linger(void *unused) {
    (void)unused;
    guest.calls.end(tracer, guest.calls.begin(tracer, "plain"), 0, 0);
    run_zones_through(guest.calls.push, guest.calls.pop);
    model_block();
    SignalObjectAndWait(measured, may_exit, INFINITE, FALSE);
    return 0;
}

static void check_unloading(const file_path *capture) {
    pmctrace_config config = quiet_recording;
    pmctrace_result result = {.label = "published"};
    HANDLE thread;
    config.sample_hz = 500;
    model_reset(NULL);
    guest = load_plugin("unloaded.dll");
    tracer = capture ? guest.calls.record(&config, capture->utf8, NULL) : guest.calls.start(&config, NULL);
    thread = spawn(measure_and_linger, NULL);
    WaitForSingleObject(measured, INFINITE);
    CHECK_EQ(result_of(tracer, guest.calls.end(tracer, guest.calls.begin(tracer, "own"), 0, 0)).status, PMCTRACE_OK);
    guest.calls.publish(tracer, &result, 1);
    CHECK(threads_from(guest.module) > 0);
    guest.calls.release(tracer);
    check_nothing_left();
    CHECK_EQ(threads_from(guest.module), 0);
    FreeLibrary(guest.module);
    CHECK(!GetModuleHandleW(L"unloaded.dll"));
    SetEvent(may_exit);
    join(thread);
}

static void nothing_points_into_an_unloaded_dll(void) {
    for (int i = 0; i < 3; i++) check_unloading(NULL);
}

static void a_dll_that_recorded_leaves_a_complete_capture(void) {
    file_path path = beside_program("unloaded.pmc");
    for (int i = 0; i < 3; i++) {
        check_unloading(&path);
        CHECK_EQ(take_clean_capture(&path).outer, 1);
    }
}

/* The host forgets pmctrace_free, and lives on for many deliveries. */
static int run_as_child(const char *part) {
    file_path path = beside_program("forgotten.pmc");
    guest = load_plugin("forgotten.dll");
    tracer = guest.calls.record(&quiet_recording, path.utf8, &last_error);
    if (!tracer) return (int)last_error.status;
    run_zones_through(guest.calls.push, guest.calls.pop);
    if (strstr(part, "finish") && guest.calls.finish(tracer, NULL) != PMCTRACE_OK) return 1;
    if (strstr(part, "unload")) FreeLibrary(guest.module);
    Sleep(300);
    return CHILD_RAN;
}

static void a_dll_that_is_not_freed_harms_neither_host_nor_machine(void) {
    static const char *const parts[] = {"exit", "unload", "finish-unload"};
    file_path path = beside_program("forgotten.pmc");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        model_reset(NULL);
        if (!CHECK_EQ(run_child(parts[i]), CHILD_RAN)) printf("  at %s\n", parts[i]);
        check_nothing_left();
    }
    CHECK_EQ(take_clean_capture(&path).outer, 1);
}

static span begin_in(const plugin *module, const span *parent) {
    return span_around(module->calls.begin(tracer, "span"), parent);
}

static void end_in(const plugin *module, span *open) {
    open->ticket = module->calls.end(tracer, open->bracket, open->first.stamp, open->first.switches);
    open->last = model_last_call().enter;
}

static void two_dlls_that_share_a_tracer_keep_the_nesting(void) {
    plugin engine = load_plugin("engine.dll"), physics = load_plugin("physics.dll");
    span nest[3];
    model_reset(NULL);
    tracer = engine.calls.start(NULL, NULL);
    for (int frame = 0; frame < 10; frame++) {
        nest[0] = begin_in(frame % 2 ? &engine : &physics, NULL);
        nest[1] = span_begin(tracer, &nest[0]);
        nest[2] = begin_in(frame % 2 ? &physics : &engine, &nest[1]);
        model_work(1000, 10);
        span_end(tracer, &nest[2]);
        end_in(&physics, &nest[1]);
        end_in(&engine, &nest[0]);
        CHECK_ALL_EXACT(judge(tracer, nest, COUNT_OF(nest)));
    }
    physics.calls.release(tracer);
    check_nothing_left();
    FreeLibrary(physics.module);
    FreeLibrary(engine.module);
}

/* The thread's slot was set up by code that has since gone. */
static void a_thread_outlives_the_dll_of_its_first_bracket(void) {
    span first, later;
    guest = load_plugin("visitor.dll");
    tracer = start_on(NULL, NULL);
    first = begin_in(&guest, NULL);
    end_in(&guest, &first);
    FreeLibrary(guest.module);
    CHECK(!GetModuleHandleW(L"visitor.dll"));
    later = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &first);
    CHECK_EXACT(tracer, &later);
    finish(tracer);
}

int main(int argc, char **argv) {
    if (child_part(argc, argv)) return run_as_child(argv[2]);
    measured = CreateEventW(NULL, FALSE, FALSE, NULL);
    may_exit = CreateEventW(NULL, FALSE, FALSE, NULL);
    check_start(argc, argv);
    RUN(nothing_points_into_an_unloaded_dll);
    RUN(a_dll_that_recorded_leaves_a_complete_capture);
    RUN(a_dll_that_is_not_freed_harms_neither_host_nor_machine);
    RUN(two_dlls_that_share_a_tracer_keep_the_nesting);
    RUN(a_thread_outlives_the_dll_of_its_first_bracket);
    return check_finish();
}

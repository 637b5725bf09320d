/* Timer samples: whose they are, where they point, and the machine-wide settings that they borrow. */
#include "host.h"

static pmctrace *start_sampling(const model_settings *machine, uint32_t hz) {
    model_reset(machine);
    return start_with((pmctrace_config){.counters = FOUR_COUNTERS, .sample_hz = hz});
}

static size_t collect(pmctrace *tracer, pmctrace_sample *out, size_t capacity) {
    size_t count = 0;
    span_of_work(tracer, 0); /* flush waits for brackets, and earlier samples come before them */
    CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    for (size_t got = 1; got && count < capacity; count += got)
        got = pmctrace_drain_samples(tracer, out + count, capacity - count);
    return count;
}

static pmctrace_sample sample_at(pmctrace *tracer, uint64_t address) {
    pmctrace_sample samples[2] = {{0}};
    span around = span_begin(tracer, NULL);
    uint64_t stamp = model_sample(address);
    span_end(tracer, &around);
    CHECK_EQ(collect(tracer, samples, 2), 1);
    CHECK_EQ(samples[0].thread_id, GetCurrentThreadId());
    CHECK_EQ(samples[0].time_ns - result_of(tracer, around.ticket).start_ns,
             model_ticks_to_ns(stamp - around.first.stamp));
    return samples[0];
}

static void off_by_default(void) {
    pmctrace *tracer = start_sampling(&(model_settings){.sample_in = 2}, 0);
    pmctrace_sample sample;
    CHECK_ALL_EXACT(run_round(tracer, 1, 50, 1));
    CHECK_EQ(model_get_report().sampling, 0);
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    CHECK_EQ(collect(tracer, &sample, 1), 0);
    finish(tracer);
}

static void the_interval_is_set_and_put_back_at_stop(void) {
    static const uint32_t rates[] = {10, 250, 8000};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        pmctrace *tracer = start_sampling(NULL, rates[i]);
        CHECK_EQ(model_get_report().sampling, 1);
        CHECK_EQ(model_get_report().sample_interval, 10000000 / rates[i]);
        CHECK_EQ(pmctrace_sample_hz(tracer), rates[i]);
        pmctrace_stop(tracer);
        check_nothing_left();
        finish(tracer);
    }
    model_reset(&(model_settings){.no_counter_items = 1});
    CHECK(!try_start((pmctrace_config){.counters = "cycles", .sample_hz = 250}));
    check_nothing_left();
}

static void a_sample_is_a_module_and_an_offset(void) {
    const uint8_t *base = (const uint8_t *)GetModuleHandleW(NULL);
    const IMAGE_NT_HEADERS *image = (const IMAGE_NT_HEADERS *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    pmctrace *tracer = start_sampling(NULL, 1000);
    pmctrace_sample sample = sample_at(tracer, (uintptr_t)collect);
    CHECK_EQ(sample.offset, (uintptr_t)collect - (uintptr_t)base);
    if (CHECK(sample.module)) {
        CHECK_CONTAINS(sample.module->path, "sampling.exe");
        CHECK(sample.module->build_id_size >= 8);
        CHECK(!memcmp(sample.module->build_id, &image->FileHeader.TimeDateStamp, 4));
        CHECK(!memcmp(sample.module->build_id + 4, &image->OptionalHeader.SizeOfImage, 4));
        CHECK(sample_at(tracer, (uintptr_t)sample_at).module == sample.module);
    }
    finish(tracer);
}

static void generated_code_has_no_module(void) {
    void *generated = VirtualAlloc(NULL, 4096, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    const uint64_t addresses[] = {(uintptr_t)generated + 16, 0};
    pmctrace *tracer = start_sampling(NULL, 1000);
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        pmctrace_sample sample = sample_at(tracer, addresses[i]);
        CHECK(!sample.module && !sample.in_doubt);
        CHECK_EQ(sample.offset, addresses[i]);
    }
    VirtualFree(generated, 0, MEM_RELEASE);
    finish(tracer);
}

static void check_kernel_sample(pmctrace_sample sample, const char *name, uint64_t offset) {
    if (!CHECK(sample.module && sample.module->is_kernel)) return;
    CHECK_CONTAINS(sample.module->path, name);
    CHECK_EQ(sample.offset, offset);
}

static void a_kernel_sample_has_its_driver_and_no_address(void) {
    const uint64_t base = 0xFFFFF88000DE5000u;
    const uint32_t build_id[2] = {MODEL_IMAGE_TIME_STAMP, 0x10000};
    pmctrace *tracer = start_sampling(NULL, 1000);
    pmctrace_sample sample;
    check_kernel_sample(sample_at(tracer, MODEL_KERNEL_BASE + 0x1234), "ntoskrnl.exe", 0x1234);
    check_kernel_sample(sample_at(tracer, base + 16), "[kernel]", 0);
    model_load_driver(base, 0x10000, "\\SystemRoot\\first.sys");
    sample = sample_at(tracer, base + 0xFFFF);
    check_kernel_sample(sample, "first.sys", 0xFFFF);
    CHECK(sample.module && !memcmp(sample.module->build_id, build_id, sizeof build_id));
    check_kernel_sample(sample_at(tracer, base + 0x10000), "[kernel]", 0);
    model_sample(base + 32);
    model_load_driver(base, 0x8000, "\\SystemRoot\\second.sys");
    if (CHECK_EQ(collect(tracer, &sample, 1), 1)) check_kernel_sample(sample, "first.sys", 32);
    check_kernel_sample(sample_at(tracer, base + 48), "second.sys", 48);
    finish(tracer);
}

static void a_kernel_of_32_bits_has_short_addresses(void) {
    pmctrace *tracer = start_sampling(&(model_settings){.small_kernel = 1}, 1000);
    CHECK_EQ(sample_at(tracer, 0x1234).offset, 0x1234);
    finish(tracer);
}

static void a_module_loaded_later_is_found_and_one_unloaded_is_not_misnamed(void) {
    pmctrace *tracer = start_sampling(NULL, 1000);
    pmctrace_sample sample;
    HMODULE library;
    sample_at(tracer, (uintptr_t)collect);
    library = LoadLibraryW(L"version.dll");
    sample = sample_at(tracer, (uintptr_t)library + 0x1010);
    CHECK_EQ(sample.offset, 0x1010);
    CHECK(sample.module && !lstrcmpiA(strrchr(sample.module->path, '\\'), "\\version.dll"));
    model_sample((uintptr_t)library + 0x1020);
    FreeLibrary(library);
    CHECK_EQ(collect(tracer, &sample, 1), 1);
    CHECK(sample.module && sample.offset == 0x1020); /* taken while it was there */
    model_pass_time(1000);
    CHECK_EQ(collect(tracer, &sample, 1), 0);
    if (!GetModuleHandleW(L"version.dll")) CHECK(!sample_at(tracer, (uintptr_t)library + 0x1010).module);
    finish(tracer);
}

static void check_sample_in(const pmctrace_sample *sample, const char *name, int may_be_in_doubt) {
    if (may_be_in_doubt && !sample->module) CHECK_EQ(sample->in_doubt, 1);
    else if (CHECK(sample->module)) CHECK_CONTAINS(sample->module->path, name);
}

/* The host swaps one plug-in for another at the same address, and back, with no call of the library's in between. */
static void a_module_that_takes_anothers_address_is_not_taken_for_it(void) {
    static const char *const names[] = {"caf\xC3\xA9.dll", "guilty.dll", "caf\xC3\xA9.dll"};
    plugin loaded = load_plugin(names[0]);
    uintptr_t base = (uintptr_t)loaded.module;
    pmctrace *tracer = start_sampling(NULL, 1000);
    pmctrace_sample samples[4] = {sample_at(tracer, base + 0x1000)};
    check_sample_in(&samples[0], names[0], 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i) {
            FreeLibrary(loaded.module);
            loaded = load_plugin(names[i]);
        }
        model_sample((uintptr_t)loaded.module + 0x1000 + i);
        if ((uintptr_t)loaded.module != base) check_skip("this system gave the plug-ins different addresses");
    }
    if (CHECK_EQ(collect(tracer, samples, COUNT_OF(samples)), COUNT_OF(names)))
        for (size_t i = 0; i < COUNT_OF(names); i++) check_sample_in(&samples[i], names[samples[i].offset % 4], 1);
    samples[0] = sample_at(tracer, (uintptr_t)loaded.module + 0x1000);
    check_sample_in(&samples[0], names[2], 0);
    FreeLibrary(loaded.module);
    finish(tracer);
}

static DWORD WINAPI sample_without_a_bracket(void *unused) {
    (void)unused;
    model_sample(0x1000);
    return 0;
}

static void only_threads_that_bracket_are_sampled(void) {
    pmctrace *tracer = start_sampling(NULL, 1000);
    pmctrace_sample sample;
    span around = span_begin(tracer, NULL);
    join(spawn(sample_without_a_bracket, NULL));
    span_end(tracer, &around);
    CHECK_EQ(collect(tracer, &sample, 1), 0);
    finish(tracer);
}

static void counts_stay_exact_among_samples(void) {
    pmctrace *tracer = start_sampling(&(model_settings){.sample_in = 5, .late_in = 3, .preempt_in = 4}, 1000);
    pmctrace_sample sample;
    CHECK_ALL_EXACT(run_round(tracer, 8, 200, 1));
    CHECK_EQ(collect(tracer, &sample, 1), 1);
    finish(tracer);
}

static void samples_that_overflow_are_counted(void) {
    enum { TAKEN = 300000 };
    static pmctrace_sample samples[TAKEN];
    pmctrace *tracer = start_sampling(&calm_machine, 1000);
    size_t count;
    span around = span_begin(tracer, NULL);
    for (int i = 1; i <= TAKEN; i++) {
        model_sample(0xFFFFF80000000000u + (uint64_t)i);
        if (i % 20000 == 0) CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    }
    span_end(tracer, &around);
    count = collect(tracer, samples, TAKEN);
    CHECK_RANGE(count, 1000, TAKEN - 1);
    CHECK_EQ(totals_of(tracer).samples, count);
    CHECK_EQ(totals_of(tracer).samples_lost, TAKEN - count);
    CHECK_EXACT(tracer, &around);
    finish(tracer);
}

static void sampling_needs_no_counters_but_does_need_rights(void) {
    pmctrace_config config = {.counters = "none", .sample_hz = 1000};
    pmctrace_sample sample;
    pmctrace *tracer;
    model_reset(&(model_settings){.sources = "0 Timer"});
    tracer = start_with(config);
    span_of_work(tracer, 10);
    model_sample(0x1234);
    pmctrace_stop(tracer);
    CHECK_EQ(pmctrace_drain_samples(tracer, &sample, 1), 1);
    CHECK_EQ(sample.offset, 0x1234);
    finish(tracer);
    model_reset(&(model_settings){.not_elevated = 1});
    tracer = start_with(config);
    CHECK_CONTAINS(last_error.message, "dministrator");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    finish(tracer);
}

static const scenario refusals[] = {
    {"counting_goes_on_without_the_privilege", {.no_privilege = 1}},
    {"counting_goes_on_when_sampling_is_busy", {.sampling = MODEL_REFUSES}},
    {"counting_goes_on_when_the_timer_needs_its_last_counter", {.general_counters = 2}},
};

static void says_why_and_goes_on_counting(void) {
    pmctrace *tracer = start_sampling(&current_scenario->machine, 250);
    CHECK_EQ(last_error.status, PMCTRACE_OK);
    CHECK_CONTAINS(last_error.message, "ampl");
    CHECK_EQ(pmctrace_sample_hz(tracer), 0);
    CHECK_EQ(model_get_report().counter_count, 4);
    CHECK_EQ(model_get_report().sample_interval, 10000);
    CHECK_ALL_EXACT(run_round(tracer, 2, 50, 1));
    finish(tracer);
}

/* The default set takes all four counters there, and the timer needs one. */
static void a_zen_on_windows_10_is_told_how_to_get_samples(void) {
    pmctrace *tracer;
    model_reset(&(model_settings){ZEN_3_ON_WINDOWS_10});
    tracer = start_with((pmctrace_config){.sample_hz = 1000});
    if (!pmctrace_sample_hz(tracer)) {
        CHECK_CONTAINS(last_error.message, "one counter fewer");
        CHECK(!strstr(last_error.message, "Defender"));
    }
    finish(tracer);
    tracer = start_with((pmctrace_config){.counters = "cycles,instructions,branch-misses", .sample_hz = 1000});
    CHECK_EQ(sample_at(tracer, 0x1234).offset, 0x1234);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(off_by_default);
    RUN(the_interval_is_set_and_put_back_at_stop);
    RUN(a_sample_is_a_module_and_an_offset);
    RUN(generated_code_has_no_module);
    RUN(a_kernel_sample_has_its_driver_and_no_address);
    RUN(a_kernel_of_32_bits_has_short_addresses);
    RUN(a_module_loaded_later_is_found_and_one_unloaded_is_not_misnamed);
    RUN(a_module_that_takes_anothers_address_is_not_taken_for_it);
    RUN(only_threads_that_bracket_are_sampled);
    RUN(counts_stay_exact_among_samples);
    RUN(samples_that_overflow_are_counted);
    RUN(sampling_needs_no_counters_but_does_need_rights);
    run_scenarios(refusals, COUNT_OF(refusals), says_why_and_goes_on_counting);
    RUN(a_zen_on_windows_10_is_told_how_to_get_samples);
    return check_finish();
}

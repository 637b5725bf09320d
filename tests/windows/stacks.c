/* Samples with their callers. Windows sends a stack apart from its sample, whole or in halves, or never. */
#include "recorded.h"

#define IN_KERNEL UINT64_C(0xFFFFF800030BD942)

typedef struct kept_sample { /* with its callers as offsets in this program, copied before the next drain */
    pmctrace_sample sample;
    uint64_t callers[PMCTRACE_MAX_CALLERS];
} kept_sample;

static pmctrace *tracer;
static kept_sample kept[4000];
static size_t kept_count;
static const uint64_t kernel_half[] = {IN_KERNEL, IN_KERNEL + 0x1000};

static uint64_t program_base(void) { return (uintptr_t)GetModuleHandleW(NULL); }

static uint64_t frame(uint32_t number) { return program_base() + 0x1000 + 16 * number; }

static void start_walking(const model_settings *machine) {
    model_reset(machine);
    tracer = start_with((pmctrace_config){.counters = FOUR_COUNTERS, .sample_hz = 1000, .sample_stacks = 1});
    span_of_work(tracer, 0);
    kept_count = 0;
}

static void keep_samples(void) {
    for (kept_sample *next; next = &kept[kept_count], pmctrace_drain_samples(tracer, &next->sample, 1);) {
        if (!CHECK_RANGE(next->sample.caller_count, 0, PMCTRACE_MAX_CALLERS) || ++kept_count == COUNT_OF(kept)) abort();
        for (uint32_t i = 0; i < next->sample.caller_count; i++) {
            CHECK_CONTAINS(next->sample.callers[i].module->path, "stacks.exe");
            next->callers[i] = next->sample.callers[i].offset;
        }
    }
}

static void await_samples(size_t count) {
    for (int waited = 0; keep_samples(), kept_count < count && waited < PATIENCE_MS / 10; waited++) Sleep(1);
    CHECK_EQ(kept_count, count);
}

/* Walks `count` frames of this program from `first` on, after any kernel frames. */
static void walk(uint64_t stamp, uint32_t kernel_frames, uint32_t first, uint32_t count) {
    uint64_t addresses[192];
    memcpy(addresses, kernel_half, sizeof kernel_half);
    for (uint32_t i = 0; i < count; i++) addresses[kernel_frames + i] = frame(first + i);
    model_walk_stack(stamp, addresses, kernel_frames + count);
}

static void check_callers(uint64_t address, uint32_t first, uint32_t count, uint32_t is_cut) {
    const kept_sample *found = kept;
    while (found < kept + kept_count && address_of(&found->sample) != address) found++;
    if (!CHECK(found < kept + kept_count)) return;
    CHECK_EQ(found->sample.is_cut, is_cut);
    if (!CHECK_EQ(found->sample.caller_count, count)) return;
    for (uint32_t i = 0; i < count; i++) CHECK_EQ(found->callers[i] + program_base(), frame(first + i));
}

static void stacks_are_walked_only_on_request(void) {
    model_reset(NULL);
    tracer = start_with((pmctrace_config){.sample_hz = 1000});
    CHECK_EQ(model_get_report().logs_stacks, 0);
    CHECK_EQ(pmctrace_sample_stacks(tracer), 0);
    finish(tracer);
    start_walking(NULL);
    CHECK_EQ(model_get_report().logs_stacks, 1);
    CHECK_EQ(pmctrace_sample_stacks(tracer), 1);
    finish(tracer);
}

static void a_whole_stack_gives_the_callers_after_the_sampled_address(void) {
    start_walking(NULL);
    walk(model_sample(frame(0)), 0, 0, 4);
    walk(model_sample(IN_KERNEL), 2, 10, 3);
    await_samples(2);
    check_callers(frame(0), 1, 3, 0);
    check_callers(IN_KERNEL, 10, 3, 0);
    finish(tracer);
}

static void one_user_half_completes_every_sample_that_waits_for_it(void) {
    uint64_t stamp, first_stamp = 0;
    start_walking(NULL);
    for (uint32_t i = 0; i < 3; i++) {
        stamp = model_sample(IN_KERNEL + i);
        if (!i) first_stamp = stamp;
        walk(stamp, 2, 0, 0);
    }
    model_migrate(AWAY);
    walk(first_stamp, 0, 20, 5);
    stamp = model_sample(IN_KERNEL + 3);
    walk(stamp, 2, 0, 0);
    walk(stamp, 0, 40, 2);
    await_samples(4);
    for (uint32_t i = 0; i < 3; i++) check_callers(IN_KERNEL + i, 20, 5, 0);
    check_callers(IN_KERNEL + 3, 40, 2, 0);
    finish(tracer);
}

static void take_in_halves(uint64_t address, uint32_t kernels_cpu, uint32_t users_cpu, uint32_t first) {
    uint64_t stamp;
    model_migrate(kernels_cpu);
    stamp = model_sample(address);
    walk(stamp, 2, 0, 0);
    model_migrate(users_cpu);
    walk(stamp, 0, first, 3);
}

/* A later sample's user half, which arrives first, must not be taken for the late one. */
static void halves_on_two_cpus_may_arrive_in_either_order(void) {
    for (uint32_t late = HOME; late <= AWAY; late++) {
        start_walking(&calm_machine);
        model_delay_cpu(late, 100);
        take_in_halves(IN_KERNEL, HOME, AWAY, 20);
        take_in_halves(IN_KERNEL + 1, 3, 3, 40);
        await_samples(2);
        check_callers(IN_KERNEL, 20, 3, 0);
        check_callers(IN_KERNEL + 1, 40, 3, 0);
        finish(tracer);
    }
}

static void a_sample_whose_stack_never_comes_has_no_callers(void) {
    start_walking(NULL);
    model_sample(frame(0));
    walk(model_sample(frame(50)), 0, 50, 3);
    walk(model_sample(IN_KERNEL), 2, 0, 0);
    await_samples(3);
    check_callers(frame(0), 0, 0, 1);
    check_callers(frame(50), 51, 2, 0);
    check_callers(IN_KERNEL, 0, 0, 1);
    CHECK_EQ(totals_of(tracer).samples_lost, 0);
    finish(tracer);
}

/* The thread has been back in its own code since, so this stack is not the first sample's. */
static void a_missing_user_half_is_not_made_up_from_a_later_sample(void) {
    start_walking(NULL);
    walk(model_sample(IN_KERNEL), 2, 0, 0);
    walk(model_sample(frame(50)), 0, 50, 3);
    await_samples(2);
    check_callers(IN_KERNEL, 0, 0, 1);
    check_callers(frame(50), 51, 2, 0);
    finish(tracer);
}

/* A half covers only the samples from its own first one on. */
static void a_missing_user_half_is_not_made_up_from_a_later_system_call(void) {
    start_walking(NULL);
    walk(model_sample(IN_KERNEL), 2, 0, 0);
    take_in_halves(IN_KERNEL + 1, HOME, HOME, 20);
    await_samples(2);
    check_callers(IN_KERNEL, 0, 0, 1);
    check_callers(IN_KERNEL + 1, 20, 3, 0);
    finish(tracer);
}

/* The second sample comes after the half has been paired with the first. */
static void a_late_sample_still_gets_the_shared_half(void) {
    uint64_t first_stamp;
    start_walking(&calm_machine);
    model_delay_cpu(AWAY, 100);
    model_migrate(HOME);
    first_stamp = model_sample(IN_KERNEL);
    model_migrate(AWAY);
    model_sample(IN_KERNEL + 1);
    model_migrate(HOME);
    walk(first_stamp, 0, 20, 3);
    take_in_halves(IN_KERNEL + 2, HOME, HOME, 40);
    await_samples(3);
    check_callers(IN_KERNEL + 1, 20, 3, 0);
    finish(tracer);
}

static void stop_hands_out_the_samples_that_still_wait(void) {
    start_walking(NULL);
    walk(model_sample(IN_KERNEL), 2, 0, 0);
    pmctrace_stop(tracer);
    keep_samples();
    check_callers(IN_KERNEL, 0, 0, 1);
    finish(tracer);
}

static void a_stack_is_cut_at_the_limit_and_at_an_unknown_address(void) {
    uint64_t through_generated_code[] = {frame(200), frame(201), 0x1234, frame(202)};
    start_walking(NULL);
    walk(model_sample(frame(0)), 0, 0, 1 + PMCTRACE_MAX_CALLERS);
    walk(model_sample(frame(1)), 0, 1, 192);
    model_walk_stack(model_sample(frame(200)), through_generated_code, COUNT_OF(through_generated_code));
    await_samples(3);
    check_callers(frame(0), 1, PMCTRACE_MAX_CALLERS, 0);
    check_callers(frame(1), 2, PMCTRACE_MAX_CALLERS, 1);
    check_callers(frame(200), 201, 1, 1);
    finish(tracer);
}

static void no_sample_gets_another_calls_callers(void) {
    size_t with_callers = 0;
    start_walking(&(model_settings){ALL_DISORDER, .sample_in = 16});
    CHECK_ALL_EXACT(run_round(tracer, 4, 200, 1));
    pmctrace_stop(tracer);
    keep_samples();
    for (const kept_sample *one = kept; one < kept + kept_count; one++) {
        with_callers += one->sample.caller_count != 0;
        if (one->sample.caller_count)
            CHECK_EQ(one->callers[0] + program_base(), model_user_frame(address_of(&one->sample)));
    }
    CHECK(with_callers > kept_count / 2);
    finish(tracer);
}

typedef struct recorded_sample {
    uint64_t time, stamp, address; /* in the recording; in the model; made up, to tell the samples apart */
    uint32_t first_caller, caller_count;
} recorded_sample;

static recorded_sample recorded[100];
static uint32_t recorded_count, settled_count;

/* The recorded program's addresses are in no module here, so sample i's user frames become those from 100 * i on. */
static void replay_stack(const char *line) {
    uint32_t own = 0, kernel_frames = 0, user_frames = 0;
    while (own + 1 < recorded_count && recorded[own].time != number_in(line, 4, 10)) own++;
    for (const char *at = column(line, 5); at; at = strchr(at + 1, ',')) {
        if (strtoull(at + (*at == ','), NULL, 16) >> 63) kernel_frames = 2;
        else user_frames++;
    }
    walk(recorded[own].stamp, kernel_frames, 100 * own, user_frames);
    if (!user_frames) return;
    /* A kernel sample's true callers are the next user half. A sample in user mode shows that none will come. */
    for (uint32_t own_frame = !(recorded[own].address >> 63); settled_count < recorded_count; settled_count++) {
        if (own_frame && settled_count != own) continue;
        recorded[settled_count].first_caller = 100 * own + own_frame;
        recorded[settled_count].caller_count = user_frames - own_frame;
    }
}

static void replay_sample(const char *line) {
    uint64_t address = number_in(line, 5, 16) >> 63 ? IN_KERNEL + recorded_count : frame(100 * recorded_count);
    if (recorded_count == COUNT_OF(recorded)) abort();
    recorded[recorded_count++] = (recorded_sample){number_in(line, 0, 10), model_sample(address), address, 0, 0};
}

static void check_recorded_stacks(const char *name, uint32_t samples) {
    FILE *file = open_recording(name);
    char line[4096];
    if (!file) return;
    start_walking(&calm_machine);
    for (recorded_count = settled_count = 0; fgets(line, sizeof line, file);) {
        model_migrate((uint32_t)number_in(line, 1, 10));
        if (!strncmp(column(line, 2), "sample", 6)) replay_sample(line);
        else replay_stack(line);
    }
    fclose(file);
    await_samples(samples);
    for (const recorded_sample *one = recorded; one < recorded + recorded_count; one++)
        check_callers(one->address, one->first_caller, min(one->caller_count, PMCTRACE_MAX_CALLERS),
                      !one->caller_count || one->caller_count > PMCTRACE_MAX_CALLERS);
    finish(tracer);
}

static void real_stacks_of_a_64_bit_program(void) { check_recorded_stacks("win8_perfview_x64_stacks.tsv", 25); }
static void real_stacks_of_a_32_bit_program(void) { check_recorded_stacks("win8_perfview_wow64_stacks.tsv", 65); }

static void samples_go_on_when_stacks_are_refused_or_ignored(void) {
    for (model_answer answer = MODEL_REFUSES; answer <= MODEL_IGNORES; answer++) {
        start_walking(&(model_settings){.stack_walks = answer});
        if (answer == MODEL_REFUSES) {
            CHECK_CONTAINS(last_error.message, "stack");
            CHECK_EQ(pmctrace_sample_stacks(tracer), 0);
        }
        CHECK_EQ(pmctrace_sample_hz(tracer), 1000);
        model_sample(frame(0));
        await_samples(1);
        CHECK_EQ(kept[0].sample.caller_count, 0);
        finish(tracer);
    }
}

static void a_flood_of_stacks_that_never_come_is_counted_in_fixed_memory(void) {
    enum { TAKEN = 50000 };
    pmctrace_sample sample;
    uint64_t requests;
    start_walking(&(model_settings){.calm = 1, .pool_bytes = 1u << 30});
    requests = model_get_report().mapping_requests;
    for (int i = 0; i < TAKEN; i++) walk(model_sample(IN_KERNEL), 2, 0, 0);
    pmctrace_stop(tracer);
    CHECK_EQ(model_get_report().mapping_requests, requests);
    while (pmctrace_drain_samples(tracer, &sample, 1)) continue;
    CHECK_EQ(totals_of(tracer).samples + totals_of(tracer).samples_lost, TAKEN);
    finish(tracer);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(stacks_are_walked_only_on_request);
    RUN(a_whole_stack_gives_the_callers_after_the_sampled_address);
    RUN(one_user_half_completes_every_sample_that_waits_for_it);
    RUN(halves_on_two_cpus_may_arrive_in_either_order);
    RUN(a_sample_whose_stack_never_comes_has_no_callers);
    RUN(a_missing_user_half_is_not_made_up_from_a_later_sample);
    RUN(a_missing_user_half_is_not_made_up_from_a_later_system_call);
    RUN(a_late_sample_still_gets_the_shared_half);
    RUN(stop_hands_out_the_samples_that_still_wait);
    RUN(a_stack_is_cut_at_the_limit_and_at_an_unknown_address);
    RUN(no_sample_gets_another_calls_callers);
    RUN(real_stacks_of_a_64_bit_program);
    RUN(real_stacks_of_a_32_bit_program);
    RUN(samples_go_on_when_stacks_are_refused_or_ignored);
    RUN(a_flood_of_stacks_that_never_come_is_counted_in_fixed_memory);
    return check_finish();
}

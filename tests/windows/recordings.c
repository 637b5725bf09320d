/* Recordings from real Windows, in the folder that PMCTRACE_DATA names: counter listings, schedules and samples. */
#include "recorded.h"

enum { RECORDED_CPUS = 8, ACTORS = 8, MAX_ROWS = 60000, MAX_SPANS = 4000, MAX_RECORDED_ID = 16384 };

typedef struct actor { /* a real thread that plays a recorded one */
    HANDLE thread, cue, done;
    DWORD id;
    span spans[MAX_SPANS], *open[3];
    size_t begun, depth;
    enum { BEGIN, END, LEAVE_CPU, QUIT } order;
} actor;

static pmctrace *tracer;
static actor actors[ACTORS];
static model_row rows[MAX_ROWS];
static uint64_t row_ticks[MAX_ROWS];

/* ---- Counter listings ---- */

static void check_listing(const char *name, model_settings machine, const char *expected) {
    char sources[2048] = "", chosen[512] = "", line[256];
    FILE *file = open_recording(name);
    model_report report;
    if (!file) return;
    while (fgets(line, sizeof line, file)) {
        size_t used = strlen(sources);
        snprintf(sources + used, sizeof sources - used, "%u %.*s,", (unsigned)number_in(line, 0, 10),
                 (int)strcspn(column(line, 1), "\t"), column(line, 1));
    }
    fclose(file);
    machine.sources = sources;
    machine.general_counters = 4;
    tracer = start_on(&machine, NULL);
    report = model_get_report();
    for (uint32_t i = 0; i < report.counter_count; i++) {
        size_t used = strlen(chosen);
        if (report.counters[i].custom)
            snprintf(chosen + used, sizeof chosen - used, "r%x ", report.counters[i].event[0]);
        else snprintf(chosen + used, sizeof chosen - used, "%s ", report.counters[i].name);
    }
    CHECK_TEXT(chosen, expected);
    CHECK_ALL_EXACT(run_round(tracer, 2, 100, 1));
    finish(tracer);
    model_reset(NULL);
}

static void defaults_on_an_i5_7300u(void) {
    check_listing("pmcsources/intel_i5-7300u_win10.tsv", (model_settings){.build = 18362},
                  "TotalCycles InstructionRetired BranchInstructions BranchMispredictions ");
}

static void defaults_on_an_intel_with_32_cpus(void) {
    check_listing("pmcsources/intel_32cpu_xperf26100.tsv",
                  (model_settings){.identifier = "Intel64 Family 6 Model 183 Stepping 1", .cpus = 32, .build = 26100},
                  "UnhaltedCoreCyclesFixed InstructionsRetiredFixed BranchInstructions BranchMispredictions ");
}

static void defaults_on_a_zen_2(void) {
    model_settings machine = {.vendor = "AuthenticAMD", .identifier = "AMD64 Family 23 Model 113 Stepping 0"};
    check_listing("pmcsources/amd_zen2_2020_PARTIAL.tsv", machine,
                  "r76 TotalIssues BranchInstructions BranchMispredictions ");
    machine.custom_sources = MODEL_REFUSES;
    check_listing("pmcsources/amd_zen2_2020_PARTIAL.tsv", machine,
                  "TotalIssues BranchInstructions BranchMispredictions ");
}

static void defaults_on_an_arm(void) {
    model_settings machine = {.vendor = "ARM Limited", .identifier = "ARMv8 (64-bit) Family 8 Model D4B Revision 0"};
    check_listing("pmcsources/arm64_registry_extended_PARTIAL.tsv", machine, "r11 r8 ");
}

/* ---- Schedules ---- */

static size_t load_rows(const char *name) {
    FILE *file = open_recording(name);
    char line[256];
    size_t count = 0;
    while (file && count < MAX_ROWS && fgets(line, sizeof line, file)) {
        model_row *row = &rows[count];
        const char *comma = strchr(column(line, 9), ',');
        if (!strncmp(column(line, 2), "thread_end", 10)) continue;
        memset(row, 0, sizeof *row);
        row_ticks[count++] = number_in(line, 0, 10);
        row->cpu = (uint32_t)number_in(line, 1, 10);
        row->is_sample = *column(line, 2) == 's';
        row->old_id = (uint32_t)number_in(line, 6, 10);
        row->new_id = (uint32_t)number_in(line, 7, 10);
        row->address = number_in(line, 8, 16);
        row->has_readings = comma != NULL;
        row->readings[0] = number_in(line, 9, 10);
        row->readings[1] = comma ? strtoull(comma + 1, NULL, 10) : 0;
        if (row->cpu >= RECORDED_CPUS || row->old_id >= MAX_RECORDED_ID || row->new_id >= MAX_RECORDED_ID) abort();
    }
    if (file) fclose(file);
    return count;
}

static DWORD WINAPI act(void *argument) {
    actor *self = (actor *)argument;
    while (WaitForSingleObject(self->cue, INFINITE) == WAIT_OBJECT_0 && self->order != QUIT) {
        if (self->order == LEAVE_CPU) {
            model_block();
        } else if (self->order == END) {
            span_end(tracer, self->open[--self->depth]);
        } else {
            self->spans[self->begun] = span_begin(tracer, self->depth ? self->open[self->depth - 1] : NULL);
            self->open[self->depth++] = &self->spans[self->begun++];
        }
        SetEvent(self->done);
    }
    return 0;
}

static void direct(actor *player, int order) {
    player->order = order;
    SignalObjectAndWait(player->cue, order == QUIT ? player->thread : player->done, INFINITE, FALSE);
}

/* Starts an actor for each part, and gives the rows their ids. Every other thread is another process's. */
static void cast(const uint32_t *parts, size_t row_count) {
    static uint32_t ids[MAX_RECORDED_ID];
    for (uint32_t id = 1; id < MAX_RECORDED_ID; id++) ids[id] = MODEL_FOREIGN_ID + 0x10000 + id;
    for (size_t i = 0; i < ACTORS; i++) {
        actor *player = &actors[i];
        player->begun = player->depth = 0;
        player->cue = CreateEventW(NULL, FALSE, FALSE, NULL);
        player->done = CreateEventW(NULL, FALSE, FALSE, NULL);
        player->thread = spawn(act, player);
        player->id = GetThreadId(player->thread);
        if (parts[i]) ids[parts[i]] = player->id;
    }
    for (size_t i = 0; i < row_count; i++) {
        rows[i].old_id = ids[rows[i].old_id];
        rows[i].new_id = ids[rows[i].new_id];
    }
}

static void dismiss(void) {
    for (size_t i = 0; i < ACTORS; i++) {
        direct(&actors[i], QUIT);
        CloseHandle(actors[i].thread);
        CloseHandle(actors[i].cue);
        CloseHandle(actors[i].done);
    }
    finish(tracer);
}

static actor *actor_with(uint32_t id) {
    for (size_t i = 0; i < ACTORS; i++)
        if (actors[i].id == id) return &actors[i];
    return NULL;
}

/* Keeps the parts already given, and fills the rest with the threads that appear in most rows. */
static void choose_busiest(uint32_t *parts, size_t row_count) {
    static uint32_t appearances[MAX_RECORDED_ID];
    memset(appearances, 0, sizeof appearances);
    for (size_t i = 0; i < row_count; i++) appearances[rows[i].old_id] += rows[i].old_id != 0;
    for (size_t i = 0; i < ACTORS; i++) {
        for (uint32_t id = 1, given = parts[i]; id < MAX_RECORDED_ID && !given; id++)
            if (appearances[id] > appearances[parts[i]]) parts[i] = id;
        appearances[parts[i]] = 0;
    }
}

/* Each actor is inside a bracket throughout, and opens and closes more while the recording has it on a CPU. */
static void perform(size_t row_count, void (*after_tick)(size_t first, size_t end)) {
    uint32_t owners[RECORDED_CPUS] = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < ACTORS; i++) {
        direct(&actors[i], BEGIN);
        direct(&actors[i], LEAVE_CPU);
    }
    for (size_t first = 0, end = 0; first < row_count; first = end) {
        actor *player;
        for (; end < row_count && row_ticks[end] == row_ticks[first]; end++)
            if (!rows[end].is_sample) owners[rows[end].cpu] = rows[end].new_id;
        model_replay(rows + first, end - first);
        if (after_tick) after_tick(first, end);
        if (first / 2000 != end / 2000) CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
        player = actor_with(owners[rows[first].cpu]);
        if (!player || check_random(&seed) % 6 || player->begun == MAX_SPANS) continue;
        direct(player, player->depth == 1 || (player->depth == 2 && seed & 8) ? BEGIN : END);
    }
    for (size_t i = 0; i < ACTORS; i++) {
        while (actors[i].depth) direct(&actors[i], END);
        CHECK_ALL_EXACT(judge(tracer, actors[i].spans, actors[i].begun));
    }
}

static const model_settings stage = {
    .cpus = RECORDED_CPUS + 2, .scripted_cpus = RECORDED_CPUS, .clock_hz = 2143632, .late_in = 4};

static void a_real_schedule_is_exact(void) {
    uint32_t parts[ACTORS] = {52}; /* it moves between two CPUs within a tick */
    size_t count = load_rows("win7_i7-2720qm_switches.tsv");
    if (!count) return;
    CHECK_EQ(count, 29533);
    choose_busiest(parts, count);
    tracer = start_on(&stage, NULL);
    cast(parts, count);
    perform(count, NULL);
    CHECK(totals_of(tracer).results[PMCTRACE_OK] > 500);
    dismiss();
}

static uint64_t samples_expected, samples_drained, expected_digest, drained_digest;

static uint64_t digest(uint32_t thread_id, uint64_t address) {
    uint64_t state = address * 31 + thread_id;
    return check_random(&state);
}

static void drain_samples(void) {
    pmctrace_sample sample;
    while (pmctrace_drain_samples(tracer, &sample, 1)) {
        drained_digest += digest(sample.thread_id, address_of(&sample));
        samples_drained++;
    }
}

static void tally_samples(size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        if (!rows[i].is_sample || !actor_with(rows[i].old_id)) continue;
        int is_in_a_driver = rows[i].address >> 63 && rows[i].address - MODEL_KERNEL_BASE >= 0x5E9000;
        expected_digest += digest(rows[i].old_id, is_in_a_driver ? MODEL_KERNEL_BASE : rows[i].address); /* hidden */
        samples_expected++;
    }
    if (first / 500 != end / 500) drain_samples();
}

static void real_samples_reach_their_threads(void) {
    uint32_t parts[ACTORS] = {0};
    size_t count = load_rows("win7_i7-2720qm_switches_samples.tsv");
    if (!count) return;
    CHECK_EQ(count, 16279 + 39201);
    choose_busiest(parts, count);
    model_reset(&stage);
    tracer = start_with((pmctrace_config){.sample_hz = 1000});
    cast(parts, count);
    perform(count, tally_samples);
    drain_samples();
    CHECK(samples_expected > 1000);
    CHECK_EQ(samples_drained, samples_expected);
    CHECK_EQ(drained_digest, expected_digest);
    CHECK_EQ(totals_of(tracer).samples_lost, 0);
    dismiss();
}

static void real_kernel_samples_fall_in_their_drivers(void) {
    static const struct {
        const char *name;
        uint64_t samples;
    } expected[] = {
        {"ntoskrnl.exe", 36971}, {"igdkmd64.sys", 79}, {"intelppm.sys", 31}, {"win32k.sys", 25}, {"[kernel]", 0}};
    uint64_t found[COUNT_OF(expected)] = {0}, in_kernel = 0;
    size_t count = load_rows("win7_i7-2720qm_switches_samples.tsv");
    FILE *file = open_recording("win7_i7-2720qm_kernel_modules.tsv");
    pmctrace_sample sample;
    char line[256];
    if (!file) return;
    model_reset(&calm_machine);
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\r\n")] = 0;
        model_load_driver(number_in(line, 0, 16), number_in(line, 1, 16), column(line, 2));
    }
    fclose(file);
    tracer = start_with((pmctrace_config){.sample_hz = 1000});
    span_of_work(tracer, 0);
    for (size_t i = 0; i < count; i++)
        if (rows[i].is_sample && rows[i].address >> 63) model_sample(rows[i].address);
    pmctrace_stop(tracer);
    while (pmctrace_drain_samples(tracer, &sample, 1)) {
        in_kernel += sample.module && sample.module->is_kernel && sample.offset < 1 << 24;
        for (size_t i = 0; sample.module && i < COUNT_OF(expected); i++)
            found[i] += strstr(sample.module->path, expected[i].name) != NULL;
    }
    CHECK_EQ(in_kernel, 37169);
    for (size_t i = 0; i < COUNT_OF(expected); i++) CHECK_EQ(found[i], expected[i].samples);
    finish(tracer);
}

/* Thread 7904 has one time slice with counters at both ends. Thread 5912 has one that starts before they were attached. */
static void the_xperf_dump_gives_its_own_numbers(void) {
    static const uint32_t parts[ACTORS] = {7904, 5912};
    model_settings machine = {.cpus = RECORDED_CPUS + 3, .scripted_cpus = RECORDED_CPUS, .calm = 1};
    size_t count = load_rows("xperf_uiforetw_pmc.tsv");
    pmctrace_result with_slice, without;
    if (!count) return;
    tracer = start_on(&machine, "BranchInstructions,BranchMispredictions");
    cast(parts, count);
    for (int replayed = 0; replayed < 2; replayed++) {
        for (size_t i = 0; i < 2; i++) {
            direct(&actors[i], BEGIN);
            direct(&actors[i], LEAVE_CPU);
        }
        for (size_t i = 0; replayed && i < count; i++) {
            rows[i].is_bare = !rows[i].has_readings;
            model_replay(&rows[i], 1);
        }
        for (size_t i = 0; i < 2; i++) direct(&actors[i], END);
        CHECK_EQ(pmctrace_flush(tracer, PATIENCE_MS), PMCTRACE_OK);
    }
    without = result_of(tracer, actors[0].spans[0].ticket);
    with_slice = result_of(tracer, actors[0].spans[1].ticket);
    CHECK_ALL_EXACT(judge(tracer, actors[0].spans, 2));
    CHECK_EQ(with_slice.counters[0] - without.counters[0], 36020 - 34481);
    CHECK_EQ(with_slice.counters[1] - without.counters[1], 3267 - 3028);
    CHECK_LOST(tracer, &actors[1].spans[1]);
    dismiss();
}

/* ---- Raw records ---- */

static void check_raw_payload(const char *name, uint8_t opcode, int invalidates) {
    FILE *file = open_recording("raw_records.tsv");
    uint8_t payload[128];
    uint16_t size = 0;
    char line[512];
    span around;
    if (!file) return;
    while (!size && fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name)) != 0) continue;
        for (const char *hex = column(line, 1); hex[0] > ' ' && size < sizeof payload; hex += 2)
            payload[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    }
    fclose(file);
    CHECK(size > 0);
    tracer = start_on(&calm_machine, NULL);
    model_migrate(5);
    around = span_begin(tracer, NULL);
    model_inject(5, opcode, payload, size);
    span_end(tracer, &around);
    if (invalidates) CHECK_LOST(tracer, &around);
    else CHECK_EXACT(tracer, &around);
    settle(tracer);
    around = span_of_work(tracer, 1000);
    CHECK_EXACT(tracer, &around);
    finish(tracer);
}

static void real_records_of_other_counter_events(void) {
    check_raw_payload("pmcint", 47, 0);
    check_raw_payload("pmc_config", 48, 0);
    check_raw_payload("pmc_corruption", 49, 1);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(defaults_on_an_i5_7300u);
    RUN(defaults_on_an_intel_with_32_cpus);
    RUN(defaults_on_a_zen_2);
    RUN(defaults_on_an_arm);
    RUN(a_real_schedule_is_exact);
    RUN(real_samples_reach_their_threads);
    RUN(real_kernel_samples_fall_in_their_drivers);
    RUN(the_xperf_dump_gives_its_own_numbers);
    RUN(real_records_of_other_counter_events);
    return check_finish();
}

/* Each CPU's hardware counters. A call that moves them gives back what was truly counted, whatever they then read. */
#include "kernel.h"

typedef enum counter_kind { CYCLES, INSTRUCTIONS, BRANCHES, BRANCH_MISSES, RARE, QUIET } counter_kind;

static counter_kind kinds[MODEL_MAX_COUNTERS];
static int dead[MODEL_MAX_COUNTERS];
static uint64_t values[MODEL_MAX_CPUS][MODEL_MAX_COUNTERS];

/* By perf's code. Those of Intel, AMD and Arm do not clash here. Slots move as cycles do, and loads as branches. */
static counter_kind kind_of_code(uint64_t raw_code) {
    switch (raw_code) {
    case 0x3C:
    case 0x76:
    case 0x11:
    case 0x013C:
    case 0x01A4: return CYCLES;
    case 0xC0:
    case 0x08: return INSTRUCTIONS;
    case 0xC4:
    case 0xC2:
    case 0x21:
    case 0x0C:
    case 0x81D0:
    case 0x0129:
    case 0x0529: return BRANCHES;
    case 0xC5:
    case 0xC3:
    case 0x10: return BRANCH_MISSES;
    case 0x01EE: return QUIET;
    default: return RARE;
    }
}

static int is_raw(const model_source *source) { return source->custom || source->raw_code; }

static counter_kind kind_of(const model_source *source) {
    if (is_raw(source)) return kind_of_code(source->raw_code);
    if (strstr(source->name, "Mispredict")) return BRANCH_MISSES;
    if (strstr(source->name, "Branch")) return BRANCHES;
    if (strstr(source->name, "Cycles")) return CYCLES;
    return !strncmp(source->name, "Instruction", 11) || !strcmp(source->name, "TotalIssues") ? INSTRUCTIONS : RARE;
}

/* Windows defines both for AMD with event code 0, which counts nothing from family 0x17 on. */
static int is_dead_on_zen(const model_source *source) {
    if (strcmp(kernel.settings.vendor, "AuthenticAMD") != 0 || placement_cpu_number("Family ") < 0x17) return 0;
    return !strcmp(source->name, "DcacheMisses") || !strcmp(source->name, "CacheMisses");
}

static int is_stuck(uint32_t index) {
    const char *list = kernel.settings.stuck_sources, *name = kernel.report.counters[index].name;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        if (*list == '*' || (length == strlen(name) && !memcmp(list, name, length))) return 1;
        list += length + (list[length] == ',');
    }
    return 0;
}

static uint64_t width_mask(void) { return ~(uint64_t)0 >> (64 - kernel.settings.counter_bits); }

void counters_program(void) {
    for (uint32_t i = 0; i < kernel.report.counter_count; i++) {
        kinds[i] = kind_of(&kernel.report.counters[i]);
        dead[i] = is_dead_on_zen(&kernel.report.counters[i]);
        for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++)
            values[cpu][i] = is_stuck(i) || dead[i] ? 0 : kernel.settings.first_reading + kernel_below(100000);
    }
}

static int can_count(uint32_t cpu, uint32_t index) {
    return !dead[index] && (!kernel.report.counters[index].is_misplaced || placement_is_e_core(cpu));
}

/* The truth includes what a stuck or misplaced counter ought to have counted. */
static void count(uint32_t cpu, const uint64_t *by_kind, uint64_t *deltas) {
    for (uint32_t i = 0; i < kernel.report.counter_count; i++) {
        int stuck = is_stuck(i);
        deltas[i] = 0;
        if (kinds[i] == QUIET) continue;
        deltas[i] = by_kind[kinds[i]] + (kernel.settings.calm ? 0 : kernel_below(kinds[i] < BRANCH_MISSES ? 40 : 2));
        if (stuck && kinds[i] >= BRANCH_MISSES) deltas[i] = 0;
        if (!stuck && can_count(cpu, i)) values[cpu][i] += deltas[i];
    }
}

void counters_advance(uint32_t cpu, uint64_t ticks, uint64_t *deltas) {
    uint64_t ns = kernel.settings.calm ? 0 : model_ticks_to_ns(ticks), by_kind[RARE + 1];
    by_kind[CYCLES] = 60 + 3 * ns;
    by_kind[INSTRUCTIONS] = 40 + 4 * ns;
    by_kind[BRANCHES] = 8 + ns / 2;
    by_kind[BRANCH_MISSES] = ns / 200;
    by_kind[RARE] = ns / 500;
    count(cpu, by_kind, deltas);
}

void counters_work(uint32_t cpu, uint64_t instructions, uint64_t branch_misses, uint64_t *deltas) {
    uint64_t by_kind[RARE + 1];
    by_kind[CYCLES] = instructions / 2 + 15 * branch_misses;
    by_kind[INSTRUCTIONS] = instructions;
    by_kind[BRANCHES] = instructions / 5;
    by_kind[BRANCH_MISSES] = branch_misses;
    by_kind[RARE] = instructions / 1000;
    count(cpu, by_kind, deltas);
    clock_skip(by_kind[CYCLES] * kernel.settings.clock_hz / 3000000000u);
}

void counters_raw_work(uint32_t cpu, uint64_t raw_code, uint64_t amount, uint64_t *deltas) {
    int is_cycles = raw_code == 0x3C || raw_code == 0x76;
    for (uint32_t i = 0; i < kernel.report.counter_count; i++) {
        const model_source *source = &kernel.report.counters[i];
        int is_counted = is_raw(source) ? source->raw_code == raw_code : is_cycles && kinds[i] == CYCLES;
        deltas[i] = is_counted ? amount : 0;
        if (can_count(cpu, i)) values[cpu][i] += deltas[i];
    }
}

void counters_set(uint32_t cpu, const uint64_t *readings, uint64_t *deltas) {
    for (uint32_t i = 0; i < kernel.report.counter_count; i++) {
        deltas[i] = readings[i] - values[cpu][i];
        values[cpu][i] = readings[i];
    }
}

void counters_read(uint32_t cpu, kernel_event *event) {
    event->reading_count = kernel.session->counter_count;
    for (uint32_t i = 0; i < event->reading_count; i++) event->readings[i] = values[cpu][i] & width_mask();
}

/* By too little for the elapsed time to give it away. */
void counters_disturb(uint32_t cpu) {
    for (uint32_t i = 0; i < kernel.report.counter_count; i++) values[cpu][i] += 1 + kernel_below(50);
}

/* A restart from near zero, or from near the top, reads just like counting, and no consumer could tell. */
int counters_restart(void) {
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) {
        uint64_t value = values[cpu][0] & width_mask();
        if (value < 1000000 || value > width_mask() / 2) return 0;
    }
    for (uint32_t cpu = 0; cpu < kernel.settings.cpus; cpu++) memset(values[cpu], 0, sizeof values[cpu]);
    return 1;
}

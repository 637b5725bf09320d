/* Which hardware counter each source gets, and whether it can count there. Windows hands out the highest free one, and
   knows nothing of the events that Intel's P-cores count only on counters 0 to 3. */
#include "kernel.h"

enum { LOW_COUNTERS = 4, STALLS_L3_MISS = 0x60006A3 };

typedef struct core_design {
    uint8_t models[12];     /* of family 6 */
    uint32_t low_events[6]; /* beside the load events, D0 and D1 with any unit mask */
} core_design;

static const core_design p_cores[] = {
    /* Skylake */
    {{0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6, 0x55}, {STALLS_L3_MISS}},
    /* Ice Lake */
    {{0x7D, 0x7E, 0x6A, 0x6C, 0x8C, 0x8D, 0xA7}, {STALLS_L3_MISS, 0x0151, 0x0283, 0x0E08, 0x0E85}},
    /* Golden Cove */
    {{0x97, 0x9A, 0xB7, 0xBA, 0xBF, 0x8F, 0xCF, 0xAA, 0xAC, 0xB5, 0xAD, 0xAE},
     {STALLS_L3_MISS, 0xE124, 0xE424, 0x0E12, 0x0E11}},
    /* Lion Cove */
    {{0xC5, 0xC6, 0xBD, 0xCC, 0xD5, 0xE5}, {0}},
};

uint32_t placement_cpu_number(const char *label) {
    const char *found = strstr(kernel.settings.identifier, label);
    return found ? strtoul(found + strlen(label), NULL, 10) : UINT32_MAX;
}

int placement_is_e_core(uint32_t cpu) {
    const char *classes = kernel.settings.core_classes;
    if (!classes || cpu >= strlen(classes)) return 0;
    for (const char *other = classes; *other; other++)
        if (*other > classes[cpu]) return 1;
    return 0;
}

static int needs_a_low_counter(uint64_t raw_code) {
    int model = (int)placement_cpu_number("Model ");
    if (strcmp(kernel.settings.vendor, "GenuineIntel") != 0 || placement_cpu_number("Family ") != 6) return 0;
    for (const core_design *design = p_cores; design < p_cores + ARRAYSIZE(p_cores); design++) {
        if (!model || !memchr(design->models, model, sizeof design->models)) continue;
        for (const uint32_t *event = design->low_events; *event; event++)
            if (*event == raw_code) return 1;
        return (raw_code & 0xFE) == 0xD0;
    }
    return 0;
}

uint32_t placement_take(uint32_t *taken) {
    for (uint32_t counter = kernel.settings.general_counters; counter--;) {
        if ((*taken | kernel.settings.held_counters) >> counter & 1) continue;
        *taken |= 1u << counter;
        return counter;
    }
    return NO_COUNTER;
}

int placement_assign(model_source *source, uint32_t *taken) {
    uint32_t counter = strstr(source->name, "Fixed") ? 0 : placement_take(taken);
    source->is_misplaced = counter >= LOW_COUNTERS && needs_a_low_counter(source->raw_code);
    return counter != NO_COUNTER;
}

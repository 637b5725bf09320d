/* Machines that people have, as fields of model_settings. */
#ifndef MACHINES_H
#define MACHINES_H

#include "model.h"

#include <string.h>

/* Six P-cores with two threads each, and four E-cores. CPUID reports 6 general counters on both kinds. */
#define RAPTOR_LAKE                                                                                                    \
    .identifier = "Intel64 Family 6 Model 183 Stepping 1", .cpus = 16, .core_classes = "1111111111110000",             \
    .general_counters = 6, .build = 26200, .switch_size = 28, .counter_bits = 64
enum { RAPTOR_LAKE_E_CORE = 12 }; /* the first */

#define TIGER_LAKE .identifier = "Intel64 Family 6 Model 140 Stepping 1", .general_counters = 8

/* Windows 10 offers four of AMD's six counters, and lists no source for cycles. */
#define ZEN_3_ON_WINDOWS_10                                                                                            \
    .vendor = "AuthenticAMD", .identifier = "AMD64 Family 25 Model 33 Stepping 0", .cpus = 12, .general_counters = 4,  \
    .build = 19045,                                                                                                    \
    .sources = "0 Timer,2 TotalIssues,6 BranchInstructions,8 DcacheMisses,9 IcacheMisses,10 CacheMisses,"              \
               "11 BranchMispredictions"

/* No PMU, and room for CPUs that the host could add. */
#define VIRTUAL_MACHINE .sources = "0 Timer", .cpus = 4, .absent_cpus = 236

/* The machine whose name is in the text; with none, the model's usual one. */
static inline model_settings machine_named_in(const char *text) {
    static const struct {
        const char *name;
        model_settings settings;
    } machines[] = {{"raptor_lake", {RAPTOR_LAKE}},
                    {"tiger_lake", {TIGER_LAKE}},
                    {"zen_3", {ZEN_3_ON_WINDOWS_10}},
                    {"no_pmu", {VIRTUAL_MACHINE}}};
    for (size_t i = 0; text && i < sizeof machines / sizeof *machines; i++)
        if (strstr(text, machines[i].name)) return machines[i].settings;
    return (model_settings){.cpus = 8, .general_counters = 4};
}

#endif

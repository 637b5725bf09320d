/* Each way in which perf lets an event be typed, with the event that it means. */
#ifndef SPELLINGS_H
#define SPELLINGS_H

#include "mock_pmu.h"

enum { IN_USER = 1, IN_KERNEL = 2 };

typedef struct spelling {
    const char *text;
    uint32_t type;
    uint64_t config;
    int modes; /* 0 where the text leaves them to the tool */
    int is_amd;
} spelling;

typedef void spelling_visitor(const spelling *each);

/* Copies a list's next word, and returns what follows it; NULL at the end. */
static inline const char *next_word(const char *list, char word[32]) {
    int length = 0;
    return sscanf(list, "%31s%n", word, &length) == 1 ? list + length : NULL;
}

static inline void visit_generic_names(spelling_visitor *visit) {
    static const char *const names[2][10] = {
        {"cpu-cycles cycles", "instructions", "cache-references", "cache-misses", "branch-instructions branches",
         "branch-misses", "bus-cycles", "stalled-cycles-frontend idle-cycles-frontend",
         "stalled-cycles-backend idle-cycles-backend", "ref-cycles"},
        {"cpu-clock", "task-clock", "page-faults faults", "context-switches cs", "cpu-migrations migrations",
         "minor-faults", "major-faults", "alignment-faults", "emulation-faults", ""},
    };
    char word[32];
    for (uint32_t type = 0; type < COUNT(names); type++)
        for (uint64_t config = 0; config < COUNT(*names); config++)
            for (const char *rest = names[type][config]; (rest = next_word(rest, word)) != NULL;)
                visit(&(spelling){.text = word, .type = type, .config = config});
    visit(&(spelling){.text = "cgroup-switches", .type = PERF_TYPE_SOFTWARE, .config = 11});
}

static inline void visit_cache_name(spelling_visitor *visit, const char *const parts[3], uint64_t config) {
    char text[96];
    snprintf(text, sizeof text, "%s%s%s%s%s", parts[0], *parts[1] ? "-" : "", parts[1], *parts[2] ? "-" : "", parts[2]);
    visit(&(spelling){.text = text, .type = PERF_TYPE_HW_CACHE, .config = config});
}

/* Every event under the names that "perf list" prints, then every other word for each part. */
static inline void visit_cache_names(spelling_visitor *visit) {
    static const char *const caches[] = {"L1-dcache l1-d l1d L1-data",
                                         "L1-icache l1-i l1i L1-instruction",
                                         "LLC L2",
                                         "dTLB d-tlb Data-TLB",
                                         "iTLB i-tlb Instruction-TLB",
                                         "branch bpu btb bpc",
                                         "node"};
    static const char *const operations[] = {"load loads read", "store stores write",
                                             "prefetch prefetches speculative-read speculative-load"};
    static const char *const plurals[] = {"loads", "stores", "prefetches"};
    static const char *const results[] = {"refs Reference ops access", "misses miss"};
    char cache[32], word[32];
    for (uint64_t c = 0; c < COUNT(caches); c++) {
        const char *rest = next_word(caches[c], cache);
        for (uint64_t op = 0; op < COUNT(operations); op++) {
            if ((c == 1 && op == 1) || ((c == 4 || c == 5) && op)) continue;
            next_word(operations[op], word);
            visit_cache_name(visit, (const char *[]){cache, plurals[op], ""}, c | op << 8);
            visit_cache_name(visit, (const char *[]){cache, word, "misses"}, c | op << 8 | 1 << 16);
        }
        while ((rest = next_word(rest, cache)) != NULL)
            visit_cache_name(visit, (const char *[]){cache, "", "misses"}, c | 1 << 16);
    }
    for (uint64_t op = 0; op < COUNT(operations); op++)
        for (const char *rest = operations[op]; (rest = next_word(rest, word)) != NULL;)
            visit_cache_name(visit, (const char *[]){"l1d", word, ""}, op << 8);
    for (uint64_t result = 0; result < COUNT(results); result++)
        for (const char *rest = results[result]; (rest = next_word(rest, word)) != NULL;)
            visit_cache_name(visit, (const char *[]){"LLC", "store", word}, 0x102 | result << 16);
    visit_cache_name(visit, (const char *[]){"dTLB", "", ""}, 3);
}

static inline void visit_syntax(spelling_visitor *visit) {
    static const spelling forms[] = {
        {"r01c2", 4, 0x1c2, 0, 0},
        {"r1A8:k", 4, 0x1a8, IN_KERNEL, 0},
        {"r1000001a0", 4, 0x1000001a0, 0, 1},
        {"cycles:u", 0, 0, IN_USER, 0},
        {"cycles:k", 0, 0, IN_KERNEL, 0},
        {"cycles:uk", 0, 0, IN_USER | IN_KERNEL, 0},
        {"instructions:ku", 0, 1, IN_USER | IN_KERNEL, 0},
        {"cycles:upp", 0, 0, IN_USER, 0},
        {"LLC-load-misses:k", 3, 0x10002, IN_KERNEL, 0},
        {"faults:u", 1, 2, IN_USER, 0},
        {"{instructions}", 0, 1, 0, 0},
        {"{branches}:k", 0, 4, IN_KERNEL, 0},
        {"{branches:u}:k", 0, 4, IN_USER | IN_KERNEL, 0},
        {"cpu/event=0xd2,umask=0x04/", 4, 0x4d2, 0, 0},
        {"cpu/umask=4,event=210/u", 4, 0x4d2, IN_USER, 0},
        {"cpu/event=0xa3,umask=0x06,cmask=6,name=stalls/k", 4, 0x60006a3, IN_KERNEL, 0},
        {"cpu/event=0x0d,umask=1,cmask=1,edge/", 4, 0x104010d, 0, 0},
        {"cpu/event=0x0e,umask=0x01,cmask=1,inv=1,edge=0/", 4, 0x180010e, 0, 0},
        {"cpu/event=0x3c,any/", 4, 0x20003c, 0, 0},
        {"cpu/config=0x1234/", 4, 0x1234, 0, 0},
        {"cpu/r1a8/", 4, 0x1a8, 0, 0},
        {"cpu/r0x1a8/", 4, 0x1a8, 0, 0},
        {"{cpu/event=0xc0,umask=1/}:u", 4, 0x1c0, IN_USER, 0},
        {"cpu/event=0x1a0,umask=0x1e,cmask=6,inv/u", 4, 0x106801ea0, IN_USER, 1},
    };
    for (size_t i = 0; i < COUNT(forms); i++) visit(&forms[i]);
}

static inline void check_meaning(const spelling *each, const struct perf_event_attr *attr) {
    int failures = check_state.failures;
    CHECK_EQ(attr->type, each->type);
    CHECK_EQ(attr->config, each->config);
    if (each->modes) CHECK_EQ((attr->exclude_user ? 0 : IN_USER) | (attr->exclude_kernel ? 0 : IN_KERNEL), each->modes);
    if (check_state.failures > failures) printf("    typed: %s\n", each->text);
}

#endif

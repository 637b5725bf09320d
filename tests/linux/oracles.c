/* The names of spellings.h and the codes of cores.h, against what perf and libpfm4 make of them. Neither needs a PMU. */
#include "spellings.h"
#include "cores.h"
#include <perfmon/pfmlib.h>

static char output[1 << 20];

/* Runs ask_perf.sh, whose path run.sh gives, and keeps what it prints. */
static void ask_perf(const char *question, const char *machine, const char *argument) {
    const char *script = getenv("ASK_PERF");
    int ends[2];
    size_t size = 0;
    pid_t child;
    REQUIRE(script && pipe(ends) == 0 && (child = fork()) >= 0);
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl(script, script, question, machine, argument, NULL);
        _exit(127);
    }
    close(ends[1]);
    for (ssize_t more; (more = read(ends[0], output + size, sizeof output - 1 - size)) > 0;) size += (size_t)more;
    output[size] = 0;
    close(ends[0]);
    waitpid(child, NULL, 0);
}

/* The number after a key in the line that starts there; 0 if there is none, as perf leaves zeros out. */
static uint64_t field_of(const char *line, const char *key) {
    const char *found = strstr(line, key);
    return found && found < strchrnul(line, '\n') ? strtoull(found + strlen(key), NULL, 0) : 0;
}

static void check_with_perf_stat(const spelling *each) {
    struct perf_event_attr attr = {0};
    ask_perf("parse", each->is_amd ? "amd" : "intel", each->text);
    if (!CHECK_CONTAINS(output, " size ")) printf("    typed: %s\n", each->text);
    attr.type = (uint32_t)field_of(output, " type ");
    attr.config = field_of(output, " config ");
    attr.exclude_user = field_of(output, " exclude_user ") != 0;
    attr.exclude_kernel = field_of(output, " exclude_kernel ") != 0;
    check_meaning(each, &attr);
}

static void perf_agrees_on_generic_names(void) { visit_generic_names(check_with_perf_stat); }
static void perf_agrees_on_cache_names(void) { visit_cache_names(check_with_perf_stat); }
static void perf_agrees_on_modifiers_braces_and_the_pmu_form(void) { visit_syntax(check_with_perf_stat); }

/* ---- Codes. A look-up takes an event and one mask or "", and gives 0 for what it does not know. ---- */

typedef uint64_t look_up(const char *pmu, const char *event, const char *mask);

static uint64_t look_up_in_perf(const char *pmu, const char *event, const char *mask) {
    char start[160];
    const char *line;
    uint64_t number;
    snprintf(start, sizeof start, "\n%s%s%s %s/", event, *mask ? "." : "", mask, pmu);
    if (!(line = strstr(output, start))) return 0;
    number = field_of(++line, "event=");
    return (number & 0xFF) | number >> 8 << 32 | field_of(line, "umask=") << 8 | field_of(line, "edge=") << 18 |
           field_of(line, "cmask=") << 24;
}

static uint64_t look_up_in_libpfm(const char *pmu, const char *event, const char *mask) {
    char name[160];
    uint64_t codes[4];
    pfm_pmu_encode_arg_t request = {.codes = codes, .count = COUNT(codes), .size = sizeof request};
    snprintf(name, sizeof name, "%s::%s%s%s", pmu, event, *mask ? ":" : "", mask);
    if (pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_NONE, &request) != PFM_SUCCESS) return 0;
    codes[0] &= ~UINT64_C(0x530000); /* the bits that enable it and choose its modes */
    /* libpfm4 4.13 leaves the event's byte out of this one, where perf and Intel's files have it. */
    return !strcmp(mask, "backend_bound_slots") ? codes[0] | 0xa4 : codes[0];
}

static uint64_t code_of(const core_event *self, look_up *oracle, const char *pmu) {
    char names[512], *next_name = names, *name;
    uint64_t code = 0;
    snprintf(names, sizeof names, "%s", self->names);
    while (!code && (name = strsep(&next_name, " ")) != NULL) {
        const char *event = strsep(&name, ".");
        do code |= oracle(pmu, event, name ? strsep(&name, ".") : "");
        while (name);
    }
    return code;
}

/* A later version may know more than `least` of them. */
static void check_codes(const core *self, look_up *oracle, const char *pmu, size_t least) {
    size_t known = 0;
    for (const core_event *each = self->events; each->code; each++) {
        uint64_t code = code_of(each, oracle, pmu);
        known += code != 0;
        if (code && !CHECK_EQ(code, each->code)) printf("    %s: %s\n", pmu, each->names);
    }
    if (!CHECK_RANGE(known, least, COUNT(self->events))) printf("    %s, from %s on\n", pmu, self->events->names);
}

static void perf_agrees_on_every_code_that_it_knows(void) {
    static const struct {
        const char *cpuid, *pmu;
        const core *core;
        size_t least;
    } cases[] = {
        {"GenuineIntel-6-9E-1", "cpu", &skylake, 8},        {"GenuineIntel-6-55-4", "cpu", &skylake, 8},
        {"GenuineIntel-6-7E-1", "cpu", &ice_lake, 9},       {"GenuineIntel-6-8C-1", "cpu", &ice_lake, 9},
        {"GenuineIntel-6-8F-1", "cpu", &golden_cove, 9},    {"GenuineIntel-6-97-1", "cpu_core", &golden_cove, 9},
        {"GenuineIntel-6-97-1", "cpu_atom", &gracemont, 5}, {"GenuineIntel-6-AA-1", "cpu_core", &golden_cove, 2},
        {"GenuineIntel-6-AA-1", "cpu_atom", &crestmont, 5}, {"AuthenticAMD-23-31-0", "cpu", &zen2, 4},
        {"AuthenticAMD-25-21-0", "cpu", &zen3, 4},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ask_perf("list",
                 strcmp(cases[i].pmu, "cpu") ? "hybrid"
                 : cases[i].cpuid[0] == 'A'  ? "amd"
                                             : "intel",
                 cases[i].cpuid);
        check_codes(cases[i].core, look_up_in_perf, cases[i].pmu, cases[i].least);
    }
}

static void libpfm4_agrees_on_every_code_that_it_knows(void) {
    static const struct {
        const char *pmu;
        const core *core;
        size_t least;
    } cases[] = {
        {"skl", &skylake, 8},
        {"skx", &skylake, 8},
        {"clx", &skylake, 8},
        {"icl", &ice_lake, 10},
        {"icx", &ice_lake, 10},
        {"spr", &golden_cove, 9},
        {"amd64_fam17h_zen2", &zen2, 3},
        {"amd64_fam19h_zen3", &zen3, 1},
        {"amd64_fam19h_zen4", &zen4, 8},
    };
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    REQUIRE(pfm_initialize() == PFM_SUCCESS);
    for (size_t i = 0; i < COUNT(cases); i++)
        check_codes(cases[i].core, look_up_in_libpfm, cases[i].pmu, cases[i].least);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(perf_agrees_on_generic_names);
    RUN(perf_agrees_on_cache_names);
    RUN(perf_agrees_on_modifiers_braces_and_the_pmu_form);
    RUN(perf_agrees_on_every_code_that_it_knows);
    RUN(libpfm4_agrees_on_every_code_that_it_knows);
    return check_finish();
}

/* The same code runs twice and takes very different times. A timer says so; the counters say why.
   Over sorted and shuffled data the difference is mispredicted branches. A machine that cannot count those shows
   page faults instead, over reused and fresh memory. */
#include "support/flags.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum { VALUES = 1 << 22, PAGES = 4096 };

static pmctrace_ticket count_large(pmctrace *tracer, const char *label, const uint8_t *values) {
    volatile uint32_t large = 0; /* or the compiler would do without the branch */
    pmctrace_bracket bracket = pmctrace_begin(tracer, label);
    for (size_t i = 0; i < VALUES; i++)
        if (values[i] >= 128) large = large + 1;
    return pmctrace_end(tracer, bracket);
}

static void compare_branches(pmctrace *tracer, pmctrace_ticket tickets[2]) {
    static uint8_t values[VALUES];
    printf("Counting the large ones among %d values:\n", VALUES);
    for (size_t i = 0; i < VALUES; i++) values[i] = (uint8_t)(i / (VALUES / 256));
    tickets[0] = count_large(tracer, "sorted", values);

    uint64_t random = 1;
    for (size_t i = VALUES - 1; i > 0; i--) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        size_t other = (size_t)(random >> 33) % (i + 1);
        uint8_t value = values[i];
        values[i] = values[other];
        values[other] = value;
    }
    tickets[1] = count_large(tracer, "shuffled", values);
}

static pmctrace_ticket touch_pages(pmctrace *tracer, const char *label, volatile char *memory, size_t page_size) {
    pmctrace_bracket bracket = pmctrace_begin(tracer, label);
    for (size_t i = 0; i < PAGES; i++) memory[i * page_size] = 1;
    return pmctrace_end(tracer, bracket);
}

static void compare_memory(pmctrace *tracer, pmctrace_ticket tickets[2]) {
    size_t page_size = os_page_size();
    char *memory = os_map(PAGES * page_size);
    printf("Writing one byte to each of %d pages:\n", PAGES);
    tickets[0] = touch_pages(tracer, "fresh", memory, page_size);
    tickets[1] = touch_pages(tracer, "reused", memory, page_size);
    os_unmap(memory, PAGES * page_size);
}

/* Returns whether there were counts to print. */
static int print_row(pmctrace *tracer, pmctrace_ticket ticket) {
    pmctrace_result result;
    if (pmctrace_wait(tracer, ticket, PMCTRACE_FOREVER, &result) != PMCTRACE_OK) {
        char why[512];
        printf("No counts. %s\n", pmctrace_explain(&result, why, sizeof why));
        return 0;
    }
    printf("%-10s %10.3f", result.label, (double)result.wall_ns / 1e6);
    for (uint32_t i = 0; i < result.counter_count; i++) printf(" %15llu", (unsigned long long)result.counters[i]);
    printf("\n");
    return 1;
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "cycles,instructions,branches,branch-misses | branches,branch-misses | page-faults | none";
    const flag flags[] = {
        {"--counters", "SETS", "what to count, such as \"instructions,cache-misses | none\"", .text = &config.counters},
    };
    flags_parse("compare", flags, sizeof flags / sizeof *flags, argc, argv);

    pmctrace_error error;
    pmctrace *tracer = pmctrace_start(&config, &error);
    if (error.message[0]) fprintf(stderr, "%s\n\n", error.message);
    if (!tracer) return 1;

    pmctrace_ticket tickets[2];
    if (pmctrace_counter_index(tracer, "page-faults") >= 0) compare_memory(tracer, tickets);
    else compare_branches(tracer, tickets);

    printf("%21s", "ms");
    for (uint32_t i = 0; pmctrace_counter_name(tracer, i); i++) printf(" %15s", pmctrace_counter_name(tracer, i));
    printf("\n");
    int printed = print_row(tracer, tickets[0]);
    printed += print_row(tracer, tickets[1]);
    pmctrace_free(tracer);
    return printed != 2;
}

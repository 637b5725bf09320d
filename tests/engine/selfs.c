/* selfs CAPTURE: for wall time and for the first counter, prints the sum over the outermost results, the sum of the
   summary's selfs, and how many of its rows have no known self. */
#include "pmctrace.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_ROWS = 512 };

static pmctrace_row rows[MAX_ROWS];

static void print_sums(uint64_t total, size_t row_count, int of_counter) {
    uint64_t selfs = 0, unknown = 0;
    for (size_t i = 0; i < row_count && i < MAX_ROWS; i++) {
        const pmctrace_stats *stats = of_counter ? &rows[i].counters[0] : &rows[i].wall_ns;
        selfs += stats->self;
        unknown += stats->self_unknown != 0;
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", total, selfs, unknown);
}

int main(int argc, char **argv) {
    pmctrace_reader *reader = pmctrace_reader_open(argv[argc - 1], NULL);
    const pmctrace_capture_info *info = pmctrace_reader_info(reader);
    pmctrace_summary *summary = pmctrace_summary_create_with(info->counter_names, info->counter_count, MAX_ROWS);
    uint64_t wall_ns = 0, counted = 0;
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);) {
        pmctrace_summary_add(summary, block.results, block.result_count);
        for (size_t i = 0; i < block.result_count; i++) {
            const pmctrace_result *result = &block.results[i];
            if (result->status == PMCTRACE_OK && !result->parent_id)
                wall_ns += result->wall_ns, counted += result->counters[0];
        }
    }
    pmctrace_summary_finish(summary);
    size_t row_count = pmctrace_summary_rows(summary, rows, MAX_ROWS);
    print_sums(wall_ns, row_count, 0);
    print_sums(counted, row_count, 1);
    pmctrace_summary_free(summary);
    return !reader || pmctrace_reader_close(reader, NULL) != PMCTRACE_OK;
}

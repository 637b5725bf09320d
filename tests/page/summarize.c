/* summarize FILE: prints the rows of a capture's summary, with their verdicts and shares, between tabs. */
#include "pmctrace.h"

#include <stdio.h>

enum { MAX_ROWS = 512 };

int main(int argc, char **argv) {
    static pmctrace_row rows[MAX_ROWS];
    pmctrace_reader *reader = argc == 2 ? pmctrace_reader_open(argv[1], NULL) : NULL;
    if (!reader) return 2;
    const pmctrace_capture_info *info = pmctrace_reader_info(reader);
    pmctrace_summary *summary = pmctrace_summary_create_with(info->counter_names, info->counter_count, MAX_ROWS);
    for (pmctrace_block block; pmctrace_reader_next(reader, &block);)
        pmctrace_summary_add(summary, block.results, block.result_count);
    pmctrace_summary_finish(summary);

    size_t count = pmctrace_summary_rows(summary, rows, MAX_ROWS);
    for (size_t i = 0; i < count && i < MAX_ROWS; i++) {
        const pmctrace_row *row = &rows[i];
        printf("%s\t%s\t%s", row->label, row->verdict ? row->verdict : "", row->advice ? row->advice : "");
        for (size_t share = 0; share < PMCTRACE_MAX_SHARES; share++) printf("\t%.17g", row->shares[share]);
        putchar('\n');
    }
    pmctrace_summary_free(summary);
    return pmctrace_reader_close(reader, NULL) != PMCTRACE_OK;
}

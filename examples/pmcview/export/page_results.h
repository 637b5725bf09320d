/* The page's tables of results, their selfs and the tree's nodes, for page/data/calls.js and tree.js. */
#ifndef PMCVIEW_PAGE_RESULTS_H
#define PMCVIEW_PAGE_RESULTS_H

#include "../base/output.h"
#include "../figures/nodes.h"

typedef struct page_sums { /* of the OK results in one node or with one label */
    uint64_t calls, inside, wall_ns, cpu_ns;
} page_sums;

typedef struct page_rows {
    frames frames;
    results table;
    nodes nodes;
    uint32_t count;         /* of the page's rows */
    size_t sample_count;    /* of the samples that pass the filter */
    ARRAY(uint32_t) places; /* for each row of the table, its row in the page, or NOT_FOUND if the filter drops it */
    uint32_t *file_ends;    /* for each file, the row of the table after its last; 0 if it has none */
    page_sums *of_node;     /* page_write_results adds them up */
} page_rows;

/* The part of a file's time that the page shows. */
period page_span(const input *in, uint32_t file);
/* Ends the program if more results pass the filter than a page can hold. */
void page_rows_load(page_rows *out, input *in, const options *opts);
void page_write_results(output *out, page_rows *rows);
void page_rows_free(page_rows *rows);

#endif

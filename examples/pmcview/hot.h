/* Hot spots: the samples taken while a label was open on their thread. */
#ifndef PMCVIEW_HOT_H
#define PMCVIEW_HOT_H

#include "output.h"
#include "symbols.h"

typedef struct hot_row {
    const site *site; /* of a function or a line, its hottest */
    uint64_t samples;
} hot_row;

typedef ARRAY(hot_row) hot_rows; /* hottest first */

typedef struct hot_table {
    const char *label;
    uint64_t samples;   /* each once, however many brackets of the label were open */
    hot_rows functions; /* all the unnamed code of a module is one row */
    hot_rows lines;     /* only where known */
    hot_rows addresses;
} hot_table;

typedef struct hot_spots {
    ARRAY(hot_table) tables; /* of the labels that have samples */
    site_list sites;
    symbols symbols;
} hot_spots;

/* For every label, or for one, which must then have samples. */
void hot_build(hot_spots *out, input *in, const options *opts, const char *only_label);
/* Prints the first table. */
void hot_print(const hot_spots *hot, uint32_t top, output *out);
void hot_free(hot_spots *hot);

#endif

/* A header row, then one row a result. A value that is not known is an empty field. */
#ifndef PMCVIEW_CSV_H
#define PMCVIEW_CSV_H

#include "input.h"
#include "output.h"

void csv_write(output *out, input *in);

/* For other tables: the end of a header row, and a field after its comma. */
void csv_write_counter_names(output *out, const input *in);
void csv_write_number(output *out, int is_known, uint64_t value);

#endif

/* A header row, then one row a result. A value that is not known is an empty field. If any result is not OK,
   two more columns come last, for its cause and remedy. */
#ifndef PMCVIEW_CSV_H
#define PMCVIEW_CSV_H

#include "../base/output.h"
#include "../capture/input.h"

void csv_write(output *out, input *in);

/* For other tables: these write a comma before each field. */
void csv_write_counter_names(output *out, const input *in);
void csv_write_number(output *out, int is_known, uint64_t value);

#endif

/* A header row, then one row a result. A value that is not known is an empty field. */
#ifndef PMCVIEW_CSV_H
#define PMCVIEW_CSV_H

#include "input.h"
#include "output.h"

void csv_write(output *out, input *in);

#endif

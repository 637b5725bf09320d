/* --json: a comparison and its verdict, for CI. README.md lists the fields. */
#ifndef PMCVIEW_COMPARE_JSON_H
#define PMCVIEW_COMPARE_JSON_H

#include "../base/output.h"
#include "../compare/compare.h"

void compare_write_json(output *out, const comparison *c, const input *in, const input *baseline);

#endif

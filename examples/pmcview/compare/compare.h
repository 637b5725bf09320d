/* Compares a run with a baseline. README.md has the rules. */
#ifndef PMCVIEW_COMPARE_H
#define PMCVIEW_COMPARE_H

#include "../base/output.h"
#include "comparison.h"

/* The rows borrow their texts from the inputs. */
void compare_build(comparison *out, input *in, input *baseline, const options *opts);
const char *verdict_name(verdict v);
void compare_free(comparison *c);

#endif

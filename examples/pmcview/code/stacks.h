/* The distinct call stacks among some samples. Linux follows frame pointers, which skip a caller or run wild at a
   function that keeps none, so each step is checked against the unwind tables, and a stack is cut at the first that
   cannot be trusted. Windows unwinds by those tables itself. */
#ifndef PMCVIEW_STACKS_H
#define PMCVIEW_STACKS_H

#include "symbols.h"

#define STACK_CUT_NAME "(stack cut)"
#define TAIL_CALLS_CAUSE                                                                                               \
    "(tail calls) stands where functions that end in a call may have left no trace; to keep them, build with "         \
    "-fno-optimize-sibling-calls."

typedef struct call_stack {
    uint32_t *sites; /* innermost first: the sampled address, then its callers */
    uint32_t depth;
    uint32_t entry; /* once resolved: the place of the innermost site in user mode; 1 in the kernel or a wait, else 0 */
    int is_cut;     /* it went on, but nothing is known of the rest */
    int has_gap;    /* one of its sites stands for tail calls that are not known */
    int hides_callers;                  /* one of its sites stands for functions that keep no frame */
    uint64_t samples;                   /* the caller counts these; a stack with none is skipped */
    uint64_t blocked_ns;                /* and, for waits, their time */
    const char *cut_cause, *cut_remedy; /* once resolved: words to follow "cut in MODULE,", and a sentence; or NULL */
} call_stack;

typedef struct stack_set { /* empty when zeroed */
    ARRAY(call_stack) stacks;
    site_list sites;
    symbols symbols;
    int has_callers; /* once resolved: some file was captured with sample_stacks; if not, no stack is cut */
    key_set stack_numbers, site_numbers;
} stack_set;

/* The place in set->stacks of the sample's stack, which is added if it is new. */
uint32_t stacks_number(stack_set *set, const sample *s);
/* The same for where a thread waited. The innermost site then stands for the wait itself. */
uint32_t stacks_number_wait(stack_set *set, const caller *callers, uint32_t count, int is_cut);
/* Whether some of its callers may be missing. */
static inline int stack_is_incomplete(const call_stack *s) { return s->is_cut || s->has_gap || s->hides_callers; }
/* Cuts the stacks, names their sites, and adds notes on both to set->symbols. Call it once, after the last sample. */
void stacks_resolve(stack_set *set, const input *in, const word_list *binary_folders);
void stacks_free(stack_set *set);

#endif

/* What a file's marks say of the file itself: which were lost, and what a flight recorder kept. */
#ifndef PMCVIEW_MARK_FACTS_H
#define PMCVIEW_MARK_FACTS_H

#include "periods.h"
#include "record.h"

typedef enum mark_kind { MARK_FRAME, MARK_PLOT, MARK_MESSAGE, MARK_KINDS } mark_kind;

typedef struct saved_hitch {
    period time;
    uint64_t number;   /* its frame's; for a bracket that is its tag, which may be 0 for none */
    int is_unfinished; /* it still went on when the capture was saved */
} saved_hitch;

typedef struct mark_facts { /* empty when zeroed */
    uint64_t count[MARK_KINDS], lost[MARK_KINDS];
    periods lost_in[MARK_KINDS]; /* not joined */
    ARRAY(saved_hitch) hitches;

    int is_saved;           /* by a flight recorder; only then is the rest set */
    period kept;            /* the time of which it holds everything */
    uint64_t seconds_asked; /* if the memory held fewer; else 0 */
    uint32_t unsaved_hitches;
} mark_facts;

void mark_facts_see(mark_facts *facts, const thread_event *e);
/* The hitch that began then and had not ended, or NULL. */
const saved_hitch *mark_facts_find_hang(const mark_facts *facts, uint64_t start_ns);
/* Why such marks are lost, and the remedy. */
const char *mark_facts_loss_text(mark_kind kind);
/* Adds a line for each kind that was lost, with the remedy. */
void mark_facts_describe_gaps(const mark_facts *facts, const char *path, text_list *notes);
/* Adds what a flight recorder's capture holds; nothing for any other. */
void mark_facts_describe_save(const mark_facts *facts, const char *path, text_list *notes);
/* Leaves it empty. */
void mark_facts_free(mark_facts *facts);

#endif

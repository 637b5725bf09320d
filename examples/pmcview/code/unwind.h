/* Reads an ELF file's .eh_frame, to tell whether the frame pointer leads to the caller at an address. */
#ifndef PMCVIEW_UNWIND_H
#define PMCVIEW_UNWIND_H

#include "binary.h"

typedef enum frame_state {
    FRAME_UNLISTED,  /* the table has nothing that can be understood for this address */
    FRAME_KEPT,      /* the frame pointer leads to this function's return address */
    FRAME_ELSEWHERE, /* the function has a frame, but not here: a prologue, an epilogue or an early exit */
    FRAME_OMITTED,   /* the function has no frame */
    FRAME_OUTERMOST  /* the function has no caller */
} frame_state;

typedef struct unwind_entry {
    extent code;
    size_t offset; /* in the table */
} unwind_entry;

typedef struct unwind_table {
    const binary *binary;
    uint8_t *bytes;
    ARRAY(unwind_entry) entries; /* by start */
} unwind_table;

void unwind_read(unwind_table *out, const binary *b);
frame_state unwind_frame_at(const unwind_table *table, uint64_t address);
/* Whether the bytes before the address can be a call. */
int unwind_follows_call(const binary *b, uint64_t return_address);
/* Where the call that returns to this address went, or 0 if that is not written in the instruction. */
uint64_t unwind_call_target(const binary *b, uint64_t return_address);
void unwind_free(unwind_table *table);

#endif

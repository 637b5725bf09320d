/* Finds a time or a frame in a capture by bisection, reading only a few of its blocks. */
#ifndef PMCVIEW_SEEK_H
#define PMCVIEW_SEEK_H

#include "periods.h"

typedef struct seeker {
    FILE *file;
    uint64_t size;
    uint64_t position;      /* of the next byte that a reader gets */
    uint64_t start_unix_ns; /* a block with another one belongs to another recording */
    period time;            /* from about the first thing in the capture to the last */
} seeker;

/* Returns 0, with nothing to close, if the capture can only be read in order: if its format has no times in its blocks,
   or it is several captures joined together. */
int seeker_open(seeker *s, const char *path, uint64_t size);
/* A byte before which nothing began or ended at that time or later. */
uint64_t seeker_find_time(seeker *s, uint64_t time_ns);
/* A time that holds that frame, by marks, or by the tags of brackets labelled "frame". Returns 0 unless the numbers
   rise through the capture. */
int seeker_find_frame(seeker *s, uint64_t number, period *time);
void seeker_close(seeker *s);

#endif

/* Which zone a thread was in, at a moment or for most of a period. One pass over the input answers any number of such
   questions, and keeps no results. */
#ifndef PMCVIEW_ZONE_PATHS_H
#define PMCVIEW_ZONE_PATHS_H

#include "../capture/input.h"

/* A path is a number that stands for a zone's label with the labels around it, or one of these. */
#define NO_ZONE NOT_FOUND
#define ZONE_NOT_KNOWN (NOT_FOUND - 1) /* results were lost there, or a zone was on a fiber that got suspended */

typedef struct path_step {
    uint32_t label;
    uint32_t inner; /* the rest of the path, or NO_ZONE */
} path_step;

typedef struct zone_paths { /* empty when zeroed */
    ARRAY(path_step) steps; /* by path */
    key_set numbers;
} zone_paths;

typedef struct whereabouts { /* set the first three fields, and zero the rest */
    uint64_t from_ns, to_ns; /* the same, to ask about a moment */
    uint32_t thread;
    uint32_t path;    /* the answer: the zones that were open then, or for more than half of the period */
    int passes_tags;  /* the innermost result at a moment passes --tag */
    uint64_t zone_id; /* of the innermost result at a moment; else 0 */
} whereabouts;

/* Answers the questions, which may be in any order. Reads the input once, whatever the filter. */
void zone_paths_find(zone_paths *paths, input *in, whereabouts *questions, size_t count);
/* The innermost label, or NOT_FOUND. */
uint32_t zone_paths_label(const zone_paths *paths, uint32_t path);
/* To free: "mix > decode", shortened and safe for a terminal. It is "" for NO_ZONE and ZONE_NOT_KNOWN. */
char *zone_paths_text(const zone_paths *paths, const input *in, uint32_t path);
void zone_paths_free(zone_paths *paths);

#endif

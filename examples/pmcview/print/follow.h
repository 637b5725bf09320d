/* --follow: the tree of a capture that is being written. Each byte is summed once, however long it runs. */
#ifndef PMCVIEW_FOLLOW_H
#define PMCVIEW_FOLLOW_H

#include "../capture/input.h"

/* Waits for the file, starts over if it is written anew, and returns once it is complete. Opens and closes `in`. */
void follow(input *in, const options *opts);

#endif

/* The file of --dump: the raw events of the doctor's checks, and the results that the library made of them. It is
   text, so that anybody can see what they are about to share. tests/replay reads it.

       pmctrace events 1
       session TICKS_PER_SECOND OPENED STOPPED MARKERS_WRITTEN LOSSES CPU_LIMIT COUNTER_COUNT IS_CUT
       machine DESCRIPTION
       KIND CPU TIME FLAGS OPCODE SIZE ... COUNTER...        for each event, as it arrived
       origin TIME                                           of the results' clock, to within a few ticks
       result THREAD STATUS START_NS WALL_NS CPU_NS SWITCHES [NAME COUNT]...      in drain's order
       end

   All from "session" to the results may come again. events.h explains the fields. KIND is switch, enter, exit, marker,
   corruption or loss. After SIZE, a switch has its new and old thread; a marker has its thread, the ticks that it took
   to arrive, and its payload in hex; a corruption event has its payload. TIME and each COUNTER are the difference from
   the last on that CPU.

   Of other programs it holds only when they made system calls and were switched, and the counters then. It has no
   names, process ids, addresses or return values, and their threads have made-up odd numbers. 0 is the idle thread. */
#ifndef DUMP_H
#define DUMP_H

#include "events.h"

#include <stdio.h>

#define DUMP_NAME "pmctrace events"
#define DUMP_FIRST_LINE DUMP_NAME " 1"
#define DUMP_KIND_NAMES "switch", "enter", "exit", "marker", "corruption", "loss"

/* The caller checks the stream for errors when it closes it. */
void dump_begin(FILE *file);
/* The tracer has stopped, and this drains it. It is NULL if it failed to start. */
void dump_session(FILE *file, const event_log *log, pmctrace *tracer, uint64_t origin);
void dump_end(FILE *file);

#endif /* DUMP_H */

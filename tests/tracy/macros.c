/* Every C macro, built as C and as C++. Each comment that starts with "=" is a line that dump.c must print. */
#include "tracy/TracyC.h"

#include <string.h>

static void zones(void) {
    TracyCZone(a, 1);                    /* = zone 0 zones */
    TracyCZoneN(b, "n", 1);              /* = zone 1 n */
    TracyCZoneC(c, 0xFF0000, 1);         /* = zone 2 zones */
    TracyCZoneNC(d, "nc", 0xFF0000, 1);  /* = zone 3 nc */
    TracyCZoneS(e, 8, 1);                /* = zone 4 zones */
    TracyCZoneNS(f, "ns", 8, 1);         /* = zone 5 ns */
    TracyCZoneCS(g, 0xFF0000, 8, 1);     /* = zone 6 zones */
    TracyCZoneNCS(h, "ncs", 0xFF, 0, 1); /* = zone 7 ncs */
    TracyCZoneEnd(h);
    TracyCZoneEnd(g);
    TracyCZoneEnd(f);
    TracyCZoneEnd(e);
    TracyCZoneEnd(d);
    TracyCZoneEnd(c);
    TracyCZoneEnd(b);
    TracyCZoneEnd(a);
}

static void inactive_zone(void) {
    TracyCZoneNCS(off, "inactive", 0xFF, 8, 0);
    TracyCZoneName(off, "inactive", 8);
    TracyCZoneText(off, "inactive", 8);
    TracyCZoneTextF(off, "%s", "inactive");
    TracyCZoneValue(off, 1);
    TracyCZoneEnd(off);
}

static void about_zones(void) {
    TracyCZone(outer, 1); /* = zone 0 abc tag=7 */
    TracyCZone(inner, 1); /* = zone 1 job 5 tag=18446744073709551615 */
    TracyCZoneName(outer, "abcdef", 3);
    TracyCZoneNameF(inner, "job %d", 5);
    TracyCZoneText(outer, "uvwxyz", 3);  /* = message abc: uvw */
    TracyCZoneTextF(inner, "%.1f", 2.5); /* = message job 5: 2.5 */
    TracyCZoneValue(outer, 6);
    TracyCZoneValue(outer, 7);
    TracyCZoneValue(inner, UINT64_MAX);
    TracyCZoneColor(inner, 0xFF);
    /* clang-format off */
    TracyCZoneEnd(inner) TracyCZoneEnd(outer)
    /* clang-format on */
}

#ifdef TRACY_ENABLE
static TracyCZoneCtx begin_elsewhere(const char *name) {
    TracyCZone(zone, 1);
    TracyCZoneName(zone, name, strlen(name));
    return zone;
}

static void stored_zones(void) {
    const TracyCZoneCtx first = begin_elsewhere("first");   /* = zone 0 first tag=3 overlaps */
    const TracyCZoneCtx second = begin_elsewhere("second"); /* = zone 0 second overlaps */
    TracyCZoneCtx copy = first;
    TracyCZoneValue(copy, first.active ? 3 : 0);
    TracyCZoneEnd(first);
    TracyCZoneEnd(second);
}
#endif

static void frames_and_plots(void) {
    TracyCFrameMark; /* = frame 0 */
    TracyCFrameMark; /* = frame 1 */
    TracyCFrameMarkNamed("tick");
    TracyCFrameMarkNamed("tick"); /* = plot tick (ms) a time */
    TracyCFrameMarkStart("audio");
    TracyCFrameMarkEnd("audio"); /* = plot audio (ms) a time */
    TracyCFrameMarkEnd("audio");
    TracyCFrameImage("pixels", 4, 4, 0, 0);
    TracyCPlot("double", 1.5);   /* = plot double 1.5 */
    TracyCPlotF("float", 0.25F); /* = plot float 0.25 */
    TracyCPlotI("integer", -3);  /* = plot integer -3 */
    TracyCPlotConfig("double", TracyPlotFormatMemory, 0, 1, 0);
}

static void messages(void) {
    TracyCMessage("plain!", 5);          /* = message plain */
    TracyCMessageC("c!", 1, 0xFF);       /* = message c */
    TracyCMessageS("s!", 1, 8);          /* = message s */
    TracyCMessageCS("cs!", 2, 0xFF, 8);  /* = message cs */
    TracyCMessageL("100%s");             /* = message 100%s */
    TracyCMessageLC("lc", 0xFF);         /* = message lc */
    TracyCMessageLS("ls", 8);            /* = message ls */
    TracyCMessageLCS("lcs", 0xFF, 8);    /* = message lcs */
    TracyCAppInfo("version 1, beta", 9); /* = message version 1 */
}

static void fibers(void) {
#ifdef TRACY_ENABLE
    const char *fiber = "fiber";
#endif
    TracyCFiberEnter(fiber);
    TracyCZoneN(job, "job", 1); /* = zone 0 job tag=9 suspended */
    TracyCZoneValue(job, 9);
    TracyCFiberLeave;
    TracyCZoneN(between, "between", 1); /* = zone 0 between */
    TracyCZoneEnd(between);
    TracyCFiberEnter(fiber);
    TracyCZoneEnd(job);
    TracyCFiberLeave;
}

/* Nothing here waits, so the lock makes no zone. macros.cpp has the threads for one that does. */
static void free_lock(void) {
#ifdef TRACY_ENABLE
    TracyCLockCtx lock;
#endif
    TracyCZoneN(around, "around a lock", 1); /* = zone 0 around a lock */
    TracyCLockAnnounce(lock);
    TracyCLockCustomName(lock, "free", 4);
    for (int i = 0; i < 2; i++) { /* as a recursive mutex is */
        TracyCLockBeforeLock(lock);
        TracyCLockAfterLock(lock);
    }
    TracyCLockMark(lock);
    TracyCLockAfterTryLock(lock, 1);
    for (int i = 0; i < 3; i++) {
        TracyCLockAfterUnlock(lock);
    }
    TracyCLockTerminate(lock);
    TracyCZoneEnd(around);
}

static void memory(void) {
    TracyCAlloc("block", 6);
    TracyCAllocS("block", 6, 8);
    TracyCAllocN("block", 6, "pool");
    TracyCAllocNS("block", 6, 8, "pool");
    TracyCFree("block");
    TracyCFreeS("block", 8);
    TracyCFreeN("block", "pool");
    TracyCFreeNS("block", 8, "pool");
    TracyCMemoryDiscard("pool");
    TracyCMemoryDiscardS("pool", 8);
}

int main(void) {
    TracyCSetThreadName("named in C"); /* = thread named in C */
    zones();
    inactive_zone();
    about_zones();
#ifdef TRACY_ENABLE
    stored_zones();
#endif
    frames_and_plots();
    messages();
    fibers();
    free_lock();
    memory();
    TracyCPlotI("connected", TracyCIsConnected + TracyCIsStarted); /* = plot connected 2 */
    return 0;
}

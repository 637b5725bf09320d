/* What a bracket is set beside on Linux: perf events used by hand, and PAPI if it is installed. */
#ifndef PEERS_H
#define PEERS_H

#include "bench.h"
#include "pmctrace.h"
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef WITH_PAPI
#include <papi.h>
#endif

/* A group as the library opens one. The first descriptor is the leader's, and is -1 if the kernel refused. */
static inline void open_group(int *group, uint32_t type, const uint64_t *configs, size_t count, int kernel_mode) {
    for (size_t i = 0; i < count; i++) {
        struct perf_event_attr attr = {.size = sizeof attr, .type = type, .config = configs[i], .exclude_hv = 1};
        attr.exclude_kernel = !kernel_mode;
        attr.pinned = attr.disabled = i == 0;
        attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        group[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, i ? group[0] : -1, 0);
    }
    ioctl(group[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
}

typedef struct peer {
    int events;
    long long values[2];
    const char *absent; /* why there is no PAPI to compare with */
} peer;

#ifdef WITH_PAPI
/* The second name may be NULL. */
static inline peer peer_open(const char *first, const char *second) {
    peer self = {PAPI_NULL, {0, 0}, NULL};
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&self.events) != PAPI_OK ||
        PAPI_add_named_event(self.events, first) != PAPI_OK ||
        (second && PAPI_add_named_event(self.events, second) != PAPI_OK))
        self.absent = "PAPI cannot count these events here";
    return self;
}

static inline void peer_close(peer *self) {
    PAPI_cleanup_eventset(self->events);
    PAPI_destroy_eventset(&self->events);
}

static inline int peer_start(peer *self) { return PAPI_start(self->events) == PAPI_OK; }
static inline int peer_read(peer *self) { return PAPI_read(self->events, self->values) == PAPI_OK; }
static inline int peer_stop(peer *self) { return PAPI_stop(self->events, self->values) == PAPI_OK; }
#else
static inline peer peer_open(const char *first, const char *second) {
    (void)first, (void)second;
    return (peer){0, {0, 0}, "PAPI is not installed (libpapi-dev)"};
}

static inline void peer_close(peer *self) { (void)self; }
static inline int peer_start(peer *self) { return !self->absent; }
static inline int peer_read(peer *self) { return !self->absent; }
static inline int peer_stop(peer *self) { return !self->absent; }
#endif

#endif

/* With no counters, the recorder takes most zones straight from their rings, and the rest by way of drain. Each thread
   notes what it pushes, and the capture must hold just that. */
#include "host.h"

enum { THREADS = 3, RING_SIZE = 4096, BURST = 3000, BURSTS = 8, ZONES = BURST * BURSTS, MAX_DEPTH = 40 };

typedef struct time_range {
    uint64_t from_ns, until_ns;
} time_range;

typedef struct zone {
    const char *label;
    uint64_t tag, items;
    uint64_t id; /* as the capture has it */
    time_range start, end;
    uint32_t depth;
    struct zone *parent;
} zone;

typedef struct pusher {
    zone zones[ZONES], *ended[ZONES];
    size_t begun_count, ended_count, read_count;
    uint64_t parent_ids[ZONES]; /* as the capture has them, in the order of `ended` */
    uint64_t seed;
    DWORD thread_id;
} pusher;

static pusher pushers[THREADS];
static pmctrace *tracer;
static file_path path;

static zone *push(pusher *self, zone *parent, uint64_t dice) {
    static const char *const labels[] = {"physics", "render", "audio", "caf\xC3\xA9", "script"};
    zone *opened = &self->zones[self->begun_count++];
    char copy[16];
    *opened = (zone){.label = labels[dice % COUNT_OF(labels)], .parent = parent};
    opened->depth = parent ? parent->depth + 1 : 0;
    snprintf(copy, sizeof copy, "%s", opened->label);
    opened->start.from_ns = pmctrace_now_ns(tracer);
    pmctrace_push(dice % 7 ? opened->label : copy);
    opened->start.until_ns = pmctrace_now_ns(tracer);
    return opened;
}

static zone *pop(pusher *self, zone *open, uint64_t dice) {
    if (dice % 31 == 0) open->tag = dice;
    if (dice % 37 == 0) open->items = dice % 3 + 1;
    open->end.from_ns = pmctrace_now_ns(tracer);
    if (open->tag || open->items) pmctrace_pop_with(open->tag, open->items);
    else pmctrace_pop();
    open->end.until_ns = pmctrace_now_ns(tracer);
    self->ended[self->ended_count++] = open;
    return open->parent;
}

static size_t results_in_file(DWORD thread_id) {
    pmctrace_reader *reader = pmctrace_reader_open(path.utf8, NULL);
    pmctrace_block block;
    size_t count = 0;
    while (pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count; i++)
            count += block.results[i].thread_id == thread_id && block.results[i].status == PMCTRACE_OK;
    pmctrace_reader_close(reader, NULL);
    return count;
}

/* It waits for the recorder after each burst, so its ring wraps and never overflows. Every other burst goes deep. */
static DWORD WINAPI push_bursts(void *argument) {
    pusher *self = (pusher *)argument;
    self->thread_id = GetCurrentThreadId();
    for (size_t burst = 1; burst <= BURSTS; burst++) {
        uint32_t deepest = burst % 2 ? 4 : MAX_DEPTH;
        zone *top = NULL;
        while (self->ended_count < burst * BURST) {
            uint64_t dice = check_random(&self->seed);
            int may_push = self->begun_count < burst * BURST && (!top || top->depth < deepest);
            top = !top || (may_push && dice % 2) ? push(self, top, dice >> 8) : pop(self, top, dice >> 8);
        }
        for (int waited = 0; results_in_file(self->thread_id) < self->ended_count; waited++, Sleep(10))
            if (waited == PATIENCE_MS / 100) return 0;
    }
    return 0;
}

static int check_result(const pmctrace_result *result) {
    pusher *self = pushers;
    zone *truth;
    if (result->cause == PMCTRACE_CAUSE_STILL_OPEN) return 1;
    while (self < pushers + THREADS && self->thread_id != result->thread_id) self++;
    if (!CHECK_EQ(result->status, PMCTRACE_OK) || !CHECK(self < pushers + THREADS)) return 0;
    if (!CHECK(self->read_count < self->ended_count)) return 0;
    self->parent_ids[self->read_count] = result->parent_id;
    truth = self->ended[self->read_count++];
    truth->id = result->id;
    return CHECK_TEXT(result->label, truth->label) && CHECK_EQ(result->depth, truth->depth) &&
           CHECK_EQ(result->tag, truth->tag) && CHECK_EQ(result->items, truth->items) &&
           CHECK_RANGE(result->start_ns, truth->start.from_ns, truth->start.until_ns) &&
           CHECK_RANGE(result->start_ns + result->wall_ns, truth->end.from_ns, truth->end.until_ns) &&
           CHECK_EQ(result->has_cpu_time, 0) && CHECK_EQ(result->flags, 0);
}

static void check_ids(const pusher *self) {
    CHECK_EQ(self->read_count, ZONES);
    for (size_t i = 0; i < self->read_count && !check_state.failures; i++) {
        const zone *parent = self->ended[i]->parent;
        CHECK_EQ(self->parent_ids[i], parent ? parent->id : 0);
        CHECK(self->zones[i].id > (i ? self->zones[i - 1].id : 0));
    }
}

static void every_zone_reads_back_as_it_was_pushed(void) {
    HANDLE threads[THREADS];
    pmctrace_reader *reader;
    pmctrace_block block;
    model_reset(NULL);
    tracer = pmctrace_record(&(pmctrace_config){.counters = "none", .ring_size = RING_SIZE}, path.utf8, NULL);
    for (size_t i = 0; i < THREADS; i++) {
        pushers[i].seed = i + 1;
        threads[i] = spawn(push_bursts, &pushers[i]);
    }
    for (size_t i = 0; i < THREADS; i++) join(threads[i]);
    CHECK_EQ(model_get_report().starts, 0);
    finish(tracer);
    reader = pmctrace_reader_open(path.utf8, NULL);
    while (!check_state.failures && pmctrace_reader_next(reader, &block))
        for (size_t i = 0; i < block.result_count && check_result(&block.results[i]); i++) continue;
    CHECK_EQ(pmctrace_reader_close(reader, NULL), PMCTRACE_OK);
    for (size_t i = 0; i < THREADS; i++) check_ids(&pushers[i]);
    DeleteFileW(path.wide);
}

int main(int argc, char **argv) {
    path = beside_program("plain.pmc");
    check_start(argc, argv);
    RUN(every_zone_reads_back_as_it_was_pushed);
    return check_finish();
}

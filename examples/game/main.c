/* A game's frame loop, with worker threads and nested brackets. The recorder takes every result into a capture, on a
   thread of its own, so nothing in a frame waits for a result or for the file.
   Now and then a frame loads terrain; the counters show why that frame is slow. */
#include "../support/flags.h"
#include "world.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum { WORKERS = 3, FRAMES_IN_FLIGHT = 1024, OVERLAY_ROWS = 64 };

static pmctrace *tracer;
static uint32_t frame; /* the main thread changes it only while the workers wait */

/* Most code needs no more than this: push and pop take no tracer, and leave no handle to keep. */
#define MEASURE(label, call)                                                                                           \
    do {                                                                                                               \
        pmctrace_push(label);                                                                                          \
        call;                                                                                                          \
        pmctrace_pop();                                                                                                \
    } while (0)

/* pop_with adds the frame's number, and how many things the call handled. */
#define MEASURE_ITEMS(label, call)                                                                                     \
    do {                                                                                                               \
        pmctrace_push(label);                                                                                          \
        pmctrace_pop_with(frame, call);                                                                                \
    } while (0)

static uint32_t update_ai(zone *z) {
    if (zone_needs_route(z, frame)) MEASURE("find_route", zone_find_route(z));
    return zone_steer(z);
}

static uint32_t update_physics(zone *z) {
    uint32_t bodies;
    MEASURE("integrate", bodies = zone_integrate(z));
    MEASURE("broad_phase", zone_find_pairs(z));
    MEASURE("narrow_phase", zone_resolve_pairs(z));
    return bodies;
}

static uint32_t update_zone(zone *z) {
    uint32_t entities = zone_spawn(z, frame);
    MEASURE_ITEMS("ai", update_ai(z));
    MEASURE_ITEMS("physics", update_physics(z));
    MEASURE_ITEMS("animation", zone_animate(z));
    MEASURE_ITEMS("particles", zone_move_particles(z, frame));
    MEASURE_ITEMS("cull", zone_cull(z, frame));
    return entities;
}

/* A bracket counts its own thread only, so each worker brackets its share, and the tag ties it to the frame. */
static struct worker {
    os_thread thread;
    os_semaphore go;
    uint32_t entities;
} workers[WORKERS];
static os_semaphore worker_done;
static int quitting;

static void run_worker(void *argument) {
    struct worker *worker = argument;
    int index = (int)(worker - workers);
    char name[32];
    snprintf(name, sizeof name, "worker %d", index + 1);
    pmctrace_name_thread(tracer, name);

    for (os_semaphore_wait(&worker->go); !quitting; os_semaphore_wait(&worker->go)) {
        pmctrace_push("simulate");
        worker->entities = 0;
        for (int i = index; i < ZONES; i += WORKERS) {
            pmctrace_push("zone");
            uint32_t entities = update_zone(world_zone(i));
            pmctrace_pop_with(frame, entities);
            worker->entities += entities;
        }
        pmctrace_pop_with(frame, worker->entities);
        os_semaphore_post(&worker_done);
    }
}

static uint32_t wait_for_workers(void) {
    uint32_t entities = 0;
    for (int i = 0; i < WORKERS; i++) os_semaphore_wait(&worker_done);
    for (int i = 0; i < WORKERS; i++) entities += workers[i].entities;
    return entities;
}

static void render(void) {
    MEASURE("sort_draws", world_sort_draws());
    MEASURE("submit_draws", world_submit_draws());
}

/* begin and end mix freely with push and pop, and give a ticket for the result. */
static pmctrace_ticket run_frame(void) {
    pmctrace_bracket whole = pmctrace_begin(tracer, "frame");
    if (world_needs_terrain(frame)) MEASURE("load_terrain", world_load_terrain());

    pmctrace_push("wait_for_workers");
    for (int i = 0; i < WORKERS; i++) os_semaphore_post(&workers[i].go);
    uint32_t entities = wait_for_workers();
    pmctrace_pop();

    MEASURE("render", render());
    MEASURE("audio", world_mix_audio());
    return pmctrace_end_with(tracer, whole, frame, entities);
}

static pmctrace_ticket frame_tickets[FRAMES_IN_FLIGHT];
static uint32_t oldest_frame; /* whose result has not come yet */
static pmctrace_result slowest_frame;
static int publishes;

/* A result that the program itself wants is there by its ticket, whether or not the recorder has taken it. */
static void poll_frames(void) {
    if (frame - oldest_frame > FRAMES_IN_FLIGHT) oldest_frame = frame - FRAMES_IN_FLIGHT;
    for (; oldest_frame < frame; oldest_frame++) {
        pmctrace_result result;
        pmctrace_status status = pmctrace_poll(tracer, frame_tickets[oldest_frame % FRAMES_IN_FLIGHT], &result);
        if (status == PMCTRACE_PENDING) return; /* ask again next frame */
        if (status == PMCTRACE_OK && result.wall_ns > slowest_frame.wall_ns) slowest_frame = result;
        if (publishes) pmctrace_publish(tracer, &result, 1);
    }
}

/* What a game would draw over the picture. */
static void print_overlay(void) {
    static pmctrace_row rows[OVERLAY_ROWS];
    size_t count = pmctrace_recorded_rows(tracer, rows, OVERLAY_ROWS);
    if (count) printf("%8s %8s %10s %10s  in the latest second\n", "calls", "not OK", "median us", "max us");
    for (const pmctrace_row *row = rows; row < rows + count && row < rows + OVERLAY_ROWS; row++) {
        printf("%8llu %8llu ", (unsigned long long)row->calls, (unsigned long long)row->not_ok);
        if (row->calls) printf("%10.1f %10.1f", (double)row->wall_ns.median / 1e3, (double)row->wall_ns.max / 1e3);
        else printf("%10s %10s", "", "");
        printf("  %*s%s\n", 2 * (int)row->depth, "", row->label);
    }
}

/* The overlay shows a whole second, and a short run ends before its first. */
static void wait_for_overlay(void) {
    for (int i = 0; i < 300 && !pmctrace_recorded_rows(tracer, NULL, 0); i++) os_sleep_ms(10);
}

/* No gap should pass unseen, even when there is no capture to show it. */
static void print_gaps(void) {
    pmctrace_totals totals;
    pmctrace_get_totals(tracer, &totals);
    for (int status = PMCTRACE_OK + 1; status < PMCTRACE_OFF; status++)
        if (totals.results[status])
            printf("%llu results were %s.\n", (unsigned long long)totals.results[status],
                   pmctrace_status_name((pmctrace_status)status));
}

static void print_slowest_frame(void) {
    if (!slowest_frame.wall_ns) return;
    printf("The slowest was frame %llu: %.2f ms", (unsigned long long)slowest_frame.tag,
           (double)slowest_frame.wall_ns / 1e6);
    for (uint32_t i = 0; i < slowest_frame.counter_count; i++)
        printf(", %llu %s", (unsigned long long)slowest_frame.counters[i], pmctrace_counter_name(tracer, i));
    printf(" on the main thread.\n");
}

int main(int argc, char **argv) {
    pmctrace_config config = PMCTRACE_CONFIG_INIT;
    config.counters = "cycles,instructions,branches,branch-misses | instructions,branches,branch-misses |"
                      "cycles,instructions | task-clock,page-faults | none";
    uint32_t frames = 300;
    const char *path = NULL;
    int keeps_stacks = 0;
    const flag flags[] = {
        {"--frames", "N", "how many to run (300)", .number = &frames, .least = 1, .most = 1000000000},
        {"--capture", "FILE", "write every result there, for pmcview", .text = &path},
        {"--counters", "SETS", "what to count, such as \"instructions,cache-misses | none\"", .text = &config.counters},
        {"--sample", "HZ", "sample too, for pmcview --hot", .number = &config.sample_hz, .least = 10, .most = 8000},
        {"--stacks", NULL, "sample with callers, for pmcview --folded and the flame graph", .given = &keeps_stacks},
#ifdef _WIN32
        {"--publish", NULL, "write each frame's result as an ETW event, for WPA and PerfView", .given = &publishes},
#endif
    };
    flags_parse("game", flags, sizeof flags / sizeof *flags, argc, argv);
    config.sample_stacks = (uint32_t)keeps_stacks;
    if (keeps_stacks && !config.sample_hz) config.sample_hz = 1000;

    /* Every call takes a NULL tracer, so a game that ships would just play on. This one is here to be measured. */
    pmctrace_error error;
    tracer = pmctrace_record(&config, path, &error);
    if (error.message[0]) fprintf(stderr, "%s\n", error.message);
    if (!tracer) return 1;
    pmctrace_name_thread(tracer, "main");
    if (!path)
        pmctrace_recorded_rows(tracer, NULL, 0); /* the recorder builds the overlay's rows from the first request on */

    world_create();
    os_semaphore_init(&worker_done);
    for (int i = 0; i < WORKERS; i++) {
        os_semaphore_init(&workers[i].go);
        os_thread_start(&workers[i].thread, run_worker, &workers[i]);
    }
    for (frame = 0; frame < frames; frame++) {
        poll_frames();
        frame_tickets[frame % FRAMES_IN_FLIGHT] = run_frame();
    }
    quitting = 1;
    for (int i = 0; i < WORKERS; i++) os_semaphore_post(&workers[i].go);
    for (int i = 0; i < WORKERS; i++) os_thread_join(&workers[i].thread);

    if (!path) wait_for_overlay();

    /* A return from main would complete the capture too, but could not tell of a full disk. */
    int failed = pmctrace_finish(tracer, &error) != PMCTRACE_OK;
    if (failed) fprintf(stderr, "%s\n", error.message);
    poll_frames();
    if (!path) print_overlay();
    printf("\nRan %u frames, with checksum %08x.\n", (unsigned)frames, (unsigned)world_checksum());
    print_slowest_frame();
    print_gaps();
    if (!path) printf("To see every frame and counter, run this with --capture FILE, and give that file to pmcview.\n");
    pmctrace_free(tracer);
    return failed;
}

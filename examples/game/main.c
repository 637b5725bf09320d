/* A game's frame loop, with worker threads and nested brackets. Nothing in a frame waits for a result: they are
   picked up frames later, by ticket for the frame itself, and by drain for the summary and the capture.
   Now and then a frame loads terrain; the counters show why that frame is slow. */
#include "../support/flags.h"
#include "world.h"

#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

enum { WORKERS = 3, FRAMES_IN_FLIGHT = 1024, BATCH = 256 };

static pmctrace *tracer;
static uint32_t frame; /* the main thread changes it only while the workers wait */

/* Brackets a call that returns how many things it handled. */
#define MEASURE(label, call)                                                                                           \
    do {                                                                                                               \
        pmctrace_bracket measured = pmctrace_begin(tracer, label);                                                     \
        pmctrace_end_with(tracer, measured, frame, call);                                                              \
    } while (0)

static uint32_t update_ai(zone *z) {
    if (zone_needs_route(z, frame)) MEASURE("find_route", zone_find_route(z));
    return zone_steer(z);
}

static uint32_t update_physics(zone *z) {
    pmctrace_bracket integrate = pmctrace_begin(tracer, "integrate");
    uint32_t bodies = zone_integrate(z);
    pmctrace_end_with(tracer, integrate, frame, bodies);
    MEASURE("broad_phase", zone_find_pairs(z));
    MEASURE("narrow_phase", zone_resolve_pairs(z));
    return bodies;
}

static uint32_t update_zone(zone *z) {
    uint32_t entities = zone_spawn(z, frame);
    MEASURE("ai", update_ai(z));
    MEASURE("physics", update_physics(z));
    MEASURE("animation", zone_animate(z));
    MEASURE("particles", zone_move_particles(z, frame));
    MEASURE("cull", zone_cull(z, frame));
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
        pmctrace_bracket simulate = pmctrace_begin(tracer, "simulate");
        worker->entities = 0;
        for (int i = index; i < ZONES; i += WORKERS) {
            pmctrace_bracket bracket = pmctrace_begin(tracer, "zone");
            uint32_t entities = update_zone(world_zone(i));
            pmctrace_end_with(tracer, bracket, frame, entities);
            worker->entities += entities;
        }
        pmctrace_end_with(tracer, simulate, frame, worker->entities);
        os_semaphore_post(&worker_done);
    }
}

static uint32_t wait_for_workers(void) {
    uint32_t entities = 0;
    for (int i = 0; i < WORKERS; i++) os_semaphore_wait(&worker_done);
    for (int i = 0; i < WORKERS; i++) entities += workers[i].entities;
    return entities;
}

static uint32_t render(void) {
    MEASURE("sort_draws", world_sort_draws());
    pmctrace_bracket submit = pmctrace_begin(tracer, "submit_draws");
    uint32_t draws = world_submit_draws();
    pmctrace_end_with(tracer, submit, frame, draws);
    return draws;
}

static pmctrace_ticket run_frame(void) {
    pmctrace_bracket whole = pmctrace_begin(tracer, "frame");
    if (world_needs_terrain(frame)) MEASURE("load_terrain", world_load_terrain());

    pmctrace_bracket wait = pmctrace_begin(tracer, "wait_for_workers");
    for (int i = 0; i < WORKERS; i++) os_semaphore_post(&workers[i].go);
    uint32_t entities = wait_for_workers();
    pmctrace_end_with(tracer, wait, frame, entities);

    MEASURE("render", render());
    MEASURE("audio", world_mix_audio());
    return pmctrace_end_with(tracer, whole, frame, entities);
}

static pmctrace_ticket frame_tickets[FRAMES_IN_FLIGHT];
static uint32_t oldest_frame; /* whose result has not come yet */
static pmctrace_result slowest_frame;

/* By ticket: for a result that the program itself wants, as for an overlay. */
static void poll_frames(void) {
    if (frame - oldest_frame > FRAMES_IN_FLIGHT) oldest_frame = frame - FRAMES_IN_FLIGHT;
    for (; oldest_frame < frame; oldest_frame++) {
        pmctrace_result result;
        pmctrace_status status = pmctrace_poll(tracer, frame_tickets[oldest_frame % FRAMES_IN_FLIGHT], &result);
        if (status == PMCTRACE_PENDING) return; /* ask again next frame */
        if (status == PMCTRACE_OK && result.wall_ns > slowest_frame.wall_ns) slowest_frame = result;
    }
}

/* In bulk: every thread's results, each once. */
static void drain_results(pmctrace_summary *summary, pmctrace_capture *capture, int publish) {
    static pmctrace_result results[BATCH];
    size_t count;
    do {
        count = pmctrace_drain(tracer, results, BATCH);
        pmctrace_summary_add(summary, results, count);
        pmctrace_capture_write(capture, results, count); /* a failure shows at close */
        if (publish) pmctrace_publish(tracer, results, count);
    } while (count);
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
    config.ring_size = 16384; /* with no display to wait for, many frames pass before Windows delivers a result */
    uint32_t frames = 300;
    const char *path = NULL;
    int publish = 0;
    const flag flags[] = {
        {"--frames", "N", "how many to run (300)", .number = &frames, .least = 1, .most = 1000000000},
        {"--capture", "FILE", "write every result there, for pmcview", .text = &path},
        {"--counters", "SETS", "what to count, such as \"instructions,cache-misses | none\"", .text = &config.counters},
        {"--sample", "HZ", "sample too, for pmcview --hot", .number = &config.sample_hz, .least = 10, .most = 8000},
#ifdef _WIN32
        {"--publish", NULL, "write every result as an ETW event, for WPA and PerfView", .given = &publish},
#endif
    };
    flags_parse("game", flags, sizeof flags / sizeof *flags, argc, argv);

    /* Every call takes a NULL tracer, so a game that ships would just play on. This one is here to be measured. */
    pmctrace_error error;
    tracer = pmctrace_start(&config, &error);
    if (error.message[0]) fprintf(stderr, "%s\n", error.message);
    if (!tracer) return 1;
    pmctrace_capture *capture = path ? pmctrace_capture_open(tracer, path, &error) : NULL;
    if (path && !capture) fprintf(stderr, "%s\n", error.message); /* a NULL capture is legal, so carry on */
    pmctrace_summary *summary = pmctrace_summary_create(tracer);
    pmctrace_name_thread(tracer, "main");

    world_create();
    os_semaphore_init(&worker_done);
    for (int i = 0; i < WORKERS; i++) {
        os_semaphore_init(&workers[i].go);
        os_thread_start(&workers[i].thread, run_worker, &workers[i]);
    }
    for (frame = 0; frame < frames; frame++) {
        poll_frames();
        drain_results(summary, capture, publish);
        frame_tickets[frame % FRAMES_IN_FLIGHT] = run_frame();
    }
    quitting = 1;
    for (int i = 0; i < WORKERS; i++) os_semaphore_post(&workers[i].go);
    for (int i = 0; i < WORKERS; i++) os_thread_join(&workers[i].thread);

    pmctrace_stop(tracer); /* the last frames' results are final now */
    poll_frames();
    drain_results(summary, capture, publish);
    pmctrace_summary_print(summary, stdout);
    printf("\nRan %u frames, with checksum %08x.\n", (unsigned)frames, (unsigned)world_checksum());
    print_slowest_frame();

    int failed = pmctrace_capture_close(capture, &error) != PMCTRACE_OK;
    if (failed) fprintf(stderr, "%s\n", error.message);
    pmctrace_summary_free(summary);
    pmctrace_free(tracer);
    return failed || (path && !capture);
}

/* The decoder on bytes that real Windows wrote. */
#include "script.h"

/* The bytes of one row of raw_records.tsv; 0 if the recordings are absent. */
static size_t load(const char *what, uint8_t *out, size_t capacity) {
    char path[1024], line[1024];
    size_t size = 0;
    snprintf(path, sizeof path, "%s/raw_records.tsv", getenv("PMCTRACE_DATA") ? getenv("PMCTRACE_DATA") : ".");
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, what, strlen(what)) != 0) continue;
        for (const char *hex = strchr(line, '\t') + 1; hex[0] > ' ' && size < capacity; hex += 2) {
            char pair[3] = {hex[0], hex[1], 0};
            out[size++] = (uint8_t)strtoul(pair, NULL, 16);
        }
    }
    if (file) fclose(file);
    else check_skip("no recordings in PMCTRACE_DATA");
    return size;
}

static pmctrace__event record_of(const uint64_t provider[2], uint8_t opcode, const uint8_t *data, size_t size) {
    pmctrace__event record;
    memset(&record, 0, sizeof record);
    memcpy(record.provider, provider, sizeof record.provider);
    record.flags = 0x40;
    record.opcode = opcode;
    record.data = data;
    record.data_size = (uint16_t)size;
    return record;
}

/* In a file, the header has the opcode at byte 6, the time at 8 and the counters from 16. */
static void a_recorded_switch_names_its_threads_and_counters(void) {
    uint8_t header[32], payload[32];
    size_t size = load("cswitch_v4_payload", payload, sizeof payload);
    if (!size || !CHECK_EQ(load("cswitch_v4_header", header, sizeof header), 32)) return;
    start(1);
    pmctrace__tracker_clear_threads(&tracker);
    pmctrace__tracker_add_thread(&tracker, &timelines[0], 15296, NULL);
    pmctrace__tracker_add_thread(&tracker, &timelines[1], 21832, NULL);
    pmctrace__event_item item = {0, 8, 0, 16, (uintptr_t)(header + 16)};
    pmctrace__event record = record_of(pmctrace__thread_events, header[6], payload, size);
    memcpy(&record.time, header + 8, sizeof record.time);
    record.items = &item;
    record.item_count = 1;
    pmctrace__decode(&tracker, &record);
    CHECK(tracker.cpus[0].timeline == &timelines[0]);
    CHECK_EQ(tracker.cpus[0].reading[0], 3896);
    CHECK_EQ(tracker.cpus[0].reading[1], 9400);
    CHECK_EQ(pmctrace__step_at(&tracker, timelines[1].first)->kind, PMCTRACE__SWITCH_OUT);
}

static void only_the_corruption_record_is_taken_for_one(void) {
    static const struct {
        const char *what;
        uint8_t opcode;
        pmctrace__decoded expected;
    } rows[] = {{"pmcint", 47, PMCTRACE__HANDLED},
                {"pmc_config", 48, PMCTRACE__HANDLED},
                {"pmc_corruption", 49, PMCTRACE__GOT_CORRUPTION}};
    start(1);
    for (size_t i = 0; i < PMCTRACE__COUNT(rows); i++) {
        uint8_t payload[128];
        size_t size = load(rows[i].what, payload, sizeof payload);
        pmctrace__event record = record_of(pmctrace__perfinfo_events, rows[i].opcode, payload, size);
        if (size) CHECK_EQ(pmctrace__decode(&tracker, &record), rows[i].expected);
    }
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(a_recorded_switch_names_its_threads_and_counters);
    RUN(only_the_corruption_record_is_taken_for_one);
    return check_finish();
}

/* libFuzzer over the event decoder and all behind it. Each payload and reading has an allocation of its exact size, so
   that ASan sees any read past it; and whatever came in, a last replay must give every step back. */
#include "feed.h"

enum { HEAD = 8 };
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

static void *exact_copy(const uint8_t **input, const uint8_t *end, size_t size) {
    size_t taken = (size_t)pmctrace__min(size, (size_t)(end - *input));
    uint8_t *copy = size ? calloc(size, 1) : NULL;
    if (copy) memcpy(copy, *input, taken);
    *input += taken;
    return copy;
}

static void feed_bytes(const uint8_t *head, const uint8_t **input, const uint8_t *end, uint64_t time) {
    static const uint64_t *const providers[] = {pmctrace__thread_events, pmctrace__perfinfo_events,
                                                pmctrace__marker_events, pmctrace__stack_events,
                                                pmctrace__image_events};
    pmctrace__event record;
    pmctrace__event_item item = {0, head[5] & 0x80 ? 5 : 8, 0, head[5] % 32, 0};
    uint8_t *data = exact_copy(input, end, head[4] % 64), *reading = exact_copy(input, end, item.size);
    if (head[0] & 4 && head[4] % 64 >= 8) memcpy(data, &tracker.setup.key, 8);
    else if (head[0] & 0x80 && head[4] % 64 >= 4) memcpy(data, &tracker.setup.process_id, 4);
    item.address = (uintptr_t)reading;
    memset(&record, 0, sizeof record);
    memcpy(record.provider, providers[head[0] < 0xF0 ? head[0] % 4 : 4], sizeof record.provider);
    record.flags = (uint16_t)((head[0] & 0x60) | (head[0] & 8 ? 0x200 : 0));
    record.process_id = head[0] & 16 ? 1 : PROCESS;
    record.opcode = head[1];
    record.cpu = (uint16_t)(head[2] % 5 + (head[2] & 0x80) * 2);
    record.thread_id = head[3];
    record.time = time;
    record.data = data;
    record.data_size = head[4] % 64;
    record.items = &item;
    record.item_count = head[5] & 0x40 ? 0 : 1;
    pmctrace__decode(&tracker, &record);
    free(data);
    free(reading);
}

static void check_sample(void *user, const pmctrace__stack_part *sample, const uint64_t *callers, uint32_t count,
                         int is_cut) {
    (void)user;
    if (!sample->is_sample || count > PMCTRACE__COUNT(sample->frames) || (is_cut && count)) abort();
    for (uint32_t i = 0; i < count; i++)
        if (callers[i] >> 63) abort(); /* the kernel's frames are left out */
}

static void check_switch(void *user, pmctrace_event *event) {
    (void)user;
    if (event->kind < PMCTRACE_EVENT_BLOCKED || event->kind > PMCTRACE_EVENT_THREAD_ENDED) abort();
}

static void check_driver(void *user, pmctrace__mapping *driver, const char *path) {
    (void)user, (void)driver;
    for (; *path; path++)
        if ((unsigned char)*path > '~') abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    pmctrace__tracker_setup setup = setup_of(4, 200, 64);
    const uint8_t *end = input + size;
    uint64_t time = 1000;
    setup.has_stacks = size % 7 == 0;
    setup.give_sample = check_sample;
    setup.give_switch = size % 5 == 0 ? check_switch : NULL;
    setup.give_driver = check_driver;
    feed_start_with(&setup);
    tracker.checking_from = size % 2;
    tracker.active_cpus = 3 + size % 2;
    tracker.trusts_count = size % 3 != 0;
    while (end - input >= HEAD) {
        const uint8_t *head = input;
        input += HEAD;
        time = (time + (uint64_t)(int8_t)head[6]) % ((uint64_t)1 << 63);
        feed_bytes(head, &input, end, time);
        if (head[7] < 32) pmctrace__tracker_advance(&tracker, 0);
        if (head[7] == 0) pmctrace__note_loss(&tracker.loss, time, PMCTRACE_CAUSE_EVENTS_DROPPED);
    }
    pmctrace__tracker_advance(&tracker, 1);
    pmctrace__expire_stack_parts(&tracker, UINT64_MAX, UINT64_MAX);
    if (tracker.used_steps || tracker.waiting_ends) abort();
    return 0;
}

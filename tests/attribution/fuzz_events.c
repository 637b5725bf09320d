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
                                                pmctrace__marker_events, pmctrace__loss_events};
    static pmctrace__delivery delivery = {.buffer_bytes = 256 << 10};
    pmctrace__event record;
    pmctrace__event_item item = {0, head[5] & 0x80 ? 5 : 8, 0, head[5] % 32, 0};
    uint8_t *data = exact_copy(input, end, head[4] % 40), *reading = exact_copy(input, end, item.size);
    if (head[0] & 4 && head[4] % 40 >= 8) memcpy(data, &decoder.nonce, 8);
    item.address = (uintptr_t)reading;
    memset(&record, 0, sizeof record);
    memcpy(record.provider, providers[head[0] % 4], sizeof record.provider);
    record.flags = (uint16_t)((head[0] & 0x60) | (head[0] & 8 ? 0x200 : 0));
    record.process_id = head[0] & 16 ? 1 : PROCESS;
    record.opcode = head[1];
    record.cpu = (uint16_t)(head[2] % 5 + (head[2] & 0x80) * 2);
    record.thread_id = head[3];
    record.time = time;
    record.data = data;
    record.data_size = head[4] % 40;
    record.items = &item;
    record.item_count = head[5] & 0x40 ? 0 : 1;
    if (pmctrace__decode(&decoder, &record) == PMCTRACE__GOT_HEARTBEAT)
        pmctrace__delivery_advance(&delivery, &decoder.attribution, &decoder.beat, time);
    free(data);
    free(reading);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    pmctrace__attribution *a = decoder.attribution.steps ? &decoder.attribution : feed_start(4);
    const uint8_t *end = input + size;
    uint64_t time = 1000;
    a->watermark = a->expected = a->lost_until = a->doubt_until = 0;
    decoder.is_checking = size % 2;
    pmctrace__lanes_forget(a);
    pmctrace__seats_clear(a);
    for (uint32_t i = 0; i < OUR_THREADS; i++) {
        memset(&tracks[i], 0, sizeof tracks[i]);
        tracks[i].owner = verdicts[i];
        pmctrace__seat_track(a, &tracks[i], thread_id_of(i));
    }
    while (end - input >= HEAD) {
        const uint8_t *head = input;
        input += HEAD;
        time = (time + (uint64_t)(int8_t)head[6]) % ((uint64_t)1 << 63);
        feed_bytes(head, &input, end, time);
        if (head[7] < 16) pmctrace__replay(a, time - head[7] % (time + 1));
    }
    pmctrace__replay(a, UINT64_MAX);
    if (a->used_steps) abort();
    return 0;
}

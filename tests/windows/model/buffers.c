/* A buffer per CPU: filling, flushing, lateness and loss. */
#include "kernel.h"

enum { LOST_EVENTS = 32, LOST_BUFFERS = 33, VANISH_SPACING = 2000 };

size_t buffers_stride(const kernel_event *event) { return sizeof *event + ((event->size + 7u) & ~7u); }

void buffers_free(kernel_buffer *list) {
    while (list) {
        kernel_buffer *next = list->next;
        kernel_release(list->data);
        kernel_release(list);
        list = next;
    }
}

static void append(kernel_buffer *buffer, const kernel_event *event, const void *payload) {
    if (buffer->used + buffers_stride(event) > buffer->capacity) {
        buffer->capacity = 2 * (buffer->capacity + buffers_stride(event));
        buffer->data = (uint8_t *)kernel_resize(buffer->data, buffer->capacity);
    }
    memcpy(buffer->data + buffer->used, event, sizeof *event);
    memcpy(buffer->data + buffer->used + sizeof *event, payload, event->size);
    buffer->used += buffers_stride(event);
}

static void move_all(kernel_queue *from, kernel_queue *to) {
    if (!from->first) return;
    if (to->first) to->last->next = from->first;
    else to->first = from->first;
    to->last = from->last;
    from->first = NULL;
}

/* A buffer passes through three queues: its CPU's, while that is delayed; that of a flush held back; the consumer's. */
static void pass_on(kernel_session *session, kernel_stream *stream) {
    if (!stream->delayed.first || clock_now() < stream->delayed_until) return;
    move_all(&stream->delayed, &session->withheld);
    if (kernel.settings.holds_a_flush) return;
    move_all(&session->withheld, &session->ready);
    WakeAllConditionVariable(&kernel.changed);
}

static void make_ready(kernel_session *session, kernel_buffer *buffer) {
    kernel_stream *stream = &session->streams[buffer->cpu];
    kernel_queue one = {buffer, buffer};
    session->waiting_bytes += buffer->logged_bytes;
    move_all(&one, &stream->delayed);
    pass_on(session, stream);
}

static void release_withheld(kernel_session *session) {
    if (session->withheld.first) WakeAllConditionVariable(&kernel.changed);
    move_all(&session->withheld, &session->ready);
}

static void delay(kernel_stream *stream, uint32_t ms) {
    stream->delayed_until = clock_now() + (uint64_t)ms * kernel.settings.clock_hz / 1000;
    kernel.report.late_buffers++;
}

/* A notice comes before the events of the buffer that it concerns. */
static void send_notice(kernel_session *session, const kernel_buffer *affected, uint8_t opcode) {
    kernel_buffer *buffer = (kernel_buffer *)kernel_resize(NULL, sizeof *buffer);
    kernel_event notice;
    memset(&notice, 0, sizeof notice);
    notice.provider = kernel_lost_guid;
    notice.opcode = opcode;
    notice.stamp = ((const kernel_event *)affected->data)->stamp;
    buffer->cpu = affected->cpu;
    append(buffer, &notice, "");
    make_ready(session, buffer);
}

static void hand_in(kernel_session *session, kernel_stream *stream) {
    kernel_buffer *buffer = stream->filling;
    stream->filling = NULL;
    stream->was_late = 0;
    if (!buffer) return;
    if (kernel_chance(kernel.settings.lose_buffer_in)) {
        session->properties.RealTimeBuffersLost++;
        kernel.report.lost++;
        stream->notice = LOST_BUFFERS;
        buffers_free(buffer);
        return;
    }
    if (stream->notice && !kernel.settings.no_notices) send_notice(session, buffer, stream->notice);
    stream->notice = 0;
    session->properties.BuffersWritten++;
    make_ready(session, buffer);
}

static int is_left_behind(kernel_stream *stream) {
    if (stream->filling && !stream->was_late && !stream->flushes_to_miss && kernel_chance(kernel.settings.late_in)) {
        if (!kernel.settings.late_ms) stream->flushes_to_miss = 1;
        else if (!stream->delayed.first) delay(stream, kernel.settings.late_ms);
    }
    if (!stream->flushes_to_miss) return 0;
    stream->flushes_to_miss--;
    stream->was_late = 1;
    kernel.report.late_buffers++;
    return 1;
}

void buffers_flush(kernel_session *session, int everything) {
    uint32_t order[MODEL_MAX_CPUS] = {0}, count = kernel.settings.cpus;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = kernel_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    release_withheld(session);
    for (uint32_t i = 0; i < count; i++) {
        kernel_stream *stream = &session->streams[order[i]];
        if (everything) stream->delayed_until = 0;
        pass_on(session, stream);
        if (everything || !is_left_behind(stream)) hand_in(session, stream);
    }
    if (everything) release_withheld(session);
}

void buffers_run_timer(kernel_session *session) {
    uint64_t now = clock_now();
    if (session->stopped || now < session->next_timer) return;
    session->next_timer = now + session->timer_ticks - (now - session->next_timer) % session->timer_ticks;
    buffers_flush(session, 0);
}

static int is_dropped(const kernel_session *session, kernel_stream *stream) {
    const model_settings *settings = &kernel.settings;
    uint64_t pool = (uint64_t)session->properties.MaximumBuffers * session->properties.BufferSize * 1024;
    if (kernel_chance(settings->lose_run_in)) stream->events_to_lose = 2 + kernel_below(40);
    if (stream->events_to_lose) {
        stream->events_to_lose--;
        return 1;
    }
    if (!stream->filling && session->waiting_bytes >= (settings->pool_bytes ? settings->pool_bytes : pool)) return 1;
    return kernel_chance(settings->lose_event_in);
}

int buffers_log(const kernel_event *event, const void *payload) {
    const model_settings *settings = &kernel.settings;
    kernel_session *session = session_running();
    kernel_stream *stream;
    uint32_t bytes = (event->is_marker ? 48u : 16u) + event->size + 8 * event->reading_count, limit;
    if (!session || settings->no_events) return 1;
    stream = &session->streams[event->cpu];
    limit = settings->buffer_bytes ? settings->buffer_bytes : session->properties.BufferSize * 1024;
    kernel.report.events++;
    if (stream->filling && stream->filling->logged_bytes + bytes > limit) hand_in(session, stream);
    if (is_dropped(session, stream)) {
        session->properties.EventsLost++;
        kernel.report.lost++;
        stream->notice = LOST_EVENTS;
        return 0;
    }
    if (stream->events_to_hide ||
        (kernel.report.events - session->last_vanished > VANISH_SPACING && kernel_chance(settings->vanish_in))) {
        stream->events_to_hide -= stream->events_to_hide != 0;
        session->last_vanished = kernel.report.events;
        kernel.report.damaged++;
        return 1;
    }
    if (!stream->filling) stream->filling = (kernel_buffer *)kernel_resize(NULL, sizeof(kernel_buffer));
    stream->filling->cpu = event->cpu;
    stream->filling->logged_bytes += bytes;
    append(stream->filling, event, payload);
    return 1;
}

void model_hold_cpu(uint32_t cpu, uint32_t flushes) {
    kernel_lock();
    if (session_running()) kernel.session->streams[cpu].flushes_to_miss = flushes;
    kernel_unlock();
}

void model_delay_cpu(uint32_t cpu, uint32_t ms) {
    kernel_lock();
    if (session_running()) delay(&kernel.session->streams[cpu], ms);
    kernel_unlock();
}

void model_lose_next(uint32_t cpu, uint32_t events) {
    kernel_lock();
    if (session_running()) kernel.session->streams[cpu].events_to_lose = events;
    kernel_unlock();
}

void model_hide_next(uint32_t cpu, uint32_t events) {
    kernel_lock();
    if (session_running()) kernel.session->streams[cpu].events_to_hide = events;
    kernel_unlock();
}

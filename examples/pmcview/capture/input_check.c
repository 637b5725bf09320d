/* The errors for a filter or a label that matches nothing. */
#include "input.h"

#include "../base/text.h"

static int is_narrowed(const input *in) {
    for (size_t f = 0; f < in->files.count; f++)
        if (input_is_narrowed(&in->files.items[f])) return 1;
    return 0;
}

static const char *where(const input *in) { return is_narrowed(in) ? " near the selected time" : ""; }

/* Where only a part was read, one of several names may well be absent from it. */
static size_t count_to_check(const input *in, const word_list *names) {
    return is_narrowed(in) && in->any_passed ? 0 : names->count;
}

void input_require_label(const input *in, const char *pattern) {
    for (size_t i = 0; i < in->labels.count; i++)
        if (text_matches(pattern, input_label_name(in->labels.items[i].text))) return;
    const char **names = allocate(in->labels.count, sizeof *names);
    for (size_t i = 0; i < in->labels.count; i++) names[i] = input_label_name(in->labels.items[i].text);
    fail("no bracket has the label \"%s\"%s; %s", pattern, where(in), text_suggest(pattern, names, in->labels.count));
}

static void require_thread(const input *in, const char *pattern) {
    for (size_t i = 0; i < in->threads.count; i++)
        if (input_thread_matches(pattern, &in->threads.items[i])) return;
    int wants_id = *pattern >= '0' && *pattern <= '9';
    key_set distinct = {0};
    word_list names = {0};
    for (size_t i = 0; i < in->threads.count; i++) {
        const input_thread *thread = &in->threads.items[i];
        char id[16];
        snprintf(id, sizeof id, "%" PRIu32, thread->id);
        const char *name = key_set_intern(&distinct, *thread->name && !wants_id ? thread->name : id);
        if (distinct.keys.count > names.count) *PUSH(names) = name;
    }
    fail("no thread has the name or id \"%s\"%s; %s", pattern, where(in),
         text_suggest(pattern, names.items, names.count));
}

void input_check_threads_and_during(const input *in) {
    const filter *by = in->filter;
    for (size_t i = 0; i < count_to_check(in, &by->during); i++) input_require_label(in, by->during.items[i]);
    for (size_t i = 0; i < count_to_check(in, &by->threads); i++) require_thread(in, by->threads.items[i]);
}

void input_check_names(const input *in) {
    const word_list *labels = &in->filter->labels;
    for (size_t i = 0; i < count_to_check(in, labels); i++) input_require_label(in, labels->items[i]);
    input_check_threads_and_during(in);
}

void input_check_filter(const input *in) {
    const filter *by = in->filter;
    input_check_names(in);
    if (!*by->description || in->any_passed) return;
    char *message = format_text("no result passes %s; widen the filter", by->description);
    if (filter_picks_time(by) || by->during.count)
        append_text(&message, ". A bracket must lie wholly within the times");
    if (by->tags.count)
        append_text(&message, ". --tag goes by a bracket's own tag, and not by its frame's number: to skip a warm-up, "
                              "use --from with a start that --frames shows");
    fail("%s", message);
}

#include "frames.h"

#include "../base/text.h"
#include "frames_choice.h"
#include "frames_marked.h"

enum { MOST_TAGS = 1 << 20 }; /* a file with more distinct tags does not use them for frames */

int frames_are_marked_by(const char *pattern, const char *text) {
    return pattern ? text_matches(pattern, input_label_name(text)) : text_equal_ignoring_case(text, "frame");
}

/* Also lists each file's marks, unless there is a pattern. */
static void collect_brackets(frames *f, file_frames *marked, input *in, const char *pattern) {
    ARRAY(int) is_frame = {0}; /* by label */
    batch b;
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);) {
        if (!pattern) frames_marked_collect(&marked[b.file], &b);
        while (is_frame.count < in->labels.count) {
            int matches = frames_are_marked_by(pattern, in->labels.items[is_frame.count].text);
            *PUSH(is_frame) = matches;
        }
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (r->label >= is_frame.count || !is_frame.items[r->label]) continue;
            int hangs =
                record_is_still_open(r) && mark_facts_find_hang(&in->files.items[b.file].marks, r->result.start_ns);
            if (!record_has_times(r) && !hangs) continue;
            frame *added = PUSH(f->files.items[b.file].all);
            added->from_ns = r->result.start_ns;
            added->to_ns = record_end_ns(r);
            added->id = r->result.id;
            added->label = r->label;
            added->thread = r->thread;
            added->number = r->result.tag;
            added->is_unfinished = hangs;
        }
    }
    free(is_frame.items);
}

static void collect_tags(frames *f, input *in) {
    batch b;
    for (input_rewind(in, INPUT_ALL); input_next(in, &b);) {
        file_frames *file = &f->files.items[b.file];
        for (const record *r = b.records; r != b.records + b.record_count; r++) {
            if (!r->result.tag || !record_has_times(r) || file->all.count > MOST_TAGS) continue;
            uint32_t index = key_set_add(&file->tags, &r->result.tag, sizeof r->result.tag);
            if (index >= file->all.count) PUSH(file->all)->from_ns = UINT64_MAX;
            frame *found = &file->all.items[index];
            found->number = r->result.tag;
            if (r->result.start_ns < found->from_ns) found->from_ns = r->result.start_ns;
            if (record_end_ns(r) > found->to_ns) found->to_ns = record_end_ns(r);
        }
    }
}

/* If two frames begin together, the outer one comes first. */
static int compare_starts(const void *left, const void *right) {
    const frame *a = left, *b = right;
    if (a->from_ns != b->from_ns) return ORDER(a->from_ns, b->from_ns);
    return a->to_ns != b->to_ns ? ORDER(b->to_ns, a->to_ns)
           : a->id != b->id     ? ORDER(a->id, b->id)
                                : ORDER(a->number, b->number);
}

static void number_brackets(file_frames *file) {
    frame *all = file->all.items;
    size_t count = 0;
    for (size_t i = 0; i < file->all.count; i++)
        if (!count || all[i].to_ns > all[count - 1].to_ns) all[count++] = all[i];
    file->all.count = count;
    file->is_tagged = count > 1;
    for (size_t i = 1; i < count; i++) {
        if (all[i].is_unfinished && file->is_tagged && i > 1) all[i].number = all[i - 1].number + 1; /* no tag yet */
        file->is_tagged &= all[i].number != all[i - 1].number;
    }
    for (size_t i = 0; i < count && !file->is_tagged; i++) all[i].number = i;
}

/* Returns whether each tag's work has ended before more than PIPELINE_DEPTH later tags have begun. */
static int index_tags(file_frames *file) {
    const frame *all = file->all.items;
    if (file->all.count > MOST_TAGS) file->all.count = 0;
    int is_in_step = file->all.count > PIPELINE_DEPTH + 1;
    file->is_tagged = 1;
    file->of_tag = allocate(file->all.count, sizeof *file->of_tag);
    for (uint32_t i = 0; i < file->all.count; i++) {
        file->of_tag[key_set_add(&file->tags, &all[i].number, sizeof all[i].number)] = i;
        if (i > PIPELINE_DEPTH && all[i - PIPELINE_DEPTH - 1].to_ns > all[i].from_ns) is_in_step = 0;
    }
    return is_in_step;
}

/* Nothing tells whether the first and the last tag of a flight recorder's capture are whole. */
static int is_cut_by_save(const file_frames *file, size_t index, const mark_facts *facts) {
    const frame *one = &file->all.items[index];
    if (!facts->is_saved || one->is_unfinished) return 0;
    if (file->of_tag && ((!index && facts->kept.from_ns) || index + 1 == file->all.count)) return 1;
    return one->from_ns < facts->kept.from_ns || one->to_ns > facts->kept.to_ns;
}

static void apply_filter(file_frames *file, const input_file *source, const filter *by) {
    for (size_t i = 0; i < file->all.count; i++) {
        frame *next = &file->all.items[i];
        int passes = source->selected.from_ns <= next->from_ns && next->to_ns <= source->selected.to_ns &&
                     !is_cut_by_save(file, i, &source->marks) &&
                     (!file->is_tagged || filter_takes_tag(by, next->number));
        next->place = passes ? file->passing++ : NOT_FOUND;
    }
}

static void sort_by_start(frames *f) {
    for (size_t i = 0; i < f->files.count; i++)
        sort_items(f->files.items[i].all.items, f->files.items[i].all.count, sizeof(frame), compare_starts);
}

static void number_and_filter(frames *f, const input *in) {
    f->is_in_step = 1;
    for (size_t i = 0; i < f->files.count; i++) {
        file_frames *file = &f->files.items[i];
        if (f->is_by_tag) f->is_in_step &= index_tags(file);
        else if (!file->is_marked) number_brackets(file);
        apply_filter(file, &in->files.items[i], in->filter);
        f->passing += file->passing;
    }
}

void frames_find_by_tag(frames *out, input *in) {
    *out = (frames){.is_by_tag = 1};
    RESIZE(out->files, in->files.count);
    if (in->has_tags || !in->is_read) collect_tags(out, in);
    sort_by_start(out);
    number_and_filter(out, in);
}

void frames_find(frames *out, input *in, const options *opts, unsigned choices) {
    size_t count = 0;
    memset(out, 0, sizeof *out);
    RESIZE(out->files, in->files.count);
    file_frames *marked = allocate(in->files.count, sizeof *marked);
    collect_brackets(out, marked, in, opts->frame_label);
    for (size_t i = 0; i < out->files.count; i++) {
        if (marked[i].all.count) out->files.items[i].all.count = 0;
        out->is_by_mark |= marked[i].all.count != 0;
        count += out->files.items[i].all.count;
    }
    if (!count && !out->is_by_mark && !opts->frame_label) {
        free(marked);
        frames_free(out);
        frames_find_by_tag(out, in);
        return;
    }
    sort_by_start(out);
    if (count) frames_choose(out, in, opts->frame_thread, choices & (ONE_LABEL | ONE_THREAD));
    for (size_t i = 0; i < out->files.count; i++) {
        if (!marked[i].all.count) continue;
        frames_marked_join(&marked[i], &in->files.items[i], (choices & WITH_START_UP) != 0);
        free(out->files.items[i].all.items);
        out->files.items[i] = marked[i];
    }
    free(marked);
    number_and_filter(out, in);
}

static int has_frame_and_median(const file_frames *file, uint64_t number) {
    enum { FEWEST_FOR_MEDIAN = 30 };
    for (size_t i = 0; i < file->all.count && file->passing >= FEWEST_FOR_MEDIAN; i++)
        if (file->all.items[i].number == number && file->all.items[i].place != NOT_FOUND) return 1;
    return 0;
}

int frames_are_in_part(input *in, const options *opts) {
    int is_narrowed = 0, is_enough = 1;
    for (size_t i = 0; i < in->files.count; i++) is_narrowed |= input_is_narrowed(&in->files.items[i]);
    if (!is_narrowed) return !in->is_around_frame;
    frames f;
    frames_find(&f, in, opts, WITH_START_UP);
    for (size_t i = 0; i < f.files.count; i++) {
        const file_frames *file = &f.files.items[i];
        if (!file->all.count) is_enough &= !opts->frames && !opts->one_frame;
        else is_enough &= file->is_marked || file->is_tagged || !in->files.items[i].first_byte;
        if (in->is_around_frame) is_enough &= has_frame_and_median(file, opts->frame_number);
    }
    frames_free(&f);
    return is_enough;
}

uint32_t frames_begun(const file_frames *file, uint64_t time_ns) {
    size_t low = 0, high = file->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->all.items[middle].from_ns <= time_ns) low = middle + 1;
        else high = middle;
    }
    return (uint32_t)low;
}

static uint32_t frame_of_tag(const file_frames *file, uint64_t tag, uint32_t begun) {
    if (file->of_tag) {
        uint32_t index = key_set_find(&file->tags, &tag, sizeof tag);
        return index < file->all.count ? file->of_tag[index] : NOT_FOUND;
    }
    for (uint32_t back = 0; back <= begun && back <= PIPELINE_DEPTH + 1; back++)
        if (begun - back < file->all.count && file->all.items[begun - back].number == tag) return begun - back;
    return NOT_FOUND;
}

/* The idle time after the last frame runs into the shutdown. There, keep only what ends within twice the idle time
   before that frame. */
static int is_in_pause(const file_frames *file, uint32_t index, const record *r) {
    const frame *last = &file->all.items[index];
    if (index + 1 < file->all.count) return 1;
    return index && last[-1].to_ns < last->from_ns &&
           (record_end_ns(r) - last->to_ns) / 2 < last->from_ns - last[-1].to_ns;
}

marks_held frames_marks_held(const file_frames *file, const record *r) {
    if (!file->is_marked || !file->all.count || !record_has_times(r)) return HOLDS_NO_MARK;
    uint32_t begun = frames_begun(file, r->result.start_ns);
    const frame *all = file->all.items;
    uint64_t end_ns = record_end_ns(r);
    if (begun < file->all.count && all[begun].thread == r->thread && all[begun].from_ns < end_ns)
        return all[begun].to_ns < end_ns ? HOLDS_MARKS : HOLDS_ONE_MARK;
    if (!begun || all[begun - 1].thread != r->thread) return HOLDS_NO_MARK;
    return r->result.start_ns < all[begun - 1].to_ns && all[begun - 1].to_ns < end_ns ? HOLDS_ONE_MARK : HOLDS_NO_MARK;
}

uint32_t frames_locate(const frames *f, uint32_t file_index, const record *r) {
    const file_frames *file = &f->files.items[file_index];
    /* A mark may be the first or the last thing in a bracket, whose middle then tells which frame it stands for. */
    uint64_t start_ns = r->result.start_ns + (frames_marks_held(file, r) == HOLDS_ONE_MARK ? r->result.wall_ns / 2 : 0);
    uint32_t begun = frames_begun(file, start_ns);
    uint32_t tagged = file->is_tagged && r->result.tag ? frame_of_tag(file, r->result.tag, begun) : NOT_FOUND;
    if (begun && file->all.items[begun - 1].id == r->result.id) return begun - 1;
    if (tagged != NOT_FOUND || !begun) return tagged;
    int is_inside = start_ns < file->all.items[begun - 1].to_ns;
    return is_inside || (f->fills_pauses && !file->is_marked && is_in_pause(file, begun - 1, r)) ? begun - 1
                                                                                                 : NOT_FOUND;
}

int frames_are_outlasted(const file_frames *file, size_t index, const record *r) {
    index += PIPELINE_DEPTH + 1;
    return index < file->all.count && record_end_ns(r) > file->all.items[index].from_ns;
}

int frames_are_spanned(const frames *f, uint32_t file_index, const record *r) {
    const file_frames *file = &f->files.items[file_index];
    size_t index = (size_t)frames_begun(file, r->result.start_ns) + PIPELINE_DEPTH;
    if (f->are_slices || (f->is_by_tag && r->result.tag)) return 0;
    return index < file->all.count && record_end_ns(r) > file->all.items[index].from_ns;
}

frame_span frames_spanned(const file_frames *file, const record *r) {
    uint32_t begun = frames_begun(file, r->result.start_ns), first = begun ? begun - 1 : 0;
    return (frame_span){first, frames_begun(file, record_end_ns(r) - 1) - first};
}

void frames_free(frames *f) {
    for (size_t i = 0; i < f->files.count; i++) {
        free(f->files.items[i].all.items);
        free(f->files.items[i].of_tag);
        key_set_free(&f->files.items[i].tags);
    }
    free(f->files.items);
    free(f->choice_note);
}

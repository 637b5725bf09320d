#include "frames_choice.h"

static int has_a_tag_twice(const file_frames *file) {
    key_set tags = {0};
    size_t i = 0;
    while (i < file->all.count && key_set_add(&tags, &file->all.items[i].number, sizeof(uint64_t)) == i) i++;
    key_set_free(&tags);
    return i < file->all.count;
}

/* A job system's frames move between threads, and overlap only now and then, or else have a tag each. */
static int has_competing_threads(const file_frames *file) {
    enum { RARE = 20 }; /* up to one frame in 20 may overlap */
    const frame *all = file->all.items;
    size_t overlaps = 0;
    for (size_t i = 1, latest = 0; i < file->all.count; i++) {
        overlaps += all[i].from_ns < all[latest].to_ns && all[i].thread != all[latest].thread;
        if (all[i].to_ns > all[latest].to_ns) latest = i;
    }
    return RARE * overlaps > file->all.count && has_a_tag_twice(file);
}

static uint32_t group_of(const frame *one, unsigned choice) { return choice == ONE_LABEL ? one->label : one->thread; }

/* Orders by name, which is the same in every run. Labels are in reverse order, to put "frame" before "Frame". */
static int comes_before(const input *in, unsigned choice, uint32_t a, uint32_t b) {
    if (choice == ONE_LABEL) return strcmp(in->labels.items[a].text, in->labels.items[b].text) > 0;
    return strcmp(in->threads.items[a].name, in->threads.items[b].name) < 0;
}

/* The label or thread that is first by name, and then first to begin a frame. It skips `except`, and any that has far
   fewer frames than another. */
static uint32_t first_group(const file_frames *file, const input *in, unsigned choice, uint32_t except) {
    enum { FAR_FEWER = 10 };
    size_t *counts = allocate(choice == ONE_LABEL ? in->labels.count : in->threads.count, sizeof *counts), most = 0;
    uint32_t first = NOT_FOUND;
    for (size_t i = 0; i < file->all.count; i++) {
        uint32_t group = group_of(&file->all.items[i], choice);
        if (group != except && ++counts[group] > most) most++;
    }
    for (size_t i = 0; i < file->all.count; i++) {
        uint32_t group = group_of(&file->all.items[i], choice);
        if (FAR_FEWER * counts[group] > most && (first == NOT_FOUND || comes_before(in, choice, group, first)))
            first = group;
    }
    free(counts);
    return first;
}

static char *describe(const input *in, unsigned choice, uint32_t taken, uint32_t other) {
    char *text = copy_text("Several threads mark frames at once, so those ");
    if (choice == ONE_LABEL) {
        append_text(&text, "labelled \"%s\" are taken; --frame-label \"%s\" takes the others.",
                    input_label_name(in->labels.items[taken].text), input_label_name(in->labels.items[other].text));
        return text;
    }
    const input_thread *a = &in->threads.items[taken], *b = &in->threads.items[other];
    if (*a->name && *b->name && strcmp(a->name, b->name))
        append_text(&text, "of \"%s\" are taken; --frame-thread \"%s\" takes another's.", a->name, b->name);
    else
        append_text(&text,
                    "of thread %" PRIu32 " are taken; --frame-thread %" PRIu32 " takes another's. Ids differ "
                    "from run to run, so name the threads to choose in a comparison.",
                    a->id, b->id);
    return text;
}

static void keep_one_group(frames *f, file_frames *file, const input *in, unsigned choice) {
    uint32_t taken = first_group(file, in, choice, NOT_FOUND), other = first_group(file, in, choice, taken);
    size_t count = 0;
    if (other == NOT_FOUND) return;
    for (size_t i = 0; i < file->all.count; i++)
        if (group_of(&file->all.items[i], choice) == taken) file->all.items[count++] = file->all.items[i];
    file->all.count = count;
    f->choices |= choice;
    if (!f->choice_note) f->choice_note = describe(in, choice, taken, other);
}

static void keep_thread(file_frames *file, const input *in, const char *path, const char *pattern) {
    size_t count = 0;
    for (size_t i = 0; i < file->all.count; i++)
        if (input_thread_matches(pattern, &in->threads.items[file->all.items[i].thread]))
            file->all.items[count++] = file->all.items[i];
    if (file->all.count && !count)
        fail("--frame-thread %s: no such thread marks a frame in %s; run without it to see which do", pattern, path);
    file->all.count = count;
}

/* Choose by label first, since a label's frames may move between threads. If one file needs a choice, all get it. */
void frames_choose(frames *f, const input *in, const char *thread, unsigned choices) {
    for (size_t i = 0; thread && i < f->files.count; i++)
        keep_thread(&f->files.items[i], in, in->files.items[i].path, thread);
    for (unsigned choice = ONE_LABEL; choice <= ONE_THREAD; choice++) {
        for (size_t i = 0; i < f->files.count; i++)
            if (has_competing_threads(&f->files.items[i])) choices |= choice;
        for (size_t i = 0; choices & choice && i < f->files.count; i++)
            keep_one_group(f, &f->files.items[i], in, choice);
    }
}

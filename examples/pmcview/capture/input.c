#include "input.h"

#include "../base/id_map.h"
#include "../base/messages.h"
#include "../base/os.h"
#include "../base/text.h"

#include <errno.h>

enum { LONG_INPUT = 2 * 1024 * 1024 }; /* progress is shown for inputs of at least so many bytes */

typedef struct source { /* one open file */
    FILE *file;
    uint64_t position, size;
    const input *follower; /* under --follow, the input to ask at the file's end; else NULL */
    int read_error;
    uint64_t stop_ns; /* where a pass that may stop early does so; 0 until it has passed the selected time */
    int is_stopped;
    pmctrace_reader *reader;
} source;

typedef struct known_label {
    const char *text; /* the reader's, which is valid only within one block */
    uint32_t number;
} known_label;

struct input_pass {
    source source;
    input_scope scope;
    uint32_t file;
    uint32_t files_seen; /* how many files some pass has read to their end */
    uint64_t bytes_done, bytes_total;
    id_map lost_a_child; /* the parents of what this pass has dropped */
    uint64_t records_in_file;
    key_set labels, threads, modules;
    ARRAY(record) records;
    ARRAY(sample) samples;
    ARRAY(thread_event) events;
    ARRAY(caller) callers, event_callers;
    known_label known_labels[61];       /* a prime, so that aligned addresses spread */
    const pmctrace_module *last_module; /* in this block */
    uint32_t last_module_number, last_thread;
    uint64_t last_thread_key;
};

static size_t read_source(void *user, void *bytes, size_t size) {
    source *from = user;
    if (!from->follower && size > from->size - from->position) size = (size_t)(from->size - from->position);
    size_t got = fread(bytes, 1, size, from->file);
    while (!got && !ferror(from->file) && from->follower &&
           from->follower->wait_for_more(from->follower->wait_user, from->position)) {
        os_seek(from->file, from->position); /* or the stream would remember its end */
        got = fread(bytes, 1, size, from->file);
    }
    if (ferror(from->file)) from->read_error = errno;
    from->position += got;
    return got;
}

static NO_RETURN void fail_to_read(const char *path, int code) {
    fail("cannot read %s: %s; check the path and its permissions", path, strerror(code));
}

static void open_source(source *from, const input_file *file) {
    pmctrace_error error;
    from->size = file->size;
    from->file = os_open(file->path, "rb");
    if (!from->file) fail_to_read(file->path, errno);
    from->reader = pmctrace_reader_open_with(read_source, from, &error);
    if (from->read_error) fail_to_read(file->path, from->read_error);
    if (!from->reader) fail("%s: %s", file->path, error.message);
}

static pmctrace_status close_source(source *from, pmctrace_error *error) {
    pmctrace_status status = pmctrace_reader_close(from->reader, error);
    if (from->file) fclose(from->file);
    memset(from, 0, sizeof *from);
    return status;
}

static uint64_t size_of_capture(const char *path) {
    file_facts facts = os_file_facts(path);
    if (facts.kind == FILE_ABSENT && strcmp(path, "-")) fail_to_read(path, errno);
    if (facts.kind == FILE_FOLDER) fail("%s is a folder; name the captures in it", path);
    if (facts.kind != FILE_REGULAR)
        fail("%s is a pipe or a device, but a capture is read more than once; save it to a file first", path);
    return facts.size;
}

/* Counters with the same name share a place. A file that has a name twice takes two places. */
static void place_counters(input *in, input_file *file, const pmctrace_capture_info *info) {
    file->counter_count = info->counter_count;
    for (uint32_t i = 0; i < info->counter_count; i++) {
        uint32_t place = 0;
        while (place < in->counter_count &&
               (file->counter_mask >> place & 1 ||
                !text_equal_ignoring_case(in->counter_names[place], info->counter_names[i])))
            place++;
        if (place == PMCTRACE_MAX_COUNTERS)
            fail("with %s the files have more than %d different counters; view it on its own", file->path,
                 PMCTRACE_MAX_COUNTERS);
        if (place == in->counter_count)
            snprintf(in->counter_names[in->counter_count++], PMCTRACE_MAX_NAME, "%s", info->counter_names[i]);
        file->counter_places[i] = place;
        file->counter_mask |= 1u << place;
    }
}

static void put_shared_counters_first(input *in) {
    char names[PMCTRACE_MAX_COUNTERS][PMCTRACE_MAX_NAME];
    uint32_t shared = UINT32_MAX, moved_to[PMCTRACE_MAX_COUNTERS] = {0}, next = 0;
    for (size_t f = 0; f < in->files.count; f++) shared &= in->files.items[f].counter_mask;
    for (uint32_t i = 0; i < in->counter_count; i++)
        if (shared >> i & 1) moved_to[i] = next++;
    in->shared_counter_count = next;
    for (uint32_t i = 0; i < in->counter_count; i++)
        if (!(shared >> i & 1)) moved_to[i] = next++;

    memcpy(names, in->counter_names, sizeof names);
    for (uint32_t i = 0; i < in->counter_count; i++) memcpy(in->counter_names[moved_to[i]], names[i], sizeof *names);
    for (size_t f = 0; f < in->files.count; f++) {
        input_file *file = &in->files.items[f];
        pmctrace_cost as_stored = file->empty_cost;
        memset(file->empty_cost.counters, 0, sizeof file->empty_cost.counters);
        file->counter_mask = 0;
        for (uint32_t i = 0; i < file->counter_count; i++) {
            file->counter_places[i] = moved_to[file->counter_places[i]];
            file->empty_cost.counters[file->counter_places[i]] = as_stored.counters[i];
            file->counter_mask |= 1u << file->counter_places[i];
        }
    }
}

void input_open(input *in, const text_list *paths, const filter *selection) {
    memset(in, 0, sizeof *in);
    in->filter = selection;
    in->pass = allocate(1, sizeof *in->pass);
    for (size_t i = 0; i < paths->count; i++) {
        input_file *file = PUSH(in->files);
        file->path = paths->items[i];
        file->size = size_of_capture(file->path);
        open_source(&in->pass->source, file);
        const pmctrace_capture_info *info = pmctrace_reader_info(in->pass->source.reader);
        file->description = copy_text(info->description ? info->description : "");
        file->start_unix_ns = info->start_unix_ns;
        file->begin_ns = UINT64_MAX;
        file->sample_hz = info->sample_hz;
        file->message = copy_text(info->message ? info->message : "");
        file->empty_cost = info->empty_cost;
        file->sample_stacks = info->sample_stacks;
        file->has = info->has;
        file->selected = (period){selection->from_ns, selection->to_ns};
        place_counters(in, file, info);
        close_source(&in->pass->source, NULL);
        in->pass->bytes_total += file->size;
    }
    put_shared_counters_first(in);
}

int input_is_capture(const char *path) {
    if (os_file_facts(path).kind != FILE_REGULAR) return 0;
    pmctrace_reader *reader = pmctrace_reader_open(path, NULL);
    int is_capture = reader != NULL;
    pmctrace_reader_close(reader, NULL);
    return is_capture;
}

uint64_t input_empty_wall_ns(const input *in) {
    uint64_t least_ns = 0;
    for (size_t f = 0; f < in->files.count; f++) {
        uint64_t empty_ns = in->files.items[f].empty_cost.wall_ns;
        if (empty_ns && (!least_ns || empty_ns < least_ns)) least_ns = empty_ns;
    }
    return least_ns;
}

static uint32_t number_label(input *in, const char *text) {
    key_set *set = &in->pass->labels;
    uint32_t number = key_set_add_text(set, text);
    if (number == in->labels.count) {
        input_label *label = PUSH(in->labels);
        label->text = set->keys.items[number].bytes;
        label->is_selected = !in->filter->labels.count || text_matches_any(&in->filter->labels, input_label_name(text));
        label->is_during = text_matches_any(&in->filter->during, input_label_name(text));
    }
    return number;
}

/* A block's results share their labels' texts, so most are known by their address, with no need to hash the text. */
static uint32_t number_label_in_block(input *in, const char *text) {
    known_label *known = &in->pass->known_labels[(uintptr_t)text % COUNT_OF(in->pass->known_labels)];
    if (known->text != text) *known = (known_label){text, number_label(in, text)};
    return known->number;
}

int input_thread_matches(const char *pattern, const input_thread *thread) {
    char id[16];
    snprintf(id, sizeof id, "%" PRIu32, thread->id);
    return !strcmp(pattern, id) || text_matches(pattern, thread->name);
}

char *input_thread_name(const input *in, uint32_t thread) {
    const input_thread *named = &in->threads.items[thread];
    int is_unique = *named->name != '\0';
    for (size_t i = 0; i < in->threads.count && is_unique; i++)
        is_unique = i == thread || strcmp(in->threads.items[i].name, named->name);
    return is_unique ? copy_text(named->name)
                     : format_text("%s %" PRIu32, *named->name ? named->name : "thread", named->id);
}

static void select_thread(const input *in, input_thread *thread) {
    const word_list *patterns = &in->filter->threads;
    thread->is_selected = !patterns->count;
    for (size_t i = 0; i < patterns->count; i++)
        thread->is_selected |= input_thread_matches(patterns->items[i], thread);
}

static uint32_t number_thread(input *in, uint32_t id) {
    struct input_pass *pass = in->pass;
    uint64_t key = (uint64_t)pass->file << 32 | id;
    if (in->threads.count && key == pass->last_thread_key) return pass->last_thread;
    pass->last_thread_key = key;
    pass->last_thread = key_set_add(&pass->threads, &key, sizeof key);
    if (pass->last_thread >= in->threads.count) {
        input_thread *thread = PUSH(in->threads);
        thread->file = pass->file;
        thread->id = id;
        select_thread(in, thread);
    }
    return pass->last_thread;
}

/* Only the first pass names threads, so that all later ones agree on the last name that each had. */
static void name_threads(input *in, const pmctrace_block *block) {
    if (in->pass->file < in->pass->files_seen) return;
    for (size_t i = 0; i < block->thread_count; i++) {
        uint32_t number = number_thread(in, block->threads[i].thread_id);
        input_thread *thread = &in->threads.items[number];
        memcpy(thread->name, block->threads[i].name, sizeof thread->name);
        select_thread(in, thread);
    }
}

static uint32_t number_module(input *in, const pmctrace_module *module) {
    struct input_pass *pass = in->pass;
    if (!module) return NO_MODULE;
    if (module == pass->last_module) return pass->last_module_number;
    char key[PMCTRACE_MAX_LABEL + sizeof module->build_id];
    size_t path_size = strlen(module->path) + 1;
    memcpy(key, module->path, path_size);
    memcpy(key + path_size, module->build_id, module->build_id_size);
    uint32_t number = key_set_add(&pass->modules, key, path_size + module->build_id_size);
    if (number == in->modules.count) {
        pmctrace_module *copy = PUSH(in->modules);
        *copy = *module;
        copy->path = pass->modules.keys.items[number].bytes;
    }
    pass->last_module = module;
    return pass->last_module_number = number;
}

static input_scope filters_refusing(const input *in, const record *r) {
    const filter *by = in->filter;
    const pmctrace_result *result = &r->result;
    const periods *during = in->during;
    period selected = in->files.items[in->pass->file].selected;
    input_scope refusing = filter_takes_tag(by, result->tag) ? 0 : INPUT_ANY_TAG;
    if (!in->labels.items[r->label].is_selected) refusing |= INPUT_ANY_LABEL;
    if (!in->threads.items[r->thread].is_selected) refusing |= INPUT_ANY_THREAD;
    if (result->start_ns < selected.from_ns || record_end_ns(r) > selected.to_ns) refusing |= INPUT_ANY_TIME;
    if (during && !periods_hold(&during[in->pass->file], result->start_ns, record_end_ns(r)))
        refusing |= INPUT_ANY_DURING;
    return refusing;
}

/* A parent's self would include any child that is dropped, so it is marked as not known. */
static int is_kept(struct input_pass *pass, record *r) {
    if (id_map_take(&pass->lost_a_child, r->result.id).number) r->result.flags |= PMCTRACE_LOST_CHILD;
    if (!(r->refused_by & ~pass->scope)) return 1;
    if (r->result.parent_id) id_map_get(&pass->lost_a_child, r->result.parent_id)->number = 1;
    return 0;
}

static void make_record(input *in, const input_file *file, const pmctrace_result *result, record *out) {
    out->result = *result;
    out->thread = number_thread(in, result->thread_id);
    out->label = number_label_in_block(in, result->label ? result->label : "");
    out->result.label = in->labels.items[out->label].text;
    out->result.counter_count = in->counter_count;
    memset(out->result.counters, 0, sizeof out->result.counters);
    for (uint32_t c = 0; c < file->counter_count; c++)
        out->result.counters[file->counter_places[c]] = result->counters[c];
    out->refused_by = record_is_gap(out) ? 0 : filters_refusing(in, out);
    out->is_partly_during = out->refused_by == INPUT_ANY_DURING &&
                            periods_meet(&in->during[in->pass->file], result->start_ns, record_end_ns(out));
}

static void survey_not_ok(input *in, input_file *file, const record *r) {
    pmctrace_result alone = r->result;
    alone.parent_id = alone.depth = 0;
    if (!file->not_ok) file->not_ok = pmctrace_summary_create_with(NULL, 0, 0);
    if (!file->not_ok) out_of_memory();
    pmctrace_summary_add(file->not_ok, &alone, 1);
    in->has_never_ended |= alone.cause == PMCTRACE_CAUSE_NEVER_ENDED;
    if (record_is_still_open(r)) *PUSH(file->still_open) = *r;
}

/* Notes what is true of the input whatever the filter. It sees each record once. */
static void survey(input *in, input_file *file, const record *r) {
    const pmctrace_result *result = &r->result;
    in->labels.items[r->label].depths |= (uint64_t)1 << result->depth % 64;
    if (in->pass->source.is_stopped && record_is_still_open(r)) return; /* only the pass ends inside it */
    in->has_tags |= result->tag && record_has_times(r);
    in->statuses |= 1u << (unsigned)result->status % 32;
    in->result_flags |= result->flags;
    if (record_is_bracket(r) && result->start_ns < file->begin_ns) file->begin_ns = result->start_ns;
    if (record_end_ns(r) > file->end_ns) file->end_ns = record_end_ns(r);
    if (result->status != PMCTRACE_OK) {
        survey_not_ok(in, file, r);
        return;
    }
    in->has_cpu_time |= result->has_cpu_time != 0;
    in->lacks_cpu_time |= !result->has_cpu_time;
    for (uint32_t c = 0; c < in->counter_count; c++) in->counters_moved |= (uint32_t)(result->counters[c] != 0) << c;
}

/* The recorder writes a pause as a result, but it is neither a bracket nor a loss. */
static int is_pause(const pmctrace_result *result) {
    return !result->id && result->status == PMCTRACE_OFF && result->cause == PMCTRACE_CAUSE_PAUSED;
}

/* A tag is the number of pauses in a burst. */
static void survey_pause(input_file *file, const pmctrace_result *pause) {
    periods_add(&file->pauses, pause->start_ns, pause->start_ns + pause->wall_ns);
    if (pause->tag) periods_add(&file->pause_bursts, pause->start_ns, pause->start_ns + pause->wall_ns);
}

static size_t select_records(input *in, const pmctrace_block *block) {
    struct input_pass *pass = in->pass;
    input_file *file = &in->files.items[pass->file];
    int is_first_pass = pass->file == pass->files_seen;
    size_t count = 0;
    memset(pass->known_labels, 0, sizeof pass->known_labels);
    if (block->result_count > pass->records.count) RESIZE(pass->records, block->result_count);
    for (size_t i = 0; i < block->result_count; i++) {
        const pmctrace_result *result = &block->results[i];
        if (is_pause(result)) {
            if (is_first_pass) survey_pause(file, result);
            continue;
        }
        record *r = &pass->records.items[count];
        make_record(in, file, result, r);
        if (is_first_pass) survey(in, file, r);
        pass->records_in_file++;
        in->any_passed |= !r->refused_by && !record_is_gap(r);
        in->partly_during += (uint64_t)r->is_partly_during;
        if (is_kept(pass, r)) count++;
    }
    return count;
}

static size_t select_samples(input *in, const pmctrace_block *block) {
    struct input_pass *pass = in->pass;
    input_file *file = &in->files.items[pass->file];
    pass->samples.count = pass->callers.count = 0;
    pass->last_module = NULL;
    for (size_t i = 0; i < block->sample_count; i++) {
        const pmctrace_sample *from = &block->samples[i];
        uint32_t thread = number_thread(in, from->thread_id), module = number_module(in, from->module);
        if (from->time_ns > file->end_ns) file->end_ns = from->time_ns;
        if (!in->threads.items[thread].is_selected) continue;
        if (from->time_ns < file->selected.from_ns || from->time_ns > file->selected.to_ns) continue;
        if (in->during && !periods_hold(&in->during[pass->file], from->time_ns, from->time_ns + 1)) continue;
        sample *to = PUSH(pass->samples);
        to->time_ns = from->time_ns;
        to->offset = from->offset;
        to->thread = thread;
        to->module = module;
        to->caller_count = from->caller_count;
        to->is_cut = from->is_cut;
        to->in_doubt = from->in_doubt;
        for (const pmctrace_caller *c = from->callers; c && c != from->callers + from->caller_count; c++)
            *PUSH(pass->callers) = (caller){c->offset, number_module(in, c->module)};
    }
    for (size_t i = 0, first = 0; pass->callers.count && i < pass->samples.count; i++) {
        pass->samples.items[i].callers = pass->callers.items + first;
        first += pass->samples.items[i].caller_count;
    }
    return pass->samples.count;
}

static void survey_event(input_file *file, const thread_event *e) {
    mark_facts_see(&file->marks, e);
    if (e->kind < PMCTRACE_EVENT_FRAME || e->kind > PMCTRACE_EVENT_MESSAGE) return;
    if (e->time_ns < file->begin_ns && e->thread != NOT_FOUND) file->begin_ns = e->time_ns;
    if (e->time_ns > file->end_ns) file->end_ns = e->time_ns;
}

static size_t number_events(input *in, const pmctrace_block *block) {
    struct input_pass *pass = in->pass;
    size_t caller_count = 0;
    for (size_t i = 0; i < block->event_count; i++) caller_count += block->events[i].caller_count;
    if (caller_count > pass->event_callers.count) RESIZE(pass->event_callers, caller_count);
    if (block->event_count > pass->events.count) RESIZE(pass->events, block->event_count);
    caller *next = pass->event_callers.items;
    for (size_t i = 0; i < block->event_count; i++) {
        const pmctrace_event *from = &block->events[i];
        pass->events.items[i] = (thread_event){
            .time_ns = from->time_ns,
            .count = from->count,
            .span_ns = from->span_ns,
            .kind = from->kind,
            .reason = from->reason,
            .thread = from->thread_id ? number_thread(in, from->thread_id) : NOT_FOUND,
            .other_id = from->other_id,
            .callers = next,
            .caller_count = from->caller_count,
            .is_cut = from->is_cut,
            .text = from->text,
            .value = from->value,
        };
        if (pass->file == pass->files_seen) survey_event(&in->files.items[pass->file], &pass->events.items[i]);
        for (uint32_t c = 0; c < from->caller_count; c++)
            *next++ = (caller){from->callers[c].offset, number_module(in, from->callers[c].module)};
    }
    return block->event_count;
}

void input_describe_gaps(input *in) {
    enum { MOST_GAPS = 64, EXPLANATION = 512 }; /* the library's limits */
    text_list_free(&in->gap_notes);
    for (const input_file *file = in->files.items; file != in->files.items + in->files.count; file++) {
        pmctrace_result gaps[MOST_GAPS];
        char why[EXPLANATION];
        size_t count = pmctrace_summary_gaps(file->not_ok, gaps, MOST_GAPS);
        for (size_t i = 0; i < count && i < MOST_GAPS; i++)
            text_list_add(&in->gap_notes, "%s: %" PRIu64 " %s: %s", file->path, gaps[i].items,
                          pmctrace_status_name(gaps[i].status), pmctrace_explain(&gaps[i], why, sizeof why));
        mark_facts_describe_gaps(&file->marks, file->path, &in->gap_notes);
    }
}

static void finish_file(input *in) {
    struct input_pass *pass = in->pass;
    input_file *file = &in->files.items[pass->file];
    pmctrace_error error;
    if (pass->source.read_error) fail_to_read(file->path, pass->source.read_error);
    const pmctrace_capture_info *info = pmctrace_reader_info(pass->source.reader);
    int is_damaged = info->blocks_lost != 0, lacks_end = info->lacks_end != 0;
    file->samples_lost = info->samples_lost;
    int is_stopped = pass->source.is_stopped;
    pmctrace_status status = close_source(&pass->source, &error);
    if (status != PMCTRACE_OK && status != PMCTRACE_LOST) fail("%s: %s", file->path, error.message);
    if (pass->file == pass->files_seen) {
        pass->files_seen++;
        file->is_damaged = is_damaged;
        file->lacks_end = lacks_end && !is_stopped;
        file->is_incomplete = file->is_damaged || file->lacks_end;
        if (is_stopped) error.message[strcspn(error.message, ".")] = '\0'; /* the rest says that it was cut short */
        if (file->is_incomplete) text_list_add(&in->warnings, "%s: %s", file->path, error.message);
        in->record_count += pass->records_in_file;
        periods_join(&file->pauses);
        periods_join(&file->pause_bursts);
        input_describe_gaps(in);
        if (file->marks.is_saved) {
            file->begin_ns = file->marks.kept.from_ns;
            file->end_ns = file->marks.kept.to_ns;
            periods_clip(&file->pauses, file->marks.kept);
        }
        if (file->samples_lost)
            text_list_add(
                &in->warnings,
                "%s: %" PRIu64
                " samples were lost; lower sample_hz, or if the program writes the capture itself, write more often",
                file->path, file->samples_lost);
    }
    pass->bytes_done += file->size;
    pass->records_in_file = 0;
    id_map_clear(&pass->lost_a_child);
    pass->file++;
}

/* A flight recorder's first block says what time the capture holds, which the reader needs too. */
static void begin_file(input *in, const input_file *file) {
    source *from = &in->pass->source;
    pmctrace_block first;
    open_source(from, file);
    if (!file->first_byte || !pmctrace_reader_next(from->reader, &first)) return;
    first.event_count = first.event_count && first.events[0].kind == PMCTRACE_EVENT_KEPT;
    number_events(in, &first);
    os_seek(from->file, file->first_byte);
    from->position = file->first_byte;
    pmctrace_reader_jump(from->reader, file->first_byte);
}

/* Results reach a capture late, and after a stall much later, so a pass goes on until none from the selected time has
   come for a while. The reader then takes the file for cut short, and gives the brackets that are open. */
static void stop_if_past(source *from, const pmctrace_block *block, uint64_t to_ns) {
    const uint64_t wait_ns = 2000000000;
    int has_late = !from->stop_ns;
    if (block->until_ns <= to_ns || from->is_stopped) return;
    for (size_t i = 0; i < block->result_count; i++) has_late |= block->results[i].start_ns <= to_ns;
    if (has_late) from->stop_ns = block->until_ns + wait_ns;
    if (block->until_ns < from->stop_ns || from->position == from->size) return;
    from->size = from->position;
    from->is_stopped = 1;
}

int input_next(input *in, batch *out) {
    struct input_pass *pass = in->pass;
    pmctrace_block block;
    while (pass->file < in->files.count) {
        pass->source.follower = in->wait_for_more ? in : NULL;
        const input_file *file = &in->files.items[pass->file];
        if (!pass->source.reader) begin_file(in, file);
        if (!pmctrace_reader_next(pass->source.reader, &block)) {
            finish_file(in);
            continue;
        }
        if (pass->bytes_total >= LONG_INPUT && !in->wait_for_more && !input_is_narrowed(file))
            progress_show("pmcview: reading", pass->bytes_done + block.bytes_read, pass->bytes_total);
        if (file->may_stop_early) stop_if_past(&pass->source, &block, file->selected.to_ns);
        name_threads(in, &block);
        out->file = pass->file;
        out->record_count = select_records(in, &block);
        out->sample_count = select_samples(in, &block);
        out->event_count = number_events(in, &block);
        out->events = pass->events.items;
        out->records = pass->records.items;
        out->samples = pass->samples.items;
        return 1;
    }
    progress_clear();
    in->is_read = 1;
    return 0;
}

static void forget_survey(input_file *file) {
    pmctrace_summary_free(file->not_ok);
    file->not_ok = NULL;
    file->still_open.count = file->pauses.count = file->pause_bursts.count = 0;
    mark_facts_free(&file->marks);
}

static void restart(input *in, input_scope scope) {
    struct input_pass *pass = in->pass;
    close_source(&pass->source, NULL);
    pass->file = 0;
    pass->bytes_done = pass->records_in_file = in->partly_during = 0;
    id_map_clear(&pass->lost_a_child);
    if (pass->files_seen < in->files.count) forget_survey(&in->files.items[pass->files_seen]); /* it starts again */
    in->any_passed = 0;
    pass->scope = scope;
}

/* No filter applies to the label of --during: with --thread, it is usually open on another thread. */
static void find_during(input *in) {
    periods *during = allocate(in->files.count, sizeof *during);
    batch b;
    for (restart(in, INPUT_ALL); input_next(in, &b);)
        for (const record *r = b.records; r != b.records + b.record_count; r++)
            if (in->labels.items[r->label].is_during && !record_is_gap(r))
                periods_add(&during[b.file], r->result.start_ns, record_end_ns(r));
    for (size_t f = 0; f < in->files.count; f++) periods_join(&during[f]);
    in->during = during;
}

void input_read_once(input *in) {
    batch unused;
    if (in->is_read) return;
    for (restart(in, INPUT_ALL); input_next(in, &unused);) continue;
}

void input_rewind(input *in, input_scope scope) {
    if (in->filter->during.count && !in->during) find_during(in);
    /* A thread may get its name after its first results, and --thread must find those too. */
    if (in->filter->threads.count && !in->wait_for_more) input_read_once(in);
    restart(in, scope);
}

void input_warn(input *in) {
    for (size_t i = 0; i < in->warnings.count; i++) warn("%s", in->warnings.items[i]);
    for (size_t i = 0; i < in->gap_notes.count; i++) warn("%s", in->gap_notes.items[i]);
    text_list_free(&in->warnings);
    text_list_free(&in->gap_notes);
}

void input_close(input *in) {
    close_source(&in->pass->source, NULL);
    key_set_free(&in->pass->labels);
    key_set_free(&in->pass->threads);
    key_set_free(&in->pass->modules);
    free(in->pass->records.items);
    free(in->pass->samples.items);
    free(in->pass->callers.items);
    free(in->pass->events.items);
    free(in->pass->event_callers.items);
    for (size_t f = 0; in->during && f < in->files.count; f++) free(in->during[f].items);
    free(in->during);
    id_map_clear(&in->pass->lost_a_child);
    free(in->pass);
    for (size_t i = 0; i < in->files.count; i++) {
        free(in->files.items[i].description);
        free(in->files.items[i].message);
        pmctrace_summary_free(in->files.items[i].not_ok);
        free(in->files.items[i].still_open.items);
        free(in->files.items[i].pauses.items);
        free(in->files.items[i].pause_bursts.items);
        mark_facts_free(&in->files.items[i].marks);
    }
    text_list_free(&in->gap_notes);
    free(in->files.items);
    free(in->labels.items);
    free(in->threads.items);
    free(in->modules.items);
    text_list_free(&in->warnings);
}

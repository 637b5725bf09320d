#include "page_samples.h"

#include "../code/stacks.h"
#include "page_json.h"
#include "page_table.h"

static void write_samples(output *out, input *in, int has_samples, stack_set *set) {
    page_table table;
    batch b;
    page_table_open(&table, out, "samples", 3);
    if (has_samples) input_rewind(in, INPUT_ALL);
    while (has_samples && input_next(in, &b))
        for (const sample *s = b.samples; s != b.samples + b.sample_count; s++) {
            page_check_room(table.row_count, "samples");
            uint32_t stack = stacks_number(set, s);
            set->stacks.items[stack].samples++;
            page_table_add(&table, (uint64_t[]){s->time_ns, s->thread, stack});
        }
    page_table_close(&table);
}

/* The page counts each remark over the samples that it shows, so a remark holds no count of its own. */
static void add_remarks(page_table *table, key_set *texts, const stack_set *set, size_t index) {
    const call_stack *stack = &set->stacks.items[index];
    for (uint32_t d = 0; d < stack->depth; d++) {
        const site *where = &set->sites.items[stack->sites[d]];
        if (d && where->module == set->sites.items[stack->sites[d - 1]].module) continue;
        for (uint32_t note = where->first_note; note < where->first_note + where->note_count; note++)
            page_table_add(table, (uint64_t[]){index, key_set_add_text(texts, set->symbols.notes.items[note])});
    }
    if (set->sites.items[stack->sites[0]].in_doubt)
        page_table_add(table, (uint64_t[]){index, key_set_add_text(texts, "The module is in doubt, " IN_DOUBT_CAUSE)});
    if (stack->has_gap) page_table_add(table, (uint64_t[]){index, key_set_add_text(texts, TAIL_CALLS_CAUSE)});
    if (!stack->cut_cause) return;
    char *text = format_text("The stack is cut in %s, %s.",
                             set->sites.items[stack->sites[stack->depth - 1]].module_name, stack->cut_cause);
    if (stack->cut_remedy) append_text(&text, " %s", stack->cut_remedy);
    page_table_add(table, (uint64_t[]){index, key_set_add_text(texts, text)});
    free(text);
}

static void write_stacks(output *out, const stack_set *set, key_set *remark_texts) {
    page_table stacks, steps, remarks;
    page_table_open(&stacks, out, "stacks", 4);
    page_table_open(&steps, out, "steps", 1);
    page_table_open(&remarks, out, "remarks", 2);
    for (size_t i = 0; i < set->stacks.count; i++) {
        const call_stack *stack = &set->stacks.items[i];
        page_table_add(&stacks, (uint64_t[]){steps.row_count, stack->depth, stack->is_cut != 0,
                                             stack->has_gap || stack->hides_callers});
        for (uint32_t d = 0; d < stack->depth; d++) page_table_add(&steps, (uint64_t[]){stack->sites[d]});
        add_remarks(&remarks, remark_texts, set, i);
    }
    page_table_close(&stacks);
    page_table_close(&steps);
    page_table_close(&remarks);
}

static void write_sites(output *out, const stack_set *stacks) {
    output_text(out, "\"sites\":[");
    for (size_t i = 0; i < stacks->sites.count; i++) {
        const site *s = &stacks->sites.items[i];
        page_json_text(out, i ? ",\n{\"module\":" : "{\"module\":", s->module_name);
        page_json_text(out, ",\"function\":", s->frame_name);
        page_json_text(out, ",\"inlined\":", s->inlined);
        page_json_text(out, ",\"source\":", s->file);
        page_json_text(out, ",\"callSource\":", s->call_file);
        page_json_text(out, ",\"instruction\":", s->instruction);
        page_json_text(out, ",\"previous\":", s->previous_instruction);
        page_json_flag(out, ",\"isKernel\":", s->is_kernel);
        output_text(out, ",\"functionOffset\":\"");
        if (s->has_function_offset) output_format(out, "+0x%" PRIx64, s->function_offset);
        output_char(out, '"');
        output_format(out, ",\"line\":%" PRIu32 ",\"callLine\":%" PRIu32 ",\"offset\":\"0x%" PRIx64 "\"}", s->line,
                      s->call_line, s->offset);
    }
    output_char(out, ']');
}

void page_write_samples(output *out, input *in, int has_samples, const options *opts) {
    stack_set set = {0};
    key_set remarks = {0};
    write_samples(out, in, has_samples, &set);
    stacks_resolve(&set, in, &opts->binary_folders);
    write_stacks(out, &set, &remarks);
    output_text(out, PAGE_JSON_BEGIN);
    write_sites(out, &set);
    page_json_keys(out, ",\n\"remarks\":", &remarks);
    page_json_flag(out, ",\"hasCallers\":", set.has_callers);
    page_json_text(out, ",\"cutName\":", STACK_CUT_NAME);
    output_text(out, PAGE_JSON_END);
    key_set_free(&remarks);
    stacks_free(&set);
}

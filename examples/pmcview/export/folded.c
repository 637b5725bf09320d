#include "folded.h"

#include "../base/text.h"

typedef struct folded_line {
    const char *frames;
    uint64_t samples;
} folded_line;

/* The format has no escapes. A ; would split the frame, and flamegraph.pl takes a last word of digits for a count. */
static const char *one_frame(key_set *texts, const site *where) {
    char *shown = text_for_terminal(where->frame_name);
    if (where->is_kernel) append_text(&shown, "_[k]"); /* the suffix that flamegraph.pl knows */
    char *frame = allocate(strlen(shown) + 1, 4), *next = frame;
    for (const char *c = shown; *c; c++) {
        int is_special = *c == ';' || (*c == ' ' && !c[1 + strspn(c + 1, "0123456789.")]);
        if (is_special) next += snprintf(next, 5, "\\x%02X", *c);
        else *next++ = *c;
    }
    const char *kept = key_set_intern(texts, frame);
    free(frame);
    free(shown);
    return kept;
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(((const folded_line *)a)->frames, ((const folded_line *)b)->frames);
}

void folded_write(output *out, const stack_set *set) {
    if (!set->has_callers)
        fail("the samples carry no callers, so there are no stacks to fold; set sample_stacks in pmctrace_config");
    const char **frames = allocate(set->sites.count, sizeof *frames);
    ARRAY(folded_line) lines = {0};
    key_set texts = {0}, numbers = {0};
    for (size_t i = 0; i < set->sites.count; i++) frames[i] = one_frame(&texts, &set->sites.items[i]);
    for (size_t i = 0; i < set->stacks.count; i++) {
        const call_stack *s = &set->stacks.items[i];
        if (!s->samples) continue;
        char *text = copy_text(s->is_cut ? STACK_CUT_NAME ";" : "");
        for (uint32_t d = s->depth; d--;) append_text(&text, d ? "%s;" : "%s", frames[s->sites[d]]);
        uint32_t number = key_set_add_text(&numbers, text);
        if (number >= lines.count) PUSH(lines)->frames = numbers.keys.items[number].bytes;
        lines.items[number].samples += s->samples;
        free(text);
    }
    sort_items(lines.items, lines.count, sizeof *lines.items, compare_lines);
    for (size_t i = 0; i < lines.count; i++)
        output_format(out, "%s %" PRIu64 "\n", lines.items[i].frames, lines.items[i].samples);
    key_set_free(&numbers);
    key_set_free(&texts);
    free(lines.items);
    free((void *)frames);
}

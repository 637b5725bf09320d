/* Pieces of the page's JSON. `before` is the punctuation and key that come first. */
#ifndef PMCVIEW_PAGE_JSON_H
#define PMCVIEW_PAGE_JSON_H

#include "../base/output.h"
#include "../base/text.h"

/* The page merges all such objects into one: see page/data/about.js. */
#define PAGE_JSON_BEGIN "<script type=\"application/json\" class=\"about\">{"
#define PAGE_JSON_END "}</script>\n"

static inline void page_json_text(output *out, const char *before, const char *text) {
    output_text(out, before);
    text_write_json(out, text ? text : "");
}

static inline void page_json_texts(output *out, const char *before, const text_list *list) {
    output_format(out, "%s[", before);
    for (size_t i = 0; i < list->count; i++) page_json_text(out, i ? "," : "", list->items[i]);
    output_char(out, ']');
}

static inline void page_json_keys(output *out, const char *before, const key_set *texts) {
    output_format(out, "%s[", before);
    for (size_t i = 0; i < texts->keys.count; i++) page_json_text(out, i ? "," : "", texts->keys.items[i].bytes);
    output_char(out, ']');
}

static inline void page_json_number(output *out, const char *before, double value) {
    int is_finite = value - value == 0; /* NOLINT(misc-redundant-expression): JSON has no infinity or NaN */
    if (is_finite) output_format(out, "%s%.17g", before, value);
    else output_format(out, "%snull", before);
}

static inline void page_json_flag(output *out, const char *before, int is_set) {
    output_format(out, "%s%s", before, is_set ? "true" : "false");
}

#endif

#include "page.h"
#include "page_baseline.h"
#include "page_data.h"
#include "page_frames.h"
#include "page_marks.h"
#include "page_results.h"
#include "page_samples.h"
#include "page_table.h"
#include "page_waits.h"
#include "page_why.h"
#include "pmcview_page.h"

static int has_extension(const struct page_file *file, const char *extension) {
    return strcmp(strrchr(file->name, '.'), extension) == 0;
}

/* Copies the template up to a mark, and returns what follows it. */
static const char *write_until(output *out, const char *from, const char *mark) {
    const char *found = strstr(from, mark);
    if (!found) fail("this build's page.html lacks %s; restore it and build pmcview again", mark);
    output_bytes(out, from, (size_t)(found - from));
    return found + strlen(mark);
}

/* An import map lets the scripts stay modules, which import one another by name, inside a single file. */
static void write_styles_and_modules(output *out) {
    output_text(out, "<style>\n");
    for (size_t i = 0; i < COUNT_OF(page_files); i++)
        if (has_extension(&page_files[i], ".css")) output_text(out, page_files[i].text);
    output_text(out, "</style>\n<script type=\"importmap\">{\"imports\":{");
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(page_files); i++) {
        if (!has_extension(&page_files[i], ".js")) continue;
        output_format(out, "%s\n\"%s\":\"data:text/javascript;base64,", separator, page_files[i].name);
        page_write_base64(out, page_files[i].text, strlen(page_files[i].text));
        output_char(out, '"');
        separator = ",";
    }
    output_text(out, "}}</script>");
}

static void write_waits_and_answers(output *out, page_rows *rows) {
    waits w;
    waits_load(&w, rows->table.in);
    waits_find_zones(&w);
    uint32_t *places = page_write_waits(out, &w);
    page_write_why(out, rows, &w, places);
    free(places);
    waits_free(&w);
}

static void write_data(output *out, input *in, const options *opts) {
    page_rows rows;
    page_rows_load(&rows, in, opts);
    page_write_results(out, &rows);
    write_waits_and_answers(out, &rows); /* before the table is loaded with other frames */
    page_write_frames(out, &rows, opts);
    int has_samples = rows.sample_count != 0;
    page_rows_free(&rows);
    page_write_samples(out, in, has_samples, opts);
    page_write_marks(out, in);
    page_write_about(out, in);
}

void html_write(output *out, input *in, input *baseline, const comparison *changes, const options *opts) {
    const char *rest = "";
    for (size_t i = 0; i < COUNT_OF(page_files); i++)
        if (has_extension(&page_files[i], ".html")) rest = page_files[i].text;
    rest = write_until(out, rest, "<!-- styles and modules -->");
    write_styles_and_modules(out);
    rest = write_until(out, rest, "<!-- data -->");
    write_data(out, in, opts);
    if (baseline) page_write_baseline(out, in, baseline, changes);
    output_text(out, rest);
}

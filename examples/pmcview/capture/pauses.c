#include "pauses.h"

#include "../base/table.h"

/* Only a file that was cut short or saved shows a pause that had not ended. Its end is rounded up to a millisecond. */
static int ends_in_pause(const input_file *file) {
    return (file->lacks_end || file->marks.is_saved) && file->pauses.count &&
           file->pauses.items[file->pauses.count - 1].to_ns + 1000000 >= file->end_ns;
}

int pauses_may_show_hang(const input_file *file) { return file->lacks_end && !ends_in_pause(file); }

char *pauses_describe(const input_file *file) {
    if (!file->pauses.count) return NULL;
    char *text = copy_text(file->pause_bursts.count ? "for at most " : "for ");
    table_append_time(&text, (double)periods_overlap_ns(&file->pauses, &file->pauses));
    append_text(&text, input_is_narrowed(file) ? " near the selected time" : " in all");
    if (ends_in_pause(file)) append_text(&text, ", and still at the end");
    if (file->pause_bursts.count) append_text(&text, ": some pauses came too fast to be kept one by one");
    return text;
}

void pauses_add_note(const input_file *file, text_list *notes) {
    char *how_long = pauses_describe(file);
    if (how_long) text_list_add(notes, "%s: paused %s. Calls begun in a pause are not recorded.", file->path, how_long);
    free(how_long);
}

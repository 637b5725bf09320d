#include "output.h"

#include "os.h"
#include "text.h"

#include <errno.h>

struct output {
    output *next;
    FILE *file;
    const char *path;      /* as typed */
    char *full_path;       /* NULL if the output is written in place */
    const char *temporary; /* what is written until the commit */
    size_t used;
    char buffer[64 * 1024];
};

static output *outputs;

static NO_RETURN void fail_to_write(const output *out) {
    const char *reason = strerror(errno);
    if (out->file == stdout) fail("cannot write to standard output: %s", reason);
    fail("cannot write %s: %s; %s", out->path, reason,
         errno == ENOSPC || errno == EFBIG ? "make room or choose another place"
         : errno == ENOENT                 ? "create its folder first"
                                           : "choose another path, or close the program that has it open");
}

static void open_file(output *out) {
    file_facts facts = os_file_facts(out->path);
    if (facts.kind == FILE_FOLDER) fail("%s is a folder; give the name of a file to write", out->path);
    /* Opening to append changes nothing, and tells whether the user has protected the file. */
    out->file = facts.kind == FILE_ABSENT ? NULL : os_open(out->path, "ab");
    if (facts.kind != FILE_ABSENT && !out->file) fail_to_write(out);
    if (facts.kind == FILE_SPECIAL) return;
    if (out->file) fclose(out->file);

    out->full_path = os_full_path(out->path);
    for (const output *other = out->next; other; other = other->next)
        if (other->full_path && !strcmp(other->full_path, out->full_path))
            fail("two outputs would go to %s; give each a file of its own", out->path);
    out->file = os_create_beside(out->full_path, &out->temporary);
    if (!out->file) fail_to_write(out);
}

output *output_open(const char *path) {
    output *out = allocate(1, sizeof *out);
    out->path = path;
    out->next = outputs;
    outputs = out;
    if (output_path_is_stdout(path)) out->file = stdout;
    else open_file(out);
    return out;
}

int output_path_is_stdout(const char *path) { return !strcmp(path, "-") || !strcmp(path, "/dev/stdout"); }

int output_is_terminal(const output *out) { return os_is_terminal(out->file); }

static void flush(output *out) {
    if (fwrite(out->buffer, 1, out->used, out->file) != out->used) fail_to_write(out);
    out->used = 0;
}

void output_flush(output *out) {
    flush(out);
    if (fflush(out->file)) fail_to_write(out);
}

void output_bytes(output *out, const void *bytes, size_t size) {
    const char *next = bytes;
    for (size_t room; size > (room = sizeof out->buffer - out->used); next += room, size -= room) {
        memcpy(out->buffer + out->used, next, room);
        out->used += room;
        flush(out);
    }
    if (size) memcpy(out->buffer + out->used, next, size);
    out->used += size;
}

void output_text(output *out, const char *text) { output_bytes(out, text, strlen(text)); }

void output_char(output *out, char c) {
    if (out->used == sizeof out->buffer) flush(out);
    out->buffer[out->used++] = c;
}

void output_u64(output *out, uint64_t value) {
    char digits[20];
    size_t first = sizeof digits;
    do digits[--first] = (char)('0' + value % 10);
    while ((value /= 10) != 0);
    output_bytes(out, digits + first, sizeof digits - first);
}

void output_format(output *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    output_text(out, text);
    free(text);
}

/* The length of the run at the start that needs no escape in JSON or CSV. */
static size_t plain_length(const char *text) {
    size_t n = 0;
    for (char c; (c = text[n]) >= ' ' && c <= '~'; n++)
        if (c == '"' || c == '\\' || c == ',' || c == ';' || c == '<' || c == '>' || c == '&') break;
    return n;
}

void text_write_json(output *out, const char *text) {
    output_char(out, '"');
    for (size_t length; *text; text += length) {
        uint32_t code = ' ';
        length = plain_length(text);
        if (!length) length = text_decode(text, &code);
        if (code == TEXT_INVALID) output_format(out, "\\\\x%02X", (unsigned char)*text);
        else if (code == '"' || code == '\\') output_text(out, code == '"' ? "\\\"" : "\\\\");
        else if (code == '<' || code == '>') output_text(out, code == '<' ? "\\u003c" : "\\u003e");
        else if (code == '&' || text_is_control(code)) output_format(out, "\\u%04x", (unsigned)code);
        else output_bytes(out, text, length);
    }
    output_char(out, '"');
}

/* Text that already has apostrophes in front gets one more, so that a reader can always drop exactly one. */
static int looks_like_formula(const char *text) {
    while (*text == '\'' || *text == ' ') text++;
    return *text == '=' || *text == '+' || *text == '-' || *text == '@' || *text == '\t' || *text == '\r';
}

void text_write_csv(output *out, const char *text) {
    size_t length = plain_length(text);
    int is_formula = looks_like_formula(text);
    if (!text[length] && !is_formula) {
        output_bytes(out, text, length);
        return;
    }
    output_text(out, is_formula ? "\"'" : "\"");
    for (; *text; text += length) {
        uint32_t code;
        length = text_decode(text, &code);
        if (code == TEXT_INVALID || (text_is_control(code) && output_is_terminal(out)))
            for (size_t i = 0; i < length; i++) output_format(out, "\\x%02X", (unsigned char)text[i]);
        else if (code == '"') output_text(out, "\"\"");
        else output_bytes(out, text, length);
    }
    output_char(out, '"');
}

void output_commit_all(void) {
    for (output *out = outputs; out; out = out->next) {
        flush(out);
        if (out->file == stdout ? fflush(stdout) : fclose(out->file)) fail_to_write(out);
    }
    while (outputs) {
        output *out = outputs;
        if (out->temporary && !os_replace(out->temporary, out->full_path)) fail_to_write(out);
        outputs = out->next;
        free(out->full_path);
        free(out);
    }
}

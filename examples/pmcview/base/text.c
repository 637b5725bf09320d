#include "text.h"

size_t text_decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80) return 1;
    size_t length = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2, i = 1;
    uint32_t value = *code & (0x7Fu >> length);
    for (; i < length && (bytes[i] & 0xC0) == 0x80; i++) value = value << 6 | (bytes[i] & 0x3Fu);
    int valid = *code >= 0xC2 && *code <= 0xF4 && i == length && value >= least[length] && value <= 0x10FFFF &&
                (value < 0xD800 || value > 0xDFFF);
    *code = valid ? value : TEXT_INVALID;
    return valid ? length : 1;
}

int text_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *text_for_terminal(const char *text) {
    char *shown = allocate(strlen(text) + 1, 4), *next = shown;
    while (*text) {
        uint32_t code;
        for (size_t length = text_decode(text, &code); length; length--, text++) {
            if (code == TEXT_INVALID || text_is_control(code))
                next += snprintf(next, 5, "\\x%02X", (unsigned char)*text);
            else *next++ = *text;
        }
    }
    return shown;
}

static size_t width_of(uint32_t code) {
    static const struct {
        uint32_t first, last, width;
    } ranges[] = {{0x300, 0x36F, 0},     {0x1100, 0x115F, 2},  {0x200B, 0x200F, 0}, {0x2E80, 0xA4CF, 2},
                  {0xAC00, 0xD7A3, 2},   {0xF900, 0xFAFF, 2},  {0xFE00, 0xFE0F, 0}, {0xFF00, 0xFF60, 2},
                  {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFF, 2}};
    for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i].first; i++)
        if (code <= ranges[i].last) return ranges[i].width;
    return 1;
}

size_t text_width(const char *text) {
    size_t total = 0;
    while (*text) {
        uint32_t code;
        text += text_decode(text, &code);
        total += width_of(code);
    }
    return total;
}

/* The length in bytes of the longest prefix that fits in `columns`. */
static size_t length_within(const char *text, size_t columns) {
    size_t length = 0;
    while (text[length]) {
        uint32_t code;
        size_t step = text_decode(text + length, &code);
        if (width_of(code) > columns) break;
        columns -= width_of(code);
        length += step;
    }
    return length;
}

/* Returns a copy with "..." for template arguments that are nested deeper than kept_levels. If < and > do not pair
   up, as in operator<, nothing is cut. */
static char *without_arguments(const char *text, size_t kept_levels) {
    char *copy = allocate(strlen(text) + 1, 4), *next = copy;
    size_t level = 0;
    for (const char *c = text; *c; c++) {
        if (*c == '>' && level) level--;
        if (level <= kept_levels) *next++ = *c;
        if (*c == '<' && level++ == kept_levels) next += snprintf(next, 4, "...");
    }
    if (level) memcpy(copy, text, strlen(text) + 1);
    return copy;
}

/* Cuts the parameter list down to "(...)", in place. What follows it may only be words such as const. */
static void drop_parameters(char *text) {
    char *close = strrchr(text, ')'), *open = close;
    if (!close || strpbrk(close, ":<>")) return;
    for (size_t level = 1; level;) {
        if (open == text) return;
        open--;
        if (*open == ')' || *open == '(') level = *open == ')' ? level + 1 : level - 1;
    }
    if (close - open <= 4) return;
    memset(open + 1, '.', 3);
    memmove(open + 4, close, strlen(close) + 1);
}

char *text_shorten(const char *text, size_t columns) {
    enum { MARK_COLUMNS = 8, DOTS = 3, MOST_LEVELS = 3 };
    char *shown = text_for_terminal(text), *result;
    if (text_width(shown) <= columns) return shown;
    size_t room = columns - MARK_COLUMNS;
    unsigned mark = (unsigned)(hash_bytes(text, strlen(text)) & 0xFFFFFF);
    drop_parameters(shown);
    for (size_t levels = MOST_LEVELS; levels-- && text_width(shown) > room;) {
        char *shorter = without_arguments(shown, levels);
        free(shown);
        shown = shorter;
    }
    size_t width = text_width(shown), half = (room - DOTS) / 2;
    if (width <= room) result = format_text("%s #%06x", shown, mark);
    else
        result = format_text("%.*s...%s #%06x", (int)length_within(shown, half), shown,
                             shown + length_within(shown, width - half + 1), mark);
    free(shown);
    return result;
}

/* On a mismatch only the latest star needs to take more, so the time is at worst the product of the lengths. */
static int fits(const char *pattern, const char *text) {
    const char *after_star = NULL, *resume = NULL;
    while (*text) {
        if (*pattern == '*') after_star = ++pattern, resume = text;
        else if (*pattern == *text) pattern++, text++;
        else if (after_star) pattern = after_star, text = ++resume;
        else return 0;
    }
    return !pattern[strspn(pattern, "*")];
}

int text_matches(const char *pattern, const char *text) {
    char *shown = text_for_terminal(text), *shortened = text_shorten(text, TEXT_LABEL_COLUMNS);
    int matches = fits(pattern, text) || fits(pattern, shown) || !strcmp(pattern, shortened);
    free(shortened);
    free(shown);
    return matches;
}

int text_matches_any(const word_list *patterns, const char *text) {
    for (size_t i = 0; i < patterns->count; i++)
        if (text_matches(patterns->items[i], text)) return 1;
    return 0;
}

static int lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

int text_equal_ignoring_case(const char *a, const char *b) {
    while (*a && lower(*a) == lower(*b)) a++, b++;
    return lower(*a) == lower(*b);
}

enum { COMPARED = 64, LISTED = 16 };

/* The Levenshtein distance of the first COMPARED bytes, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b) {
    size_t row[COMPARED + 1], length = strlen(b) < COMPARED ? strlen(b) : COMPARED;
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; i < COMPARED && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (lower(a[i]) != lower(b[j - 1]));
            size_t skip = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replace < skip ? replace : skip;
        }
    }
    return row[length];
}

static int holds_ignoring_case(const char *text, const char *part) {
    for (; *text; text++) {
        size_t i = 0;
        while (part[i] && lower(part[i]) == lower(text[i])) i++;
        if (!part[i]) return 1;
    }
    return 0;
}

typedef struct candidate {
    size_t distance, index; /* SIZE_MAX if it is not near */
} candidate;

static int nearest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->distance != b->distance ? ORDER(a->distance, b->distance) : ORDER(a->index, b->index);
}

/* A typo is nearest. Next comes a name that contains what was typed, as "World::solve" contains "solve". */
static size_t distance_between(const char *typed, const char *name) {
    size_t far = 2 + strlen(typed) / 4, distance = edit_distance(typed, name);
    if (distance < far) return distance;
    char *part = copy_text(typed + strspn(typed, "*"));
    part[strcspn(part, "*")] = '\0';
    int holds = strlen(part) > 2 && holds_ignoring_case(name, part);
    free(part);
    return holds ? far + strlen(name) : SIZE_MAX;
}

static void append_name(char **text, const char *before, const char *name) {
    char *shown = text_shorten(name, TEXT_LABEL_COLUMNS);
    append_text(text, "%s\"%s\"", before, shown);
    free(shown);
}

char *text_suggest(const char *typed, const char *const *names, size_t count) {
    if (!count) return copy_text("there are none");
    candidate *order = allocate(count, sizeof *order);
    char *text = NULL;
    for (size_t i = 0; i < count; i++) order[i] = (candidate){distance_between(typed, names[i]), i};
    sort_items(order, count, sizeof *order, nearest_first);
    if (order[0].distance != SIZE_MAX) append_name(&text, "did you mean ", names[order[0].index]);
    append_text(&text, "%shoose from ", text ? "? C" : "c");
    for (size_t i = 0; i < count && i < LISTED; i++) append_name(&text, i ? ", " : "", names[order[i].index]);
    if (count > LISTED) append_text(&text, " and %zu more", count - LISTED);
    free(order);
    return text;
}

const char *text_file_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\') name = path + 1;
    return name;
}

#include "tools.h"

#include "../base/messages.h"
#include "../base/os.h"

#include <errno.h>

enum {
    LONGEST_LINE = 8192,
    CLUSTER_BYTES = 4096,     /* sites nearer than this are disassembled in one run */
    LONGEST_INSTRUCTION = 16, /* in bytes */
    MOST_CLUSTERS = 64        /* the most runs for one binary, hottest first */
};

static FILE *scratch_file(void) {
    FILE *file = os_scratch_file();
    if (!file) fail("cannot create a temporary file: %s; check the folder for temporary files", strerror(errno));
    return file;
}

/* Returns what the tool printed, or NULL if it is missing or failed. */
static FILE *run(const char *const *argv, FILE *question) {
    FILE *answer = scratch_file();
    if (fflush(question) || !os_seek(question, 0)) fail("cannot write a temporary file: %s", strerror(errno));
    if (os_run(argv, question, answer) == 0 && os_seek(answer, 0)) return answer;
    fclose(answer);
    return NULL;
}

/* Drops the line's end, and whatever does not fit. */
static int read_line(FILE *file, char line[LONGEST_LINE]) {
    size_t length = 0;
    int c;
    while ((c = getc(file)) != EOF && c != '\n')
        if (c != '\r' && length + 1 < LONGEST_LINE) line[length++] = (char)c;
    line[length] = '\0';
    return c != EOF || length;
}

typedef struct level { /* of inlining */
    const char *function, *file;
    uint32_t line;
} level;

/* "file:line", perhaps with " (discriminator N)" after it. */
static void parse_place(const inquiry *ask, level *out, char *place) {
    char *discriminator = strstr(place, " (discriminator ");
    if (discriminator) *discriminator = '\0';
    char *colon = strrchr(place, ':');
    if (!colon || !strncmp(place, "??", 2)) return;
    *colon = '\0';
    out->line = (uint32_t)strtoul(colon + 1, NULL, 10);
    if (out->line) out->file = key_set_intern(ask->texts, place);
}

static int is_in_own_file(const level *l) {
    static const char *const system_folders[] = {"/usr/include/",       "/usr/local/include/", "/include/c++/",
                                                 "/lib/gcc/",           "/lib/gcc-cross/",     "/lib/clang/",
                                                 "-linux-gnu/include/", "mingw32/include/",    "mingw64/include/",
                                                 "mingw-w64/include/",  "/VC/Tools/MSVC/",     "/Windows Kits/"};
    if (!l->line) return 0;
    char *path = copy_text(l->file);
    for (char *slash = path; (slash = strchr(slash, '\\')) != NULL;) *slash = '/';
    size_t i = 0;
    while (i < COUNT_OF(system_folders) && !strstr(path, system_folders[i])) i++;
    free(path);
    return i == COUNT_OF(system_folders);
}

static int is_in_source_file(const level *l) {
    const char *dot = l->line ? strrchr(l->file, '.') : NULL;
    return dot && (dot[1] == 'c' || dot[1] == 'C');
}

/* The levels are innermost first. One helper is called from many lines, so the line of its call is kept too: the
   nearest that is not in a header, if there is one. */
static void place_site(site *where, const level *levels, size_t count) {
    size_t own = 0, last = count - 1;
    while (own < count && !is_in_own_file(&levels[own])) own++;
    if (own == count) own = 0;
    where->function = levels[last].function;
    where->file = levels[own].file;
    where->line = levels[own].line;
    if (own && levels[own - 1].line) where->library_function = levels[own - 1].function;
    if (own == last) return;
    size_t call = own + 1;
    while (call < last && !is_in_source_file(&levels[call])) call++;
    where->inlined = levels[own].function;
    where->call_file = levels[call].file;
    where->call_line = levels[call].line;
}

/* For each address a line with the address, then a function and a place for each level of inlining, innermost first. */
static void parse_names(const inquiry *ask, FILE *answer) {
    char line[LONGEST_LINE];
    ARRAY(level) levels = {0};
    size_t next = 0;
    while (read_line(answer, line)) {
        if (next < ask->count && !strncmp(line, "0x", 2) &&
            strtoull(line, NULL, 16) == ask->binary->base + ask->sites[next]->offset) {
            if (levels.count) place_site(ask->sites[next - 1], levels.items, levels.count);
            levels.count = 0;
            next++;
        } else if (next && *line) {
            level *found = PUSH(levels);
            if (strcmp(line, "??")) found->function = key_set_intern(ask->texts, line);
            if (read_line(answer, line)) parse_place(ask, found, line);
        }
    }
    if (levels.count) place_site(ask->sites[next - 1], levels.items, levels.count);
    free(levels.items);
}

/* Without debug information, a tool names the nearest symbol below, which in a stripped file is some other function. */
static void drop_guesses(const inquiry *ask) {
    if (ask->binary->is_pe && ask->binary->has_symbols) return;
    for (size_t i = 0; i < ask->count; i++) {
        site *where = ask->sites[i];
        if (!where->line && !where->call_line && !binary_function_at(ask->binary, where->offset))
            where->function = where->inlined = NULL;
    }
}

int tools_name_sites(const inquiry *ask) {
    const char *gnu[] = {"addr2line", "-a", "-f", "-i", "-C", "-e", NULL, NULL};
    const char *llvm[] = {"llvm-symbolizer", "--output-style=GNU", "-a", "--inlines", "--demangle", "-e", NULL, NULL};
    FILE *question = scratch_file();
    gnu[6] = llvm[6] = ask->binary->path;
    for (size_t i = 0; i < ask->count; i++)
        fprintf(question, "0x%" PRIx64 "\n", ask->binary->base + ask->sites[i]->offset);
    /* llvm-symbolizer is the faster, and the better at inlining, but it takes a PDB without checking its age. */
    FILE *answer = ask->binary->has_pdb ? NULL : run(llvm, question);
    if (!answer) answer = run(gnu, question);
    fclose(question);
    if (!answer) return 0;
    parse_names(ask, answer);
    fclose(answer);
    drop_guesses(ask);
    binary_read_names(ask->binary, ask->functions);
    return 1;
}

static int is_mangled(const char *name) { return !strncmp(name, "_Z", 2) && !strpbrk(name, "\r\n"); }

void tools_demangle(text_list *names) {
    static const char *const gnu[] = {"c++filt", "-n", NULL}, *const llvm[] = {"llvm-cxxfilt", "-n", NULL};
    char line[LONGEST_LINE];
    FILE *question = scratch_file(), *answer = NULL;
    for (size_t i = 0; i < names->count; i++)
        if (is_mangled(names->items[i])) fprintf(question, "%s\n", names->items[i]);
    if (ftell(question) && (answer = run(llvm, question)) == NULL) answer = run(gnu, question);
    for (size_t i = 0; answer && i < names->count; i++) {
        if (!is_mangled(names->items[i]) || !read_line(answer, line)) continue;
        free(names->items[i]);
        names->items[i] = copy_text(line);
    }
    if (answer) fclose(answer);
    fclose(question);
}

typedef struct cluster {
    size_t first, end; /* of the sites */
    uint64_t samples;
} cluster;

static int compare_clusters(const void *left, const void *right) {
    const cluster *a = left, *b = right;
    return a->samples != b->samples ? ORDER(b->samples, a->samples) : ORDER(a->first, b->first);
}

/* Squeezes runs of blanks, and cuts off the <symbol+offset> of a target, which may be a guess, and any comment. */
static void tidy_instruction(char *to, const char *from) {
    char *next = to;
    for (; *from && *from != '<' && strncmp(from, "# ", 2) && strncmp(from, "//", 2); from++) {
        if (*from != ' ' && *from != '\t') *next++ = *from;
        else if (next != to && next[-1] != ' ') *next++ = ' ';
    }
    next[next != to && next[-1] == ' ' ? -1 : 0] = '\0';
}

/* Turns the addresses of vmlinux into offsets like the samples', which are never longer. */
static void subtract_base(char *instruction, uint64_t base) {
    enum { LARGEST_IMAGE = 128 << 20 };
    for (char *at = instruction, *end; (at = strpbrk(at, " $,(")) != NULL;) {
        uint64_t offset = strtoull(++at, &end, 16) - base;
        char text[24];
        int length = snprintf(text, sizeof text, "0x%" PRIx64, offset);
        if (offset >= LARGEST_IMAGE || length > end - at) continue;
        memmove(at + length, end, strlen(end) + 1);
        memcpy(at, text, (size_t)length);
    }
}

/* An instruction's line is "  address: text". */
static void parse_instructions(const inquiry *ask, cluster part, FILE *answer) {
    char line[LONGEST_LINE], previous[LONGEST_LINE] = "", current[LONGEST_LINE];
    while (part.first < part.end && read_line(answer, line)) {
        char *colon;
        uint64_t offset = strtoull(line, &colon, 16) - ask->binary->base;
        if (colon == line || *colon != ':') {
            *previous = '\0'; /* a function begins */
            continue;
        }
        tidy_instruction(current, colon + 1);
        if (ask->binary->base && !ask->binary->is_pe) subtract_base(current, ask->binary->base);
        for (; part.first < part.end && ask->sites[part.first]->offset <= offset; part.first++) {
            site *where = ask->sites[part.first];
            if (where->offset != offset) continue;
            where->instruction = key_set_intern(ask->texts, current);
            if (*previous) where->previous_instruction = key_set_intern(ask->texts, previous);
        }
        memcpy(previous, current, strlen(current) + 1);
    }
}

static int disassemble_cluster(const inquiry *ask, cluster part, const char *tool) {
    const binary *b = ask->binary;
    /* Both a function's start and a sampled address are known to begin an instruction. */
    uint64_t first = ask->sites[part.first]->offset, last = ask->sites[part.end - 1]->offset;
    const extent *function = binary_function_at(ask->names, first);
    char start[48], stop[48];
    const char *argv[] = {NULL, "-d", "--no-show-raw-insn", NULL, NULL, NULL, NULL};
    snprintf(start, sizeof start, "--start-address=0x%" PRIx64, b->base + (function ? function->start : first));
    snprintf(stop, sizeof stop, "--stop-address=0x%" PRIx64, b->base + last + LONGEST_INSTRUCTION);
    argv[0] = tool, argv[3] = start, argv[4] = stop, argv[5] = b->path;
    FILE *nothing = scratch_file(), *answer = run(argv, nothing);
    fclose(nothing);
    if (!answer) return 0;
    parse_instructions(ask, part, answer);
    fclose(answer);
    return 1;
}

int tools_disassemble(const inquiry *ask) {
    static const char *const tools[] = {"objdump", "llvm-objdump"};
    ARRAY(cluster) clusters = {0};
    size_t tool = 0;
    for (size_t i = 0; i < ask->count; i++) {
        if (!i || ask->sites[i]->offset - ask->sites[i - 1]->offset > CLUSTER_BYTES) PUSH(clusters)->first = i;
        clusters.items[clusters.count - 1].end = i + 1;
        clusters.items[clusters.count - 1].samples += ask->sites[i]->samples;
    }
    sort_items(clusters.items, clusters.count, sizeof *clusters.items, compare_clusters);
    for (size_t i = 0; i < clusters.count && i < MOST_CLUSTERS; i++)
        while (tool < COUNT_OF(tools) && !disassemble_cluster(ask, clusters.items[i], tools[tool])) tool++;
    free(clusters.items);
    return tool < COUNT_OF(tools);
}

/* embed OUTPUT.h FILE...: turns the page's files into a C header, so that pmcview needs nothing beside it at run time.
   They become byte arrays because MSVC limits the length of a string literal. */
#define _CRT_SECURE_NO_WARNINGS
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_separator(char c) { return c == '/' || c == '\\'; }

/* The last folder and the file, as in "lib/dom.js". The scripts import one another by these names. */
static const char *short_name(const char *path) {
    const char *folder = path, *file = path;
    for (; *path; path++) {
        if (!is_separator(*path)) continue;
        folder = file;
        file = path + 1;
    }
    return folder;
}

static int by_short_name(const void *a, const void *b) {
    return strcmp(short_name(*(char *const *)a), short_name(*(char *const *)b));
}

static int complain(const char *verb, const char *path) {
    fprintf(stderr, "embed: cannot %s %s: %s\n", verb, path, strerror(errno));
    return 0;
}

static int write_array(FILE *out, int index, const char *path) {
    FILE *in = fopen(path, "rb");
    if (!in) return complain("read", path);
    fprintf(out, "static const unsigned char page_file_%d[] = {\n", index);
    for (int byte; (byte = getc(in)) != EOF;)
        if (byte != '\r') fprintf(out, "%d,%s", byte, byte == '\n' ? "\n" : ""); /* the same from any checkout */
    fputs("0};\n", out);
    int ok = !ferror(in) || complain("read", path);
    fclose(in);
    return ok;
}

static int write_header(FILE *out, char **paths, int count) {
    fputs("/* Made by examples/pmcview/page/embed.c from the files beside it. Edit those. */\n", out);
    for (int i = 0; i < count; i++)
        if (!write_array(out, i, paths[i])) return 0;
    fputs("static const struct page_file {\n    const char *name, *text;\n} page_files[] = {\n", out);
    for (int i = 0; i < count; i++) {
        fputs("    {\"", out);
        for (const char *c = short_name(paths[i]); *c; c++) putc(is_separator(*c) ? '/' : *c, out);
        fprintf(out, "\", (const char *)page_file_%d},\n", i);
    }
    fputs("};\n", out);
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: embed OUTPUT.h FILE...\n", stderr);
        return 2;
    }
    qsort(argv + 2, (size_t)argc - 2, sizeof *argv, by_short_name);
    FILE *out = fopen(argv[1], "wb");
    if (!out) return !complain("write", argv[1]);
    int ok = write_header(out, argv + 2, argc - 2);
    int unwritten = ferror(out);
    if (fclose(out) != 0 || unwritten) ok = complain("write", argv[1]);
    if (!ok) remove(argv[1]); /* or make would take half a header for a fresh one */
    return !ok;
}

#include "folding.h"

#include "../base/text.h"

enum { NAMES_IN_A_ROW = 3, NAMES_IN_A_NOTE = 20, NAME_COLUMNS = 60, MOST_NOTES = 5 };

typedef struct group { /* of the names at one address */
    const named_address *names;
    size_t count;
    size_t first_site, end_site;
    uint64_t samples;
} group;

typedef ARRAY(group) group_list;

static int compare_groups(const void *left, const void *right) {
    const group *a = left, *b = right;
    return a->samples != b->samples ? ORDER(b->samples, a->samples) : ORDER(a->first_site, b->first_site);
}

static group_list find_groups(const inquiry *ask) {
    group_list groups = {0};
    for (size_t i = 0; i < ask->count; i++) {
        const site *where = ask->sites[i];
        const named_address *names;
        size_t count = names_at(ask->functions, where->offset, &names);
        if (count < 2 || !where->function) continue;
        if (!ask->binary->is_pe && !binary_function_at(ask->binary, where->offset)) continue;
        if (!groups.count || groups.items[groups.count - 1].names != names)
            *PUSH(groups) = (group){names, count, i, i, 0};
        groups.items[groups.count - 1].end_site = i + 1;
        groups.items[groups.count - 1].samples += where->samples;
    }
    sort_items(groups.items, groups.count, sizeof *groups.items, compare_groups);
    return groups;
}

/* Libraries give one function several names on purpose, such as __read beside read. C reserves those. */
static int is_reserved(const char *name) {
    int is_mangled = name[0] == '_' && name[1] == 'Z';
    return name[0] == '_' && !is_mangled && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

/* Leaves out what only marks a version or a local alias, so that those count as one name. Returns 0, and adds nothing, for a reserved name. */
static int add_distinct(key_set *distinct, char *name) {
    static const char *const suffixes[] = {"@", ".localalias", " [clone .localalias"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix != name) *suffix = '\0';
    }
    if (is_reserved(name) && !strchr(name, '(')) return 0;
    key_set_add_text(distinct, name);
    return 1;
}

/* Returns "a or b or 3 more", to free. */
static char *join_names(const key_set *names, size_t most, int shortens) {
    char *text = NULL;
    for (size_t i = 0; i < names->keys.count && i < most; i++) {
        const char *name = names->keys.items[i].bytes;
        char *shown = shortens ? text_shorten(name, NAME_COLUMNS) : copy_text(name);
        append_text(&text, "%s%s", i ? " or " : "", shown);
        free(shown);
    }
    if (names->keys.count > most) append_text(&text, " or %zu more", names->keys.count - most);
    return text;
}

static void rename_group(const inquiry *ask, const group *g, const key_set *names) {
    char *joined = join_names(names, NAMES_IN_A_ROW, 0);
    for (size_t i = g->first_site; i < g->end_site; i++) ask->sites[i]->function = key_set_intern(ask->texts, joined);
    free(joined);
}

void folding_rename_sites(const inquiry *ask, text_list *notes) {
    group_list groups = find_groups(ask);
    text_list names = {0};
    size_t next = 0, renamed = 0;
    for (size_t g = 0; g < groups.count; g++)
        for (size_t i = 0; i < groups.items[g].count; i++) text_list_add(&names, "%s", groups.items[g].names[i].name);
    tools_demangle(&names); /* which also makes one name of a constructor's several */
    for (size_t g = 0; g < groups.count; g++) {
        key_set distinct = {0};
        /* In a stripped library, or beside a reserved name, the names are mostly aliases, as atanf32 is of atanf. */
        int may_be_folded = ask->binary->has_symbols || ask->binary->has_pdb;
        for (size_t i = 0; i < groups.items[g].count; i++)
            may_be_folded &= add_distinct(&distinct, names.items[next++]);
        if (distinct.keys.count > 1) rename_group(ask, &groups.items[g], &distinct);
        if (distinct.keys.count > 1 && may_be_folded && renamed++ < MOST_NOTES) {
            char *all = join_names(&distinct, NAMES_IN_A_NOTE, 1);
            text_list_add(notes, "In %s, one piece of code is %s.", ask->sites[0]->module_name, all);
            free(all);
        }
        key_set_free(&distinct);
    }
    if (renamed)
        text_list_add(notes,
                      "Samples cannot tell functions that share their code apart, and the source lines are "
                      "those of any one of them. If the linker folded them, link with --icf=none or /OPT:NOICF.");
    text_list_free(&names);
    free(groups.items);
}

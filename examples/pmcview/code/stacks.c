#include "stacks.h"

#include "../base/text.h"
#include "jumps.h"
#include "unwind.h"

enum { MOST_NOTES = 5 };
/* With NO_MODULE, the sites that stand for tail calls, for functions that keep no frame, and for a wait. */
#define GAP_OFFSET UINT64_MAX
#define HIDDEN_OFFSET (UINT64_MAX - 1)
#define WAIT_OFFSET (UINT64_MAX - 2)

static uint32_t number_site(stack_set *set, uint32_t module, uint64_t offset, int in_doubt) {
    const uint64_t key[] = {module, offset, (uint64_t)in_doubt};
    uint32_t number = key_set_add(&set->site_numbers, key, sizeof key);
    if (number == set->sites.count)
        *PUSH(set->sites) = (site){.offset = offset, .module = module, .in_doubt = in_doubt};
    return number;
}

uint32_t stacks_number(stack_set *set, const sample *s) {
    uint32_t key[2 + PMCTRACE_MAX_CALLERS], *sites = key + 1, depth = 1;
    key[0] = s->is_cut;
    sites[0] = number_site(set, s->module, s->offset, s->module == NO_MODULE && s->in_doubt);
    /* A return address may already be in the next line or function, so a caller's site is the byte before it. */
    for (; depth <= s->caller_count && depth <= PMCTRACE_MAX_CALLERS; depth++)
        sites[depth] = number_site(set, s->callers[depth - 1].module, s->callers[depth - 1].offset - 1, 0);
    uint32_t number = key_set_add(&set->stack_numbers, key, (1 + depth) * sizeof *key);
    if (number == set->stacks.count) {
        uint32_t *copy = memcpy(allocate(depth, sizeof *copy), sites, depth * sizeof *copy);
        *PUSH(set->stacks) = (call_stack){.sites = copy, .depth = depth, .is_cut = s->is_cut != 0};
    }
    return number;
}

uint32_t stacks_number_wait(stack_set *set, const caller *callers, uint32_t count, int is_cut) {
    sample wait = {.offset = WAIT_OFFSET, .module = NO_MODULE, .callers = callers, .caller_count = count};
    wait.is_cut = (uint32_t)is_cut;
    return stacks_number(set, &wait);
}

static int stands_for(const site *where, uint64_t offset) {
    return where->module == NO_MODULE && where->offset == offset;
}

/* Where a thread entered the kernel is no return address: at a page fault it may be a function's first byte. */
static void find_entry(stack_set *set, call_stack *s, const input *in) {
    site top = set->sites.items[s->sites[0]];
    int is_kernel = top.module != NO_MODULE && in->modules.items[top.module].is_kernel;
    if (s->depth < 2 || !(is_kernel || stands_for(&top, WAIT_OFFSET))) return;
    site entry = set->sites.items[s->sites[1]];
    s->entry = 1;
    s->sites[1] = number_site(set, entry.module, entry.offset + 1, 0);
}

typedef struct site_check {
    int has_binary, is_windows, is_stub;
    int is_made_up; /* as a caller: the first function of a signal or a fiber returns to where no call was */
    frame_state frame;
    extent function; /* the one that holds the site; empty if that is not known */
    extent called;   /* the function that a call at this site names; empty if that is not known */
} site_check;

static int is_windows_path(const char *path) { return path[0] == '\\' || (path[0] && path[1] == ':'); }

static void check_module(site_check *checks, const site *all, site *const *sites, size_t count, module_files files) {
    binary code, names;
    unwind_table table;
    binary_open(&code, files.code);
    binary_open(&names, files.names);
    binary_read_functions(&names);
    unwind_read(&table, &code);
    for (size_t i = 0; i < count; i++) {
        site_check *check = &checks[sites[i] - all];
        uint64_t target = unwind_call_target(&code, sites[i]->offset + 1);
        const extent *called = target ? binary_function_at(&names, target) : NULL;
        const extent *function = binary_function_at(&names, sites[i]->offset);
        const section *text = binary_section_at(&code, sites[i]->offset);
        check->has_binary = 1;
        check->is_stub = text && text->is_stubs;
        if (function) check->function = *function;
        check->is_windows |= code.is_pe;
        check->frame = unwind_frame_at(&table, sites[i]->offset);
        check->is_made_up = check->frame != FRAME_KEPT && !unwind_follows_call(&code, sites[i]->offset + 1);
        if (called && called->start == target) check->called = *called;
    }
    unwind_free(&table);
    binary_close(&names);
    binary_close(&code);
}

/* Returns one check for each site, for the caller to free. */
static site_check *check_sites(stack_set *set, const input *in, const word_list *folders) {
    site_check *checks = allocate(set->sites.count, sizeof *checks);
    site **sorted = symbols_sort_sites(&set->sites);
    for (site **first = sorted; *first;) {
        size_t count = symbols_same_module(first);
        module_files files = symbols_files(&set->symbols, in, folders, (*first)->module);
        for (size_t i = 0; i < count; i++)
            checks[first[i] - set->sites.items].is_windows = is_windows_path(in->modules.items[(*first)->module].path);
        if (files.code && !in->modules.items[(*first)->module].is_kernel)
            check_module(checks, set->sites.items, first, count, files);
        first += count;
    }
    free(sorted);
    return checks;
}

static void want_sites(stack_set *set) {
    for (size_t i = 0; i < set->sites.count; i++) set->sites.items[i].is_wanted = 0;
    for (size_t i = 0; i < set->stacks.count; i++) {
        const call_stack *s = &set->stacks.items[i];
        for (uint32_t d = 0; s->samples && d < s->depth; d++) set->sites.items[s->sites[d]].is_wanted = 1;
    }
}

/* Nearly every way into the kernel is through functions of the C library that keep no frame. If they left the frame
   pointer alone, it leads to the callers of the nearest function that keeps one. */
static int can_skip_to_frame(const call_stack *s, const site_check *checks) {
    if (!s->entry || s->depth < 3) return 0;
    frame_state frame = checks[s->sites[1]].frame;
    return (frame == FRAME_OMITTED || frame == FRAME_ELSEWHERE) && checks[s->sites[2]].frame == FRAME_KEPT;
}

/* If those functions used the register for something else, it may have led to a stale frame. A stack that goes on to
   its thread's start, or to the most callers that a sample keeps, shows that it did not. */
static void drop_unproven_callers(call_stack *s) {
    if (!s->hides_callers || !s->is_cut || s->depth > PMCTRACE_MAX_CALLERS) return;
    s->depth = s->entry + 1;
    s->hides_callers = 0;
}

static void cut_stack(call_stack *s, const site_check *checks) {
    if (s->depth > 1 && checks[s->sites[s->depth - 1]].is_windows) return;
    s->hides_callers = can_skip_to_frame(s, checks);
    uint32_t last = s->entry + (uint32_t)s->hides_callers;
    while (last + 1 < s->depth && checks[s->sites[last]].frame == FRAME_KEPT && !checks[s->sites[last + 1]].is_made_up)
        last++;
    s->depth = last + 1;
    s->is_cut = checks[s->sites[last]].frame != FRAME_OUTERMOST;
}

typedef struct jump_check { /* of the pairs of functions that a tail call may join */
    key_set pairs;
    ARRAY(int) is_straight; /* by pair */
    ARRAY(binary) files;    /* for each module its code, then its names; opened when first needed */
} jump_check;

static int is_one_jump(jump_check *known, const stack_set *set, uint32_t module, extent from, extent to) {
    const uint64_t key[] = {module, from.start, to.start};
    uint32_t number = key_set_add(&known->pairs, key, sizeof key);
    if (number < known->is_straight.count) return known->is_straight.items[number];
    if (known->files.count <= 2 * (size_t)module) RESIZE(known->files, 2 * (size_t)module + 2);
    binary *code = &known->files.items[2 * (size_t)module], *names = code + 1;
    if (!code->path) {
        binary_open(code, set->symbols.files.items[module].code);
        binary_open(names, set->symbols.files.items[module].names);
        binary_read_functions(names);
    }
    return *PUSH(known->is_straight) = jumps_straight_to(code, names, from, to);
}

static void jump_check_free(jump_check *known) {
    for (size_t i = 0; i < known->files.count; i++) binary_close(&known->files.items[i]);
    free(known->files.items);
    free(known->is_straight.items);
    key_set_free(&known->pairs);
}

static uint32_t restore_site(stack_set *set, uint32_t module, uint64_t function_start) {
    uint32_t number = number_site(set, module, function_start, 0);
    set->sites.items[number].is_restored = 1;
    return number;
}

/* A function that ends in a call jumps there, and leaves no return address. The call that led to it still names it,
   but nothing names any further ones between the two. */
static void restore_tail_callers(stack_set *set, call_stack *s, const site_check *checks, jump_check *known) {
    uint32_t *sites = allocate(3 * (size_t)s->depth, sizeof *sites), depth = 0;
    for (uint32_t d = 0; d < s->depth; d++) {
        extent called = checks[s->sites[d]].called;
        if (s->hides_callers && d == s->entry + 1) {
            const site *entry = &set->sites.items[s->sites[d - 1]];
            uint32_t module = set->sites.items[s->sites[d]].module;
            s->hides_callers = entry->module != module || entry->offset < called.start || entry->offset >= called.end;
            if (s->hides_callers) sites[depth++] = number_site(set, NO_MODULE, HIDDEN_OFFSET, 0);
            if (s->hides_callers && called.end) sites[depth++] = restore_site(set, module, called.start);
        } else if (d > s->entry && called.end) {
            site callee = set->sites.items[s->sites[d - 1]];
            uint32_t module = set->sites.items[s->sites[d]].module;
            if (callee.module != module || callee.offset < called.start || callee.offset >= called.end) {
                if (callee.module != module ||
                    !is_one_jump(known, set, module, called, checks[s->sites[d - 1]].function))
                    sites[depth++] = number_site(set, NO_MODULE, GAP_OFFSET, 0);
                sites[depth++] = restore_site(set, module, called.start);
            }
        }
        sites[depth++] = s->sites[d];
    }
    free(s->sites);
    s->sites = sites;
    s->depth = depth;
}

static int is_gap(const site *where) { return stands_for(where, GAP_OFFSET); }

/* A function may also jump to a part of itself that the compiler set apart, such as its cold code. */
static void join_parts(const stack_set *set, call_stack *s, const site_check *checks, size_t check_count) {
    const site *sites = set->sites.items;
    uint32_t depth = s->entry + 1;
    for (uint32_t d = depth; d < s->depth; d++) {
        const site *where = &sites[s->sites[d]];
        uint32_t outer = d + 1 < s->depth ? s->sites[d + 1] : NOT_FOUND;
        uint32_t inner = depth > 1 && is_gap(&sites[s->sites[depth - 1]]) ? depth - 2 : depth - 1;
        int is_restored = outer < check_count && checks[outer].called.start == where->offset;
        if (is_restored && where->function == sites[s->sites[inner]].function) depth = inner + 1;
        else s->sites[depth++] = s->sites[d];
    }
    s->depth = depth;
}

static void explain_gaps(stack_set *set) {
    uint64_t samples = 0;
    for (size_t i = 0; i < set->stacks.count; i++) {
        call_stack *s = &set->stacks.items[i];
        for (uint32_t d = 1; d < s->depth; d++) {
            site *where = &set->sites.items[s->sites[d]];
            if (!is_gap(where)) continue;
            where->function = where->frame_name = "(tail calls)";
            where->module_name = "";
            s->has_gap = 1;
        }
        if (s->has_gap) samples += s->samples;
    }
    if (samples) text_list_add(&set->symbols.notes, "In %" PRIu64 " stacks, " TAIL_CALLS_CAUSE, samples);
}

static void explain_hidden_callers(stack_set *set) {
    site *hidden = NULL;
    for (size_t i = 0; i < set->stacks.count; i++) {
        const call_stack *s = &set->stacks.items[i];
        if (s->hides_callers && s->samples) hidden = &set->sites.items[s->sites[s->entry + 1]];
    }
    if (!hidden) return;
    hidden->function = hidden->frame_name = "(no frame)";
    hidden->module_name = "";
    hidden->first_note = (uint32_t)set->symbols.notes.count;
    hidden->note_count = 1;
    text_list_add(&set->symbols.notes, "(no frame) stands where functions that keep no frame pointer may be missing, "
                                       "as in the C library on the way into the kernel.");
}

static int starts_a_thread(const char *function) {
    static const char *const names[] = {"main", "start_thread", "std::thread::_State_impl<*>::_M_run()",
                                        "void* std::*::__thread_proxy*"};
    for (size_t i = 0; function && i < COUNT_OF(names); i++)
        if (*function == *names[i] && text_matches(names[i], function)) return 1;
    return 0;
}

/* What lies outside main is the C library's, which seldom keeps frame pointers, and is of no interest. */
static void end_at_thread_start(const stack_set *set, call_stack *s) {
    uint32_t depth = s->depth;
    while (depth && !starts_a_thread(set->sites.items[s->sites[depth - 1]].function)) depth--;
    if (depth) s->depth = depth, s->is_cut = 0;
    if (s->depth <= s->entry + 1) s->hides_callers = 0;
}

static const char no_frame_pointer[] = "where the code keeps no frame pointer";
static const char keep_frame_pointers[] =
    "For whole stacks, build with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer. With gcc add "
    "-fstack-protector-all, without which a leaf that uses no stack gets no frame.";

static const char *cause_of_cut(const site *where, const site_check *check) {
    if (where->module == NO_MODULE) return "where nothing shows who the caller was";
    if (where->is_kernel) return "where the sample has no callers in user mode";
    if (check->is_windows) return "where they go on past the callers that a sample keeps, or Windows gave no more";
    if (check->frame == FRAME_KEPT)
        return "where they go on past the callers that a sample keeps, or into generated code, a signal or a fiber's "
               "start";
    if (!check->has_binary) return "since the module's file is needed to check the callers";
    if (check->is_stub) return "in a stub that leads into a shared library (the PLT), which never has a frame";
    if (check->frame == FRAME_UNLISTED)
        return "where there is no unwind table to check the callers by; build with -fasynchronous-unwind-tables";
    if (check->frame == FRAME_ELSEWHERE)
        return "on a path that has no frame yet, or no longer; with gcc, -fno-shrink-wrap makes those paths shorter";
    if (strncmp(where->module_name, "libc.so", strlen("libc.so"))) return no_frame_pointer;
    return "since the C library keeps no frame pointers";
}

typedef struct cut_tally { /* of one cause in one module */
    const char *cause;
    const site *hottest;
    uint64_t samples;
} cut_tally;

static int compare_tallies(const void *left, const void *right) {
    const cut_tally *a = left, *b = right;
    return a->samples != b->samples ? ORDER(b->samples, a->samples) : ORDER(a->hottest, b->hottest);
}

static void explain_cuts(stack_set *set, const site_check *checks, size_t check_count) {
    ARRAY(cut_tally) tallies = {0};
    key_set numbers = {0};
    int lacks_flags = 0;
    uint64_t *cut_at = allocate(check_count, sizeof *cut_at), total = 0;
    for (size_t i = 0; i < set->stacks.count; i++) {
        call_stack *s = &set->stacks.items[i];
        uint32_t last = s->sites[s->depth - 1];
        total += s->samples;
        if (!s->is_cut || !s->samples) continue;
        cut_at[last] += s->samples;
        s->cut_cause = cause_of_cut(&set->sites.items[last], &checks[last]);
        if (s->cut_cause == no_frame_pointer) s->cut_remedy = keep_frame_pointers;
    }
    for (size_t i = 0; i < check_count; i++) {
        const site *where = &set->sites.items[i];
        if (!cut_at[i]) continue;
        const char *cause = cause_of_cut(where, &checks[i]);
        const void *key[] = {cause, where->module_name};
        uint32_t number = key_set_add(&numbers, key, sizeof key);
        if (number >= tallies.count) *PUSH(tallies) = (cut_tally){cause, where, 0};
        cut_tally *tally = &tallies.items[number];
        tally->samples += cut_at[i];
        if (cut_at[i] > cut_at[tally->hottest - set->sites.items]) tally->hottest = where;
    }
    sort_items(tallies.items, tallies.count, sizeof *tallies.items, compare_tallies);
    for (size_t i = 0; i < tallies.count && i < MOST_NOTES; i++) {
        const site *where = tallies.items[i].hottest;
        char *name = text_shorten(where->function ? where->function : "", FUNCTION_COLUMNS);
        text_list_add(&set->symbols.notes, "%" PRIu64 " of %" PRIu64 " stacks are cut in %s%s%s, %s.",
                      tallies.items[i].samples, total, where->module_name, *name ? ", as at " : "", name,
                      tallies.items[i].cause);
        lacks_flags |= tallies.items[i].cause == no_frame_pointer;
        free(name);
    }
    if (lacks_flags) text_list_add(&set->symbols.notes, "%s", keep_frame_pointers);
    key_set_free(&numbers);
    free(tallies.items);
    free(cut_at);
}

void stacks_resolve(stack_set *set, const input *in, const word_list *binary_folders) {
    for (size_t i = 0; i < set->stacks.count; i++) find_entry(set, &set->stacks.items[i], in);
    size_t check_count = set->sites.count;
    jump_check jumps = {0};
    for (size_t f = 0; f < in->files.count; f++) set->has_callers |= in->files.items[f].sample_stacks != 0;
    want_sites(set);
    site_check *checks = set->has_callers ? check_sites(set, in, binary_folders) : NULL;
    for (size_t i = 0; i < set->stacks.count; i++) {
        call_stack *s = &set->stacks.items[i];
        set->sites.items[s->sites[0]].samples += s->samples;
        if (checks) cut_stack(s, checks), restore_tail_callers(set, s, checks, &jumps);
        else s->depth = 1, s->is_cut = 0;
    }
    jump_check_free(&jumps);
    want_sites(set);
    symbols_resolve(&set->symbols, in, binary_folders, &set->sites);
    if (!checks) return;
    for (size_t i = 0; i < set->stacks.count; i++) {
        join_parts(set, &set->stacks.items[i], checks, check_count);
        end_at_thread_start(set, &set->stacks.items[i]);
        drop_unproven_callers(&set->stacks.items[i]);
    }
    explain_cuts(set, checks, check_count);
    explain_gaps(set);
    explain_hidden_callers(set);
    free(checks);
}

void stacks_free(stack_set *set) {
    for (size_t i = 0; i < set->stacks.count; i++) free(set->stacks.items[i].sites);
    free(set->stacks.items);
    free(set->sites.items);
    symbols_free(&set->symbols);
    key_set_free(&set->stack_numbers);
    key_set_free(&set->site_numbers);
}

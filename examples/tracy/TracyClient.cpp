/* pmctrace's implementation, and what Tracy's macros call. It starts recording before main. It is C99 as well as C++.
   It uses some of the library's private functions, so take it and pmctrace.h from the same commit. */
#ifdef TRACY_ENABLE

#define PMCTRACE_IMPLEMENTATION
#if defined(__has_include)
#if !__has_include("../../pmctrace.h")
#define PMCTRACE_TRACY_IS_COPIED
#endif
#endif
#ifdef PMCTRACE_TRACY_IS_COPIED
#include "pmctrace.h" /* If this is not found, copy it into this folder. */
#else
#include "../../pmctrace.h"
#endif

#ifdef PMCTRACE_DISABLE
#error "pmctrace is compiled out, by PMCTRACE_DISABLE or because it does not run here. Build without TRACY_ENABLE."
#endif

#ifndef TRACY_EXPORTS
#undef TRACY_IMPORTS
#endif
#include "common/calls.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One byte more than a message keeps, so that the library sees when it has to cut one. */
#define TRACY__TEXT_BYTES (PMCTRACE_MAX_MESSAGE + 1)
#define TRACY__PATH_BYTES 4096

/* ---- The system ---- */

#ifdef _WIN32
static void tracy__to_utf8(const WCHAR *text, DWORD length, char out[TRACY__PATH_BYTES]) {
    int size = length < TRACY__PATH_BYTES ? (int)length : 0;
    out[WideCharToMultiByte(CP_UTF8, 0, text, size, out, TRACY__PATH_BYTES - 1, NULL, NULL)] = 0;
}

static void tracy__setting(const char *name, char out[TRACY__PATH_BYTES]) {
    WCHAR wide_name[32], text[TRACY__PATH_BYTES];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, 32);
    DWORD length = GetEnvironmentVariableW(wide_name, text, TRACY__PATH_BYTES);
    int is_quoted = length > 1 && length < TRACY__PATH_BYTES && text[0] == '"' && text[length - 1] == '"';
    tracy__to_utf8(text + is_quoted, is_quoted ? length - 2 : length, out); /* cmd.exe leaves the quotes in */
}

static void tracy__program_name(char out[TRACY__PATH_BYTES]) {
    WCHAR path[TRACY__PATH_BYTES];
    DWORD end = GetModuleFileNameW(NULL, path, TRACY__PATH_BYTES), start = end;
    while (start && path[start - 1] != '\\') start--;
    if (end - start > 4 && path[end - 4] == '.') end -= 4;
    tracy__to_utf8(path + start, end - start, out);
}

/* In DllMain or a DLL's constructors no new thread can run, and a recording has to wait for its threads. */
static int tracy__holds_loader_lock(void) {
    typedef void **(WINAPI * process_block_fn)(void);
    typedef BOOL(WINAPI * is_held_fn)(void *);
    enum { LOADER_LOCK = (sizeof(void *) == 8 ? 0x110 : 0xA0) / sizeof(void *) }; /* its place in the PEB */
    process_block_fn process_block = (process_block_fn)pmctrace__look_up(L"ntdll.dll", "RtlGetCurrentPeb");
    is_held_fn is_held = (is_held_fn)pmctrace__look_up(L"ntdll.dll", "RtlIsCriticalSectionLockedByThread");
    return process_block && is_held && is_held(process_block()[LOADER_LOCK]);
}
#else
/* The C library declares it only under _GNU_SOURCE. */
extern char *pmctrace_tracy_invocation_name __asm__("program_invocation_short_name");

static void tracy__setting(const char *name, char out[TRACY__PATH_BYTES]) {
    pmctrace__setting(name, out, TRACY__PATH_BYTES);
}

static void tracy__program_name(char out[TRACY__PATH_BYTES]) {
    pmctrace__copy_text(out, TRACY__PATH_BYTES, pmctrace_tracy_invocation_name);
}

static int tracy__holds_loader_lock(void) { return 0; }
#endif

/* ---- Texts ---- */

enum { TRACY__MAX_NAMES = 16384, TRACY__MAX_NOTES = 1000, TRACY__NOTE_PERIOD_NS = 100000000 };

static const char *tracy__terminate(char out[TRACY__TEXT_BYTES], const char *text, size_t size) {
    size_t length = 0;
    for (; text && length < size && length < TRACY__TEXT_BYTES - 1 && text[length]; length++)
        out[length] = text[length];
    out[length] = 0;
    return out;
}

/* Whether this is one of the first TRACY__MAX_NAMES distinct names. Without that limit, names with a serial number in
   them would use up the library's labels, and memory in the game and the viewer. */
static int tracy__admit_name(const char *name) {
    enum { PLACES = 2 * TRACY__MAX_NAMES };
    static pmctrace__atomic hashes[PLACES], count;
    uint64_t hash = pmctrace__hash_label(name, strlen(name)) | 1;
    for (uint64_t i = hash >> 40;; i++) {
        pmctrace__atomic *place = &hashes[i % PLACES];
        if (!pmctrace__load(place)) {
            if (pmctrace__load(&count) >= TRACY__MAX_NAMES) return 0;
            if (pmctrace__swap_if(place, 0, hash)) pmctrace__add(&count, 1);
        }
        if (pmctrace__load(place) == hash) return 1;
    }
}

const char *pmctrace_tracy_keep_name(const char *text, size_t size, const char *otherwise) {
    char name[TRACY__TEXT_BYTES];
    return *tracy__terminate(name, text, size) && tracy__admit_name(name) ? pmctrace_intern(NULL, name) : otherwise;
}

/* A note is a message that the program did not ask for as one, such as a zone's text. There may be one for every zone,
   so their rate is limited, or they would push out the program's own messages. */
static struct { pmctrace__atomic period, count; /* count includes those past the limit */ } tracy__notes;

static void PMCTRACE__CDECL tracy__end_note_period(void) {
    char text[160] = "";
    uint64_t count = pmctrace__load(&tracy__notes.count);
    while (!pmctrace__swap_if(&tracy__notes.count, count, 0)) count = pmctrace__load(&tracy__notes.count);
    if (count <= TRACY__MAX_NOTES) return;
    pmctrace__append(text, sizeof text, "%u zone texts were left out: at most %u are kept in 0.1 s. Use fewer.",
                     (unsigned)(count - TRACY__MAX_NOTES), (unsigned)TRACY__MAX_NOTES);
    pmctrace_message(text);
}

static void tracy__note(const char *label, const char *text, size_t size) {
    char copy[TRACY__TEXT_BYTES], note[2 * TRACY__TEXT_BYTES + 2];
    uint64_t now = pmctrace_now_ns(pmctrace_default()) / TRACY__NOTE_PERIOD_NS;
    uint64_t period = pmctrace__load(&tracy__notes.period);
    if (now != period && pmctrace__swap_if(&tracy__notes.period, period, now)) tracy__end_note_period();
    if (pmctrace__add(&tracy__notes.count, 1) >= TRACY__MAX_NOTES) return;
    tracy__terminate(note, label, SIZE_MAX);
    pmctrace__append(note, sizeof note, ": %s", tracy__terminate(copy, text, size));
    pmctrace_message(note);
}

/* ---- Start-up ---- */

#define TRACY__STARTED UINT64_MAX
static pmctrace__atomic tracy__starter; /* 0, then the id of the thread that starts the recording, then STARTED */
static pmctrace_error tracy__start_error;
static char tracy__main_frames[TRACY__PATH_BYTES]; /* the name of the set that gives the capture's frames, or "" */

static void tracy__record(void) {
    static char path[TRACY__PATH_BYTES]; /* static, because the first zone may be on a fiber's small stack */
    tracy__setting("PMCTRACE_FRAMES", tracy__main_frames);
    tracy__setting("PMCTRACE_FILE", path);
    if (!path[0]) {
        tracy__program_name(path);
        pmctrace__append(path, sizeof path, "%s.pmc", path[0] ? "" : "program");
    }
    /* This handler is newer than the library's, so it runs before the capture is closed. */
    if (pmctrace_record(NULL, path, &tracy__start_error)) (void)atexit(tracy__end_note_period);
}

/* Other threads wait for the start, so that their zones are not lost. The starting thread comes here again if its
   allocator has zones, and must not wait. */
static PMCTRACE__NOINLINE void tracy__start(void) {
    uint32_t program_error = pmctrace__get_last_error();
    uint64_t self = pmctrace__thread_id();
    if (!tracy__holds_loader_lock()) {
        if (pmctrace__swap_if(&tracy__starter, 0, self)) {
            tracy__record();
            pmctrace__store(&tracy__starter, TRACY__STARTED);
        }
        while (pmctrace__load(&tracy__starter) != TRACY__STARTED && pmctrace__load(&tracy__starter) != self)
            pmctrace__sleep_ms(1);
    }
    pmctrace__set_last_error(program_error);
}

/* Any macro may be the first, in a constructor that runs before ours. */
static pmctrace *tracy__tracer(void) {
    if (pmctrace__load(&tracy__starter) != TRACY__STARTED) tracy__start();
    return pmctrace_default();
}

/* This runs before the constructors of ordinary globals, so the capture is closed after their destructors. */
#ifdef _MSC_VER
static void PMCTRACE__CDECL tracy__start_early(void) { tracy__tracer(); }
#pragma section(".CRT$XCL", read)
extern void(PMCTRACE__CDECL *const pmctrace_tracy_initializer)(void);
__declspec(allocate(".CRT$XCL")) void(PMCTRACE__CDECL *const pmctrace_tracy_initializer)(void) = tracy__start_early;
#else
__attribute__((constructor(101))) static void tracy__start_early(void) { tracy__tracer(); }
#endif

int pmctrace_tracy_is_recording(void) { return tracy__tracer() != NULL; }

const char *pmctrace_tracy_start_message(void) {
    tracy__tracer();
    return tracy__start_error.message;
}

/* ---- Zones ---- */

static PMCTRACE__NOINLINE uint64_t tracy__begin_slowly(const char *label) {
    return pmctrace_begin(tracy__tracer(), label).id;
}

/* What reads the thread's storage is never inlined, because a fiber may change threads inside a zone. */
PMCTRACE__NOINLINE uint64_t pmctrace_tracy_begin(const char *label) {
    pmctrace *tracer = pmctrace__any_default();
    pmctrace__slot *slot = tracer ? pmctrace__os_current(tracer) : NULL;
    if (PMCTRACE__RARELY(!slot || !pmctrace__has_quick_room(slot))) return tracy__begin_slowly(label);
    return pmctrace__open_bracket(slot, label, 0).id;
}

PMCTRACE__NOINLINE void pmctrace_tracy_end_with(uint64_t zone, uint64_t value) {
    pmctrace_bracket bracket = {zone};
    pmctrace__end(pmctrace__any_default(), bracket, value, 0);
}

static PMCTRACE__NOINLINE pmctrace__slot *tracy__own_slot(void) {
    pmctrace *tracer = pmctrace_default();
    pmctrace__slot *slot = tracer ? pmctrace__os_current(tracer) : NULL;
    return slot || !tracer ? slot : pmctrace__find_slot(tracer, 0, NULL);
}

/* NULL unless the zone is open on this thread or fiber. */
static pmctrace__open *tracy__find_open(uint64_t zone) {
    pmctrace__slot *slot = zone ? tracy__own_slot() : NULL;
    for (pmctrace__open **at = slot ? slot->stack.top : NULL; at && at > slot->stack.entries; at--)
        if (pmctrace__load(&(*at)->id) == zone) return *at;
    return NULL;
}

void pmctrace_tracy_text(uint64_t zone, const char *text, size_t size) {
    pmctrace__open *open = tracy__find_open(zone);
    if (open) tracy__note((const char *)(uintptr_t)pmctrace__load(&open->label), text, size);
}

void pmctrace_tracy_name(uint64_t zone, const char *text, size_t size) {
    pmctrace__open *open = tracy__find_open(zone);
    if (!open || !text || !size || !text[0]) return;
    const char *name = pmctrace_tracy_keep_name(text, size, NULL);
    if (name) pmctrace__store(&open->label, (uintptr_t)name);
    else pmctrace_tracy_text(zone, text, size);
}

/* The name is looked up first, so that the zone does not count that work. */
uint64_t pmctrace_tracy_begin_transient(const char *function, const char *name) {
    const char *label = pmctrace_tracy_keep_name(name, SIZE_MAX, NULL);
    uint64_t zone = pmctrace_tracy_begin(label ? label : function);
    if (!label) pmctrace_tracy_name(zone, name, SIZE_MAX);
    return zone;
}

static const char *tracy__format(char out[TRACY__TEXT_BYTES], const char *format, va_list values) {
    out[0] = 0;
    vsnprintf(out, TRACY__TEXT_BYTES, format, values);
    out[TRACY__TEXT_BYTES - 1] = 0; /* Microsoft's old C library leaves a cut text without one */
    return out;
}

void pmctrace_tracy_name_format(uint64_t zone, const char *format, ...) {
    char text[TRACY__TEXT_BYTES];
    va_list values;
    va_start(values, format);
    if (zone) pmctrace_tracy_name(zone, tracy__format(text, format, values), SIZE_MAX);
    va_end(values);
}

void pmctrace_tracy_text_format(uint64_t zone, const char *format, ...) {
    char text[TRACY__TEXT_BYTES];
    va_list values;
    va_start(values, format);
    if (zone) pmctrace_tracy_text(zone, tracy__format(text, format, values), SIZE_MAX);
    va_end(values);
}

/* ---- Values of open C zones. All threads share the table, because a fiber takes its zones to other threads. ---- */

enum { TRACY__BUCKETS = 2048, TRACY__BUCKET_SIZE = 8 };

static struct {
    pmctrace__atomic is_used; /* until it is, the end of a zone need not look */
    pmctrace__atomic zones[TRACY__BUCKETS * TRACY__BUCKET_SIZE], values[TRACY__BUCKETS * TRACY__BUCKET_SIZE];
} tracy__table;

static size_t tracy__bucket_of(uint64_t zone) {
    return (size_t)((zone * 0x9E3779B97F4A7C15u >> 40) % TRACY__BUCKETS) * TRACY__BUCKET_SIZE;
}

/* NULL if the zone has none. */
static pmctrace__atomic *tracy__value_of(uint64_t zone) {
    for (size_t first = tracy__bucket_of(zone), i = first; i < first + TRACY__BUCKET_SIZE; i++)
        if (pmctrace__load(&tracy__table.zones[i]) == zone) return &tracy__table.values[i];
    return NULL;
}

/* Returns 0 if there is no room. */
static int tracy__set_value(uint64_t zone, uint64_t value) {
    pmctrace__atomic *place = tracy__value_of(zone);
    for (size_t first = tracy__bucket_of(zone), i = first; !place && i < first + TRACY__BUCKET_SIZE; i++)
        if (pmctrace__swap_if(&tracy__table.zones[i], 0, zone)) place = &tracy__table.values[i];
    if (!place) return 0;
    if (!pmctrace__load(&tracy__table.is_used)) pmctrace__store(&tracy__table.is_used, 1);
    pmctrace__store(place, value);
    return 1;
}

static PMCTRACE__NOINLINE uint64_t tracy__take_value(uint64_t zone) {
    pmctrace__atomic *place = tracy__value_of(zone);
    if (!place) return 0;
    uint64_t value = pmctrace__load(place);
    pmctrace__store(&tracy__table.zones[place - tracy__table.values], 0);
    return value;
}

void pmctrace_tracy_value(uint64_t zone, uint64_t value) {
    if (tracy__find_open(zone) && !tracy__set_value(zone, value))
        pmctrace_tracy_text_format(zone, "%llu", (unsigned long long)value);
}

void pmctrace_tracy_end(uint64_t zone) {
    if (zone) pmctrace_tracy_end_with(zone, pmctrace__load(&tracy__table.is_used) ? tracy__take_value(zone) : 0);
}

/* ---- Frames, plots, messages, fibers and threads ---- */

enum { TRACY__MAX_FRAME_SETS = 256 };

/* When the set's open frame began, or 0. NULL if there are too many sets. */
static pmctrace__atomic *tracy__frame_start_of(const char *name) {
    static pmctrace__atomic hashes[TRACY__MAX_FRAME_SETS], starts[TRACY__MAX_FRAME_SETS];
    uint64_t hash = pmctrace__hash_label(name, strlen(name)) | 1;
    for (size_t i = 0; i < TRACY__MAX_FRAME_SETS; i++) {
        if (!pmctrace__load(&hashes[i])) pmctrace__swap_if(&hashes[i], 0, hash);
        if (pmctrace__load(&hashes[i]) == hash) return &starts[i];
    }
    return NULL;
}

/* A named frame is a plot and not a zone, because it may end on another thread, or in the middle of a zone. */
static void tracy__plot_frame(const char *name, enum pmctrace_tracy_mark mark, uint64_t now_ns) {
    char plot[TRACY__TEXT_BYTES + 8];
    pmctrace__atomic *start = tracy__frame_start_of(name);
    if (!start) {
        tracy__note(name, "left out, because there are over 256 names of frames. Use fewer.", SIZE_MAX);
        return;
    }
    uint64_t start_ns = pmctrace__load(start);
    pmctrace__store(start, mark == PMCTRACE_TRACY_FRAME_END ? 0 : now_ns);
    if (mark == PMCTRACE_TRACY_FRAME_START || !start_ns || start_ns > now_ns) return;
    tracy__terminate(plot, name, SIZE_MAX);
    pmctrace__append(plot, sizeof plot, " (ms)");
    pmctrace_plot(plot, (double)(now_ns - start_ns) / 1e6);
}

void pmctrace_tracy_frame(const char *name, enum pmctrace_tracy_mark mark) {
    pmctrace *tracer = tracy__tracer();
    if (!tracer) return;
    if (mark != PMCTRACE_TRACY_FRAME_START && strcmp(name ? name : "", tracy__main_frames) == 0) pmctrace_frame();
    else if (!name) name = "FrameMark";
    if (name) tracy__plot_frame(name, mark, pmctrace_now_ns(tracer));
}

void pmctrace_tracy_plot(const char *name, double value) {
    if (tracy__tracer()) pmctrace_plot(name, value);
}

void pmctrace_tracy_message(const char *text, size_t size) {
    char copy[TRACY__TEXT_BYTES];
    if (tracy__tracer()) pmctrace_message(tracy__terminate(copy, text, size));
}

void pmctrace_tracy_switch_fiber(const char *fiber) { pmctrace_switch_fiber(tracy__tracer(), fiber); }

void pmctrace_tracy_name_thread(const char *name) { pmctrace_name_thread(tracy__tracer(), name); }

/* ---- C locks. The macros never see the mutex, so a wait is known by the other threads' calls. A wait's zone has the
   lock's address as its value, by which after_lock tells it from the program's zones. ---- */

struct pmctrace_tracy_lock {
    pmctrace__atomic name;
    pmctrace__atomic users;       /* how many hold it or wait for it */
    pmctrace__atomic last_holder; /* a thread that locks it again does not wait for itself */
};

struct pmctrace_tracy_lock *pmctrace_tracy_lock_create(const char *name) {
    struct pmctrace_tracy_lock *lock = (struct pmctrace_tracy_lock *)calloc(1, sizeof *lock);
    if (lock) pmctrace__store(&lock->name, (uintptr_t)pmctrace_intern(NULL, name));
    return lock;
}

void pmctrace_tracy_lock_free(struct pmctrace_tracy_lock *lock) { free(lock); }

void pmctrace_tracy_lock_name(struct pmctrace_tracy_lock *lock, const char *text, size_t size) {
    const char *name = pmctrace_tracy_keep_name(text, size, NULL);
    if (lock && name) pmctrace__store(&lock->name, (uintptr_t)name);
}

/* The slot saves a system call on Linux. */
static uint64_t tracy__thread_id(const pmctrace__slot *slot) {
    return slot ? pmctrace__load(&slot->holder.thread_id) : pmctrace__thread_id();
}

int pmctrace_tracy_before_lock(struct pmctrace_tracy_lock *lock) {
    if (!lock || !pmctrace__add(&lock->users, 1)) return 1;
    if (pmctrace__load(&lock->last_holder) == tracy__thread_id(tracy__own_slot())) return 1;
    uint64_t wait = pmctrace_tracy_begin((const char *)(uintptr_t)pmctrace__load(&lock->name));
    if (!tracy__find_open(wait) || !tracy__set_value(wait, (uintptr_t)lock)) pmctrace_tracy_end(wait);
    return 1;
}

void pmctrace_tracy_after_lock(struct pmctrace_tracy_lock *lock) {
    if (!lock) return;
    const pmctrace__slot *slot = tracy__own_slot();
    pmctrace__store(&lock->last_holder, tracy__thread_id(slot));
    uint64_t newest = slot ? pmctrace__load(&(*slot->stack.top)->id) : 0;
    const pmctrace__atomic *value = newest ? tracy__value_of(newest) : NULL;
    if (!value || pmctrace__load(value) != (uintptr_t)lock) return;
    tracy__take_value(newest);
    pmctrace_tracy_end_with(newest, 0);
}

void pmctrace_tracy_after_try_lock(struct pmctrace_tracy_lock *lock, int is_acquired) {
    if (!lock || !is_acquired) return;
    pmctrace__add(&lock->users, 1);
    pmctrace_tracy_after_lock(lock);
}

void pmctrace_tracy_after_unlock(struct pmctrace_tracy_lock *lock) {
    if (lock) pmctrace__add(&lock->users, UINT64_MAX);
}

#else
typedef int pmctrace_tracy_is_off; /* ISO C forbids an empty file */
#endif /* TRACY_ENABLE */

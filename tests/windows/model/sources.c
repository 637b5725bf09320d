/* The machine's profile sources: the list that Windows hands out, and custom ones added to it. */
#include "kernel.h"

#define NT_INVALID_PARAMETER ((LONG)0xC000000Du)
#define NT_LENGTH_MISMATCH ((LONG)0xC0000004u)
#define NT_ACCESS_DENIED ((LONG)0xC0000022u)
#define NT_NAME_COLLISION ((LONG)0xC0000035u)
#define NT_NOT_SUPPORTED ((LONG)0xC00000BBu)

enum { ADD_SOURCE = 0x15, REMOVE_SOURCE = 0x16, NAME_IN_REQUEST = 34, NAME_IN_LIST = 24 };
enum { WINDOWS_10_2004 = 19041, WINDOWS_11 = 22000 }; /* the first builds to take versions 2 and 3 of the request */

static const char intel_sources[] =
    "0 Timer,2 TotalIssues,6 BranchInstructions,10 CacheMisses,11 BranchMispredictions,19 TotalCycles,"
    "25 UnhaltedCoreCycles,26 InstructionRetired,27 UnhaltedReferenceCycles,28 LLCReference,29 LLCMisses,"
    "30 BranchInstructionRetired,31 BranchMispredictsRetired,32 LbrInserts,33 InstructionsRetiredFixed,"
    "34 UnhaltedCoreCyclesFixed,35 UnhaltedReferenceCyclesFixed,36 TimerFixed";

void sources_boot(void) {
    const char *text = kernel.settings.sources ? kernel.settings.sources : intel_sources;
    kernel.shared->source_count = 0;
    while (*text && kernel.shared->source_count < MAX_SOURCES) {
        model_source *source = &kernel.shared->sources[kernel.shared->source_count++];
        char *name;
        size_t length;
        memset(source, 0, sizeof *source);
        source->id = strtoul(text, &name, 10);
        length = strcspn(++name, ",=");
        memcpy(source->name, name, min(length, sizeof source->name - 1));
        if (name[length] == '=') source->raw_code = strtoull(name + length + 1, NULL, 16);
        length = strcspn(name, ",");
        text = name + length + (name[length] == ',');
    }
}

const model_source *sources_find(uint32_t id) {
    for (uint32_t i = 0; i < kernel.shared->source_count; i++)
        if (kernel.shared->sources[i].id == id) return &kernel.shared->sources[i];
    return NULL;
}

static ULONG entry_size(const model_source *source) {
    return (ULONG)(NAME_IN_LIST + 2 * (strlen(source->name) + 1) + 7) & ~7u;
}

ULONG sources_list(void *out, ULONG size, ULONG *needed) {
    uint8_t *at = (uint8_t *)out;
    ULONG total = 0;
    for (uint32_t i = 0; i < kernel.shared->source_count; i++) total += entry_size(&kernel.shared->sources[i]);
    if (needed) *needed = total;
    if (!out || size < total) return kernel.settings.size_probe_code;
    memset(out, 0, total);
    for (uint32_t i = 0; i < kernel.shared->source_count; i++) {
        const model_source *source = &kernel.shared->sources[i];
        uint32_t words[4];
        words[0] = i + 1 < kernel.shared->source_count ? entry_size(source) : 0;
        words[1] = source->id;
        words[2] = source->id ? 4096 : 1221;
        words[3] = source->id ? 2147483647 : 1000000;
        memcpy(at, words, sizeof words);
        for (size_t c = 0; source->name[c]; c++) at[NAME_IN_LIST + 2 * c] = (uint8_t)source->name[c];
        at += words[0];
    }
    return ERROR_SUCCESS;
}

static uint32_t word_at(const uint8_t *request, size_t offset) {
    uint32_t word;
    memcpy(&word, request + offset, sizeof word);
    return word;
}

/* Whether a family, model and stepping name this CPU. */
static int cpu_matches(const uint8_t *triple) {
    static const char *const labels[] = {"Family ", "Model ", "Stepping "};
    for (size_t i = 0; i < 3; i++) {
        uint32_t wanted = word_at(triple, 4 * i);
        if (wanted != 0xFFFFFFFFu && wanted != placement_cpu_number(labels[i])) return 0;
    }
    return 1;
}

/* Windows keeps four bits of the counter mask, and reports no error for more. */
static uint64_t raw_code_of(const model_source *source) {
    int is_amd_3 = source->version == 3 && !strcmp(kernel.settings.vendor, "AuthenticAMD");
    const uint8_t *event = source->event, *rest = event + 1 + is_amd_3; /* unit mask, counter mask, invert */
    uint64_t code = event[0] | (uint64_t)rest[0] << 8 | (uint64_t)(rest[1] & 15) << 24 | (uint64_t)rest[2] << 23;
    return code | (uint64_t)event[5] << 18 | (is_amd_3 ? (uint64_t)event[1] << 32 : (uint64_t)event[4] << 21);
}

static LONG add_source(const uint8_t *request, ULONG size) {
    kernel_shared *shared = kernel.shared;
    model_source added;
    size_t length = 0;
    memset(&added, 0, sizeof added);
    for (;; length++) {
        if (NAME_IN_REQUEST + 2 * length + 2 > size) return NT_LENGTH_MISMATCH;
        if (length == sizeof added.name) return NT_INVALID_PARAMETER;
        added.name[length] = (char)request[NAME_IN_REQUEST + 2 * length];
        if (!added.name[length]) break;
    }
    if (word_at(request, 4) != 2 && (word_at(request, 4) != 3 || kernel.settings.build < WINDOWS_11))
        return NT_NOT_SUPPORTED;
    if (!length || word_at(request, 28) < 4096) return NT_INVALID_PARAMETER;
    if (request[32]) kernel_violation("a custom source was made to persist", 0);
    if (!cpu_matches(request + 16)) return 0;
    added.custom = 1;
    added.version = request[4];
    added.id = 25;
    memcpy(added.event, request + 8, sizeof added.event);
    added.raw_code = raw_code_of(&added);
    for (uint32_t i = 0; i < shared->source_count; i++) {
        const model_source *source = &shared->sources[i];
        if (!lstrcmpiA(source->name, added.name))
            return memcmp(source->event, added.event, sizeof added.event) ? NT_NAME_COLLISION : 0;
        added.id = max(added.id, source->id + 1);
    }
    if (shared->source_count == MAX_SOURCES) return NT_NOT_SUPPORTED;
    shared->sources[shared->source_count++] = added;
    return 0;
}

static LONG remove_source(const uint8_t *request, ULONG size) {
    kernel_shared *shared = kernel.shared;
    const model_source *source;
    size_t index;
    if (size != 20) return NT_LENGTH_MISMATCH;
    source = sources_find(word_at(request, 4));
    if (!source || !cpu_matches(request + 8)) return NT_INVALID_PARAMETER;
    if (!source->custom)
        return (LONG)kernel_violation("Windows's or another program's source was removed", (ULONG)NT_INVALID_PARAMETER);
    for (uint32_t i = 0; session_running() && i < kernel.session->counter_count; i++)
        if (kernel.report.counters[i].id == source->id) kernel_violation("a source was removed before STOP", 0);
    index = (size_t)(source - shared->sources);
    memmove(&shared->sources[index], source + 1, (--shared->source_count - index) * sizeof *source);
    return 0;
}

static void (*volatile removal_hook)(void);

void model_hook_removals(void (*hook)(void)) { removal_hook = hook; }

LONG WINAPI sources_request(int information_class, void *request, ULONG size) {
    const uint8_t *bytes = (const uint8_t *)request;
    void (*hook)(void) = removal_hook;
    LONG status = NT_INVALID_PARAMETER;
    if (information_class != 31 || !request || size < 4) return status;
    kernel_lock();
    kernel.report.source_requests++;
    if (kernel.settings.build < WINDOWS_10_2004)
        kernel_violation("this build misread a custom source, and wrote it to the registry", 0);
    else if (kernel.settings.not_elevated) status = NT_ACCESS_DENIED;
    else if (kernel.settings.custom_sources == MODEL_REFUSES) status = NT_NOT_SUPPORTED;
    else if (kernel.settings.custom_sources == MODEL_IGNORES) status = 0;
    else if (word_at(bytes, 0) == ADD_SOURCE) status = add_source(bytes, size);
    else if (word_at(bytes, 0) == REMOVE_SOURCE) status = remove_source(bytes, size);
    kernel_unlock();
    if (hook && word_at(bytes, 0) == REMOVE_SOURCE) hook();
    return status;
}

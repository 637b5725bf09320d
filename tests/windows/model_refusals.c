/* The model itself, with no library: it must refuse what Windows refuses, or the other tests prove little. */
#include <windows.h>
#include <evntrace.h>

#include "../check.h"
#include "model/model.h"

typedef struct block {
    EVENT_TRACE_PROPERTIES head;
    WCHAR name[64];
} block;

static block properties;
static TRACEHANDLE session;

static EVENT_TRACE_PROPERTIES *fresh_block(void) {
    memset(&properties, 0, sizeof properties);
    properties.head.Wnode.BufferSize = sizeof properties;
    properties.head.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
    properties.head.LogFileMode = 0x02000100;
    properties.head.LoggerNameOffset = sizeof properties.head;
    return &properties.head;
}

static ULONG start(void) { return StartTraceW(&session, L"name", &properties.head); }

static ULONG set(int information_class, void *data, size_t size) {
    return TraceSetInformation(session, (TRACE_INFO_CLASS)information_class, data, (ULONG)size);
}

static void start_afresh(void) {
    model_reset(NULL);
    fresh_block();
    CHECK_EQ(start(), ERROR_SUCCESS);
}

static void bad_properties(void) {
    model_reset(NULL);
    CHECK_EQ(StartTraceW(&session, L"", fresh_block()), ERROR_INVALID_NAME);
    fresh_block()->Wnode.BufferSize = sizeof properties.head + 2;
    CHECK_EQ(start(), ERROR_BAD_LENGTH);
    fresh_block()->LoggerNameOffset = 4;
    CHECK_EQ(start(), ERROR_INVALID_PARAMETER);
    fresh_block()->LogFileMode = 0x02000000;
    CHECK_EQ(start(), ERROR_BAD_PATHNAME);
    fresh_block()->EnableFlags = 0x01000000;
    CHECK_EQ(start(), ERROR_PRIVILEGE_NOT_HELD);
    CHECK_EQ(model_get_report().sessions, 0);
}

static void a_name_in_use_and_a_block_used_twice(void) {
    start_afresh();
    CHECK_EQ(StartTraceW(&session, L"NAME", fresh_block()), ERROR_ALREADY_EXISTS);
    CHECK_EQ(ControlTraceW(0, L"other", fresh_block(), EVENT_TRACE_CONTROL_STOP), ERROR_WMI_INSTANCE_NOT_FOUND);
    CHECK_EQ(ControlTraceW(0, L"name", fresh_block(), EVENT_TRACE_CONTROL_STOP), ERROR_SUCCESS);
    CHECK_TEXT(model_get_report().violation, "");
    CHECK_EQ(start(), ERROR_SUCCESS);
    CHECK_CONTAINS(model_get_report().violation, "written over");
    fresh_block()->Wnode.BufferSize = sizeof properties.head;
    CHECK_EQ(ControlTraceW(0, L"name", &properties.head, EVENT_TRACE_CONTROL_STOP), ERROR_MORE_DATA);
    CHECK_EQ(model_get_report().sessions, 0);
}

static void bad_lists(void) {
    ULONG ids[9] = {2, 6, 10, 11, 19, 25, 26, 27, 28}, unknown = 999;
    CLASSIC_EVENT_ID events[5] = {{{0}, 0, {0}}};
    start_afresh();
    CHECK_EQ(set(9, ids, 6), ERROR_INCORRECT_SIZE);
    CHECK_EQ(set(9, ids, sizeof ids), ERROR_INCORRECT_SIZE);
    CHECK_EQ(set(9, ids, 0), ERROR_INVALID_PARAMETER);
    CHECK_EQ(set(9, ids, 7 * sizeof *ids), ERROR_BUSY);
    CHECK_EQ(set(9, ids, sizeof *ids), ERROR_BUSY); /* only a new session may try again */
    start_afresh();
    CHECK_EQ(set(9, &unknown, sizeof unknown), ERROR_INVALID_PARAMETER);
    start_afresh();
    CHECK_EQ(set(9, ids, 2 * sizeof *ids), ERROR_SUCCESS);
    CHECK_EQ(set(9, ids, 2 * sizeof *ids), ERROR_WMI_ALREADY_ENABLED);
    CHECK_EQ(set(8, events, sizeof events), ERROR_INCORRECT_SIZE);
    CHECK_EQ(set(8, events, sizeof *events), ERROR_SUCCESS);
    CHECK_EQ(set(8, events, sizeof *events), ERROR_WMI_ALREADY_ENABLED);
    CHECK_EQ(set(99, ids, sizeof *ids), ERROR_NOT_SUPPORTED);
}

static ULONG mark(TRACEHANDLE handle, USHORT size, ULONG flags) {
    EVENT_TRACE_HEADER header = {0};
    header.Size = size;
    header.Flags = flags;
    return TraceEvent(handle, &header);
}

static void bad_markers(void) {
    start_afresh();
    CHECK_EQ(mark(session, 48, WNODE_FLAG_TRACED_GUID), ERROR_SUCCESS);
    CHECK_EQ(mark(session, 40, WNODE_FLAG_TRACED_GUID), ERROR_INVALID_PARAMETER);
    CHECK_EQ(mark(session, 48, 0), ERROR_INVALID_FLAG_NUMBER);
    CHECK_EQ(mark((uint32_t)session, 48, WNODE_FLAG_TRACED_GUID), ERROR_INVALID_HANDLE);
    model_stop_session();
    CHECK_EQ(mark(session, 48, WNODE_FLAG_TRACED_GUID), ERROR_INVALID_HANDLE);
}

static void clearing_the_enable_flags_alone_turns_nothing_off(void) {
    typedef ULONG(WINAPI * query_fn)(TRACEHANDLE, int, void *, ULONG, ULONG *);
    query_fn query = (query_fn)(void (*)(void))GetProcAddress(LoadLibraryA("advapi32.dll"), "TraceQueryInformation");
    ULONG masks[8];
    model_reset(NULL);
    fresh_block()->EnableFlags = EVENT_TRACE_FLAG_CSWITCH | EVENT_TRACE_FLAG_SYSTEMCALL;
    CHECK_EQ(start(), ERROR_SUCCESS);
    CHECK_EQ(query(session, 4, masks, sizeof masks, NULL), ERROR_SUCCESS);
    masks[0] = 0;
    CHECK_EQ(set(4, masks, sizeof masks), ERROR_SUCCESS);
    CHECK(model_get_report().logs_switches && model_get_report().logs_syscalls);
}

static void affinity_moves_a_thread_only_to_allowed_cpus(void) {
    GROUP_AFFINITY forbidden = {1 << 2, 0, {0}}, second_group = {1 << 3, 1, {0}}, previous;
    PROCESSOR_NUMBER processor;
    model_reset(&(model_settings){.cpus = 68, .forbidden_cpus = 1 << 2});
    CHECK(!SetThreadGroupAffinity(GetCurrentThread(), &forbidden, NULL));
    CHECK(SetThreadGroupAffinity(GetCurrentThread(), &second_group, &previous));
    CHECK_EQ(previous.Mask, ~forbidden.Mask);
    Sleep(1);
    GetCurrentProcessorNumberEx(&processor);
    CHECK_EQ(64 * processor.Group + processor.Number, 67);
}

int main(int argc, char **argv) {
    check_start(argc, argv);
    RUN(bad_properties);
    RUN(a_name_in_use_and_a_block_used_twice);
    RUN(bad_lists);
    RUN(bad_markers);
    RUN(clearing_the_enable_flags_alone_turns_nothing_off);
    RUN(affinity_moves_a_thread_only_to_allowed_cpus);
    return check_finish();
}

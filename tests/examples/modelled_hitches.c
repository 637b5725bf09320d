/* A game over the model of ETW, with a hitch in frame 10. Usage: modelled_hitches lock|write|starve CAPTURE

   The model's clock skips through the hitch, so it costs no time and dwarfs any delay of this machine's. Real waits use
   WaitForSingleObjectEx, which the model does not see. */
#define PMCTRACE_IMPLEMENTATION
#include "pmctrace.h"

#include <windows.h>
#include <stdio.h>
#include <string.h>

#include "../windows/model/model.h"

enum { FRAMES = 20, HITCH_FRAME = 10, HITCH_MS = 3000, WORK = 100000 };

typedef struct worker {
    const WCHAR *name;
    void (*job)(void);
    HANDLE go, done;
    DWORD id;
} worker;

static DWORD main_id;

static void hold_the_lock(void) {
    pmctrace_push("mix");
    pmctrace_push("decode_music");
    model_pass_time(HITCH_MS);
    model_wake(GetCurrentThreadId(), main_id);
    pmctrace_pop();
    pmctrace_pop();
}

static void hog_the_cpu(void) { model_pass_time(HITCH_MS); }

static worker audio = {.name = L"audio", .job = hold_the_lock}, streamer = {.name = L"streamer", .job = hog_the_cpu};

static DWORD WINAPI serve(void *argument) {
    typedef HRESULT(WINAPI * name_fn)(HANDLE, const WCHAR *);
    name_fn name = (name_fn)(void (*)(void))GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "SetThreadDescription");
    worker *self = argument;
    name(GetCurrentThread(), self->name);
    for (;;) {
        model_block();
        SetEvent(self->done);
        if (WaitForSingleObjectEx(self->go, INFINITE, FALSE)) return 1;
        self->job();
    }
}

static void start(worker *one) {
    one->go = CreateEventW(NULL, FALSE, FALSE, NULL);
    one->done = CreateEventW(NULL, FALSE, FALSE, NULL);
    CloseHandle(CreateThread(NULL, 0, serve, one, 0, &one->id));
    WaitForSingleObjectEx(one->done, INFINITE, FALSE);
}

static void let_run(const worker *one) {
    SetEvent(one->go);
    WaitForSingleObjectEx(one->done, INFINITE, FALSE);
}

static void wait_for_the_lock(void) {
    model_block_for(MODEL_WAIT_FOR_ADDRESS);
    let_run(&audio);
}

static void wait_for_the_disk(void) {
    model_block_for(MODEL_WAIT_FOR_IO);
    model_pass_time(HITCH_MS);
}

static void starve(void) {
    model_preempt(streamer.id);
    let_run(&streamer);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name, *zone;
        void (*hitch)(void);
    } steps[] = {
        {"starve", "physics", starve}, {"lock", "sounds", wait_for_the_lock}, {"write", "save", wait_for_the_disk}};
    pmctrace_error error;
    pmctrace *tracer;
    if (argc != 3) return 2;
    main_id = GetCurrentThreadId();
    start(&audio);
    start(&streamer);
    tracer = pmctrace_record(NULL, argv[2], &error);
    if (!tracer) {
        puts(error.message);
        return 1;
    }
    for (int frame = 0; frame < FRAMES; frame++) {
        pmctrace_push("frame");
        for (size_t i = 0; i < ARRAYSIZE(steps); i++) {
            pmctrace_push(steps[i].zone);
            model_work(WORK, 0);
            if (frame == HITCH_FRAME && !strcmp(argv[1], steps[i].name)) steps[i].hitch();
            pmctrace_pop();
        }
        pmctrace_pop();
    }
    return pmctrace_finish(tracer, NULL) != PMCTRACE_OK;
}

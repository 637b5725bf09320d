/* Every C++ macro. Each comment that starts with "=" is a line that dump.c must print. */
#include "Tracy.hpp"
#include "TracyC.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

namespace {
struct global {
    global() noexcept { ZoneScopedN("constructor"); } /* = zone 0 constructor */
    ~global() { ZoneScopedN("destructor"); }          /* = zone 0 destructor */
} a_global;

void scoped() {
    /* clang-format off */
    { ZoneScoped; { ZoneScopedN("n"); } }                /* = zone 0 scoped */ /* = zone 1 n */
    { ZoneScopedC(tracy::Color::Red); }                  /* = zone 0 scoped */
    { ZoneScopedNC("nc", tracy::Color::DarkSeaGreen4); } /* = zone 0 nc */
    { ZoneScopedS(8); }                                  /* = zone 0 scoped */
    { ZoneScopedNS("ns", 8); }                           /* = zone 0 ns */
    { ZoneScopedCS(tracy::Color::Gray50, 8); }           /* = zone 0 scoped */
    { ZoneScopedNCS("ncs", tracy::Color::Crimson, 8); }  /* = zone 0 ncs */
    /* clang-format on */
}

/* The second call, with `active` false, records nothing. */
void named(bool active) {
    (void)active;
    ZoneNamed(a, active);                                        /* = zone 0 named */
    ZoneNamedN(b, "n", active);                                  /* = zone 1 n */
    ZoneNamedC(c, 0xFF, active);                                 /* = zone 2 named */
    ZoneNamedNC(d, "nc", 0xFF, active);                          /* = zone 3 nc */
    ZoneNamedS(e, 8, active);                                    /* = zone 4 named */
    ZoneNamedNS(f, "ns", 8, active);                             /* = zone 5 ns */
    ZoneNamedCS(g, 0xFF, 8, active);                             /* = zone 6 named */
    ZoneNamedNCS(h, "ncs", 0xFF, 8, active);                     /* = zone 7 ncs */
    ZoneTransient(i, active);                                    /* = zone 8 named */
    ZoneTransientS(j, 8, active);                                /* = zone 9 named */
    ZoneTransientN(k, std::string("temporary").c_str(), active); /* = zone 10 temporary */
    ZoneTransientNS(l, "tns", 8, active);                        /* = zone 11 tns */
    ZoneTransientNC(m, "tnc", 0xFF, active);                     /* = zone 12 tnc */
    ZoneNamed(n, active);                                        /* = zone 13 abc tag=4 */
    ZoneNamed(o, active);                                        /* = zone 14 level 2 */
    ZoneNameV(n, "abcdef", 3);
    ZoneNameVF(o, "level %d", 2);
    ZoneTextV(b, "uvwxyz", 3);   /* = message n: uvw */
    ZoneTextVF(o, "%s!", "yes"); /* = message level 2: yes! */
    ZoneValueV(n, 4);
    ZoneColorV(n, tracy::Color::Blue);
    TracyPlot("active", ZoneIsActiveV(a)); /* = plot active 1 */ /* = plot active 0 */
}

void about_the_scope() {
    ZoneScoped; /* = zone 0 outer tag=1 */
    {
        ZoneScoped; /* = zone 1 inner 7 tag=2 */
        ZoneNameF("inner %d", 7);
        ZoneTextF("no arguments"); /* = message inner 7: no arguments */
        ZoneValue(2);
    }
    ZoneText("before", 6); /* = message about_the_scope: before */
    ZoneName("outer!", 5);
    ZoneName(nullptr, 0);
    ZoneText(std::string(600, 'x').c_str(), 600); /* = message of 511 bytes, cut */
    ZoneColor(0xFF);
    ZoneValue(ZoneIsActive);
}

void frames_and_plots() {
    FrameMark;               /* = frame 0 */
    FrameMarkNamed(nullptr); /* = frame 1 */
    FrameMarkNamed("tick");
    FrameMarkNamed("tick"); /* = plot tick (ms) a time */
    FrameMarkStart("audio");
    std::thread([] { FrameMarkEnd("audio"); }).join(); /* = plot audio (ms) a time */
    FrameImage("pixels", 4, 4, 0, false);
    TracyPlot("integer", int64_t{-3}); /* = plot integer -3 */
    TracyPlot("float", 0.25F);         /* = plot float 0.25 */
    TracyPlotConfig("float", tracy::PlotFormatType::Percentage, true, false, tracy::Color::Orange);
}

void messages() {
    TracyMessage("plain!", 5);                        /* = message plain */
    TracyMessage(std::string(511, 'x').data(), 1);    /* = message x */
    TracyMessage(std::string(512, 'x').data(), 512);  /* = message of 511 bytes, cut */
    TracyMessageC("c!", 1, 0xFF);                     /* = message c */
    TracyMessageS("s!", 1, 8);                        /* = message s */
    TracyMessageCS("cs!", 2, tracy::Color::White, 8); /* = message cs */
    TracyMessageL("100%s");                           /* = message 100%s */
    TracyMessageLC("lc", 0xFF);                       /* = message lc */
    TracyMessageLS("ls", 8);                          /* = message ls */
    TracyMessageLCS("lcs", 0xFF, 8);                  /* = message lcs */
    TracyAppInfo("version 1, beta", 9);               /* = message version 1 */
}

void fibers() {
    static const char fiber[] = "fiber";
    (void)fiber;
    TracyFiberEnter(fiber);
    {
        ZoneScopedN("job"); /* = zone 0 job suspended */
        TracyFiberLeave;
        std::thread([] {
            TracyFiberEnterHint(fiber, 1);
            { ZoneScopedN("moved"); } /* = zone 1 moved */
            TracyFiberLeave;
        }).join();
        TracyFiberEnter(fiber);
    }
    TracyFiberLeave;
}

/* It tells when a thread has begun to wait, so that a test of contention does not depend on timing. */
std::atomic<int> lock_calls;
struct plain_mutex {
    std::shared_timed_mutex mutex;
    void lock() { lock_calls++, mutex.lock(); }
    void unlock() { mutex.unlock(); }
};
struct full_mutex : plain_mutex {
    bool try_lock() { return mutex.try_lock(); }
    void lock_shared() { lock_calls++, mutex.lock_shared(); }
    bool try_lock_shared() { return mutex.try_lock_shared(); }
    void unlock_shared() { mutex.unlock_shared(); }
};

template <class Guard, class Lock> void contend(Lock &lock) {
    std::unique_lock<Lock> held(lock);
    int calls = lock_calls;
    std::thread waiter([&lock] { Guard guard(lock); });
    while (lock_calls == calls) std::this_thread::yield();
    held.unlock();
    waiter.join();
}

struct world {
    TracyLockable(full_mutex, queue);
    TracyLockableN(plain_mutex, plain, "no try_lock");
    TracySharedLockable(full_mutex, table);
    TracySharedLockableN(full_mutex, other, "described");
};

void contended_locks() {
    world w;
    contend<std::lock_guard<LockableBase(full_mutex)>>(w.queue);        /* = zone 0 queue */
    contend<std::unique_lock<LockableBase(plain_mutex)>>(w.plain);      /* = zone 0 no try_lock */
    contend<std::shared_lock<SharedLockableBase(full_mutex)>>(w.table); /* = zone 0 table */
    contend<std::lock_guard<SharedLockableBase(full_mutex)>>(w.other);  /* = zone 0 described */
    LockableName(w.queue, "renamed!", 7);
    contend<std::lock_guard<LockableBase(full_mutex)>>(w.queue); /* = zone 0 renamed */
}

void free_locks() {
    static TracyLockable(std::mutex, mutex);
    TracyLockable(std::recursive_mutex, recursive);
    TracySharedLockable(std::shared_timed_mutex, shared);
    std::unique_lock<LockableBase(std::mutex)> held(mutex, std::try_to_lock);
    std::lock_guard<LockableBase(std::recursive_mutex)> once(recursive), twice(recursive);
    std::shared_lock<SharedLockableBase(std::shared_timed_mutex)> reader(shared);
    std::thread([&shared] { std::shared_lock<decltype(shared)> second_reader(shared); }).join();
    std::condition_variable_any().wait_for(held, std::chrono::milliseconds(1));
    LockMark(mutex);
}

#ifdef TRACY_ENABLE
class c_mutex {
  public:
    c_mutex() { TracyCLockAnnounce(context); }
    ~c_mutex() { TracyCLockTerminate(context); }
    void lock() {
        const int wants_after = TracyCLockBeforeLock(context);
        mutex.lock();
        if (wants_after) TracyCLockAfterLock(context);
    }
    void unlock() {
        mutex.unlock();
        TracyCLockAfterUnlock(context);
    }
    TracyCLockCtx context;
    plain_mutex mutex;
};

void contended_c_lock() {
    c_mutex mutex;
    contend<std::lock_guard<c_mutex>>(mutex); /* = zone 0 context */
    TracyCLockCustomName(mutex.context, "C lock!", 6);
    contend<std::lock_guard<c_mutex>>(mutex); /* = zone 0 C lock */
}
#endif

void not_recorded() {
    TracyAlloc("block", 6);
    TracyAllocS("block", 6, 8);
    TracyAllocN("block", 6, "pool");
    TracyAllocNS("block", 6, 8, "pool");
    TracyFree("block");
    TracyFreeS("block", 8);
    TracyFreeN("block", "pool");
    TracyFreeNS("block", 8, "pool");
    TracyMemoryDiscard("pool");
    TracyMemoryDiscardS("pool", 8);
    TracySetProgramName("game");
    TracyNoop;
}
} // namespace

int main() {
    tracy::SetThreadName("named in C++"); /* = thread named in C++ */
    scoped();
    named(true);
    named(false);
    about_the_scope();
    frames_and_plots();
    messages();
    fibers();
    contended_locks();
    free_locks();
#ifdef TRACY_ENABLE
    contended_c_lock();
#endif
    not_recorded();
    TracyPlot("connected", TracyIsConnected + TracyIsStarted); /* = plot connected 2 */
}

/* The types behind TracyLockable and TracySharedLockable. A lock that is free costs one try_lock, and makes no zone. */
#ifndef PMCTRACE_TRACY_LOCKABLE_HPP
#define PMCTRACE_TRACY_LOCKABLE_HPP

#include "zone.hpp"

#include <atomic>

namespace tracy {
template <class Mutex> class Lockable {
  public:
    constexpr explicit Lockable(const char *name) : mutex_(), name_(name), is_held_(false) {}

    void lock() {
        if (!lock_if_free(mutex_, 0)) {
            ScopedZone wait(begin_wait());
            mutex_.lock();
        }
        is_held_.store(true, std::memory_order_relaxed);
    }
    bool try_lock() { return mutex_.try_lock(); }
    void unlock() {
        is_held_.store(false, std::memory_order_relaxed);
        mutex_.unlock();
    }
    void CustomName(const char *text, size_t size) { name_ = pmctrace_tracy_keep_name(text, size, name_); }

  protected:
    uint64_t begin_wait() const { return pmctrace_tracy_begin(name_); }
    Mutex mutex_;

  private:
    template <class M> auto lock_if_free(M &mutex, int) -> decltype(!mutex.try_lock()) { return !!mutex.try_lock(); }
    /* For an engine's own mutex that has no try_lock. Only this reads is_held_. */
    template <class M> bool lock_if_free(M &mutex, long) {
        if (is_held_.load(std::memory_order_relaxed)) return false;
        mutex.lock();
        return true;
    }

    std::atomic<const char *> name_;
    std::atomic<bool> is_held_;
};

template <class Mutex> class SharedLockable : public Lockable<Mutex> {
  public:
    constexpr explicit SharedLockable(const char *name) : Lockable<Mutex>(name) {}

    void lock_shared() {
        if (try_lock_shared()) return;
        ScopedZone wait(this->begin_wait());
        this->mutex_.lock_shared();
    }
    bool try_lock_shared() { return this->mutex_.try_lock_shared(); }
    void unlock_shared() { this->mutex_.unlock_shared(); }
};
} // namespace tracy

#endif

/* The variable that a C++ zone macro declares. */
#ifndef PMCTRACE_TRACY_ZONE_HPP
#define PMCTRACE_TRACY_ZONE_HPP

#include "calls.h"

namespace tracy {
class ScopedZone {
  public:
    explicit ScopedZone(uint64_t zone) : zone_(zone), value_(0) {}
    ~ScopedZone() {
        if (zone_) pmctrace_tracy_end_with(zone_, value_);
    }
    ScopedZone(const ScopedZone &) = delete;
    ScopedZone &operator=(const ScopedZone &) = delete;

    void Name(const char *text, size_t size) const { pmctrace_tracy_name(zone_, text, size); }
    void Text(const char *text, size_t size) const { pmctrace_tracy_text(zone_, text, size); }
    template <class... Values> void NameFmt(const char *format, Values... values) const {
        pmctrace_tracy_name_format(zone_, format, values...);
    }
    template <class... Values> void TextFmt(const char *format, Values... values) const {
        pmctrace_tracy_text_format(zone_, format, values...);
    }
    void Value(uint64_t value) { value_ = value; }
    void Color(uint32_t) const {}
    bool IsActive() const { return zone_ != 0; }

  private:
    uint64_t zone_, value_;
};
} // namespace tracy

#endif

/* Tracy's C++ macros, recorded by pmctrace. ../README.md says what each becomes. While TRACY_ENABLE is defined, an
   argument that is not recorded is still evaluated, so that its side effects stay and its variables count as used. */
#ifndef PMCTRACE_TRACY_HPP
#define PMCTRACE_TRACY_HPP

#include "../common/TracyColor.hpp"
#include "../common/TracySystem.hpp"

namespace tracy {
enum class PlotFormatType : uint8_t { Number, Memory, Percentage, Watt };
}

#ifdef TRACY_ENABLE
#include "../common/lockable.hpp"

#include <string.h> /* programs count on this header for the strlen in ZoneText(text, strlen(text)) */

#define LockableBase(...) tracy::Lockable<__VA_ARGS__>
#define SharedLockableBase(...) tracy::SharedLockable<__VA_ARGS__>
#define ZoneIsActiveV(var) (var).IsActive()
#define TracyIsConnected (pmctrace_tracy_is_recording() != 0)
#else
#define LockableBase(...) __VA_ARGS__
#define SharedLockableBase(...) __VA_ARGS__
#define ZoneIsActiveV(var) false
#define TracyIsConnected false
#endif
#define TracyIsStarted TracyIsConnected

/* ---- Zones ---- */

#define ZoneNamedN(var, name, active) PMCTRACE_TRACY(tracy::ScopedZone var((active) ? pmctrace_tracy_begin(name) : 0))
#define ZoneNamed(var, active) ZoneNamedN(var, TracyFunction, active)
#define ZoneNamedNC(var, name, color, active) ZoneNamedN(var, name, ((void)(color), (active)))
#define ZoneNamedC(var, color, active) ZoneNamedNC(var, TracyFunction, color, active)
#define ZoneNamedS(var, depth, active) ZoneNamedC(var, depth, active)
#define ZoneNamedNS(var, name, depth, active) ZoneNamedNC(var, name, depth, active)
#define ZoneNamedNCS(var, name, color, depth, active) ZoneNamedNC(var, name, ((void)(color), (depth)), active)
#define ZoneNamedCS(var, color, depth, active) ZoneNamedNCS(var, TracyFunction, color, depth, active)

#define ZoneTransient(var, active) ZoneNamed(var, active)
#define ZoneTransientS(var, depth, active) ZoneNamedS(var, depth, active)
#define ZoneTransientN(var, name, active)                                                                              \
    PMCTRACE_TRACY(tracy::ScopedZone var((active) ? pmctrace_tracy_begin_transient(TracyFunction, name) : 0))
#define ZoneTransientNS(var, name, depth, active) ZoneTransientN(var, name, ((void)(depth), (active)))
#define ZoneTransientNC(var, name, color, active) ZoneTransientNS(var, name, color, active)

/* The scope's zone has the variable name that it has in Tracy, because engines' own macros spell it out. An inner
   scope's variable hides the outer one on purpose. */
/* clang-format off */
#ifndef TRACY_ENABLE
#define PMCTRACE_TRACY_HIDING(...)
#elif defined(__GNUC__) || defined(__clang__)
#define PMCTRACE_TRACY_HIDING(...)                                                                                     \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") __VA_ARGS__;                         \
    _Pragma("GCC diagnostic pop")
#else
#define PMCTRACE_TRACY_HIDING(...)                                                                                     \
    __pragma(warning(push)) __pragma(warning(disable : 4456)) __VA_ARGS__; __pragma(warning(pop))
#endif
/* clang-format on */

#define ZoneScopedNCS(name, color, depth)                                                                              \
    PMCTRACE_TRACY_HIDING(ZoneNamedNCS(___tracy_scoped_zone, name, color, depth, true))
#define ZoneScoped ZoneScopedNCS(TracyFunction, 0, 0)
#define ZoneScopedN(name) ZoneScopedNCS(name, 0, 0)
#define ZoneScopedC(color) ZoneScopedNCS(TracyFunction, color, 0)
#define ZoneScopedNC(name, color) ZoneScopedNCS(name, color, 0)
#define ZoneScopedS(depth) ZoneScopedNCS(TracyFunction, 0, depth)
#define ZoneScopedNS(name, depth) ZoneScopedNCS(name, 0, depth)
#define ZoneScopedCS(color, depth) ZoneScopedNCS(TracyFunction, color, depth)

#define ZoneNameV(var, text, size) PMCTRACE_TRACY((var).Name(text, size))
#define ZoneTextV(var, text, size) PMCTRACE_TRACY((var).Text(text, size))
#define ZoneNameVF(var, ...) PMCTRACE_TRACY((var).NameFmt(__VA_ARGS__))
#define ZoneTextVF(var, ...) PMCTRACE_TRACY((var).TextFmt(__VA_ARGS__))
#define ZoneValueV(var, value) PMCTRACE_TRACY((var).Value(value))
#define ZoneColorV(var, color) PMCTRACE_TRACY((var).Color(color))

#define ZoneName(text, size) ZoneNameV(___tracy_scoped_zone, text, size)
#define ZoneText(text, size) ZoneTextV(___tracy_scoped_zone, text, size)
#define ZoneNameF(...) ZoneNameVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneTextF(...) ZoneTextVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneValue(value) ZoneValueV(___tracy_scoped_zone, value)
#define ZoneColor(color) ZoneColorV(___tracy_scoped_zone, color)
#define ZoneIsActive ZoneIsActiveV(___tracy_scoped_zone)

/* ---- Frames, plots, messages and fibers ---- */

#define FrameMark FrameMarkNamed(nullptr)
#define FrameMarkNamed(name) PMCTRACE_TRACY(pmctrace_tracy_frame(name, PMCTRACE_TRACY_BETWEEN_FRAMES))
#define FrameMarkStart(name) PMCTRACE_TRACY(pmctrace_tracy_frame(name, PMCTRACE_TRACY_FRAME_START))
#define FrameMarkEnd(name) PMCTRACE_TRACY(pmctrace_tracy_frame(name, PMCTRACE_TRACY_FRAME_END))

#define TracyPlot(name, value) PMCTRACE_TRACY(pmctrace_tracy_plot(name, static_cast<double>(value)))

#define TracyMessageCS(text, size, color, depth)                                                                       \
    PMCTRACE_TRACY(((void)(color), (void)(depth), pmctrace_tracy_message(text, size)))
#define TracyMessage(text, size) PMCTRACE_TRACY(pmctrace_tracy_message(text, size))
#define TracyMessageC(text, size, color) TracyMessageCS(text, size, color, 0)
#define TracyMessageS(text, size, depth) TracyMessageCS(text, size, 0, depth)
#define TracyMessageL(text) TracyMessage(text, SIZE_MAX)
#define TracyMessageLC(text, color) TracyMessageCS(text, SIZE_MAX, color, 0)
#define TracyMessageLS(text, depth) TracyMessageCS(text, SIZE_MAX, 0, depth)
#define TracyMessageLCS(text, color, depth) TracyMessageCS(text, SIZE_MAX, color, depth)
#define TracyAppInfo(text, size) TracyMessage(text, size)

#define TracyFiberEnter(name) PMCTRACE_TRACY(pmctrace_tracy_switch_fiber(name))
#define TracyFiberEnterHint(name, hint) PMCTRACE_TRACY(((void)(hint), pmctrace_tracy_switch_fiber(name)))
#define TracyFiberLeave TracyFiberEnter(nullptr)

/* ---- Locks ---- */

#define TracyLockableN(type, var, name) LockableBase(type) var PMCTRACE_TRACY({name})
#define TracySharedLockableN(type, var, name) SharedLockableBase(type) var PMCTRACE_TRACY({name})
#define TracyLockable(type, var) TracyLockableN(type, var, #var)
#define TracySharedLockable(type, var) TracySharedLockableN(type, var, #var)
#define LockableName(var, text, size) PMCTRACE_TRACY((var).CustomName(text, size))
#define LockMark(var) (void)(var)

/* ---- Not recorded ---- */

#define TracyNoop PMCTRACE_TRACY((void)0)
#define TracySetProgramName(name) PMCTRACE_TRACY((void)(name))
#define FrameImage(image, width, height, offset, flip) PMCTRACE_TRACY_IGNORE(image, width, height, offset, flip)
#define TracyPlotConfig(name, type, step, fill, color) PMCTRACE_TRACY_IGNORE(name, type, step, fill, color)
#define TracyAlloc(pointer, size) PMCTRACE_TRACY_IGNORE(pointer, size, 0, 0, 0)
#define TracyAllocS(pointer, size, depth) PMCTRACE_TRACY_IGNORE(pointer, size, depth, 0, 0)
#define TracyAllocN(pointer, size, pool) PMCTRACE_TRACY_IGNORE(pointer, size, pool, 0, 0)
#define TracyAllocNS(pointer, size, depth, pool) PMCTRACE_TRACY_IGNORE(pointer, size, depth, pool, 0)
#define TracyFree(pointer) PMCTRACE_TRACY_IGNORE(pointer, 0, 0, 0, 0)
#define TracyFreeS(pointer, depth) PMCTRACE_TRACY_IGNORE(pointer, depth, 0, 0, 0)
#define TracyFreeN(pointer, pool) PMCTRACE_TRACY_IGNORE(pointer, pool, 0, 0, 0)
#define TracyFreeNS(pointer, depth, pool) PMCTRACE_TRACY_IGNORE(pointer, depth, pool, 0, 0)
#define TracyMemoryDiscard(pool) PMCTRACE_TRACY_IGNORE(pool, 0, 0, 0, 0)
#define TracyMemoryDiscardS(pool, depth) PMCTRACE_TRACY_IGNORE(pool, depth, 0, 0, 0)

#endif

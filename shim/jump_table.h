#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "libcmt/api/shim_entry.h"

namespace cmt::shim {

// Each is a string literal, and so ends in a zero.
inline constexpr auto kExports = std::to_array<std::string_view>({
#define CMT_EXPORT(name) #name,
#include "shim/exports.inc"
#undef CMT_EXPORT
});

// One of the shim's exports. A name that is not in exports.txt does not compile.
struct Export {
  consteval Export(const char* name) {  // NOLINT(google-explicit-constructor)
    while (kExports.at(index) != name) ++index;
  }

  size_t index = 0;
};

// An export whose jump leads to a function of ours, not straight to the driver's.
struct Hook {
  size_t index;
  void* (*function)();
};

std::span<const Hook> Hooks();

// All that a forwarded call reads here, in one cache line: after a pause, each line costs a miss.
// Threads may race to fill it, and all store the same values. They fill `target` last.
struct alignas(32) Route {
  std::atomic<void*> target;  // Of the jump.
  std::atomic<void*> drivers_function;
  std::atomic<Shortcut*> shortcut;  // Ours, or that of another copy of the shim.
  void* const our_export;
};
static_assert(sizeof(Route) == 32, "jumps_x86_64.S counts on it");

extern "C" [[gnu::visibility("hidden")]] Route cmt_routes[];
[[gnu::visibility("hidden")]] extern constinit std::atomic<const ShimEntry*> libcmt_entry;
[[gnu::visibility("hidden")]] extern constinit Shortcut our_shortcut;

inline const ShimEntry& Libcmt() { return *libcmt_entry; }
inline void* DriversFunction(size_t index) { return cmt_routes[index].drivers_function; }
inline void* OurExport(size_t index) { return cmt_routes[index].our_export; }
void* Jump(size_t index);

// Where the driver's code is mapped. Empty if that is not known.
Range DriversImage();

template <typename... Arguments>
CUresult Call(void* function, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...);
}

}  // namespace cmt::shim

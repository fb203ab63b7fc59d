#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "libcmt/base/units.h"

namespace cmt {

// How the CPU moves bytes. kernels/loops.h says what sets them apart.
enum class Loop : uint8_t {
  kRepMovsb,
  kSse2Cached,
  kSse2Streaming,
  kAvx2Cached,
  kAvx2Streaming,
  kAvx512Cached,
  kAvx512Streaming,
  kAvx512Demoting,
  kAvx512Mixed,
};

inline constexpr auto kLoopNames = std::to_array<std::string_view>({
    "rep_movsb",
    "sse2_cached",
    "sse2_streaming",
    "avx2_cached",
    "avx2_streaming",
    "avx512_cached",
    "avx512_streaming",
    "avx512_demoting",
    "avx512_mixed",
});
static_assert(kLoopNames.size() == static_cast<size_t>(Loop::kAvx512Mixed) + 1);

constexpr std::string_view Name(Loop loop) { return kLoopNames[static_cast<size_t>(loop)]; }

// The state of the program's pages before a copy.
enum class Pages : uint8_t {
  kResident,
  kUntouched,  // Never written, swapped out, or still on disk.
};

// Where workers run. The pool is on the GPU's NUMA node either way.
enum class Placement : uint8_t { kAnywhere, kNearGpu };

inline constexpr size_t kSlotBytes = kMiB;
inline constexpr int kMaxSlots = 64;      // In one context's pool.
inline constexpr int kMaxThreads = 32;    // The calling thread included.
inline constexpr int kUsualThreads = 16;  // For work that no table covers.
inline constexpr size_t kMinPiece = 4 * kKiB;
inline constexpr size_t kMaxPiece = 2 * kMiB;

// How to stage one copy.
struct Plan {
  int threads = 1;  // That move bytes at the start, the calling thread included.
  int slots = 2;
  size_t chunk = kMiB;       // The largest DMA transfer. The first and last ones are smaller.
  size_t piece = 64 * kKiB;  // A power of two.
  Loop loop = Loop::kRepMovsb;
  Placement placement = Placement::kAnywhere;
  bool waits_for_io = false;  // If so, the CPUs do not limit the threads.
  bool paced = false;         // Whether workers may join and leave as the copy goes.
  bool woven = false;         // See staging/weave.h. For downloads only.

  bool operator==(const Plan&) const = default;
};

}  // namespace cmt

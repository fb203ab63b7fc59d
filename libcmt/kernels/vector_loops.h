#pragma once

// Each instruction set has a file of its own, compiled for it. Those files must share no inline
// function with the rest of cmt: the linker might keep their copy, and run it on any CPU.

#include <xmmintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "libcmt/base/units.h"

namespace cmt {

void CopySse2Cached(std::byte* to, const std::byte* from, size_t bytes);
void CopySse2Streaming(std::byte* to, const std::byte* from, size_t bytes);
void CopyAvx2Cached(std::byte* to, const std::byte* from, size_t bytes);
void CopyAvx2Streaming(std::byte* to, const std::byte* from, size_t bytes);
void CopyAvx512Cached(std::byte* to, const std::byte* from, size_t bytes);
void CopyAvx512Streaming(std::byte* to, const std::byte* from, size_t bytes);

// These treat the slot and the program's memory differently: Fill writes a slot, Drain reads one.
void FillAvx512Demoting(std::byte* to, const std::byte* from, size_t bytes);
void FillAvx512Mixed(std::byte* to, const std::byte* from, size_t bytes);
void DrainAvx512Demoting(std::byte* to, const std::byte* from, size_t bytes);
void DrainAvx512Mixed(std::byte* to, const std::byte* from, size_t bytes);

enum class Prefetch : uint8_t {
  kNone,
  kFar,   // A block ahead.
  kNear,  // A few lines ahead.
};

using LineFunction = void (*)(std::byte* to, const std::byte* from);

// A no-op on CPUs that lack it.
static inline void Demote(const std::byte* line) {
  asm volatile("cldemote %0" : : "m"(*line) : "memory");
}

// GCC drops a call that only prefetches, unless it is inlined first.
[[gnu::always_inline]] static inline void FetchSource(std::byte* /*to*/, const std::byte* from) {
  _mm_prefetch(from, _MM_HINT_T1);
}

// The loop itself. kCopyLine copies one cache line to an aligned address. The CPU's prefetcher
// follows each page on its own, so several pages at a time keep more reads in flight than one does.
template <LineFunction kCopyLine, Prefetch kPrefetch = Prefetch::kFar,
          LineFunction kFetchLine = FetchSource, size_t kPages = 4>
static void CopyByLines(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  if (done > bytes) done = bytes;
  if (done > 0) std::memcpy(to, from, done);

  constexpr size_t kBlock = kPages * kPage;
  constexpr size_t kNear = 8 * kCacheLine;
  for (; bytes - done >= kBlock; done += kBlock) {
    const size_t ahead = bytes - done >= 2 * kBlock ? kBlock : 0;
    for (size_t line = done; line < done + kPage; line += kCacheLine) {
      // Each page leads on to its like in the next block.
      const size_t next_page = ahead > 0 ? ahead - kPage + kNear : 0;
      const size_t near = line + kNear < done + kPage ? kNear : next_page;
      const size_t lead = kPrefetch == Prefetch::kFar ? ahead : near;
      for (size_t at = line; at < line + kBlock; at += kPage) {
        if (kPrefetch != Prefetch::kNone) kFetchLine(to + at + lead, from + at + lead);
        kCopyLine(to + at, from + at);
      }
    }
  }

  if (kPrefetch == Prefetch::kFar) {  // No block has fetched the rest, which may be all there is.
    for (size_t at = done; at < bytes; at += kCacheLine) kFetchLine(to + at, from + at);
  }
  for (; bytes - done >= kCacheLine; done += kCacheLine) kCopyLine(to + done, from + done);
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace cmt

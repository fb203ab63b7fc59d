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

// The loop itself. kCopyLine copies one cache line to an aligned address. The CPU's prefetcher
// follows each page on its own, so several pages at a time keep more reads in flight than one does.
template <void (*kCopyLine)(std::byte* to, const std::byte* from), bool kPrefetch = true,
          size_t kPages = 4>
static void CopyByLines(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  if (done > bytes) done = bytes;
  if (done > 0) std::memcpy(to, from, done);

  constexpr size_t kBlock = kPages * kPage;
  for (; bytes - done >= kBlock; done += kBlock) {
    const size_t ahead = bytes - done >= 2 * kBlock ? kBlock : 0;
    for (size_t line = done; line < done + kPage; line += kCacheLine) {
      for (size_t at = line; at < line + kBlock; at += kPage) {
        if (kPrefetch) _mm_prefetch(from + at + ahead, _MM_HINT_T1);
        kCopyLine(to + at, from + at);
      }
    }
  }

  for (; bytes - done >= kCacheLine; done += kCacheLine) kCopyLine(to + done, from + done);
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace cmt

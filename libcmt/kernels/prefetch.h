#pragma once

#include <algorithm>
#include <span>

#include "libcmt/base/range.h"
#include "libcmt/base/units.h"

namespace cmt {

// Calls visit(address) for each line of one row, going round its pages. The CPU's prefetcher
// follows each page on its own, so this keeps more reads in flight than going in order does.
template <typename Visit>
void ForEachLineAcrossPages(const Range& row, const Visit& visit) {
  for (size_t line = 0; line < std::min(row.width, kPage); line += kCacheLine) {
    for (size_t at = line; at < row.width; at += kPage) visit(row.base + at);
  }
}

// Fetches into the calling thread's second-level cache, since the first has no room for both ends
// of a copy. It takes no fault, and does not mind a bad address.
inline void PrefetchLine(uintptr_t address) { asm volatile("prefetcht1 (%0)" : : "r"(address)); }

inline void PrefetchSource(const Range& row) { ForEachLineAcrossPages(row, PrefetchLine); }

// In order, as a DMA writes it.
inline void PrefetchSlot(std::span<const std::byte> slot) {
  for (size_t at = 0; at < slot.size(); at += kCacheLine) {
    PrefetchLine(reinterpret_cast<uintptr_t>(&slot[at]));
  }
}

}  // namespace cmt

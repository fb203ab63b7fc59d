#pragma once

#include "libcmt/base/range.h"
#include "libcmt/base/units.h"

namespace cmt {

// Fetches one row into the calling thread's second-level cache, since the first has no room for
// both ends of a copy. It takes no fault, and does not mind a bad address.
inline void PrefetchSource(const Range& row) {
  for (size_t at = 0; at < row.width; at += kCacheLine) {
    asm volatile("prefetcht1 (%0)" : : "r"(row.base + at));
  }
}

}  // namespace cmt

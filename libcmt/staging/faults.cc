#include "libcmt/staging/faults.h"

#include <bit>

#include "libcmt/host/pages.h"

namespace cmt {

Faults Faults::Before(const Range& range, int threads) {
  if (range.Bytes() >= threads / 2 * kHugePage) return {range, FaultForWriting};
  // Threads must share page tables here, and plain faults hold a table's lock for less time.
  const size_t piece = std::bit_floor(range.Bytes() / threads);
  return {range, TouchForWriting, std::max(piece, 16 * kPage)};
}

}  // namespace cmt

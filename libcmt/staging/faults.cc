#include "libcmt/staging/faults.h"

#include <bit>

#include "libcmt/host/pages.h"

namespace cmt {

Faults Faults::Before(const Range& range, int threads) {
  if (!MustSharePageTables(range.Bytes(), threads)) return {range, By::kAdvice};
  const size_t piece = std::bit_floor(range.Bytes() / threads);
  return {range, By::kCarefulTouch, std::max(piece, 16 * kPage)};
}

void Faults::RunPiece(size_t piece) {
  const uintptr_t start = begin_ + OffsetOf(piece);
  const size_t bytes = OffsetOf(piece + 1) - OffsetOf(piece);
  if (by_ == By::kAdvice) {
    FaultForWriting(start, bytes);
  } else if (by_ == By::kReadAdvice) {
    FaultForReading(start, bytes);
  } else if (by_ == By::kTouch || FaultForWriting(start, 1)) {
    TouchForWriting(start, bytes);
  }
}

}  // namespace cmt

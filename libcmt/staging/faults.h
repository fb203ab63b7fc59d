#pragma once

#include <algorithm>

#include "libcmt/base/range.h"
#include "libcmt/workers/board.h"

namespace cmt {

// Takes the page faults that writing or reading a contiguous range would, a piece at a time.
//
// Faults under one page table wait for each other. So pieces are aligned, and where the range is
// large enough, each is what one table covers.
class Faults final : public Task {
 public:
  enum class By : uint8_t {
    kAdvice,        // Minds no bad address, and does nothing before Linux 5.14.
    kTouch,         // For memory of our own.
    kCarefulTouch,  // Only where the advice works, which it does not on a device's registers.
    kReadAdvice,    // As kAdvice, for a range that is only to be read.
  };

  Faults(const Range& range, By by, size_t piece = kHugePage)
      : begin_(range.base), end_(range.base + range.Bytes()), by_(by), piece_(piece) {}

  // The fastest way for a range that so many threads are about to write.
  static Faults Before(const Range& range, int threads);

  size_t Bytes() const { return end_ - begin_; }
  size_t Pieces() const { return PiecesBefore(Bytes()); }

  // Those that start before `offset`, which is not 0.
  size_t PiecesBefore(size_t offset) const {
    return DivideUp(begin_ + std::min(offset, Bytes()), piece_) - begin_ / piece_;
  }

  // Where that piece starts in the range.
  size_t OffsetOf(size_t piece) const {
    return std::clamp(RoundDown(begin_, piece_) + piece * piece_, begin_, end_) - begin_;
  }

  void RunPiece(size_t piece) override;

 private:
  uintptr_t begin_;
  uintptr_t end_;
  By by_;
  size_t piece_;
};

}  // namespace cmt

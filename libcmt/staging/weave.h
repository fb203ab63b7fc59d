#pragma once

#include <algorithm>
#include <cstddef>

#include "libcmt/base/plan.h"

namespace cmt {

// The order in which a copy's bytes pass through the ring.
//
// Page faults under one page table wait for each other. So a woven copy is cut into lanes, each
// about a table long or longer, and takes one strand from each lane in turn. Then a thread can take
// its own piece's faults, and write the pages while they are still in its cache.
class Weave {
 public:
  // From the first byte to the last.
  Weave() = default;

  // `strand` is a power of two. What is left after the whole strands comes last.
  Weave(size_t bytes, size_t strand)
      : strand_(strand),
        strands_(bytes / strand),
        lanes_(std::clamp<size_t>(DivideUp(bytes, kHugePage), 1, kMaxThreads)) {}

  // The place in the copy of the byte that passes through the ring at `offset`.
  size_t Place(size_t offset) const {
    if (lanes_ == 1 || offset >= strands_ * strand_) return offset;
    const size_t turn = offset / strand_;
    const size_t lane = turn % lanes_;
    const size_t start = lane * (strands_ / lanes_) + std::min(lane, strands_ % lanes_);
    return (start + turn / lanes_) * strand_ + offset % strand_;
  }

  // Of so many bytes from `offset` on, those whose places follow each other for sure.
  size_t Unbroken(size_t offset, size_t bytes) const {
    return lanes_ == 1 ? bytes : std::min(bytes, strand_ - offset % strand_);
  }

 private:
  size_t strand_ = 1;
  size_t strands_ = 0;
  size_t lanes_ = 1;
};

}  // namespace cmt

#pragma once

#include <atomic>

#include "libcmt/base/request.h"
#include "libcmt/host/pages.h"

namespace cmt {

// Tells the state of a copy's pages. Asking the kernel takes 1 or 2 µs, which shows in a small
// copy, so a source that is found ready vouches for the next few MiB. A wrong guess costs only
// speed.
class PageWatch {
 public:
  static constexpr size_t kLargestGuess = kMiB;
  static constexpr size_t kLargestUnaskedDestination = 64 * kKiB;

  // Destinations are too often untouched to guess, unless they are too small for it to matter.
  Pages StateOf(const Range& range, Direction direction, bool may_guess) {
    if (!may_guess || range.Bytes() > kLargestGuess) return StateOfPages(range);
    if (direction == Direction::kDownload) {
      return range.Bytes() <= kLargestUnaskedDestination ? Pages::kResident : StateOfPages(range);
    }
    const auto is_resident = [&] { return StateOfPages(range) == Pages::kResident; };
    return resident_.Holds(range.Bytes(), is_resident) ? Pages::kResident : Pages::kUntouched;
  }

  // Whether a resident source still has its faults to take, as a newly mapped file does. This
  // takes one of them, so the source must be due to be read, and contiguous.
  bool IsUnfaulted(const Range& source) {
    const auto is_mapped = [&] { return !TakesMinorFault(source.base + source.Bytes() / 2); };
    return !mapped_.Holds(source.Bytes(), is_mapped);
  }

 private:
  // Something that is asked of one source, and if true, believed of those that follow.
  class Belief {
   public:
    template <typename Ask>
    bool Holds(size_t bytes, const Ask& ask) {
      if (const size_t left = bytes_left_.load(std::memory_order_relaxed); left >= bytes) {
        bytes_left_.store(left - bytes, std::memory_order_relaxed);
        return true;
      }
      const bool holds = ask();
      bytes_left_.store(holds ? kVouchedBytes : 0, std::memory_order_relaxed);
      return holds;
    }

   private:
    static constexpr size_t kVouchedBytes = 7 * kMiB;

    std::atomic<size_t> bytes_left_ = 0;
  };

  Belief resident_;
  Belief mapped_;
};

}  // namespace cmt

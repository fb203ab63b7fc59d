#pragma once

#include <atomic>

#include "libcmt/base/request.h"
#include "libcmt/host/pages.h"

namespace cmt {

// Tells the state of a copy's pages. Asking the kernel takes up to 1 µs, which shows in a run of
// small copies, so there a resident source vouches for the next few MiB. A wrong guess costs only
// speed. Destinations are too often untouched for that, unless they are too small for it to matter.
class PageWatch {
 public:
  static constexpr size_t kLargestGuess = kMiB;
  static constexpr size_t kVouchedBytes = 7 * kMiB;
  static constexpr size_t kLargestUnaskedDestination = 64 * kKiB;

  Pages StateOf(const Range& range, Direction direction, bool may_guess) {
    if (!may_guess || range.Bytes() > kLargestGuess) return StateOfPages(range);
    if (direction == Direction::kDownload) {
      return range.Bytes() <= kLargestUnaskedDestination ? Pages::kResident : StateOfPages(range);
    }
    if (const size_t left = bytes_left_.load(std::memory_order_relaxed); left >= range.Bytes()) {
      bytes_left_.store(left - range.Bytes(), std::memory_order_relaxed);
      return Pages::kResident;
    }
    const Pages pages = StateOfPages(range);
    bytes_left_.store(pages == Pages::kResident ? kVouchedBytes : 0, std::memory_order_relaxed);
    return pages;
  }

 private:
  std::atomic<size_t> bytes_left_ = 0;
};

}  // namespace cmt

#pragma once

#include <atomic>

#include "libcmt/base/request.h"
#include "libcmt/host/pages.h"

namespace cmt {

// Tells the state of a copy's pages. Asking the kernel takes up to 1 µs, which shows in a run of
// small copies, so there a resident source vouches for the next few. A wrong guess costs only
// speed. Destinations are too often untouched for that, unless they are too small for it to matter.
class PageWatch {
 public:
  static constexpr size_t kLargestGuess = kMiB;
  static constexpr int kGuesses = 7;
  static constexpr size_t kLargestUnaskedDestination = 64 * kKiB;

  Pages StateOf(const Range& range, Direction direction, bool may_guess) {
    if (!may_guess || range.Bytes() > kLargestGuess) return StateOfPages(range);
    if (direction == Direction::kDownload) {
      return range.Bytes() <= kLargestUnaskedDestination ? Pages::kResident : StateOfPages(range);
    }
    const int left = guesses_left_.load(std::memory_order_relaxed);
    const Pages pages = left > 0 ? Pages::kResident : StateOfPages(range);
    if (pages == Pages::kResident) {
      guesses_left_.store(left > 0 ? left - 1 : kGuesses, std::memory_order_relaxed);
    }
    return pages;
  }

 private:
  std::atomic<int> guesses_left_ = 0;
};

}  // namespace cmt

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcmt/base/plan.h"
#include "libcmt/base/range.h"
#include "libcmt/base/units.h"

namespace cmt {

// Names the memory that the next handout is likely to read, so that each thread can prefetch its
// first piece meanwhile. Anyone may overwrite it at any time: a wrong forecast only wastes the
// prefetches.
class Forecast {
 public:
  // All of a forecast, in one word.
  struct Word {
    uint64_t first_line : 51;
    uint64_t log_piece : 5;
    uint64_t workers : 5;  // Those that get a piece.
    uint64_t serial : 3;   // A buffer that is sent again is news too.

    // As much of that worker's piece as it can fetch in time.
    Range PartFor(int worker) const;

    bool operator==(const Word&) const = default;
  };

  // Later forecasts assume the pieces and the threads of this plan.
  void Note(const Plan& plan) {
    if (piece_.load(std::memory_order_relaxed) != plan.piece) piece_ = plan.piece;
    if (threads_.load(std::memory_order_relaxed) != plan.threads) threads_ = plan.threads;
  }

  // Returns the part for the caller, who has other work and gets the last piece of a round.
  Range Announce(uintptr_t source, size_t bytes);

  Word Latest() const { return word_.load(std::memory_order_relaxed); }

 private:
  std::atomic<size_t> piece_ = kMiB;
  std::atomic<int> threads_ = 1;
  alignas(kLinePair) std::atomic<Word> word_{};
  static_assert(std::atomic<Word>::is_always_lock_free);
};

}  // namespace cmt

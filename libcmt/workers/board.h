#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcmt/base/bits.h"
#include "libcmt/base/units.h"
#include "libcmt/workers/task.h"

namespace cmt {

// The shared state of one job. Its owner releases pieces in order; anyone may claim one.
//
// Pieces are counted in tickets, which go on rising from one job to the next. So a worker that has
// slept through the end of a job either fails to claim, or claims a true piece of the next one.
class Posting {
 public:
  // At most this many pieces are released and not yet seen to be finished.
  static constexpr size_t kWindow = 512;

  // For the owner.
  void Open(Task& task);
  bool ReleaseUpTo(size_t pieces);  // Whether that released any.
  size_t Finished();                // How many pieces are done, from the first on without a gap.
  size_t Claimed() const { return claimed_.load(std::memory_order_relaxed) - first_; }
  void Withdraw();  // Takes back the pieces that nobody has claimed.
  bool IsSettled() { return first_ + Finished() == released_.load(std::memory_order_relaxed); }

  // For anyone.
  bool HasUnclaimed() const { return claimed_.load(std::memory_order_relaxed) < released_.load(); }
  bool RunOne();

 private:
  void MarkFinished(uint64_t ticket);

  // Workers fight over the first line, and only read the second.
  alignas(kCacheLine) std::atomic<uint64_t> claimed_ = 0;
  alignas(kCacheLine) std::atomic<uint64_t> released_ = 0;
  Task* task_ = nullptr;
  uint64_t first_ = 0;
  alignas(kCacheLine) uint64_t seen_finished_ = 0;
  alignas(kCacheLine) std::array<std::atomic<uint32_t>, kWindow> finished_ = {};
};
static_assert(sizeof(Posting) == 3 * kCacheLine + Posting::kWindow * sizeof(uint32_t));

// The jobs that are open.
class Board {
 public:
  Posting* Open(Task& task);  // Null if the board is full.
  void Close(Posting& posting) { vacant_.Put(Bit(static_cast<int>(&posting - postings_.data()))); }
  int OpenJobs() const { return CountOf(~vacant_.Peek()); }

  bool HasUnclaimed() const;

  // Runs a piece of the first job after number `last` that has one, and updates `last`. That way
  // each worker serves the jobs in turn.
  bool RunOne(int& last);

 private:
  alignas(kCacheLine) AtomicBits vacant_{~Bits{0}};
  std::array<Posting, 64> postings_;
};

}  // namespace cmt

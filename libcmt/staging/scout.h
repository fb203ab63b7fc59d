#pragma once

#include <atomic>

#include "libcmt/staging/faults.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// Has a copy's threads take the page faults of its host side, ahead of the bytes. That needs no
// slot, so neither the link nor the ring holds it up.
class Scout final : Task, Immovable {
 public:
  Scout(const Job& copy, const Faults& faults) : faults_(faults), job_(copy, *this) {}

  // If false, nothing else may be called.
  bool ok() const { return job_.ok(); }

  // Hands out the work for the range's first `bytes`, so call it often. All bytes before the result
  // are ready.
  size_t Advance(size_t bytes) {
    job_.ReleaseUpTo(faults_.PiecesBefore(bytes));
    return faults_.OffsetOf(job_.Finished());
  }

  // Takes a piece's faults on the calling thread, if one is to be had.
  bool Help() { return job_.Help(); }

  // What the finished pieces took, on all threads together.
  Duration Effort() const { return Duration(effort_.load(std::memory_order_relaxed)); }

 private:
  void RunPiece(size_t piece) override {
    const Time start = Now();
    faults_.RunPiece(piece);
    effort_.fetch_add((Now() - start).count(), std::memory_order_relaxed);
  }

  Faults faults_;
  std::atomic<Duration::rep> effort_ = 0;
  Job job_;  // Last, so that its end waits for the workers before the rest is gone.
};

}  // namespace cmt

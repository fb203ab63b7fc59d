#pragma once

#include <atomic>

#include "libcmt/staging/faults.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// Has a download's threads take the faults of its untouched destination, ahead of the bytes. That
// is most of the work, and it needs no slot, so neither the link nor the ring holds it up.
class Scout final : Task, Immovable {
 public:
  Scout(const Job& download, const Range& destination)
      : faults_(Faults::Before(destination, download.threads())), job_(download, *this) {}

  // If false, nothing else may be called.
  bool ok() const { return job_.ok(); }

  // Hands out the work, so call it often. All bytes before the result are ready to be written.
  size_t Advance() {
    job_.ReleaseUpTo(faults_.Pieces());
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

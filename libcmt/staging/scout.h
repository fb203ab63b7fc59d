#pragma once

#include <optional>

#include "libcmt/staging/faults.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// Has a download's threads take the faults of its untouched destination, ahead of the bytes. That
// is most of the work, and it needs no slot, so neither the link nor the ring holds it up.
class Scout : Immovable {
 public:
  Scout(const Job& download, const Range& destination)
      : faults_(Faults::Before(destination)), job_(download, faults_) {}

  // If false, nothing else may be called.
  bool ok() const { return job_.ok(); }

  // All bytes before this are ready to be written. Call it often: it also hands out the work.
  size_t Reached() {
    job_.ReleaseUpTo(faults_.Pieces());
    return faults_.OffsetOf(job_.Finished());
  }

  // Takes a piece's faults on the calling thread, if one is to be had.
  bool Help() { return job_.Help(); }

  // What that has cost the calling thread, if it has taken any.
  std::optional<double> SecondsPerByte() const {
    if (job_.pieces_helped() == 0) return std::nullopt;
    return Seconds(job_.helping()) / static_cast<double>(job_.pieces_helped() * faults_.piece());
  }

 private:
  Faults faults_;
  Job job_;  // Last, so that its end waits for the workers before the rest is gone.
};

}  // namespace cmt

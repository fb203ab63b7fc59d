#pragma once

#include "libcmt/staging/lease.h"
#include "libcmt/staging/link.h"
#include "libcmt/staging/mover.h"
#include "libcmt/staging/transfer.h"
#include "libcmt/staging/waiter.h"

namespace cmt {

// What uploads and downloads share. A step that returns false has failed the copy.
class Pipeline : Immovable {
 public:
  explicit Pipeline(const Transfer& transfer);

  Link& link() { return link_; }
  Lease& lease() { return lease_; }

  // Once, before anything is sent or waited for. It takes the driver a few microseconds.
  void LookAtEarlierWork();

  // Leases a ring for the copy's first `bytes`.
  bool TakeSlots(size_t bytes);

  bool WaitForEarlierWork();

  // Instead, for a tiny download. If its chunk is late on a link that has been prompt, earlier work
  // gets the blame, and the next one marks the stream to know better.
  bool WaitForOnlyChunk(Mover& mover);

  bool WaitUntilArrived(size_t offset);

  // Looks at the link. True if the stream has moved on.
  bool Poll();

  // One turn of a pipeline's loop: moves a piece or else pauses, and looks at the link.
  bool Turn(Mover& mover);

  bool Check(const Mover& mover) { return Passes(mover.failure()) && Passes(link_.failure()); }
  void NoteEndOf(Mover& mover);
  Outcome Finish();

 private:
  bool NeedsMark() const;
  template <typename Done>
  bool WaitUntil(const Done& done);
  void Pause(bool for_workers);
  bool Passes(std::optional<Reason> failure);

  const Transfer& transfer_;
  const int affordable_slots_;  // Before the lease, which may pin.
  Lease lease_;
  Link link_;
  Waiter waiter_;
  bool marked_ = false;
  Time start_;
  Duration stalled_{};  // Waiting for a worker that has lost its CPU.
  Outcome outcome_;
};

}  // namespace cmt

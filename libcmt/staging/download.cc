#include <algorithm>

#include "libcmt/staging/pipeline.h"

namespace cmt {
namespace {

// Half of the copy, so that the workers drain while the rest arrives, unless a second transfer
// would cost more than that saves.
size_t FirstChunk(const Transfer& transfer) {
  const size_t wanted = transfer.IsTiny() ? transfer.Bytes() : RoundUp(transfer.Bytes() / 2, kPage);
  return std::min({wanted, 2 * kSmallestChunk, transfer.plan.chunk});
}

// Chunks start small, so that the workers start soon. They end small, since nothing overlaps the
// draining of the last.
size_t NextChunk(size_t sent, size_t bytes, size_t largest) {
  const size_t left = bytes - sent;
  const size_t wanted = RoundDown(std::min(2 * sent, left / 3), kSmallestChunk);
  return std::min({std::max(wanted, kSmallestChunk), largest, left});
}

void Receive(const Transfer& transfer, Pipeline& pipeline) {
  const size_t bytes = transfer.Bytes();
  Link& link = pipeline.link();
  // The link works on this while we wake the workers.
  link.Send(FirstChunk(transfer));
  Mover mover(transfer, pipeline.lease(), 0, bytes);
  if (transfer.IsTinyDownload()) pipeline.WaitForOnlyChunk();
  while (pipeline.Check(mover) && mover.Moved() < bytes) {
    mover.AllowUpTo(link.arrived());
    const size_t chunk = NextChunk(link.sent(), bytes, mover.largest_chunk());
    if (chunk > 0 && link.HasSpareEvent() &&
        link.sent() + chunk <= mover.Moved() + pipeline.lease().RingBytes()) {
      link.Send(chunk);
      // Page faults are slower than the link, so the workers must get each chunk as it arrives.
      if (transfer.host.UntouchedDestination() != nullptr) pipeline.Poll();
    } else {
      pipeline.Turn(mover);
    }
  }
  pipeline.NoteEndOf(mover);
}

}  // namespace

Outcome Download(const Transfer& transfer) {
  Pipeline pipeline(transfer);
  pipeline.LookAtEarlierWork();
  // A small copy can queue behind the stream's earlier work: it keeps few slots from the others.
  const bool may_start = transfer.Bytes() <= kAsyncWindow || pipeline.WaitForEarlierWork();
  if (may_start && pipeline.TakeSlots(transfer.Bytes())) Receive(transfer, pipeline);
  return pipeline.Finish();
}

}  // namespace cmt

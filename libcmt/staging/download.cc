#include <algorithm>
#include <bit>

#include "libcmt/staging/pipeline.h"

namespace cmt {
namespace {

// Half of the copy at most, so that the workers drain while the rest arrives, unless a second
// transfer would cost more than that saves. A large copy can afford one that outlasts their waking.
size_t FirstChunk(const Transfer& transfer) {
  const size_t bytes = transfer.Bytes();
  if (transfer.IsTinyDownload()) return bytes;
  const size_t wanted = std::max(2 * kSmallestChunk, std::bit_floor(bytes / 32));
  return std::min({wanted, RoundUp(bytes / 2, kPage), transfer.plan.chunk});
}

// Chunks start small, so that the workers start soon. They end small, since nothing overlaps the
// draining of the last.
size_t NextChunk(size_t sent, size_t bytes, size_t largest) {
  const size_t left = bytes - sent;
  const size_t wanted = RoundDown(std::min(2 * sent, left / 3), kSmallestChunk);
  return std::min({std::max(wanted, kSmallestChunk), largest, left});
}

void Drain(const Transfer& transfer, Pipeline& pipeline, Mover& mover) {
  const size_t bytes = transfer.Bytes();
  Link& link = pipeline.link();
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

// Page faults must wait for the stream's earlier work, and other copies have use for the workers.
bool MayStandBy(const Transfer& transfer) {
  return transfer.IsTinyDownload() && transfer.host.UntouchedDestination() == nullptr &&
         transfer.gate.Copies() <= 1;
}

// One for each thread that will stand by.
void LayTripwires(const Transfer& transfer, const Lease& lease) {
  const size_t piece = transfer.plan.piece;
  const size_t end = std::min(transfer.Bytes(), transfer.plan.threads * piece);
  for (size_t at = 0; at < end; at += piece) {
    Tripwire(lease.SpanAt(at, std::min(piece, end - at))).Lay();
  }
}

void Receive(const Transfer& transfer, Pipeline& pipeline) {
  const bool stands_by = MayStandBy(transfer);
  if (stands_by) LayTripwires(transfer, pipeline.lease());
  // The link works on this while we wake the workers.
  pipeline.link().Send(FirstChunk(transfer));
  if (transfer.IsTinyDownload()) {
    Mover mover(transfer, pipeline.lease(), 0, transfer.Bytes());
    if (!pipeline.Check(mover)) return;
    if (stands_by) mover.StandBy();
    if (!pipeline.WaitForOnlyChunk(mover)) return;
    if (mover.Go()) return Drain(transfer, pipeline, mover);
  }
  Mover mover(transfer, pipeline.lease(), 0, transfer.Bytes());
  Drain(transfer, pipeline, mover);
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

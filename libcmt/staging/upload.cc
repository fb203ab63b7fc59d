#include <algorithm>

#include "libcmt/staging/pipeline.h"

namespace cmt {
namespace {

// How much to send now, if anything. An idle link gets whatever is ready. The more it has in hand,
// the longer we let the next chunk grow. Chunks end at multiples of the largest, or else the ring's
// end would cut one in two on every lap.
size_t NextChunk(const Transfer& transfer, const Link& link, Mover& mover, size_t end) {
  const size_t must_arrive = transfer.BytesDue();
  const size_t stop = link.sent() < must_arrive ? std::min(must_arrive, end) : end;
  // Many small chunks behind a busy stream would fill the driver's queue, and so make us wait.
  const size_t largest = link.StreamReached() ? mover.largest_chunk() : kAsyncWindow;
  const size_t most = std::min(stop - link.sent(), largest - link.sent() % largest);
  const size_t ready = std::min(mover.Moved() - link.sent(), most);
  const size_t in_hand = link.StreamReached() ? link.OnTheirWay() : kAsyncWindow;
  const size_t worthwhile = in_hand >= largest ? most : std::max(in_hand / 8 * 7, kSmallestChunk);
  return ready >= std::min(worthwhile, most) ? ready : 0;
}

// Reads the source up to `end`, and sends it on its way.
bool SendUpTo(const Transfer& transfer, Pipeline& pipeline, size_t end) {
  Link& link = pipeline.link();
  if (!pipeline.TakeSlots(end)) return false;
  Mover mover(transfer, pipeline.lease(), link.sent(), end);
  if (transfer.IsSmallAsyncUpload() && pipeline.Check(mover)) {
    mover.AllowUpTo(end);
    pipeline.LookAtEarlierWork();  // While the workers fill.
  }
  while (pipeline.Check(mover) && link.sent() < end) {
    mover.AllowUpTo(link.arrived() + pipeline.lease().RingBytes());
    if (const size_t chunk = NextChunk(transfer, link, mover, end)) {
      link.Send(chunk);
    } else {
      pipeline.Turn(mover);
    }
  }
  pipeline.NoteEndOf(mover);
  return pipeline.Check(mover);
}

bool Run(const Transfer& transfer, Pipeline& pipeline) {
  const size_t bytes = transfer.Bytes();
  // Earlier work in the stream may yet write to the source. The driver reads the start of an async
  // upload at once all the same, and anything else only after that work.
  if (transfer.IsSmallAsyncUpload()) return SendUpTo(transfer, pipeline, bytes);
  pipeline.LookAtEarlierWork();
  if (transfer.async && !pipeline.link().StreamReached() &&
      !SendUpTo(transfer, pipeline, kAsyncWindow)) {
    return false;
  }
  return pipeline.WaitForEarlierWork() && SendUpTo(transfer, pipeline, bytes) &&
         pipeline.WaitUntilArrived(transfer.BytesDue());
}

}  // namespace

Outcome Upload(const Transfer& transfer) {
  if (transfer.async) transfer.pool.LetDrain();
  Pipeline pipeline(transfer);
  Run(transfer, pipeline);
  return pipeline.Finish();
}

}  // namespace cmt

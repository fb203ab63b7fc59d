#include <algorithm>

#include "libcmt/staging/pipeline.h"

namespace cmt {
namespace {

// A lap that is shorter than its ring starts over once this much of it is free again.
constexpr size_t kFreeToWrap = 2 * kSlotBytes;

// Until then it grows to stay this far ahead of the workers, which lasts to the caller's next look.
constexpr size_t kRoomAhead = 3 * kSlotBytes / 2;
static_assert(kRoomAhead + kSlotBytes >= kMaxPiece, "a lap must grow if the next piece outruns it");

// After a pause, slots take a few laps to settle in the shared cache, and are slow to fill until
// then. So the demoting loop starts on a short lap, and takes on the rest of its ring only as the
// workers get ahead of the link, when they have the time to spare. A small ring does without,
// since that would slow a run of its copies.
void StartLap(const Plan& plan, Lease& lease) {
  if (plan.loop == Loop::kAvx512Demoting && lease.RingBytes() > Pool::kSlotsInPart * kSlotBytes) {
    lease.lap().Reset(Pool::kFewestSlots);  // The start of an async upload may be in those.
  }
}

// Gives how far the ring may be filled, and lengthens the lap if the workers would wait otherwise.
size_t MakeRoom(Lease& lease, size_t arrived, Mover& mover) {
  Lap& lap = lease.lap();
  if (lap.Bytes() == lease.RingBytes()) return arrived + lap.Bytes();
  const Lap::Place oldest = lap.PlaceOf(arrived);
  if (oldest.offset >= kFreeToWrap) return arrived + lap.Bytes();
  // Nothing of the next lap has been allowed yet, and all of the previous one has arrived.
  if (mover.Begun() + kRoomAhead >= arrived + oldest.left) lap.Lengthen(arrived);
  return arrived - oldest.offset + lap.Bytes();
}

// How much to send now, if anything. An idle link gets whatever is ready. The more it has in hand,
// the longer we let the next chunk grow. Within a lap, chunks end at multiples of the largest, or
// else the lap's end would cut one in two every time.
size_t NextChunk(const Transfer& transfer, Pipeline& pipeline, Mover& mover, size_t end) {
  const Link& link = pipeline.link();
  const size_t must_arrive = transfer.BytesDue();
  const size_t stop = link.sent() < must_arrive ? std::min(must_arrive, end) : end;
  // Many small chunks behind a busy stream would fill the driver's queue, and so make us wait.
  const size_t largest = link.StreamReached() ? mover.largest_chunk() : kAsyncWindow;
  const Lap::Place place = pipeline.lease().lap().PlaceOf(link.sent());
  const size_t most = std::min({stop - link.sent(), largest - place.offset % largest, place.left});
  const size_t ready = std::min(mover.Moved() - link.sent(), most);
  const size_t in_hand = link.StreamReached() ? link.OnTheirWay() : kAsyncWindow;
  const size_t worthwhile = in_hand >= largest ? most : std::max(in_hand / 8 * 7, kSmallestChunk);
  return ready >= std::min(worthwhile, most) ? ready : 0;
}

// Reads the source up to `end`, and sends it on its way.
bool SendUpTo(const Transfer& transfer, Pipeline& pipeline, size_t end) {
  Link& link = pipeline.link();
  if (!pipeline.TakeSlots(end)) return false;
  StartLap(transfer.plan, pipeline.lease());
  Mover mover(transfer, pipeline.lease(), link.sent(), end);
  if (transfer.IsSmallAsyncUpload() && pipeline.Check(mover)) {
    mover.AllowUpTo(end);
    pipeline.LookAtEarlierWork();  // While the workers fill.
  }
  while (pipeline.Check(mover) && link.sent() < end) {
    mover.AllowUpTo(MakeRoom(pipeline.lease(), link.arrived(), mover));
    if (const size_t chunk = NextChunk(transfer, pipeline, mover, end)) {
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

#include "libcmt/staging/link.h"

#include "libcmt/driver/queries.h"
#include "libcmt/staging/dma.h"

namespace cmt {

Link::Link(const Course& course, Lease& lease) : course_(course), lease_(lease) {
  if (!lease.ok()) failure_ = lease.pool().CannotPin() ? Reason::kNoPool : Reason::kBusy;
}

Link::~Link() {
  if (OnTheirWay() > 0) lease_.KeepUntil(lease_.Event(next_ - 1), OnTheirWay());
}

void Link::MarkStream() {
  if (CUevent event = NextEvent()) Record(event);
}

void Link::Send(size_t bytes) {
  CUevent event = NextEvent();
  if (event == nullptr) return;
  const std::span<std::byte> chunk = lease_.SpanAt(sent_, bytes);
  for (size_t done = 0; done < chunk.size() && !failure_;) {
    const Range slice = course_.device.Slice(course_.order.Place(sent_),
                                             course_.order.Unbroken(sent_, chunk.size() - done));
    if (EnqueueTransfer(course_.driver, course_.direction, slice, &chunk[done], course_.stream) !=
        CUDA_SUCCESS) {
      failure_ = Reason::kError;
    }
    done += slice.Bytes();
    sent_ += slice.Bytes();
  }
  traced_.SentUpTo(sent_);
  Record(event);
}

bool Link::Poll() {
  const size_t before = oldest_;
  while (oldest_ < next_ && !failure_) {
    const CUresult result = course_.driver.cuEventQuery(lease_.Event(oldest_));
    if (result == CUDA_ERROR_NOT_READY) break;
    if (result == CUDA_SUCCESS) {
      arrived_ = ends_[oldest_++ % ends_.size()];
      traced_.ArrivedUpTo(arrived_);
    } else {
      failure_ = Reason::kError;
    }
  }
  return oldest_ != before;
}

// With every event pending, the newest is recorded again, and so stands for two chunks.
CUevent Link::NextEvent() {
  if (failure_) return nullptr;
  // The gate keeps a capture from beginning here, but another stream's can still pull this one in.
  if (const auto capturing = IsCapturing(course_.driver, course_.stream); capturing != false) {
    failure_ = capturing ? Reason::kCapture : Reason::kError;
    return nullptr;
  }
  if (!HasSpareEvent()) --next_;
  CUevent event = lease_.Event(next_);
  if (event == nullptr) failure_ = Reason::kError;
  return event;
}

void Link::Record(CUevent event) {
  const auto record = [&] { return course_.driver.cuEventRecord(event, course_.stream); };
  if (record() == CUDA_SUCCESS || record() == CUDA_SUCCESS) {  // NOLINT(misc-redundant-expression)
    ends_[next_++ % ends_.size()] = sent_;
    return;
  }
  // Nothing will say when the slots are free, so we must wait here or give them up.
  failure_ = Reason::kError;
  if (OnTheirWay() > 0 && course_.driver.cuStreamSynchronize(course_.stream) != CUDA_SUCCESS) {
    lease_.Forfeit();
  }
  sent_ = arrived_;  // Whatever became of the rest, it is no longer on its way.
}

}  // namespace cmt

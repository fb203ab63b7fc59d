#include "libcmt/staging/lease.h"

#include <algorithm>

namespace cmt {
namespace {

// The shared cache is the whole host's, and a larger ring does not stay in it.
constexpr int kMostWarmSlots = 16;

// Whether one DMA can go on from a slot to the next.
bool Follows(int next, int slot) { return next == slot + 1 && next % Pool::kSlotsInPart != 0; }

}  // namespace

Lease::~Lease() {
  if (!ok() || forfeit_) return;
  if (draining_) {
    pool_.FreeLater(*holding_);
  } else {
    pool_.Free(*holding_);
  }
}

bool Lease::Grow(int least, int most, Pool::Slots which) {
  if (which == Pool::Slots::kWarm) most = std::min(most, kMostWarmSlots);
  if (count_ < most) {
    const Bits slots = pool_.TakeSlots(std::max(least - count_, 0), most - count_, which);
    holding_->slots |= slots;
    ForEachBit(slots, [&](int slot) { ring_[count_++] = static_cast<uint8_t>(slot); });
  }
  lap_.Reset(count_);
  return count_ >= least;
}

std::span<std::byte> Lease::SpanAt(size_t offset, size_t bytes) const {
  const Lap::Place in_lap = lap_.PlaceOf(offset);
  bytes = std::min(bytes, in_lap.left);
  size_t place = in_lap.offset / kSlotBytes;
  std::byte* const start = pool_.memory_ + ring_[place] * kSlotBytes + offset % kSlotBytes;
  size_t reach = kSlotBytes - offset % kSlotBytes;
  while (reach < bytes && Follows(ring_[place + 1], ring_[place])) {
    ++place;
    reach += kSlotBytes;
  }
  return {start, std::min(reach, bytes)};
}

CUevent Lease::Event(size_t index) {
  CUevent& event = holding_->events[index % Pool::kEventsInLease];
  if (event == nullptr &&
      pool_.driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
    event = nullptr;
  }
  return event;
}

void Lease::KeepUntil(CUevent event, size_t bytes_on_their_way) {
  holding_->last_event = event;
  holding_->bytes_on_their_way = bytes_on_their_way;
  draining_ = true;
}

}  // namespace cmt

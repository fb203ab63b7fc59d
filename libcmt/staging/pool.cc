#include "libcmt/staging/pool.h"

#include <algorithm>
#include <utility>

#include "libcmt/base/log.h"
#include "libcmt/driver/queries.h"
#include "libcmt/host/pages.h"

namespace cmt {
namespace {

// Enough for a DMA that is under way to finish, and less than the driver takes over 1 MiB.
constexpr Duration kBriefWait = 100us;

// A DMA into a slot that is still in a worker's cache runs at less than half speed. So cold slots
// come to go round this many, more than the workers' caches hold, even if each needs only one.
constexpr size_t kMostInRotation = 32;

// The slot after the last that was taken, going round from `first`.
int SlotAfter(Bits taken, int first) {
  return (first + static_cast<int>(std::bit_width(std::rotr(taken, first)))) % kMaxSlots;
}

}  // namespace

Pool::Pool(const Driver& driver, int capacity, std::optional<int> numa_node)
    : driver_(driver),
      capacity_(capacity),
      memory_(MapHugePages(capacity * kSlotBytes, numa_node)) {
  if (ok()) Reset();
}

Pool::~Pool() {
  // Unregistering would wait for running kernels, so a pool that outlives us is left alone. The
  // addresses stay ours in any case: nothing else should come to lie where a DMA was once aimed.
  if (ok() && HoldsNothingInDriver()) DiscardPages(memory_, capacity_ * kSlotBytes);
}

bool Pool::HoldsNothingInDriver() const {
  const Bits pinned = pinned_.Peek();
  if (pinned == 0) return true;  // A lease makes no event before a part is pinned.
  return !MayBeRegistered(driver_, memory_ + std::countr_zero(pinned) * kSlotBytes);
}

void Pool::Reset() {
  DiscardPages(memory_, capacity_ * kSlotBytes);
  unpinned_.Reset(FirstBits(capacity_));
  pinned_.Reset(0);
  free_.Reset(0);
  vacant_.Reset(~Bits{0});
  draining_.Reset(0);
  draining_bytes_ = 0;
  next_slot_ = 0;
  staged_bytes_ = 0;
  pinning_failures_ = 0;
  pin_again_at_ = Time::min();
  holdings_ = {};
}

int Pool::SlotsInUse() {
  Reclaim();
  return pinned_.Count() - free_.Count();
}

void Pool::LetDrain() {
  if (draining_bytes_ <= kAsyncWindow) return;
  for (const Time start = Now(); draining_bytes_ > kAsyncWindow && Now() - start < kBriefWait;) {
    Reclaim();
  }
}

Pool::Holding* Pool::TakeHolding() {
  if (!HasPinned() && !PinNextPart()) return nullptr;
  if (vacant_.Peek() == 0) Reclaim();
  const auto index = vacant_.TakeOne();
  return index ? &holdings_[*index] : nullptr;
}

// Half of what is left, so that the next caller finds some too.
int Pool::FairShare() const {
  const int callers = CountOf(~vacant_.Peek() & ~draining_.Peek());
  return std::min((free_.Count() + unpinned_.Count()) / 2, capacity_ / std::max(callers, 1));
}

// A longer round saves each copy microseconds, and a part takes milliseconds to pin.
int Pool::SlotsInRotation() const {
  const size_t paid_for = staged_bytes_.load(std::memory_order_relaxed) / kPriceOfSlot;
  return static_cast<int>(std::min(paid_for, kMostInRotation));
}

Bits Pool::TakeSlots(int least, int most, Slots which) {
  const Bits suitable = FirstBits(which == Slots::kWarm ? kSlotsInPart : capacity_);
  if (which == Slots::kWarm && most == 1) {  // The smallest copies feel all that follows.
    if (const auto slot = free_.TakeOne(suitable)) return Bit(*slot);
  }
  if (most > least || CountOf(free_.Peek() & suitable) < most) Reclaim();
  most = std::max(least, std::min(most, FairShare()));
  const int first = which == Slots::kWarm ? 0 : next_slot_.load(std::memory_order_relaxed);
  while ((free_.Count() < most || pinned_.Count() < std::min(first + most, SlotsInRotation())) &&
         PinNextPart()) {
  }
  Bits slots = free_.Take(least, most, first);
  if (slots == 0 && least > 0) slots = WaitForSlots(least, most);
  if (slots != 0 && which == Slots::kCold) {
    next_slot_.store(SlotAfter(slots, first), std::memory_order_relaxed);
  }
  return slots;
}

Bits Pool::WaitForSlots(int least, int most) {
  Bits slots = 0;
  for (const Time start = Now(); slots == 0 && draining_bytes_ > 0 && Now() - start < kBriefWait;) {
    Reclaim();
    slots = free_.Take(least, most);
  }
  return slots;
}

void Pool::Free(Holding& holding) {
  free_.Put(std::exchange(holding.slots, 0));
  vacant_.Put(BitOf(holding));
}

void Pool::FreeLater(Holding& holding) {
  draining_bytes_ += holding.bytes_on_their_way;
  draining_.Put(BitOf(holding));
}

void Pool::Reclaim() {
  ForEachBit(draining_.Peek(), [&](int index) {
    if (draining_.TakeAnyOf(Bit(index)) == 0) return;
    Holding& holding = holdings_[index];
    if (driver_.cuEventQuery(holding.last_event) == CUDA_SUCCESS) {
      draining_bytes_ -= holding.bytes_on_their_way;
      Free(holding);
    } else {
      draining_.Put(Bit(index));
    }
  });
}

bool Pool::PinNextPart() {
  if (unpinned_.Peek() == 0 || Now() < pin_again_at_.load()) return false;
  const Bits part = unpinned_.Take(1, kSlotsInPart);
  if (part == 0) return false;
  std::byte* const start = memory_ + std::countr_zero(part) * kSlotBytes;
  const size_t bytes = CountOf(part) * kSlotBytes;

  FaultForWriting(reinterpret_cast<uintptr_t>(start), bytes);
  const CUresult result = driver_.cuMemHostRegister(start, bytes, CU_MEMHOSTREGISTER_PORTABLE);
  if (result != CUDA_SUCCESS) {
    DiscardPages(start, bytes);
    NotePinningFailure(result);
    unpinned_.Put(part);
    return false;
  }
  pinned_.Put(part);
  free_.Put(part);
  return true;
}

// Confidential computing never allows it. Anything else may pass, so try again ever more rarely.
void Pool::NotePinningFailure(CUresult error) {
  const int earlier = pinning_failures_++;
  const Duration pause = earlier == 0 ? 0ms : 10ms * (1 << std::min(earlier, 12));
  pin_again_at_ = error == CUDA_ERROR_NOT_SUPPORTED ? Time::max() : Now() + pause;
  Log(LogLevel::kInfo, "cannot pin memory for staging (CUDA error {})", static_cast<int>(error));
}

}  // namespace cmt

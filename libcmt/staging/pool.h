#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "libcmt/base/bits.h"
#include "libcmt/base/clock.h"
#include "libcmt/base/immovable.h"
#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"
#include "libcmt/driver/driver.h"

namespace cmt {

// One context's slots, and the events that say when a DMA is done with them. Copies use it through
// a Lease, with that context current.
class Pool : Immovable {
 public:
  // Pinning is slow, so it is done a part at a time. No DMA may cross from one part to the next.
  static constexpr int kSlotsInPart = 8;
  static constexpr int kFewestSlots = 2;  // For a ring.
  static constexpr int kEventsInLease = 16;

  // Pinning a byte takes several times as long as the driver takes to copy one. So it takes this
  // many staged bytes to pay for a slot that copies could do without.
  static constexpr size_t kPriceOfSlot = 8 * kSlotBytes;

  // Which of the free slots suit a copy.
  enum class Slots : uint8_t {
    kCold,  // Those that have had the time to leave the workers' own caches.
    kWarm,  // The same few for every copy, which stay in the shared cache.
  };

  Pool(const Driver& driver, int capacity, std::optional<int> numa_node);
  ~Pool();

  bool ok() const { return memory_ != nullptr; }
  size_t PinnedBytes() const { return pinned_.Count() * kSlotBytes; }
  bool HasPinned() const { return pinned_.Peek() != 0; }
  bool IsDraining() const { return draining_bytes_ > 0; }
  bool IsBackedUp() const { return draining_.Count() > 3 || draining_bytes_ > kAsyncWindow; }
  bool CannotPin() const { return !HasPinned() && pinning_failures_ > 0; }

  // Whether a tiny download of at least `bytes` has come at once, and none has been late since. On
  // a slow link only the smallest do.
  bool WasPrompt(size_t bytes) const { return bytes <= prompt_.load(std::memory_order_relaxed); }
  void NotePrompt(size_t bytes, bool prompt) {
    if (!prompt || !WasPrompt(bytes)) prompt_.store(prompt ? bytes : 0, std::memory_order_relaxed);
  }

  // They pay for more cold slots.
  void NoteStaged(size_t bytes) { staged_bytes_.fetch_add(bytes, std::memory_order_relaxed); }

  // Slots that a copy holds, or that a DMA may still use.
  int SlotsInUse();

  // Frees what belonged to earlier async uploads that have arrived.
  void Reclaim();

  // Gives earlier async uploads a moment to get down to what the driver would have outstanding.
  void LetDrain();

  // These two need the pool to themselves.
  bool HoldsNothingInDriver() const;  // True for a new pool, and once its context is dead.
  void Reset();

 private:
  friend class Lease;

  // What a lease owns. It stays out of `vacant_` for as long as its last DMA may run.
  struct alignas(kCacheLine) Holding {
    std::array<CUevent, kEventsInLease> events = {};
    Bits slots = 0;
    CUevent last_event = nullptr;
    size_t bytes_on_their_way = 0;
  };

  Holding* TakeHolding();
  Bits TakeSlots(int least, int most, Slots which);
  void Free(Holding& holding);
  void FreeLater(Holding& holding);

  int FairShare() const;
  int SlotsInRotation() const;
  Bits WaitForSlots(int least, int most);
  bool PinNextPart();
  void NotePinningFailure(CUresult error);
  Bits BitOf(const Holding& holding) const {
    return Bit(static_cast<int>(&holding - holdings_.data()));
  }

  const Driver& driver_;
  const int capacity_;
  std::byte* const memory_;  // Workers read it, so it lies apart from what changes.

  // Sets of slots.
  alignas(kLinePair) AtomicBits unpinned_;
  AtomicBits pinned_;
  AtomicBits free_;
  std::atomic<int> next_slot_ = 0;  // Only a hint.
  std::atomic<size_t> staged_bytes_ = 0;

  // Sets of holdings.
  AtomicBits vacant_;
  AtomicBits draining_;
  std::atomic<size_t> draining_bytes_ = 0;

  std::atomic<size_t> prompt_ = 0;
  std::atomic<int> pinning_failures_ = 0;
  std::atomic<Time> pin_again_at_;
  std::array<Holding, 64> holdings_;
};

}  // namespace cmt

#pragma once

#include <array>
#include <span>

#include "libcmt/staging/lap.h"
#include "libcmt/staging/pool.h"

namespace cmt {

// One copy's slots and events. The slots form a ring, through which the copy's bytes pass.
// Workers read it, so it shares no line with the caller's variables.
class alignas(kLinePair) Lease : Immovable {
 public:
  // Starts without slots, so that a copy that waits for its stream keeps none from the others.
  explicit Lease(Pool& pool) : pool_(pool), holding_(pool.TakeHolding()) {}
  ~Lease();

  const Pool& pool() const { return pool_; }

  // If false, nothing below may be called.
  bool ok() const { return holding_ != nullptr; }

  // Adds slots until there are `most`, as far as the pool can spare them. False if that leaves
  // fewer than `least`. The ring must not have wrapped yet, and nobody may be using it.
  bool Grow(int least, int most, Pool::Slots which);

  size_t RingBytes() const { return count_ * kSlotBytes; }

  // Grow resets the lap to the whole ring, and it must never be longer than that.
  Lap& lap() { return lap_; }

  // Where the copy's bytes from `offset` on belong: as many of `bytes` as one DMA can reach.
  std::span<std::byte> SpanAt(size_t offset, size_t bytes) const;

  // Event number `index` modulo Pool::kEventsInLease. Null if it cannot be made.
  CUevent Event(size_t index);

  // Keeps the slots out of the pool, after this lease has ended, until `event` is done.
  void KeepUntil(CUevent event, size_t bytes_on_their_way);

  // Keeps them out for as long as the context lives.
  void Forfeit() { forfeit_ = true; }

 private:
  Pool& pool_;
  Pool::Holding* const holding_;
  std::array<uint8_t, kMaxSlots> ring_;
  int count_ = 0;
  Lap lap_;
  bool draining_ = false;
  bool forfeit_ = false;
};

}  // namespace cmt

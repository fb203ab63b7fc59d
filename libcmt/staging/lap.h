#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcmt/base/plan.h"

namespace cmt {

// How many of a ring's slots a copy's bytes pass through before they come back to the first. Only
// the copy's caller changes it, and workers may read it meanwhile.
class Lap {
 public:
  // Where a byte lies in its lap, and how much of the lap is left from there.
  struct Place {
    size_t offset;
    size_t left;
  };

  size_t Bytes() const { return shape_.load(std::memory_order_relaxed).slots * kSlotBytes; }

  Place PlaceOf(size_t offset) const {
    const Shape shape = shape_.load(std::memory_order_relaxed);
    const size_t bytes = shape.slots * kSlotBytes;
    const size_t place = (offset + shape.first * kSlotBytes) % bytes;
    return {place, bytes - place};
  }

  // For a ring that has not wrapped yet.
  void Reset(size_t slots) { Store(slots, 0); }

  // Adds a slot to the lap that holds `offset`, and to all later ones. That lap's bytes keep their
  // places, so a worker may see either shape. No byte of another lap may be in the ring, or be
  // released to the workers.
  void Lengthen(size_t offset) {
    const size_t slots = Bytes() / kSlotBytes + 1;
    const size_t before = (offset - PlaceOf(offset).offset) / kSlotBytes;
    Store(slots, (slots - before % slots) % slots);
  }

 private:
  struct alignas(2) Shape {
    uint8_t slots;
    uint8_t first;  // The slot that the copy would have begun in, had all laps been this long.
  };

  // A worker that needs the new shape gets it with its piece, which is released later.
  void Store(size_t slots, size_t first) {
    shape_.store({static_cast<uint8_t>(slots), static_cast<uint8_t>(first)},
                 std::memory_order_relaxed);
  }

  std::atomic<Shape> shape_ = Shape{};
};

}  // namespace cmt

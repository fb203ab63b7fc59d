#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "libcmt/kernels/prefetch.h"
#include "libcmt/staging/host_side.h"

namespace cmt {

// A word in a piece of a slot, which the DMA overwrites. That tells of the piece's arrival
// microseconds before its chunk's event does, so its thread can fetch it meanwhile.
//
// It is only a hint. The bytes may equal the word, and need not arrive in order.
class Tripwire {
 public:
  // One that never trips.
  Tripwire() = default;

  // `piece` is not empty, and begins at a whole word. Of a long one, only the start counts.
  explicit Tripwire(std::span<std::byte> piece)
      : piece_(piece.first(std::min(piece.size(), HostSide::kMostExpected))) {}

  // Only before the chunk is sent.
  void Lay() const { std::memcpy(Word(), &kUntripped, sizeof kUntripped); }

  // Whether the word has been overwritten, and the piece is yet to be fetched.
  bool IsTripped() const { return !piece_.empty() && Peek() != kUntripped; }

  void Fetch() { PrefetchSlot(std::exchange(piece_, {})); }

 private:
  static constexpr uint64_t kUntripped = 0xc3a5'7e19'd46b'82f1;  // Unlikely in real data.

  // A quarter of the way in: a fast link writes the rest sooner than one thread fetches it.
  std::byte* Word() const { return &piece_[RoundDown(piece_.size() / 4, sizeof kUntripped)]; }

  // It races with the DMA on purpose, which C++ has no way to say.
  uint64_t Peek() const {
    uint64_t word = 0;
    asm volatile("mov (%1), %0" : "=r"(word) : "r"(Word()) : "memory");
    return word;
  }

  std::span<std::byte> piece_;
};

}  // namespace cmt

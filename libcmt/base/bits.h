#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

namespace cmt {

// A set of numbers below 64.
using Bits = uint64_t;

constexpr Bits Bit(int index) { return Bits{1} << index; }
constexpr Bits FirstBits(int count) { return count >= 64 ? ~Bits{0} : Bit(count) - 1; }

// Built for any x86-64 CPU, std::popcount is a call into libgcc, and a copy would make a dozen.
constexpr int CountOf(Bits bits) {
  constexpr Bits kAll = ~Bits{0};
  const Bits in_pairs = bits - ((bits >> 1) & kAll / 3);
  const Bits in_nibbles = (in_pairs & kAll / 5) + ((in_pairs >> 2) & kAll / 5);
  const Bits in_bytes = (in_nibbles + (in_nibbles >> 4)) & kAll / 17;
  return static_cast<int>(in_bytes * (kAll / 255) >> 56);
}

// The `count` lowest members of `bits`, or all of them if there are fewer.
constexpr Bits Lowest(Bits bits, int count) {
  Bits rest = bits;
  for (; count > 0 && rest != 0; --count) rest &= rest - 1;
  return bits ^ rest;
}

template <typename Visit>
constexpr void ForEachBit(Bits bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

// A lock-free set of numbered things. Whoever takes a number out owns that thing, and sees all
// that its last owner wrote before putting it in.
class AtomicBits {
 public:
  constexpr explicit AtomicBits(Bits bits = 0) : bits_(bits) {}

  // Takes `most` members if it can, and none if there are fewer than `least`. It takes them in
  // rising order from `first`, and then from 0.
  Bits Take(int least, int most, int first = 0) {
    Bits bits = bits_.load();
    while (CountOf(bits) >= least) {
      const Bits taken = std::rotl(Lowest(std::rotr(bits, first), most), first);
      if (bits_.compare_exchange_weak(bits, bits ^ taken)) return taken;
    }
    return 0;
  }

  // The lowest member that is in `among`.
  std::optional<int> TakeOne(Bits among = ~Bits{0}) {
    for (Bits bits = bits_.load(); (bits & among) != 0;) {
      const int lowest = std::countr_zero(bits & among);
      if (bits_.compare_exchange_weak(bits, bits ^ Bit(lowest))) return lowest;
    }
    return std::nullopt;
  }

  // Takes those of `wanted` that are members.
  Bits TakeAnyOf(Bits wanted) { return bits_.fetch_and(~wanted) & wanted; }
  void Put(Bits bits) { bits_.fetch_or(bits); }
  void Reset(Bits bits) { bits_.store(bits); }

  Bits Peek() const { return bits_.load(); }
  int Count() const { return CountOf(Peek()); }

 private:
  std::atomic<Bits> bits_;
};

}  // namespace cmt

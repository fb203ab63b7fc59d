#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "libcmt/base/bits.h"
#include "libcmt/base/clock.h"
#include "libcmt/base/request.h"
#include "libcmt/kernels/loops.h"
#include "libcmt/policy/facts.h"

namespace cmt {

// The ways to do a copy that live copies choose between. The first four are the table's plan with
// other stores, in the order of Stores.
enum class Way : uint8_t { kCached, kStreaming, kDemoting, kMixed, kTable, kDriver, kWoven };
inline constexpr int kWays = static_cast<int>(Way::kWoven) + 1;
constexpr Stores StoresOf(Way way) { return static_cast<Stores>(way); }

using Ways = Bits;
constexpr Ways WaysOf(Way way) { return Bit(static_cast<int>(way)); }

// Copies of one class cost about the same for each byte. A class is a doubling of size, or 8 KiB
// among small copies, whose time is mostly fixed.
inline constexpr size_t kSizeClasses = 30;
inline constexpr size_t kFirstDoubling = 128 * kKiB;
constexpr size_t SizeClassOf(size_t bytes) {
  constexpr size_t kStep = 8 * kKiB;
  constexpr size_t kSteps = kFirstDoubling / kStep;
  if (bytes < kFirstDoubling) return bytes / kStep;
  return std::min<size_t>(kSteps - 1 + std::bit_width(bytes / kFirstDoubling), kSizeClasses - 1);
}

// What copies of one kind have cost, each way. Threads update it without a lock: a lost update
// loses one sample.
class Estimate {
 public:
  static constexpr uint64_t kCopiesInRest = 10;  // If nobody counts them.

  Way Cheapest() const;

  // The cheapest way's, in bytes a second, or 0 if that is unknown.
  double BestRate() const;

  // Whether staging has proved hardly faster than the driver, or slower.
  bool GainsLittle() const;

  // Whether the table's way has moved bytes no faster than a few of its threads would.
  bool IsShortOfThreads() const;

  // The cheapest way so far, unless one of `trials` is due to be tried.
  Way Choose(Ways trials) const;

  // `thread_rate` is what one thread moved meanwhile, in bytes a second, or 0 if that is unknown.
  void Learn(Way way, size_t bytes, Duration time, double thread_rate);

  // Such copies are to be forwarded unasked for a while. That hides them from us, so a rest counts
  // as `copies`, and trials still come due.
  void NoteRest(uint64_t copies = kCopiesInRest);

  // A caller that moves most bytes itself has workers that get no CPU, and cannot beat the driver.
  void LearnCallersShare(double share, Duration time);

  // Whether that has happened, and either a later trial or the driver's own time bears it out.
  bool IsSurelyUnaided() const;

 private:
  // A running mean of seconds per byte, which one stall cannot throw far.
  class Cost {
   public:
    // `largest_rise` is a multiple of the mean.
    void Add(float sample, float largest_rise, float weight);
    float Get() const { return mean_.load(std::memory_order_relaxed); }
    bool IsKnown() const { return samples_.load(std::memory_order_relaxed) > 0; }

   private:
    std::atomic<float> mean_ = 0;
    std::atomic<uint32_t> samples_ = 0;
  };

  struct Record {
    Cost cost;
    std::atomic<uint64_t> last_sample = 0;  // A value of `copies_`.
  };

  const Record& Of(Way way) const { return ways_[static_cast<size_t>(way)]; }
  bool IsUnaided() const;
  bool IsDue(Way way, Way cheapest) const;

  // Counts the sample if it is dear, and says by how much it may exceed its way's cost.
  float LargestRise(Way way, float sample);

  std::array<Record, kWays> ways_;
  Cost one_thread_;
  std::atomic<uint64_t> copies_ = 0;
  std::atomic<uint64_t> last_trial_ = 0;  // A value of `copies_`.
  std::atomic<uint64_t> settled_at_ = 0;  // Likewise.
  std::atomic<int> settling_ = 1;         // Copies. The same for all sizes of one estimate.
  std::atomic<int> dear_copies_ = 0;      // In a row.
  std::atomic<double> copies_unaided_ = 0;
  std::atomic<Way> last_way_ = Way::kDriver;
};

// One GPU's estimates, for each kind of copy and each class of size.
class Estimates {
 public:
  Estimate& For(const Request& request, const Facts& facts) {
    return estimates_[IndexOf(request, facts)];
  }
  const Estimate& For(const Request& request, const Facts& facts) const {
    return estimates_[IndexOf(request, facts)];
  }

 private:
  static size_t IndexOf(const Request& request, const Facts& facts);

  std::array<Estimate, kSizeClasses * 32> estimates_;
};

}  // namespace cmt

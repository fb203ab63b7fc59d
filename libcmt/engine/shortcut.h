#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "libcmt/base/bits.h"
#include "libcmt/base/clock.h"
#include "libcmt/engine/survey_ration.h"
#include "libcmt/policy/decide.h"
#include "libcmt/telemetry/counters.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// The way through the engine costs microseconds, and more with cold caches. So the shim itself
// forwards the copies that are sure to be forwarded, and reads only this one line of ours.
class alignas(kCacheLine) Shortcut {
 public:
  // With `adapt`, a copy on its own may be too small although one in a run is not.
  void SetAdapt(bool adapt) { adapt_ = adapt; }

  // Null closes the shortcut.
  void CountIn(Counters* counters) { counters_ = counters; }

  // Makes the program's own call and counts it, unless the copy must go to the engine.
  template <typename Call>
  std::optional<CUresult> Forward(const Request& request, const Call& call) {
    const std::optional<Reason> reason = ReasonToForward(request);
    return reason ? ForwardAs(*reason, request, call) : std::nullopt;
  }

  // The same for a small, regular copy only, in fewer lines of code.
  template <typename Call>
  std::optional<CUresult> ForwardIfSmall(const Request& request, const Call& call) {
    if (!IsSmall(request)) [[unlikely]] {
      return std::nullopt;
    }
    return ForwardAs(Reason::kSmall, request, call);
  }

  // What the request and the copies before it rule out.
  std::optional<Reason> ReasonToForward(const Request& request) const {
    if (IsIrregular(request)) return Reason::kShape;
    if (IsSmall(request)) return Reason::kSmall;
    if ((resting_.load(kRelaxed) & KindOf(request)) != 0 && IsResting()) return Reason::kSlower;
    return std::nullopt;
  }

  // Whether the last copy ended so recently that workers would still be awake.
  bool InARun() const { return IsWithin(Workers::kSpin, last_copy_ended_); }

  // An express download gains only with its code in the caches, and so only in a run of its like.
  // It comes before any ReasonToForward.
  bool OffersExpress(const Request& request) const {
    return FitsExpress(request) && IsWithin(Workers::kSpin, last_fit_for_express_);
  }

  // For every copy, staged or not.
  void NoteEndOf(const Request& request) {
    if (!Screen(request)) last_copy_ended_.store(Ticks(), kRelaxed);
    if (!FitsExpress(request) || !express_is_open_.load(kRelaxed)) return;
    const uint64_t now = Ticks();
    if (now >= express_rest_ends_.load(kRelaxed)) last_fit_for_express_.store(now, kRelaxed);
  }

  SurveyRation& ration() { return ration_; }

  // Leaves copies like this one to the driver for a moment. A lost update only ends that early.
  void Rest(const Request& request) {
    const bool resting = IsResting();
    resting_.store((resting ? resting_.load(kRelaxed) : 0) | KindOf(request), kRelaxed);
    if (!resting) rest_began_.store(Ticks(), kRelaxed);
  }

  // Until this is called, no download is offered express.
  void OpenExpress() { express_is_open_.store(true, kRelaxed); }

  // Offers no express download for a moment, or for `duration` if that is less. The last call
  // counts.
  void RestExpress(Duration duration = kRest) {
    express_rest_ends_.store(Ticks() + TicksIn(std::min(duration, kRest)), kRelaxed);
    last_fit_for_express_.store(0, kRelaxed);
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // The survey that ends a rest finds cold caches, and can take 25 µs.
  static constexpr Duration kRest = 100ms;

  // The clock's code and data lie on three more pages. The CPU's own counter is exact enough here.
  static constexpr uint64_t kUsualTicksPerMicrosecond = 2500;
  static uint64_t Ticks() { return __builtin_ia32_rdtsc(); }
  static uint64_t TicksIn(Duration duration) { return duration / 1us * kUsualTicksPerMicrosecond; }
  static bool IsWithin(Duration duration, const std::atomic<uint64_t>& since) {
    return Ticks() - since.load(kRelaxed) < TicksIn(duration);
  }

  bool IsSmall(const Request& request) const {
    const size_t after_pause = ration_.Smallest(request) * adapt_.load(kRelaxed);
    return request.Bytes() < std::max(kSmallestStaged, after_pause * !InARun());
  }

  // After a pause the CPU knows no branch and guesses that none is taken, so the likely way takes
  // few.
  template <typename Call>
  std::optional<CUresult> ForwardAs(Reason reason, const Request& request, const Call& call) {
    Counters* const counters = counters_.load(std::memory_order_acquire);
    if (counters == nullptr || OffersExpress(request)) [[unlikely]] {
      return std::nullopt;
    }
    Tally& tally = counters->Forwarded(reason);
    __builtin_prefetch(&tally);  // It comes while the driver works.
    const CUresult result = call();
    tally.Count(request.Bytes());
    if (reason == Reason::kSmall) ration_.NoteMiss(request);
    NoteEndOf(request);
    return result;
  }

  bool IsResting() const { return IsWithin(kRest, rest_began_); }

  // One bit for each direction and each class of size.
  static Bits KindOf(const Request& request) {
    static_assert(2 * kSizeClasses <= 8 * sizeof(Bits));
    return Bit(static_cast<int>(LikelyDirection(request))) << 2 * SizeClassOf(request.Bytes());
  }

  std::atomic<bool> adapt_ = false;
  std::atomic<bool> express_is_open_ = false;
  SurveyRation ration_;
  std::atomic<Counters*> counters_ = nullptr;
  std::atomic<uint64_t> last_copy_ended_ = 0;
  std::atomic<uint64_t> rest_began_ = 0;
  std::atomic<Bits> resting_ = 0;
  std::atomic<uint64_t> last_fit_for_express_ = 0;  // When that download ended.
  std::atomic<uint64_t> express_rest_ends_ = 0;
};
static_assert(sizeof(Shortcut) == kCacheLine);

}  // namespace cmt

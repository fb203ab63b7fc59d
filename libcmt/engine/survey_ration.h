#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "libcmt/policy/decide.h"

namespace cmt {

// After a pause, a survey can add a sixth to the time of a short copy. That is wasted on one whose
// memory is pinned, or for which staging has stood down. So once several of a kind have been
// forwarded all the same, only one in kPeriod is surveyed. Copies in a run are no concern of this.
// A lost update costs only speed.
class SurveyRation {
 public:
  static constexpr int kPeriod = 241;  // A prime, so that it meets each copy of a program's loop.

  static bool IsRationed(const Request& request) {
    return request.Bytes() >= SmallestAlone(LikelyDirection(request), Pages::kUntouched) &&
           request.Bytes() < kShortCopyEnd;
  }

  // The request is forwarded unasked if it is smaller than this. The shim's shortest
  // way reads it, where a branch would be guessed wrong.
  size_t Smallest(const Request& request) const {
    const size_t least = SmallestAlone(LikelyDirection(request), Pages::kUntouched);
    return least + (kShortCopyEnd - least) * (misses_[KindOf(request)].load(kRelaxed) >= kPatience);
  }

  // For a copy that was forwarded, surveyed or not. True if it is the last survey for a period.
  bool NoteMiss(const Request& request) {
    if (!IsRationed(request)) return false;
    std::atomic<uint8_t>& misses = misses_[KindOf(request)];
    const int more = misses.load(kRelaxed) + 1;
    misses.store(more - kPeriod * (more == kPatience - 1 + kPeriod), kRelaxed);
    return more == kPatience;
  }

  void NoteGain(const Request& request) {
    if (IsRationed(request)) misses_[KindOf(request)].store(0, kRelaxed);
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr int kPatience = 8;
  static constexpr size_t kSizes = 4;

  // By direction and size. Any kind will do for a copy that is not rationed.
  static size_t KindOf(const Request& request) {
    const size_t size = request.Bytes() / (kShortCopyEnd / kSizes) % kSizes;
    return static_cast<size_t>(LikelyDirection(request)) * kSizes + size;
  }

  std::array<std::atomic<uint8_t>, 2 * kSizes> misses_{};  // Since the last gain.
};

}  // namespace cmt

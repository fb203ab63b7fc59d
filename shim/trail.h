#pragma once

#include <cuda.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "libcmt/base/range.h"
#include "libcmt/base/units.h"

namespace cmt::shim {

// A span of a loaded library that holds all its code.
Range ImageOf(const link_map& library);

// Places in the driver that one of its functions passes through. After a pause, the driver would
// miss the caches at each in turn. Prefetched together, they save about what the shim costs.
//
// They are what a call has left on the stack, mostly as return addresses. All this is only a hint,
// so threads may race to learn it.
class alignas(kLinePair) Trail {
 public:
  static constexpr size_t kLines = 31;

  // Calls visit(address) kLines times. `function` itself stands in for lines that are not known.
  template <typename Visit>
  void ForEachLine(uintptr_t function, const Visit& visit) const {
    for (const std::atomic<int32_t>& offset : offsets_) visit(function + offset.load(kRelaxed));
  }

  // The first call may set things up, and so go another way than the rest.
  bool IsLearnt() const { return lessons_.load(kRelaxed) >= 2; }

  // `call` calls `function`, which lies in `library`. If it succeeds, what it leaves replaces what
  // was known.
  template <typename Call>
  CUresult Learn(uintptr_t function, const Range& library, const Call& call) {
    SweepStack();
    const CUresult result = call();
    if (result != CUDA_SUCCESS) return result;
    ReadStack(function, library);
    lessons_.fetch_add(1, kRelaxed);
    return result;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  static void SweepStack();
  void ReadStack(uintptr_t function, const Range& library);

  std::atomic<int32_t> lessons_ = 0;
  std::array<std::atomic<int32_t>, kLines> offsets_{};  // From the function.
};
static_assert(sizeof(Trail) == kLinePair);

}  // namespace cmt::shim

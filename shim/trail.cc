#include "shim/trail.h"

#include <algorithm>

// A function whose locals lie where the frames of its caller's last call did. The address sanitizer
// would move them to the heap.
#define CMT_OVER_LAST_CALL [[gnu::noinline, gnu::no_sanitize_address]]

namespace cmt::shim {
namespace {

// About as deep as driver 580 itself goes for a small upload.
using Stack = std::array<uintptr_t, 11 * kKiB / 2 / sizeof(uintptr_t)>;

// To a CPU, these instructions do nothing. Their form is fixed by Valgrind's ABI, and its header
// would be one more thing to install.
[[gnu::always_inline]] inline bool IsUnderValgrind() {
  static constexpr std::array<uintptr_t, 6> kQuestion = {0x1001};
  uintptr_t answer = 0;
  asm volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi; xchg %%rbx, %%rbx"
               : "+d"(answer)
               : "a"(&kQuestion), "m"(kQuestion)
               : "cc");
  return answer != 0;
}

}  // namespace

// Linkers put the dynamic section after the code.
Range ImageOf(const link_map& library) {
  return {library.l_addr, reinterpret_cast<uintptr_t>(library.l_ld) - library.l_addr};
}

CMT_OVER_LAST_CALL void Trail::SweepStack() {
  const Stack stack{};
  asm volatile("" : : "m"(stack));
}

CMT_OVER_LAST_CALL void Trail::ReadStack(uintptr_t function, const Range& library) {
  if (IsUnderValgrind()) return;  // It would report a use of uninitialized values.
  Stack stack __attribute__((uninitialized));
  asm volatile("" : "=m"(stack));

  std::array<int32_t, kLines> offsets{};
  auto end = offsets.begin() + 1;  // The first is the function's own.
  // From the outermost frame inwards, which is roughly the order in which they are needed.
  for (auto word = stack.rbegin(); word != stack.rend() && end != offsets.end(); ++word) {
    if (*word - library.base >= library.Bytes()) continue;
    const auto offset =
        static_cast<int32_t>(RoundDown(*word, kCacheLine) - RoundDown(function, kCacheLine));
    if (std::find(offsets.begin(), end, offset) == end) *end++ = offset;
  }
  for (size_t i = 0; i < kLines; ++i) offsets_[i].store(offsets[i], kRelaxed);
}

}  // namespace cmt::shim

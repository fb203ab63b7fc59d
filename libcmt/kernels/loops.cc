#include "libcmt/kernels/loops.h"

#include <cpuid.h>

#include <array>
#include <atomic>

#include "libcmt/kernels/prefetch.h"
#include "libcmt/kernels/vector_loops.h"

namespace cmt {
namespace {

void CopyRepMovsb(std::byte* to, const std::byte* from, size_t bytes) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

struct Kernel {
  CopyFunction upload;
  CopyFunction download;
  Loop fallback;
};

// In the order of Loop.
constexpr std::array<Kernel, kLoopNames.size()> kKernels = {{
    {CopyRepMovsb, CopyRepMovsb, Loop::kRepMovsb},
    {CopySse2Cached, CopySse2Cached, Loop::kRepMovsb},
    {CopySse2Streaming, CopySse2Streaming, Loop::kRepMovsb},
    {CopyAvx2Cached, CopyAvx2Cached, Loop::kSse2Cached},
    {CopyAvx2Streaming, CopyAvx2Streaming, Loop::kSse2Streaming},
    {CopyAvx512Cached, CopyAvx512Cached, Loop::kAvx2Cached},
    {CopyAvx512Streaming, CopyAvx512Streaming, Loop::kAvx2Streaming},
    {FillAvx512Demoting, DrainAvx512Demoting, Loop::kAvx512Streaming},
    {FillAvx512Mixed, DrainAvx512Mixed, Loop::kAvx512Streaming},
}};

// A CPU that has a loop has all those before it.
[[gnu::cold]] Loop FindLastLoop() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2")) return Loop::kSse2Streaming;
  if (!__builtin_cpu_supports("avx512f")) return Loop::kAvx2Streaming;
  unsigned a = 0, b = 0, c = 0, d = 0;
  const bool demotes = __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (c & bit_CLDEMOTE) != 0;
  return demotes ? Loop::kAvx512Mixed : Loop::kAvx512Streaming;
}

Loop Nearest(Loop loop) {
  while (!CpuSupports(loop)) loop = kKernels[static_cast<size_t>(loop)].fallback;
  return loop;
}

}  // namespace

bool CpuSupports(Loop loop) {
  // In a virtual machine, cpuid takes microseconds.
  static std::atomic<Loop> last = Loop::kRepMovsb;
  if (last.load(std::memory_order_relaxed) == Loop::kRepMovsb) last = FindLastLoop();
  return loop <= last.load(std::memory_order_relaxed);
}

bool Demotes(Loop loop, Direction direction) {
  const bool fills_mixed = loop == Loop::kAvx512Mixed && direction == Direction::kUpload;
  return (loop == Loop::kAvx512Demoting || fills_mixed) && CpuSupports(loop);
}

Loop BestLoop(Stores stores) {
  constexpr std::array kWidest = {Loop::kAvx512Cached, Loop::kAvx512Streaming,
                                  Loop::kAvx512Demoting, Loop::kAvx512Mixed};
  return Nearest(kWidest[static_cast<size_t>(stores)]);
}

CopyFunction FunctionOf(Loop loop, Direction direction) {
  const Kernel& kernel = kKernels[static_cast<size_t>(Nearest(loop))];
  return direction == Direction::kUpload ? kernel.upload : kernel.download;
}

void DemoteSlot(std::span<const std::byte> slot) {
  for (size_t at = 0; at < slot.size(); at += kCacheLine) Demote(&slot[at]);
}

void PrefetchDestination(Loop loop, uintptr_t address, size_t bytes) {
  const bool cached = loop == Loop::kRepMovsb || loop == Loop::kSse2Cached ||
                      loop == Loop::kAvx2Cached || loop == Loop::kAvx512Cached;
  const auto fetch = [](uintptr_t line) { asm volatile("prefetchw (%0)" : : "r"(line)); };
  if (cached) return ForEachLineAcrossPages({address, bytes}, fetch);
  for (size_t at = 0; at < bytes; at += kPage) fetch(address + at);
}

}  // namespace cmt

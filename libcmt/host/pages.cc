#include "libcmt/host/pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bitset>

namespace cmt {
namespace {

// From Linux's own headers, which may be older than the kernel that we run on.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;
constexpr int kPreferNode = 1;

constexpr size_t kFaultAround = 64 * kKiB;  // The kernel's default.

bool Advise(uintptr_t address, size_t bytes, int advice) {
  const uintptr_t start = RoundDown(address, kPage);
  return madvise(reinterpret_cast<void*>(start), address + bytes - start, advice) == 0;
}

int64_t MinorFaultsOfThisThread() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

void PreferNode(std::byte* memory, size_t bytes, size_t node) {
  std::bitset<1024> nodes;
  if (node >= nodes.size()) return;
  nodes.set(node);
  syscall(SYS_mbind, memory, bytes, kPreferNode, &nodes, nodes.size() + 1, 0);
}

}  // namespace

std::byte* MapHugePages(size_t bytes, std::optional<int> numa_node) {
  bytes = RoundUp(bytes, kPage);
  void* const mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t lead = RoundUp(address, kHugePage) - address;
  std::byte* const memory = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(memory + bytes, kHugePage - lead);

  madvise(memory, bytes, MADV_HUGEPAGE);
  madvise(memory, bytes, MADV_DONTFORK);
  if (numa_node) PreferNode(memory, bytes, *numa_node);
  return memory;
}

void UnmapPages(std::byte* memory, size_t bytes) { munmap(memory, bytes); }

void LetChildrenInherit(std::byte* memory, size_t bytes) { madvise(memory, bytes, MADV_DOFORK); }

void DiscardPages(std::byte* memory, size_t bytes) { madvise(memory, bytes, MADV_DONTNEED); }

void TouchForWriting(uintptr_t address, size_t bytes) {
  for (uintptr_t at = address; at < address + bytes; at = RoundDown(at, kPage) + kPage) {
    asm volatile("lock orb $0, %0" : "+m"(*reinterpret_cast<char*>(at)));
  }
}

void TouchForReading(uintptr_t address, size_t bytes) {
  for (uintptr_t at = address; at < address + bytes; at = RoundUp(at + 1, kFaultAround)) {
    asm volatile("cmpb $0, %0" : : "m"(*reinterpret_cast<const char*>(at)));
  }
}

Pages StateOfPage(uintptr_t address) {
  unsigned char resident = 1;
  mincore(reinterpret_cast<void*>(RoundDown(address, kPage)), kPage, &resident);
  return (resident & 1) != 0 ? Pages::kResident : Pages::kUntouched;
}

void FaultForReading(uintptr_t address, size_t bytes) { Advise(address, bytes, kPopulateRead); }

bool FaultForWriting(uintptr_t address, size_t bytes) {
  return Advise(address, bytes, kPopulateWrite);
}

bool TakesMinorFault(uintptr_t address) {
  const int64_t before = MinorFaultsOfThisThread();
  FaultForReading(address, 1);
  return MinorFaultsOfThisThread() > before;
}

void AdviseHugePages(uintptr_t address, size_t bytes) {
  const uintptr_t start = RoundUp(address, kHugePage);
  const uintptr_t end = RoundDown(address + bytes, kHugePage);
  if (start < end) Advise(start, end - start, MADV_HUGEPAGE);
}

}  // namespace cmt

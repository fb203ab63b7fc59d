#include "libcmt/engine/fast_pinning.h"

#include <exception>

#include "libcmt/host/hardware.h"
#include "libcmt/host/pages.h"
#include "libcmt/host/threads.h"
#include "libcmt/staging/faults.h"

namespace cmt {
namespace {

// These mean the same to cuMemHostRegister. Write-combined memory cannot be had that way.
constexpr unsigned kServedFlags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
static_assert(CU_MEMHOSTALLOC_PORTABLE == CU_MEMHOSTREGISTER_PORTABLE &&
              CU_MEMHOSTALLOC_DEVICEMAP == CU_MEMHOSTREGISTER_DEVICEMAP);

size_t Mapped(size_t bytes) { return RoundUp(bytes, kHugePage); }

}  // namespace

bool FastPinning::Allocate(void** memory, size_t bytes, unsigned flags) try {
  if (!IsOn() || memory == nullptr || bytes < kSmallest || (flags & ~kServedFlags) != 0) {
    return false;
  }
  const BorrowedThread borrowed;
  // Where the driver would refuse, touching the pages would get the process killed.
  const System& system = parts_.topology.system;
  if (bytes > AvailableMemory(system) / 2 || !ForkCopiesPinnedPages(system)) return false;
  const Driver& driver = parts_.driver;
  const auto context = DescribeCurrentContext(driver);
  const Gpu* gpu = context ? parts_.gpus.Find(context->device) : nullptr;
  if (gpu == nullptr || gpu->device.shares_host_memory || !gpu->device.registers_in_place) {
    return false;
  }
  void* twin = nullptr;
  if (driver.cuMemHostAlloc(&twin, 1, flags) != CUDA_SUCCESS) return false;
  parts_.driver_in_use = true;
  std::byte* const block = MapAndRegister(bytes, flags, gpu->numa_node);
  if (block == nullptr) return false;  // Freeing the twin would wait for running kernels.

  const std::lock_guard lock(mutex_);
  blocks_.emplace(block, Block{bytes, twin});
  parts_.counters.fast_pinned_bytes.Add(bytes);
  *memory = block;
  return true;
} catch (const std::exception&) {
  return false;
}

std::byte* FastPinning::MapAndRegister(size_t bytes, unsigned flags, std::optional<int> numa_node) {
  std::byte* const block = MapHugePages(Mapped(bytes), numa_node);
  if (block == nullptr) return nullptr;

  LetChildrenInherit(block, Mapped(bytes));  // As they do the driver's own.

  const Range range = {reinterpret_cast<uintptr_t>(block), Mapped(bytes)};
  RunAll(parts_.workers, Faults(range, Faults::By::kTouch), Job::NewThreads::kAllowed);
  if (parts_.driver.cuMemHostRegister(block, bytes, flags) == CUDA_SUCCESS) return block;
  UnmapPages(block, Mapped(bytes));
  return nullptr;
}

std::optional<CUresult> FastPinning::Free(void* memory) {
  if (!IsOn()) return std::nullopt;
  const BorrowedThread borrowed;
  std::unique_lock lock(mutex_);
  auto entry = blocks_.extract(static_cast<std::byte*>(memory));
  lock.unlock();
  if (entry.empty()) return std::nullopt;

  if (const CUresult result = parts_.driver.cuMemFreeHost(entry.mapped().twin);
      result != CUDA_SUCCESS) {
    lock.lock();
    blocks_.insert(std::move(entry));
    return result;
  }
  if (parts_.driver.cuMemHostUnregister(memory) == CUDA_SUCCESS) {
    UnmapPages(entry.key(), Mapped(entry.mapped().bytes));
  }
  return CUDA_SUCCESS;
}

void* FastPinning::TwinOf(const void* memory) {
  if (!IsOn()) return nullptr;
  const auto* const address = static_cast<const std::byte*>(memory);
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const auto& [start, block] = *std::prev(after);
  return address < start + block.bytes ? block.twin : nullptr;
}

void FastPinning::Sweep() {
  const std::lock_guard lock(mutex_);
  std::erase_if(blocks_, [&](const auto& entry) {
    const auto& [start, block] = entry;
    const bool dead = !MayBeRegistered(parts_.driver, start);
    if (dead) UnmapPages(start, Mapped(block.bytes));
    return dead;
  });
}

}  // namespace cmt

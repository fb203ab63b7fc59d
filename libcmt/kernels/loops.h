#pragma once

#include <cstddef>
#include <span>

#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"

namespace cmt {

// Copies between ranges that do not overlap, at any alignment, and touches no byte outside them.
// Another thread or a device may read the result only after FenceStores().
using CopyFunction = void (*)(std::byte* to, const std::byte* from, size_t bytes);

// Where a loop leaves a slot's bytes, which decides how fast the DMA can get at them.
enum class Stores : uint8_t {
  kCached,     // In the core's own cache. A DMA that finds them there runs at 20 GB/s.
  kStreaming,  // In memory, which every byte then crosses three times.
  kDemoting,   // In the shared cache. Best for the DMA, and half as fast for each thread.
  kMixed,      // Two pages streaming, then two demoting.
};

bool CpuSupports(Loop loop);

// Whether it puts a slot's lines in the shared cache, and leaves too few in a thread's own to slow
// the DMA. A mixed download reads them all, and demotes only half.
bool Demotes(Loop loop, Direction direction);

// The widest loop of that kind on this CPU. Where it cannot demote, a streaming one.
Loop BestLoop(Stores stores);

// Where the CPU lacks `loop`, the nearest one that it has.
CopyFunction FunctionOf(Loop loop, Direction direction);

// Does for a slot that is already filled what a demoting loop does as it fills one.
void DemoteSlot(std::span<const std::byte> slot);

// Fetches what a download's stores will wait for: their lines, or if they stream, only their pages'
// translations. It changes no byte, takes no fault, and does not mind a bad address.
void PrefetchDestination(Loop loop, uintptr_t address, size_t bytes);

// Streaming stores are not ordered by atomics.
inline void FenceStores() { __builtin_ia32_sfence(); }

}  // namespace cmt

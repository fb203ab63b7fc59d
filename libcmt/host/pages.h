#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "libcmt/base/plan.h"
#include "libcmt/base/range.h"

namespace cmt {

// Private memory of cmt's own: aligned to a huge page and backed by such where the kernel allows,
// on `numa_node` if it has room, and left out of forked children. Null on failure.
std::byte* MapHugePages(size_t bytes, std::optional<int> numa_node);
void UnmapPages(std::byte* memory, size_t bytes);

void LetChildrenInherit(std::byte* memory, size_t bytes);

// Gives the memory back, and keeps the addresses.
void DiscardPages(std::byte* memory, size_t bytes);

// Takes the faults that writing the range would, one by one, and changes no byte. Like a write, it
// needs an address that is good.
void TouchForWriting(uintptr_t address, size_t bytes);

// The same for reading a mapping of a cached file, where each fault maps the 64 KiB around it.
void TouchForReading(uintptr_t address, size_t bytes);

// The rest is for the program's memory. None of it reads or changes a byte, and none of it minds
// a bad address.

Pages StateOfPage(uintptr_t address);

// Judged by the middle, since an allocator touches the start of what it hands out.
inline Pages StateOfPages(const Range& range) {
  return StateOfPage(range.AddressOf(range.Bytes() / 2));
}

// Takes the faults that reading or writing the range would, all in one system call.
void FaultForReading(uintptr_t address, size_t bytes);
bool FaultForWriting(uintptr_t address, size_t bytes);  // False if the kernel would not.

// Takes the fault that reading there would, and tells whether there was one that needed no disk.
// A file's cached pages count as resident, but each new mapping of them must still fault them in.
bool TakesMinorFault(uintptr_t address);

// Whether so many threads crowd under the page tables of so many bytes. Plain faults are faster
// than FaultForWriting then, since they hold a table's lock for less time.
inline bool MustSharePageTables(size_t bytes, int threads) {
  return bytes < threads / 2 * kHugePage;
}

// Covers only the whole huge pages inside the range. The advice stays on the mapping.
void AdviseHugePages(uintptr_t address, size_t bytes);

}  // namespace cmt

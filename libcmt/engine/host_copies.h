#pragma once

#include <array>
#include <atomic>

#include "libcmt/engine/parts.h"

namespace cmt {

// Splits a program's own large memcpy over the workers, when it fills or drains pinned memory.
//
// Splitting is right for any memory. What we remember of addresses only says where it is worth
// while, so a stale or torn entry does no harm, and reading them needs no lock.
class HostCopies : Immovable {
 public:
  static constexpr size_t kSmallest = 2 * kMiB;

  explicit HostCopies(Parts& parts) : parts_(parts) {}

  // Until this is called, the rest does nothing.
  void Enable();

  void NotePinned(const void* memory, size_t bytes);
  void NoteUnpinned(const void* memory);

  // False if it has left the copy to libc. It is safe in a signal handler and in a host callback:
  // it takes no lock, allocates nothing, starts no thread and does not call the driver.
  bool Copy(void* to, const void* from, size_t bytes);

  // Takes the faults of a memset into new memory, under the same terms. JAX zeroes each array on
  // one thread before it downloads into it, which takes far longer than the download.
  void FaultIn(void* memory, size_t bytes);

 private:
  struct Region {
    std::atomic<uintptr_t> start = 0;  // 0 while the entry is vacant.
    std::atomic<size_t> bytes = 0;

    bool Holds(uintptr_t address) const { return start != 0 && address - start < bytes; }
  };

  bool IsPinned(uintptr_t address) const;
  bool Split(const Range& to, std::byte* from);

  Parts& parts_;
  std::atomic<bool> enabled_ = false;
  std::atomic<size_t> regions_used_ = 0;
  std::array<Region, 4096> regions_;
};

}  // namespace cmt

#pragma once

#include <atomic>
#include <cstdint>

#include "libcmt/base/units.h"

namespace cmt {

// Guesses that an address is pageable, since one in the same 2 MiB has just been. The driver's own
// allocations take whole blocks of that size, but what a program registers can lie anywhere.
class PageableBlock {
 public:
  bool Holds(uintptr_t address) const {
    return address / kHugePage == block_.load(kRelaxed) && !program_registers_.load(kRelaxed);
  }

  void Note(uintptr_t address, bool pageable) {
    block_.store(pageable && address >= kHugePage ? address / kHugePage : kNone, kRelaxed);
  }

  void NoteRegistration() { program_registers_.store(true, kRelaxed); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr uintptr_t kNone = ~uintptr_t{0};  // Also for the block of a null pointer.

  std::atomic<uintptr_t> block_ = kNone;
  std::atomic<bool> program_registers_ = false;
};

}  // namespace cmt

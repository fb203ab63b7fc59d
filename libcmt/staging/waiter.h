#pragma once

#include <optional>

#include "libcmt/base/clock.h"

namespace cmt {

// Passes the time between two looks at the driver, by spinning, yielding or sleeping as the
// context's flags say. The longer a wait has lasted, the rarer the looks, which keeps a profiler's
// record of them short.
class Waiter {
 public:
  explicit Waiter(unsigned context_flags) : context_flags_(context_flags) {}

  // Returns how long this wait has lasted.
  Duration Pause(bool for_workers);

  void NoteProgress() { since_.reset(); }

 private:
  unsigned context_flags_;
  std::optional<Time> since_;
};

}  // namespace cmt

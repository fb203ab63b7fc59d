#pragma once

#include <algorithm>
#include <span>

#include "libcmt/base/outcome.h"
#include "libcmt/staging/gate.h"
#include "libcmt/staging/link.h"

namespace cmt {

// A download of a few pages, in one chunk and on the calling thread. It has only a microsecond or
// two to gain, and a plan and a pipeline would cost one.
//
// The caller holds a pass through the gate, is in relaxed capture mode, and cannot be cancelled.
class Express : Immovable {
 public:
  // Sends the chunk. The device range need not be known to be valid yet: the driver checks it, and
  // the chunk ends in a slot, where the program cannot see it.
  Express(const Course& course, Pool& pool);

  // Waits for the chunk, and stores it in `destination`.
  Outcome Deliver(std::span<std::byte> destination, unsigned context_flags, const Gate& gate);

  // How much longer it took than a fast link does in an idle stream.
  Duration Delay() const { return std::max(waited_ - PromptTime(link_.sent()), Duration::zero()); }

 private:
  Lease lease_;
  Link link_;
  Duration waited_{};
};

}  // namespace cmt

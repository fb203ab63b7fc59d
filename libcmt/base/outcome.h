#pragma once

#include <cstddef>
#include <optional>

#include "libcmt/base/clock.h"
#include "libcmt/base/reason.h"

namespace cmt {

// What came of an attempt to stage a copy.
struct Outcome {
  // Set if the attempt was given up. Nothing touches the program's buffer any more, and any DMA
  // still to run is in the copy's stream, so the driver can simply do the whole copy again.
  std::optional<Reason> failure;

  size_t done = 0;              // The bytes known to have got there: the first ones, unless woven.
  bool stream_reached = false;  // The stream's earlier work was done on return.
  bool backed_up = false;       // Earlier uploads had piled up on their way.
  Duration moving{};            // The time taken, without set-up and without that earlier work.
  double thread_rate = 0;       // Bytes a second that the calling thread moved, while it did.

  // Of the bytes, those that the calling thread moved, or could have while workers stalled it.
  double callers_share = 0;
};

}  // namespace cmt

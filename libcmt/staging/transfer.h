#pragma once

#include <algorithm>

#include "libcmt/base/outcome.h"
#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"
#include "libcmt/driver/driver.h"
#include "libcmt/staging/gate.h"
#include "libcmt/staging/host_side.h"
#include "libcmt/staging/pool.h"
#include "libcmt/staging/weave.h"
#include "libcmt/telemetry/trace.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// Each transfer leaves the link idle for 1 to 3 µs, the time of about 128 KiB.
inline constexpr size_t kSmallestChunk = 256 * kKiB;

// A copy that is to be staged, with all that it needs.
struct Transfer {
  Direction direction;
  HostSide& host;
  Range device;  // Known to be valid.
  CUstream stream;
  bool async;
  Plan plan;

  const Driver& driver;
  unsigned context_flags;
  const Gate& gate;
  Pool& pool;
  Workers& workers;
  Trace* trace = nullptr;  // Gets each piece and each chunk.
  bool verified = false;   // Whether it is to be read back.

  size_t Bytes() const { return device.Bytes(); }
  bool IsTinyUpload() const { return direction == Direction::kUpload && Bytes() < kSmallestChunk; }

  // It comes in one chunk, since two would be too small, or since prefetching saves more than
  // draining a first chunk early would.
  bool IsTinyDownload() const {
    return direction == Direction::kDownload && Bytes() <= plan.chunk &&
           (Bytes() < 2 * kSmallestChunk || CanPrefetchAll());
  }
  bool CanPrefetchAll() const {
    return Bytes() <= std::min(plan.threads * plan.piece, kSlotBytes) &&
           plan.piece <= HostSide::kMostExpected && plan.loop == Loop::kRepMovsb &&
           host.UntouchedDestination() == nullptr;
  }

  size_t BytesDue() const { return cmt::BytesDue(direction, async, Bytes()); }
  bool IsSmallAsyncUpload() const {
    return direction == Direction::kUpload && async && Bytes() <= kAsyncWindow;
  }

  // Pieces and strands are powers of two, and a download's begin at 0, so a piece lies in one
  // strand.
  Weave Order() const {
    return plan.woven ? Weave(Bytes(), std::max(plan.piece, kSmallestChunk)) : Weave();
  }
};

// The caller holds a pass through the gate, is in relaxed capture mode, and cannot be cancelled.
Outcome Upload(const Transfer& transfer);
Outcome Download(const Transfer& transfer);

inline Outcome Stage(const Transfer& transfer) {
  return transfer.direction == Direction::kUpload ? Upload(transfer) : Download(transfer);
}

}  // namespace cmt

#pragma once

#include <array>
#include <optional>

#include "libcmt/base/clock.h"
#include "libcmt/staging/lease.h"
#include "libcmt/staging/weave.h"
#include "libcmt/telemetry/trace.h"

namespace cmt {

// Longer than a fast link takes over a download of one small chunk, in an idle stream.
constexpr Duration PromptTime(size_t bytes) { return bytes <= kMiB / 2 ? 25us : 40us; }

// Where a copy's chunks go, or come from.
struct Course {
  const Driver& driver;
  Direction direction;
  Range device;
  CUstream stream;
  Weave order;
  Trace* trace = nullptr;  // Gets each chunk.
};

// The GPU's half of a copy: chunks between the lease's ring and the device, in turn, in the
// copy's stream. It never waits. After a failure it sends nothing more.
class Link : Immovable {
 public:
  Link(const Course& course, Lease& lease);

  // Leaves the lease with any chunks still on their way.
  ~Link();

  // Comes before any chunk, to learn when the stream's earlier work is done. An event does that for
  // the work of the legacy stream too, which cuStreamQuery does not.
  void MarkStream();

  // Sends the next `bytes`, or as many of them as make one chunk.
  void Send(size_t bytes);

  // Looks for chunks that have arrived. True if the stream has moved on.
  bool Poll();

  bool HasSpareEvent() const { return next_ - oldest_ < ends_.size(); }
  bool StreamReached() const { return oldest_ > 0; }
  size_t sent() const { return sent_; }
  size_t arrived() const { return arrived_; }
  size_t OnTheirWay() const { return sent_ - arrived_; }
  std::optional<Reason> failure() const { return failure_; }

 private:
  CUevent NextEvent();
  void Record(CUevent event);

  const Course course_;
  Lease& lease_;
  size_t sent_ = 0;
  size_t arrived_ = 0;
  std::optional<Reason> failure_;
  TracedChunks traced_{course_.trace};

  // Events [oldest_, next_) are pending. Each has the value of `sent_` when it was recorded.
  size_t oldest_ = 0;
  size_t next_ = 0;
  std::array<size_t, Pool::kEventsInLease> ends_;
};

}  // namespace cmt

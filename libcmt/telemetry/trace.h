#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "libcmt/base/clock.h"
#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"
#include "libcmt/driver/queries.h"
#include "libcmt/telemetry/counters.h"
#include "libcmt/telemetry/trace_file.h"

namespace cmt {

// What a trace says of a copy, besides its request.
struct TracedCopy {
  Time start;
  std::optional<Direction> direction;
  MemoryKind memory = MemoryKind::kOther;  // Of the host's end.
  std::optional<Pages> pages;              // Set if it is pageable, and large enough for a plan.
  std::optional<Reason> forwarded;
  Plan plan;
  StagingTime time;
  CUresult result = CUDA_SUCCESS;
};

// One process's part of a trace. Any thread may add to it, without a lock or an allocation.
class Trace {
 public:
  struct Options {
    bool detail = false;  // Whether pieces and chunks are wanted.
    bool simulated = false;
  };

  Trace(std::string path, std::string_view command_line, Options options);

  bool detail() const { return detail_; }

  // Each is for something that has just ended, on the calling thread.
  void AddCopy(const Request& request, const TracedCopy& copy);
  void AddPiece(Time start, size_t offset, size_t bytes);
  void AddChunk(Time start, Time end, size_t offset, size_t bytes);

 private:
  void AddStep(uint32_t field, Time start, Time end, size_t offset, size_t bytes);

  const bool detail_;
  std::atomic<Time> last_large_copy_ = Now();
  TraceFile file_;
};

// Adds the piece that is moved during its life, if there is a trace.
class TracedPiece : Immovable {
 public:
  TracedPiece(Trace* trace, size_t offset, size_t bytes)
      : trace_(trace), start_(trace != nullptr ? Now() : Time()), offset_(offset), bytes_(bytes) {}
  ~TracedPiece() {
    if (trace_ != nullptr) trace_->AddPiece(start_, offset_, bytes_);
  }

 private:
  Trace* const trace_;
  const Time start_;
  const size_t offset_;
  const size_t bytes_;
};

// Adds the chunks of one copy, if there is a trace. They arrive in order, so each starts when the
// one before it has arrived, or if the link is idle, when it is sent.
class TracedChunks : Immovable {
 public:
  explicit TracedChunks(Trace* trace) : trace_(trace) {}
  ~TracedChunks() {
    if (sent_ > arrived_) trace_->AddChunk(start_, start_, arrived_, sent_ - arrived_);
  }

  void SentUpTo(size_t offset) {
    if (trace_ == nullptr) return;
    if (sent_ == arrived_) start_ = Now();
    sent_ = offset;
  }

  void ArrivedUpTo(size_t offset) {
    if (trace_ == nullptr || offset == arrived_) return;
    const Time now = Now();
    trace_->AddChunk(start_, now, arrived_, offset - arrived_);
    start_ = now;
    arrived_ = offset;
  }

 private:
  Trace* const trace_;
  Time start_;
  size_t sent_ = 0;
  size_t arrived_ = 0;
};

}  // namespace cmt

#pragma once

#include <atomic>

#include "libcmt/base/settings.h"
#include "libcmt/telemetry/counters_file.h"
#include "libcmt/telemetry/path_pattern.h"
#include "libcmt/telemetry/trace.h"

namespace cmt {

// The files that a process keeps up to date as it runs: its live counters, and its trace.
class Telemetry : Immovable {
 public:
  Telemetry(const Settings& settings, bool simulated);
  ~Telemetry() { delete trace_; }

  Counters& counters() const { return counters_.counters(); }

  // Opens the files if that is still to do, and gives the trace if there is one. Call it before
  // counting: most forked children never copy, so a child has no files until it does.
  Trace* Start() {
    if (state_.load(std::memory_order_acquire) != State::kStarted) StartOnce();
    return trace_;
  }

  // For the child's side of a fork.
  void NoteFork();

 private:
  enum class State : uint8_t { kUnstarted, kStarting, kStarted };

  void StartOnce();
  void OpenFiles();

  std::atomic<State> state_ = State::kUnstarted;
  Trace* trace_ = nullptr;
  CountersFile counters_;
  const PathPattern counters_folder_;
  const PathPattern trace_path_;
  const Trace::Options trace_options_;
};

}  // namespace cmt

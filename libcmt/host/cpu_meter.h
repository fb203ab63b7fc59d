#pragma once

#include <atomic>

#include "libcmt/base/clock.h"

namespace cmt {

// Whether this process keeps all its CPUs busy. Threads that race may get one reading wrong.
class CpuMeter {
 public:
  // The kernel counts a running thread's time only every few milliseconds.
  static constexpr Duration kShortestSpan = 50ms;

  explicit CpuMeter(int cpus) : cpus_(cpus) {}

  // Judges the time since the last reading, unless that is too short.
  void Read();

  bool full() const { return full_.load(std::memory_order_relaxed); }

 private:
  const int cpus_;
  std::atomic<bool> full_ = false;
  std::atomic<Time> read_at_{};
  std::atomic<Duration> used_{};
};

}  // namespace cmt

#include "libcmt/host/cpu_meter.h"

#include <ctime>

namespace cmt {
namespace {

constexpr double kFullShare = 0.8;

Duration UsedByProcess() {
  timespec used = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace

void CpuMeter::Read() {
  const Time now = Now();
  Time last = read_at_;
  if (now - last < kShortestSpan || !read_at_.compare_exchange_strong(last, now)) return;
  const Duration used = UsedByProcess();
  const Duration since = used - used_.exchange(used);
  full_ = last != Time() && since > kFullShare * cpus_ * (now - last);
}

}  // namespace cmt

#include "libcmt/host/cpu_meter.h"

namespace cmt {
namespace {

constexpr double kFullShare = 0.8;

}  // namespace

void CpuMeter::Read() {
  const Time now = Now();
  Time last = read_at_;
  if (now - last < kShortestSpan || !read_at_.compare_exchange_strong(last, now)) return;
  const Duration used = CpuTime();
  const Duration since = used - used_.exchange(used);
  full_ = last != Time() && since > kFullShare * cpus_ * (now - last);
}

}  // namespace cmt

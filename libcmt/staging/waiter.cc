#include "libcmt/staging/waiter.h"

#include <cuda.h>
#include <sched.h>

#include <algorithm>
#include <thread>

namespace cmt {
namespace {

// Sleeping or yielding for less than this costs more than it frees.
constexpr Duration kShortWait = 50us;

}  // namespace

Duration Waiter::Pause(bool for_workers) {
  const Time now = Now();
  if (!since_) since_ = now;
  const Duration waited = now - *since_;
  const unsigned manner = waited < kShortWait ? 0 : context_flags_ & CU_CTX_SCHED_MASK;

  if (manner == CU_CTX_SCHED_BLOCKING_SYNC) {
    std::this_thread::sleep_for(std::min<Duration>(waited / 32, 1ms));
    return waited;
  }
  // The worker that we wait for may be waiting for this very CPU.
  const bool yield = manner == CU_CTX_SCHED_YIELD || (for_workers && waited >= kShortWait);
  const Time until = now + std::min<Duration>(waited / 64, 100us);
  do {
    if (yield) sched_yield();
    __builtin_ia32_pause();
  } while (Now() < until);
  return waited;
}

}  // namespace cmt

#include "libcmt/staging/express.h"

#include <cstring>

#include "libcmt/kernels/loops.h"
#include "libcmt/kernels/prefetch.h"
#include "libcmt/staging/waiter.h"

namespace cmt {

Express::Express(const Course& course, Pool& pool) : lease_(pool), link_(course, lease_) {
  if (lease_.ok() && lease_.Grow(1, 1, Pool::Slots::kWarm)) link_.Send(course.device.Bytes());
}

Outcome Express::Deliver(std::span<std::byte> destination, unsigned context_flags,
                         const Gate& gate) {
  if (link_.sent() == 0) return {link_.failure().value_or(Reason::kBusy)};
  const Time start = Now();
  const std::span<const std::byte> slot = lease_.SpanAt(0, destination.size());
  PrefetchDestination(Loop::kRepMovsb, reinterpret_cast<uintptr_t>(destination.data()),
                      destination.size());

  for (Waiter waiter(context_flags); !link_.Poll() && !link_.failure(); waited_ = Now() - start) {
    if (Delay() == Duration::zero()) {
      // The bytes come in order, well before their event. Each line that has come stays with us.
      PrefetchSlot(slot);
    } else if (gate.MustGiveWay(waiter.Pause(false))) {
      return {Reason::kTeardown};
    }
  }
  if (link_.failure()) return {link_.failure()};

  std::memcpy(destination.data(), slot.data(), slot.size());
  // The rest of a late chunk's time is likely the stream's earlier work.
  return {.done = slot.size(), .stream_reached = true, .moving = waited_ - Delay()};
}

}  // namespace cmt

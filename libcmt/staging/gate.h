#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "libcmt/base/bits.h"
#include "libcmt/base/clock.h"
#include "libcmt/base/immovable.h"
#include "libcmt/base/reason.h"
#include "libcmt/base/request.h"

namespace cmt {

// To the driver a pageable copy is one call, and it holds up a capture or a teardown that would
// cut into it. A staged copy is many calls, so the gate does that instead.
//
// A copy enters and then looks for closers; a closer announces itself and then looks for copies.
// Both are sequentially consistent, so one sees the other. A copy never waits here: it forwards.
class Gate : Immovable {
 public:
  // Held for the whole of a staged copy.
  class Pass : Immovable {
   public:
    Pass(Gate& gate, CUcontext context, CUstream stream);
    ~Pass();
    std::optional<Reason> refusal() const { return refusal_; }

    // For a copy that is handed to the driver. A capture that has been waiting must not overtake it
    // on its way there; a teardown need not wait for it any more.
    void KeepWhileForwarding() { gate_.forwarding_.Put(Bit(*seat_)); }

   private:
    Gate& gate_;
    std::optional<int> seat_;
    std::optional<Reason> refusal_;
  };

  // Waits for the copies on `stream`, and for those on the legacy stream of `legacy_context`.
  class ClosedForCapture : Immovable {
   public:
    ClosedForCapture(Gate& gate, CUstream stream, CUcontext legacy_context);
    ~ClosedForCapture() { --gate_.captures_; }

   private:
    Gate& gate_;
  };

  // Waits for every copy to finish or, if its stream holds it up, to be handed to the driver.
  class ClosedForTeardown : Immovable {
   public:
    explicit ClosedForTeardown(Gate& gate);
    ~ClosedForTeardown() { --gate_.teardowns_; }

    // False if some copy is stuck, in the driver perhaps, and was not waited for any longer.
    bool emptied() const { return emptied_; }

   private:
    Gate& gate_;
    bool emptied_ = false;
  };

  // Whether a copy that has stood still for so long is to be handed to the driver, for a teardown.
  bool MustGiveWay(Duration standstill) const { return standstill > 10ms && teardowns_ > 0; }

  int Copies() const { return CountOf(Staging()); }

 private:
  struct alignas(kCacheLine) Seat {
    std::atomic<CUcontext> context = nullptr;
    std::atomic<CUstream> stream = nullptr;
  };

  Bits Staging() const { return ~vacant_.Peek() & ~forwarding_.Peek(); }

  std::atomic<int> captures_ = 0;
  std::atomic<int> teardowns_ = 0;
  alignas(kCacheLine) AtomicBits vacant_{~Bits{0}};
  AtomicBits forwarding_;
  std::array<Seat, 64> seats_;
};

}  // namespace cmt

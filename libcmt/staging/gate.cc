#include "libcmt/staging/gate.h"

#include <thread>

namespace cmt {
namespace {

constexpr Duration kNap = 50us;
constexpr Duration kTeardownPatience = 5s;

}  // namespace

Gate::Pass::Pass(Gate& gate, CUcontext context, CUstream stream)
    : gate_(gate), seat_(gate.vacant_.TakeOne()) {
  if (!seat_) {
    refusal_ = Reason::kBusy;
    return;
  }
  gate.seats_[*seat_].context = context;
  gate.seats_[*seat_].stream = stream;
  if (gate.captures_ > 0) refusal_ = Reason::kCapture;
  if (gate.teardowns_ > 0) refusal_ = Reason::kTeardown;
}

Gate::Pass::~Pass() {
  if (!seat_) return;
  if ((gate_.forwarding_.Peek() & Bit(*seat_)) != 0) gate_.forwarding_.TakeAnyOf(Bit(*seat_));
  gate_.vacant_.Put(Bit(*seat_));
}

Gate::ClosedForCapture::ClosedForCapture(Gate& gate, CUstream stream, CUcontext legacy_context)
    : gate_(gate) {
  ++gate.captures_;
  const auto in_the_way = [&](const Seat& seat) {
    CUstream theirs = seat.stream;
    if (theirs == CU_STREAM_LEGACY) return seat.context == legacy_context;
    return theirs == stream && theirs != CU_STREAM_PER_THREAD;  // That one is another thread's.
  };
  ForEachBit(~gate.vacant_.Peek(), [&](int index) {
    while ((gate.vacant_.Peek() & Bit(index)) == 0 && in_the_way(gate.seats_[index])) {
      std::this_thread::sleep_for(kNap);
    }
  });
}

Gate::ClosedForTeardown::ClosedForTeardown(Gate& gate) : gate_(gate) {
  ++gate.teardowns_;
  // Whoever takes a seat from now on is refused, so each seat need only be seen vacant once.
  Bits taken = gate.Staging();
  for (const Time start = Now(); taken != 0 && Now() - start < kTeardownPatience;) {
    std::this_thread::sleep_for(kNap);
    taken &= gate.Staging();
  }
  emptied_ = taken == 0;
}

}  // namespace cmt

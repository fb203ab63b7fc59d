#pragma once

#include <atomic>
#include <cstdint>

#include "libcmt/base/clock.h"

namespace cmt {

// Holds threads until their owner says go. The first to tire of waiting calls it off, so either
// all of them go or none does, and none depends on the owner having a CPU.
class Cue {
 public:
  // About what waking a worker takes.
  static constexpr Duration kPatience = 50us;

  // For the owner, before any thread may wait. A cue that was never held is given.
  void Hold() { state_.store(State::kHeld, std::memory_order_relaxed); }

  // False if it has been called off.
  bool Give() { return Settle(State::kGiven) == State::kGiven; }

  bool IsHeld() const { return state_.load(std::memory_order_relaxed) == State::kHeld; }

  // For the owner, who alone can give it.
  bool IsGiven() const { return state_.load(std::memory_order_relaxed) == State::kGiven; }

  // Whether to go. If so, this thread sees all that the owner did before it gave the cue.
  // It calls `meanwhile` again and again while it waits.
  template <typename Step>
  bool Await(Step meanwhile) {
    if (IsHeld()) {
      for (const Time start = Now(); IsHeld() && Now() - start < kPatience;) {
        meanwhile();
        __builtin_ia32_pause();
      }
    }
    return Settle(State::kCalledOff) == State::kGiven;
  }

 private:
  enum class State : uint8_t { kGiven, kHeld, kCalledOff };

  // Ends a hold as `wanted`, unless it has ended. Gives how it did.
  State Settle(State wanted) {
    State state = state_.load();
    return state == State::kHeld && state_.compare_exchange_strong(state, wanted) ? wanted : state;
  }

  std::atomic<State> state_ = State::kGiven;
};

}  // namespace cmt

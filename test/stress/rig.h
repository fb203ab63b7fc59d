#pragma once

#include <memory>

#include "libcmt/engine/engine.h"

namespace cmt::stress {

// A new engine in front of the fallible driver. It makes the primary context current, and resets
// that in the end.
class Rig : Immovable {
 public:
  // The engine believes in `cpus`, whatever the machine has.
  Rig(int cpus, const Settings& settings);
  ~Rig();

  Engine& engine() { return *engine_; }
  Counters& counters() { return counters_; }

  // Leaves the new primary context current.
  void Reset();

  // A teardown that destroys nothing.
  void RetainAndRelease();

  // The current context's streams must be idle.
  void CheckSlotsAreFree();

 private:
  Counters counters_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace cmt::stress

#pragma once

#include <optional>

#include "libcmt/engine/engine.h"
#include "libcmt/telemetry/path_pattern.h"
#include "libcmt/telemetry/telemetry.h"

namespace cmt {

// cmt's one global. It is made by the first call into the shim, and never destroyed: copies go on
// in atexit handlers, and in other threads while the process exits.
struct Process {
  void* driver = nullptr;        // From dlopen.
  std::optional<Engine> engine;  // Set if there is a driver.
  Telemetry telemetry;
  Counters& counters = telemetry.counters();
  PathPattern stats;
  bool forked = false;
};

// Null only if there was no memory to make it.
Process* TheProcess();

// Null until then.
Process* TheProcessIfStarted();

}  // namespace cmt

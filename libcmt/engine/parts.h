#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "libcmt/base/settings.h"
#include "libcmt/driver/driver.h"
#include "libcmt/engine/gpus.h"
#include "libcmt/engine/pageable_block.h"
#include "libcmt/engine/shortcut.h"
#include "libcmt/host/cpu_meter.h"
#include "libcmt/host/topology.h"
#include "libcmt/staging/gate.h"
#include "libcmt/staging/page_watch.h"
#include "libcmt/staging/pools.h"
#include "libcmt/telemetry/counters.h"
#include "libcmt/workers/workers.h"

namespace cmt {

// What all the calls into one engine share.
struct Parts {
  const Driver driver;
  const Topology topology;
  const Settings settings;
  Counters& counters;

  std::optional<Reason> forward_all;
  std::atomic<bool> driver_in_use = false;  // So cuInit has been called.
  Shortcut first_shortcut{};
  std::atomic<Shortcut*> shortcut = &first_shortcut;

  CpuMeter cpu_meter{topology.cpus};  // Read only when a copy is forwarded as `slower`.
  PageWatch page_watch{};
  PageableBlock pageable_block{};                            // Of the last express download.
  std::array<std::atomic<int>, 2> threads_to_wake = {1, 1};  // After a pause, by direction.
  Gpus gpus{driver, topology, settings};
  Gate gate{};
  Pools pools{driver, settings.pinned_mib};
  Workers workers{std::min(topology.cpus, settings.threads), topology.worker_cpus};
  Workers io_workers{settings.threads, topology.worker_cpus};  // They mostly sleep in the kernel.
};

}  // namespace cmt

// Machines that the simulated driver stands in for.

#include <dirent.h>
#include <sched.h>

#include <cstdlib>
#include <set>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

void CheckAllForwarded(const std::string& route) {
  Start();
  const Copy copy = Copy::Fresh(8 * kMiB);
  CheckBothWays("sync", copy, route);
  CheckBothWays("async", copy.On(NewStream()), route);
  Expect("registered bytes", SIMULATOR(cmt_sim_registered_bytes)(), 0);
}

CASE(PlatformSharesPageTables, .simulated_only = true, .variables = "CMT_SIM_ATTRIBUTES=100=1") {
  CheckAllForwarded("platform");
}

CASE(PlatformIsIntegrated, .simulated_only = true, .variables = "CMT_SIM_ATTRIBUTES=18=1") {
  CheckAllForwarded("platform");
}

CASE(PlatformCannotRegister, .simulated_only = true,
     .variables = "CMT_SIM_FAIL=cuMemHostRegister_v2:801") {
  CheckAllForwarded("no_pool");
}

CASE(Disabled, .simulated_only = true, .variables = "CMT_DISABLE=1") {
  CheckAllForwarded("disabled");
}

// As WSL2 does: what was pinned before the cap is still of use.
CASE(PlatformCapsPinnedMemory, .simulated_only = true) {
  Start();
  SIMULATOR(cmt_sim_fail)("cuMemHostRegister_v2", 1, -1, CUDA_ERROR_OUT_OF_MEMORY);
  CheckBothWays("capped", Copy::Fresh(40 * kMiB));
}

CASE(PlatformHasTwoGpus, .simulated_only = true, .variables = "CMT_SIM_DEVICES=2") {
  CUcontext first = Start(0);
  const Copy on_first = Copy::Fresh(8 * kMiB);
  CheckBothWays("first GPU", on_first);
  Start(1);
  const Copy on_second = Copy::Fresh(8 * kMiB);
  CheckBothWays("second GPU", on_second);
  CheckBothWays("the other GPU's memory", on_first, "context");
  MUST(cuDevicePrimaryCtxReset(1));
  MUST(cuCtxSetCurrent(first));
  CheckBothWays("after the second is reset", on_first);
}

std::set<pid_t> Threads() {
  std::set<pid_t> threads;
  DIR* folder = opendir("/proc/self/task");
  MUST_HOLD(folder != nullptr);
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') threads.insert(std::atoi(entry->d_name));
  }
  closedir(folder);
  return threads;
}

// As OMP_PROC_BIND does.
CASE(PlatformBindsTheCallerToOneCpu, .simulated_only = true) {
  cpu_set_t all;
  MUST(sched_getaffinity(0, sizeof all, &all));
  if (CPU_COUNT(&all) < 2) Skip("needs two CPUs");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  const sched_param no_priority{};
  MUST(sched_setaffinity(0, sizeof one, &one));
  MUST(sched_setscheduler(0, SCHED_BATCH, &no_priority));
  Start();
  MUST(cuMemsetD8(Device(1), 0, 1));  // Starts the driver's own thread.
  const std::set<pid_t> before = Threads();
  WarmUp();

  int workers = 0;
  for (const pid_t thread : Threads()) {
    if (before.contains(thread)) continue;
    cpu_set_t mask;
    MUST(sched_getaffinity(thread, sizeof mask, &mask));
    ExpectWithin("a worker's CPUs", CPU_COUNT(&mask), 2, CPU_COUNT(&all));
    ExpectWithin("a worker's policy", sched_getscheduler(thread), SCHED_OTHER, SCHED_OTHER);
    ++workers;
  }
  // A cgroup's quota may leave no room for a worker.
  ExpectWithin("workers", workers, 0, HasShim() ? CPU_COUNT(&all) : 0);
}

}  // namespace
}  // namespace cmt::conformance

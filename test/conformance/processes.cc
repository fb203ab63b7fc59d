// Forks, memory shared between processes, and exit.

#include <unistd.h>

#include <cstdlib>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

constexpr size_t kSize = 8 * kMiB;

CASE(Rule23ChildForkedAfterInit) {
  Start();
  const Copy copy = Copy::Fresh(kSize);
  const auto check_child = [&](const std::string& label, const char* routes) {
    const pid_t child = Fork([&] {
      for (const Direction direction : kDirections) {
        CheckResult(label, copy.Going(direction), CUDA_ERROR_NOT_INITIALIZED, routes);
      }
    });
    Expect(label + ": status", Join(child), 0);
  };
  // Until the shim has seen a copy, only the driver knows that the child is of no use.
  check_child("child before the first copy", "forked|error");
  CheckBothWays("parent", copy);
  check_child("child after it", "forked");

  std::atomic<bool> forking = true;
  std::jthread copying = Spawn([&] {
    while (forking) MUST(copy.Issue());
  });
  for (int round = 0; round < 4; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    Expect("child in mid-copy: status", Join(ForkAndCopy(copy)), 0);
  }
  forking = false;
  copying.join();
  CheckBothWays("parent, after the forks", copy);
}

CASE(Rule23ChildForkedBeforeInitSharesMemory) {
  int channel[2];
  MUST(pipe(channel));
  const Pattern from_parent;
  const Pattern from_child;
  CUipcMemHandle handle{};
  const pid_t child = Fork([&] {
    close(channel[1]);
    Start();
    if (read(channel[0], &handle, sizeof handle) != sizeof handle) return;
    CheckBothWays("child's own memory", Copy::Fresh(kSize));
    Copy copy{Pageable(kSize + 1), 0, kSize};
    MUST(cuIpcOpenMemHandle(&copy.device, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CheckResult("parent's memory", copy.Going(kDownload), CUDA_SUCCESS, "staged");
    Expect("parent's bytes", from_parent.Matching(copy.host, kSize), kSize);
    from_child.Fill(copy.host, kSize);
    CheckResult("parent's memory", copy, CUDA_SUCCESS, "staged");
    CheckResult("overrun", copy.Sized(kSize + 1), CUDA_ERROR_INVALID_VALUE, "range");
    MUST(cuCtxSynchronize());
    MUST(cuIpcCloseMemHandle(copy.device));
  });
  Start();
  const CUdeviceptr shared = Device(kSize);
  from_parent.Fill(shared, kSize);
  MUST(cuIpcGetMemHandle(&handle, shared));
  MUST_HOLD(write(channel[1], &handle, sizeof handle) == sizeof handle);
  Expect("child's status", Join(child), 0);
  Expect("child's bytes", from_child.Matching(shared, kSize), kSize);
}

CASE(Rule24CopiesInAnExitHandler) {
  Start();
  static const Copy copy = Copy::Fresh(kSize);
  // Registered before the first copy, so it runs after any handler which that copy registers.
  MUST(std::atexit([] {
    CheckBothWays("at exit", copy);
    CheckBothWays("at exit", copy.Through(kPerThread));
    if (ExitStatus() != 0) _exit(ExitStatus());
  }));
  CheckBothWays("before exit", copy.Through(kPerThread));
}

CASE(Rule24ExitInMidCopy) {
  Start();
  WarmUp();
  static std::atomic<int> copies = 0;
  const Tally tally;
  for (const Direction direction : kDirections) {
    Spawn([copy = Copy::Fresh(4 * kSize, direction).On(NewStream())] {
      while (copy.Issue() == CUDA_SUCCESS) ++copies;
      while (true) pause();
    }).detach();
  }
  while (copies < 4) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  tally.ExpectRoutes("so far", "staged|busy");
}

}  // namespace
}  // namespace cmt::conformance

// The end of a context.

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

constexpr size_t kSize = 4 * kMiB;

// Leaves the context with an upload that may still be in flight, and a registration.
std::byte* UseContext(const std::string& label) {
  const Copy copy = Copy::Fresh(kSize);
  CheckBothWays(label, copy);
  std::byte* registered = Pageable(kPage);
  MUST(cuMemHostRegister(registered, kPage, CU_MEMHOSTREGISTER_PORTABLE));
  CheckResult(label, copy.Sized(kMiB).On(NewStream()), CUDA_SUCCESS, "staged");
  return registered;
}

CASE(Rule21EveryWayToEndAContext) {
  CUcontext primary = Start();
  for (const std::string end : {"cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2",
                                "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"}) {
    const std::byte* registered = UseContext("before " + end);
    const Copy stale = Copy::Fresh(kSize);
    const unsigned long long id = ContextId();
    Expect(end, Call(end, CUdevice{0}), CUDA_SUCCESS);
    Expect(end + ": a registration's type", MemoryType(Address(registered)), 0);
    CheckResult("after " + end, stale, CUDA_ERROR_CONTEXT_IS_DESTROYED, "not_device|context");
    Expect(end + ": the same handle", Start() == primary, true);
    Expect(end + ": a new id", ContextId() != id, true);
  }
  for (const std::string end : {"cuCtxDestroy", "cuCtxDestroy_v2", "cuCtxDetach"}) {
    CUcontext context = NewContext();
    const std::byte* registered = UseContext("before " + end);
    Expect(end, Call(end, context), CUDA_SUCCESS);
    Expect(end + ": a registration's type", MemoryType(Address(registered)), 0);
  }
  MUST(cuCtxSetCurrent(primary));
  CheckBothWays("at last", Copy::Fresh(kSize));
  ExpectCounter("pinned_bytes", 1, 64 * kMiB);
}

CASE(Rule21MemoryIsFlatOverFiftyResets, .slow = true) {
  // A reset takes a real driver a good part of a second, and alone it has nothing to prove.
  const int resets = HasShim() ? 50 : 6;
  std::byte* host = Pageable(4 * kSize);
  int64_t early = 0;
  const Tally tally;
  for (int reset = 1; reset <= resets; ++reset) {
    Start();
    const Copy copy{host, Device(4 * kSize), 4 * kSize};
    const Pattern pattern;
    pattern.Fill(host, copy.size);
    MUST(copy.Issue());
    Pattern().Fill(host, copy.size);
    MUST(copy.Going(kDownload).Issue());
    MUST_HOLD(pattern.Matching(host, copy.size) == copy.size);
    MUST(cuDevicePrimaryCtxReset(0));
    if (reset % 5 == 0) Note(Text("resident MiB after ", reset, " resets: ", ResidentMib()));
    if (reset == 5) early = ResidentMib();
  }
  tally.ExpectRoutes("every life", "staged");
  // A pool lost at each reset would be hundreds of MiB.
  ExpectWithin("growth in MiB", ResidentMib() - early, INT64_MIN, 64);
}

CASE(Rule21AReleaseThatIsNotTheLast) {
  Start();
  const Copy copy = Copy::Fresh(4 * kSize).On(NewStream());
  for (const Direction direction : kDirections) {
    Start();
    Trial trial("blocked", copy.Going(direction));
    const Tally tally;
    Gate gate(copy.stream);
    std::jthread copying = SpawnAndSettle([&] { trial.Run(); });
    ObserveWait("release", gate.Holds([] { MUST(cuDevicePrimaryCtxRelease(0)); }, AsNeeded()));
    copying.join();
    tally.ExpectRoutes("blocked", "staged|teardown");
    trial.Verify();
  }
  CheckBothWays("afterwards", copy);
}

// NVIDIA leaves this undefined. The shim must still end the call, and be of use afterwards.
CASE(Rule21ResetInMidCopy, .simulated_only = true, .variables = "CMT_SIM_GBPS=0.2") {
  for (const bool blocked : {false, true}) {
    for (const Direction direction : kDirections) {
      Start();
      const Copy copy = Copy::Fresh(12 * kSize, direction);
      Gate gate(nullptr);
      if (!blocked) gate.Open();
      CUresult result = CUDA_ERROR_UNKNOWN;
      const Tally tally;
      std::jthread copying = SpawnAndSettle([&] { result = copy.Issue(); });
      gate.Holds([] { MUST(cuDevicePrimaryCtxReset(0)); }, kBriefly / 3);
      copying.join();
      const std::string label = Describe(blocked ? "blocked" : "moving", copy);
      tally.ExpectRoutes(label, "staged|teardown");
      Note(Text(label, ": result: ", result));
      Expect(label + ": done or told why not",
             result == CUDA_SUCCESS || result == CUDA_ERROR_CONTEXT_IS_DESTROYED, true);
    }
  }
  Start();
  CheckBothWays("afterwards", Copy::Fresh(kSize));
}

}  // namespace
}  // namespace cmt::conformance

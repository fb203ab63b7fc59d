// Downloads of a few pages that come in a run, which the shim stages by a path of their own.

#include <optional>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

// Any other way, the shim forwards this much as `small`.
constexpr size_t kSize = 20 * kKiB;

// A download of its own begins the run. The next copy is too late for it if this thread loses its
// CPU, or if the shim is resting.
class Run {
 public:
  // Only a larger copy makes the shim pin its slots.
  Run() { CheckResult("at first", Copy::Fresh(4 * kMiB, kDownload), CUDA_SUCCESS, "staged"); }

  // Calls `attempt` until the one copy that it makes through Next() is in time.
  void Until(const std::string& label, const std::string& routes,
             const std::function<void()>& attempt) {
    for (int tries = 0;; ++tries) {
      MUST_HOLD(tries < 200);
      attempt();
      if (!HasShim() || Counter(kSmall) == small_before_ + 1) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    tally_->ExpectRoutes(label, "small|" + routes);
  }

  void Next(const std::function<void()>& copy) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Ends the last run.
    tally_.emplace();
    small_before_ = Counter(kSmall);
    MUST(first_.Issue());
    copy();
  }

  void Check(const std::string& label, const Copy& copy, const std::string& routes = "staged") {
    std::optional<Trial> trial;
    Until(label, routes, [&] {
      trial.emplace(label, copy);
      Next([&] { trial->Run(); });
    });
    trial->Verify();
  }

 private:
  static constexpr const char* kSmall = "forwarded_copies.small";

  const Copy first_ = Copy::Fresh(kPage, kDownload).On(NewStream());
  std::optional<Tally> tally_;
  int64_t small_before_ = 0;
};

CASE(ExpressBringsTheRightBytes, .variables = kAdapting) {
  Start();
  Copy copy = Copy::Fresh(2 * kSize, kDownload).From(kPage, kPage);
  copy.margin = kPage;
  Run run;
  for (const size_t size : {kPage, kPage + 1, 25 * kKiB - 1}) {
    run.Check("size", copy.Sized(size));
    run.Check("unaligned", copy.Sized(size).From(3, 61).On(NewStream()));
  }
  run.Check("own stream", copy.Through(kPerThread).Sized(kSize));
  run.Check("own stream", copy.Through(kPerThread).Sized(kSize).On(nullptr));
  ExpectCounter("staged_copies", 9, 9);
}

CASE(ExpressComesAfterEarlierWork, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(kSize, kDownload).On(NewStream());
  const CUdeviceptr source = Device(kSize);
  Run run;
  bool waited = false;
  size_t matching = 0;
  run.Until("behind a gate", "staged", [&] {
    const Pattern late;
    late.Fill(source, kSize);
    Gate gate(copy.stream);
    MUST(cuMemcpyDtoDAsync(copy.device, source, kSize, copy.stream));
    waited = gate.Holds([&] { run.Next([&] { MUST(copy.Issue()); }); }, kBriefly);
    matching = late.Matching(copy.host, kSize);
  });
  Expect("waited", waited, true);
  Expect("bytes read late", matching, kSize);
}

// The shim sends the chunk before it knows.
CASE(ExpressFromAnUnfitSource, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(kSize, kDownload);
  Run run;
  const auto check_refused = [&](const std::string& label, CUdeviceptr source, const char* routes) {
    run.Check("before " + label, copy);
    const Pattern on_host;
    on_host.Fill(copy.host, kSize);
    const Copy refused = {copy.host, source, kSize, kDownload};
    CUresult result = CUDA_SUCCESS;
    run.Until(label, routes, [&] { run.Next([&] { result = refused.Issue(); }); });
    Expect(label + ": result", result, CUDA_ERROR_INVALID_VALUE);
    Expect(label + ": host bytes unchanged", on_host.Matching(copy.host, kSize), kSize);
  };
  check_refused("a byte too late", copy.device + 1, "range");
  check_refused("null", 0, "not_device");
  const CUdeviceptr base = Reserve(4 * kMiB);
  Map(base, 2 * kMiB, Physical(2 * kMiB));
  check_refused("into a hole", base + 2 * kMiB - kPage, "range");
  Map(base + 2 * kMiB, 2 * kMiB, Physical(2 * kMiB), CU_MEM_ACCESS_FLAGS_PROT_NONE);
  check_refused("into no access", base + 2 * kMiB - kPage, "range");
  check_refused("no access", base + 2 * kMiB, "range");
  const CUdeviceptr freed = Device(64 * kMiB);
  MUST(cuMemFree(freed));
  check_refused("freed", freed + 32 * kMiB, "not_device");

  for (const std::byte* source : {Pinned(kSize), Pageable(kSize)}) {
    CUresult result = CUDA_SUCCESS;
    const Copy from_host = {copy.host, Address(source), kSize, kDownload};
    run.Until("host", "not_device", [&] { run.Next([&] { result = from_host.Issue(); }); });
    Ask("from host memory", result);
  }
  NewContext();
  const CUdeviceptr foreign = Device(kSize);
  Start();
  run.Check("another context's", {copy.host, foreign, kSize, kDownload}, "context");
  run.Check("managed", {copy.host, Managed(kSize), kSize, kDownload}, "not_device");
  run.Check("afterwards", copy);
}

CASE(ExpressLeavesPinnedDownloadsAsync, .variables = kAdapting) {
  Start();
  const Copy pageable = Copy::Fresh(kSize, kDownload).On(NewStream());
  Copy pinned = pageable;
  pinned.host = Pinned(kSize);
  Run run;
  run.Check("pageable", pageable);
  const Pattern pattern;
  pattern.Fill(pinned.device, kSize);
  bool waited = true;
  run.Until("behind a gate", "not_pageable", [&] {
    Gate gate(pinned.stream);
    waited = gate.Holds([&] { run.Next([&] { MUST(pinned.Issue()); }); }, kPatiently);
  });
  Expect("waited", waited, false);
  MUST(cuCtxSynchronize());
  Expect("right bytes", pattern.Matching(pinned.host, kSize), kSize);
}

// The shim guesses that a destination beside the last one is pageable too.
CASE(ExpressSendsNothingForARefusedDestination, .simulated_only = true, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(kSize, kDownload).On(NewStream());
  Run run;
  const auto check_refused = [&](const std::string& label, std::byte* destination) {
    Copy refused = copy;
    refused.host = destination;
    int64_t calls = 0;
    run.Until(label, "not_pageable", [&] {
      run.Next([&] {
        calls = -SIMULATOR(cmt_sim_calls)("cuMemcpyDtoHAsync_v2");
        MUST_HOLD(refused.Issue() == CUDA_ERROR_INVALID_VALUE);
        calls += SIMULATOR(cmt_sim_calls)("cuMemcpyDtoHAsync_v2");
      });
    });
    Expect(label + ": calls that reached the driver", calls, 1);
  };
  run.Check("before null", copy);
  check_refused("null", nullptr);
  run.Check("before registering", copy);
  MUST(cuMemHostRegister(copy.host, kPage, 0));
  check_refused("past a registration", copy.host);
}

CASE(ExpressPinsNothing, .variables = kAdapting) {
  const auto download = [] {
    const Copy copy = Copy::Fresh(kSize, kDownload);
    const int64_t pinned = Counter("pinned_bytes");
    const Tally tally;
    for (int i = 0; i < 1000; ++i) MUST(copy.Issue());
    tally.ExpectRoutes("with no slots", "small");
    ExpectCounter("pinned_bytes", pinned, pinned);
  };
  Start();
  download();
  Run().Check("with slots", Copy::Fresh(kSize, kDownload));
  NewContext();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Longer than any rest.
  download();
}

CASE(ExpressUnderCapture, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(kSize, kDownload).On(NewStream());
  Run run;
  CUgraph graph = nullptr;
  const auto capture = [&](CUstream stream) {
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    run.Next([&] { MUST(copy.Issue()); });
    MUST(cuStreamEndCapture(stream, &graph));
  };
  run.Until("another stream's", "staged", [&] { capture(NewStream()); });
  Expect("another stream's nodes", CountNodes(graph), 0);

  run.Until("its own", "capture", [&] { capture(copy.stream); });
  Expect("its own nodes", CountNodes(graph), 1);
  const Pattern pattern;
  pattern.Fill(copy.device, kSize);
  LaunchOnce(graph, copy.stream);
  Expect("bytes read at the launch", pattern.Matching(copy.host, kSize), kSize);
}

CASE(ExpressGivesWayToATeardown, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(kSize, kDownload).On(NewStream());
  Run run;
  std::optional<Trial> trial;
  bool waited = false;
  run.Until("blocked", "staged|teardown", [&] {
    Start();
    trial.emplace("blocked", copy);
    Gate gate(copy.stream);
    const std::jthread copying = SpawnAndSettle([&] { run.Next([&] { trial->Run(); }); });
    waited = gate.Holds([] { MUST(cuDevicePrimaryCtxRelease(0)); }, AsNeeded());
  });
  ObserveWait("release", waited);
  trial->Verify();
}

}  // namespace
}  // namespace cmt::conformance

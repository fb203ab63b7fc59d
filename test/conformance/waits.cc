// When a call returns, when it reads its source, and what its waiting costs.

#include <pthread.h>

#include <vector>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

constexpr size_t kAsyncBuffer = 2 * kMiB;

CASE(Rule3EarlierWorkComesFirst) {
  Start();
  const Copy copy = Copy::Fresh(8 * kMiB);
  for (const size_t size :
       {25 * kKiB, 28 * kKiB, 32 * kKiB, 40 * kKiB, 64 * kKiB, kMiB, copy.size}) {
    for (const unsigned form : {kSync, kUnified, kPerThread}) {
      const Copy upload = copy.Sized(size).Through(form);
      const std::string label = Describe("source written by earlier work", upload);
      const Pattern late;
      Pattern().Fill(copy.host, size);
      Gate gate(form == kPerThread ? CU_STREAM_PER_THREAD : nullptr,
                [&] { late.Fill(copy.host, size); });
      const auto call = [&] { CheckResult("behind a gate", upload, CUDA_SUCCESS, "staged"); };
      Expect(label + ": waited", gate.Holds(call, kBriefly), true);
      MUST(cuCtxSynchronize());
      Expect(label + ": bytes read late", late.Matching(copy.device, size), size);
    }
  }

  CUstream stream = NewStream();
  const CUdeviceptr source = Device(copy.size);
  for (const size_t size : {25 * kKiB, 28 * kKiB, 40 * kKiB, 56 * kKiB, 80 * kKiB, 128 * kKiB,
                            500 * kKiB, kMiB, copy.size}) {
    const Copy download = copy.Sized(size).Going(kDownload).On(stream);
    const std::string label = Describe("source written by earlier work", download);
    const Pattern late;
    late.Fill(source, size);
    Gate gate(stream);
    MUST(cuMemcpyDtoDAsync(copy.device, source, size, stream));
    const auto call = [&] { CheckResult("behind a gate", download, CUDA_SUCCESS, "staged"); };
    Expect(label + ": waited", gate.Holds(call, kBriefly), true);
    Expect(label + ": bytes read late", late.Matching(copy.host, size), size);
  }
}

// Uploads, and at once has another stream look at the page that ends `before_end` bytes before the
// destination does. It looks by a copy on the device, which does not queue on the link.
bool ArrivedOnReturn(const Copy& upload, size_t before_end) {
  CUstream other = NewStream();
  const CUdeviceptr seen = Device(kPage);
  const size_t offset = upload.size - before_end - kPage;
  const Pattern pattern;
  pattern.Fill(upload.host, upload.size);
  const Tally tally;
  MUST(upload.Issue());
  MUST(cuMemcpyDtoDAsync(seen, upload.device + offset, kPage, other));
  tally.ExpectRoutes(Describe("watched", upload), "staged");
  MUST(cuCtxSynchronize());
  return (pattern + offset).Matching(seen, kPage) == kPage;
}

CASE(Rule4And5WhatHasArrivedOnReturn, .variables = "CMT_SIM_GBPS=0.2") {
  Start();
  const Copy copy = Copy::Fresh(8 * kMiB);
  Expect("async: all but 2 MiB", ArrivedOnReturn(copy.On(NewStream()), kAsyncBuffer), true);
  const bool arrived = ArrivedOnReturn(copy, 0);
  ExpectWithin("sync: the last page", arrived, HasShim() ? 1 : 0, 1);
  const unsigned on = 1;
  MUST(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, copy.device));
  Expect("sync with SYNC_MEMOPS: the last page", ArrivedOnReturn(copy, 0), true);
}

CASE(Rule5AsyncUploadOnABusyStream) {
  Start();
  WarmUp();
  const Copy copy = Copy::Fresh(16 * kMiB).On(NewStream());
  for (const size_t size : {kPage, 25 * kKiB, 28 * kKiB, 32 * kKiB, 40 * kKiB, 64 * kKiB, kMiB,
                            kAsyncBuffer, 3 * kMiB, copy.size}) {
    const std::string label = Text(size, " bytes");
    const bool fits = size <= kAsyncBuffer;
    const Pattern early;
    const Pattern late;
    early.Fill(copy.host, size);
    Gate gate(copy.stream, [&] { late.Fill(copy.host, size); });
    const auto call = [&] {
      CheckResult("busy", copy.Sized(size), CUDA_SUCCESS, size == kPage ? "small" : "staged");
    };
    Expect(label + ": waited", gate.Holds(call, fits ? kPatiently : kBriefly), !fits);
    MUST(cuCtxSynchronize());
    if (fits) {
      Expect(label + ": read early", early.Matching(copy.device, size), size);
      continue;
    }
    const size_t rest = size - kAsyncBuffer;
    Note(Text(label, ": read early: ", early.Matching(copy.device, size)));
    Expect(label + ": read late, past 2 MiB",
           (late + kAsyncBuffer).Matching(copy.device + kAsyncBuffer, rest), rest);
  }
}

CASE(Rule6WaitsSleepAsTheFlagsSay) {
  constexpr std::chrono::milliseconds kWait(400);
  for (const unsigned flags : {CU_CTX_SCHED_BLOCKING_SYNC, CU_CTX_SCHED_SPIN}) {
    NewContext(flags);
    WarmUp();
    const Kernels kernels;
    const Copy copy = Copy::Fresh(4 * kMiB);
    for (const Direction direction : kDirections) {
      const std::string label = Text("flags ", flags, ", direction ", direction);
      Trial trial(label, copy.Going(direction));
      Gate gate(nullptr, kernels);
      int64_t process = -CpuMilliseconds();
      int64_t caller = -CpuMilliseconds(CLOCK_THREAD_CPUTIME_ID);
      Expect(label + ": waited", gate.Holds([&] { trial.Run("staged"); }, kWait), true);
      caller += CpuMilliseconds(CLOCK_THREAD_CPUTIME_ID);
      process += CpuMilliseconds();
      trial.Verify();
      const int64_t limit = kWait.count() / 2;
      ExpectWithin(label + ": CPU ms of other threads", process - caller, -limit, limit);
      if (flags == CU_CTX_SCHED_BLOCKING_SYNC) {
        ExpectWithin(label + ": CPU ms of the caller", caller, 0, limit);
      }
    }
  }
}

struct Victim {
  CUcontext context;
  Trial trial;
  std::atomic<bool> started = false;
};

void* CopyUntilCancelled(void* argument) {
  auto& victim = *static_cast<Victim*>(argument);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  MUST(cuCtxSetCurrent(victim.context));
  // NVIDIA's driver makes no promise about cancellation, so alone it only shows the outcome.
  if (HasShim() || Simulated()) pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  victim.started = true;
  victim.trial.Run();
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  pthread_testcancel();
  return nullptr;
}

CASE(Rule7CancellationWaitsForTheCopy) {
  CUcontext context = NewContext(CU_CTX_SCHED_BLOCKING_SYNC);
  const Copy copy = Copy::Fresh(16 * kMiB);
  for (const Direction direction : kDirections) {
    Victim victim{context, Trial("cancelled", copy.Going(direction))};
    const Tally tally;
    Gate gate(nullptr);
    pthread_t thread{};
    MUST(pthread_create(&thread, nullptr, CopyUntilCancelled, &victim));
    do {
      std::this_thread::sleep_for(kBriefly);
    } while (!victim.started);
    MUST(pthread_cancel(thread));
    void* outcome = nullptr;
    Expect("the thread stayed", gate.Holds([&] { pthread_join(thread, &outcome); }, kBriefly),
           true);
    Expect("the thread was cancelled", outcome == PTHREAD_CANCELED, true);
    tally.ExpectRoutes("cancelled", "staged");
    victim.trial.Verify();
  }
  CheckBothWays("afterwards", copy);
}

CASE(Rule20BlockedCopiesHoldUpNoOther) {
  Start();
  WarmUp();
  CUstream busy = NewStream();
  CUevent opened = NewEvent();
  std::vector<CUstream> streams;
  std::vector<Trial> blocked;
  for (int i = 0; i < 4; ++i) {
    streams.push_back(NewStream());
    blocked.emplace_back("blocked", Copy::Fresh(20 * kMiB, kDirections[i % 2]).On(streams[i]));
  }
  CUstream idle = NewStream();
  Trial upload("free", Copy::Fresh(8 * kMiB, kUpload).On(idle));
  Trial download("free", Copy::Fresh(8 * kMiB, kDownload).On(idle));

  const Tally tally;
  Gate gate(busy);
  MUST(cuEventRecord(opened, busy));
  for (CUstream stream : streams) MUST(cuStreamWaitEvent(stream, opened, 0));
  {
    std::vector<std::jthread> threads(blocked.size());
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = SpawnAndSettle([&, i] { blocked[i].Run(); });
    }
    const bool waited = gate.Holds([&] { upload.Run(), download.Run(); }, AsNeeded());
    ObserveWait("the free copies", waited);
    if (HasShim()) ExpectWithin("the free copies waited", waited, 0, 0);
  }
  tally.ExpectRoutes("all", "staged|busy");
  upload.Verify();
  download.Verify();
  for (Trial& trial : blocked) trial.Verify();
}

CASE(ManyCallersPinAtMost64MiBAndThenIdle) {
  Start();
  std::vector<Trial> trials;
  trials.reserve(12);
  for (int i = 0; i < 12; ++i) {
    trials.emplace_back("crowd", Copy::Fresh(12 * kMiB + i, kDirections[i % 2]).On(NewStream()));
  }
  const Tally tally;
  {
    std::vector<std::jthread> threads(trials.size());
    for (size_t i = 0; i < threads.size(); ++i) threads[i] = Spawn([&, i] { trials[i].Run(); });
  }
  tally.ExpectRoutes("crowd", "staged|busy");
  for (Trial& trial : trials) trial.Verify();
  ExpectCounter("pinned_bytes", 1, 64 * kMiB);
  if (Simulated()) {
    const int64_t pinned = Counter("pinned_bytes");
    ExpectWithin("registered bytes", SIMULATOR(cmt_sim_registered_bytes)(), pinned, pinned);
  }

  std::this_thread::sleep_for(kBriefly);
  const int64_t before = CpuMilliseconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  // NVIDIA's driver has threads of its own that wake now and then.
  ExpectWithin("CPU ms while idle", CpuMilliseconds() - before, 0, Simulated() ? 3 : 30);
}

}  // namespace
}  // namespace cmt::conformance

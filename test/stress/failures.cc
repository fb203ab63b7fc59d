// Fails each call that the engine makes, in turn, in each kind of work that it does.

#include <functional>
#include <map>
#include <thread>

#include "libcmt/host/hardware.h"
#include "test/conformance/support/memory.h"
#include "test/stress/injection.h"
#include "test/stress/mirror.h"
#include "test/stress/rig.h"

namespace cmt::stress {
namespace {

using enum Direction;
using enum Failure::Kind;

constexpr Plan kPlan = {.threads = 3, .slots = 4, .chunk = kMiB};
constexpr size_t kTiny = 100 * kKiB;
constexpr size_t kSmall = 600 * kKiB;
constexpr size_t kLarge = kAsyncWindow + 300 * kKiB;  // It wraps a ring of two slots.
constexpr Copy kSmallUpload = {.direction = kUpload, .width = kSmall, .async = true, .plan = kPlan};
constexpr Copy kExpress = {.direction = kDownload, .width = 10 * kKiB, .in_a_run = true};

struct Scenario {
  const char* name;
  std::string_view from = "cuEventRecord";  // The calls before this are the same in all copies.
  Settings settings = {.pinned_mib = 2};
  std::function<void(Rig&, Mirror&)> before = [](Rig&, Mirror&) {};
  std::function<void(Rig&, Mirror&)> under_injection;
};

bool HasFailed() { return !Injection::OnThisThread()->failed().empty(); }

auto Copying(Copy copy) {
  copy.plan = copy.plan.value_or(kPlan);
  return [copy](Rig& rig, Mirror& mirror) {
    const bool staged = mirror.Run(rig.engine(), copy);
    Check(staged || HasFailed(), "the copy was forwarded though nothing failed");
    // The caller alone is enough.
    Check(staged || Injection::OnThisThread()->failed() != "pthread_create" ||
              Injection::OnThisThread()->IsFatal(),
          "the copy was forwarded for want of a worker");
  };
}

void DownloadExpress(Rig& rig, Mirror& mirror) {
  const Counter& too_late = rig.counters().Forwarded(Reason::kSmall).copies;
  for (uint64_t tries = 1; !mirror.Run(rig.engine(), kExpress) && !HasFailed(); ++tries) {
    Check(too_late.Get() == tries && tries < 100, "the copy was forwarded though nothing failed");
  }
}

void PinSlots(Rig& rig, Mirror& mirror) {
  Check(mirror.Run(rig.engine(), {.width = kTiny, .plan = kPlan}), "the first copy was forwarded");
}

void MakeBusy(Rig& /*rig*/, Mirror& mirror) { mirror.Precede(kSmallUpload, 1ms); }

void LeaveSlotDraining(Rig& rig, Mirror& mirror) {
  MakeBusy(rig, mirror);
  Check(mirror.Run(rig.engine(), kSmallUpload), "the first copy was forwarded");
}

void CaptureAndTearDown(Rig& rig, Mirror& mirror) {
  CUstream stream = CU_STREAM_PER_THREAD;
  const auto begin = [&] { return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); };
  MUST(rig.engine().BeginCapture(stream, Original(begin)));
  MUST(cuStreamEndCapture(stream, nullptr));
  rig.RetainAndRelease();
  mirror.CheckDevice();
}

void AllocateAndFreePinned(Rig& rig, Mirror& /*mirror*/) {
  if (!ForkCopiesPinnedPages({})) return;  // Then fast pinning is off.
  constexpr size_t kBytes = FastPinning::kSmallest;
  void* memory = nullptr;
  const auto allocate = [&] { return cuMemHostAlloc(&memory, kBytes, 0); };
  MUST(rig.engine().AllocatePinned(&memory, kBytes, 0, Original(allocate)));
  Check(rig.counters().fast_pinned_bytes.Get() == kBytes || HasFailed(), "the driver allocated it");
  const CUdeviceptr last = conformance::Address(memory) + kBytes - 1;
  Check(conformance::MemoryType(last) == CU_MEMORYTYPE_HOST, "the memory is not pinned");

  // These two calls stand in for the program's own, so their errors are the driver's.
  const bool failed_before = HasFailed();
  const CUresult result =
      rig.engine().FreePinned(memory, Original([&] { return cuMemFreeHost(memory); }));
  if (HasFailed() && (!failed_before || Injection::OnThisThread()->IsFatal())) return;
  Check(result == CUDA_SUCCESS && conformance::MemoryType(last) == 0, "the memory was not freed");
}

std::vector<Scenario> Scenarios() {
  const Copy pitched = {
      .width = 5000, .rows = 70, .planes = 3, .host = {1, 3}, .device = {0, 120, 2}};
  Copy pitched_download = pitched;
  pitched_download.direction = kDownload;
  Copy woven = {.direction = kDownload, .width = kLarge, .plan = kPlan};
  woven.plan->woven = true;
  return {
      {.name = "upload", .from = "", .under_injection = Copying({kUpload, kLarge})},
      {.name = "download", .under_injection = Copying({kDownload, kLarge})},
      {.name = "tiny download", .under_injection = Copying({kDownload, kTiny})},
      {.name = "tiny download in a busy stream",
       .before = MakeBusy,
       .under_injection = Copying({kDownload, kTiny})},
      {.name = "express download",
       .from = "",
       .before = PinSlots,
       .under_injection = DownloadExpress},
      {.name = "express download behind a draining slot",
       .before = LeaveSlotDraining,
       .under_injection = DownloadExpress},
      {.name = "tiny async upload",
       .under_injection = Copying({.direction = kUpload, .width = kTiny, .async = true})},
      {.name = "woven download", .under_injection = Copying(woven)},
      {.name = "pitched upload", .under_injection = Copying(pitched)},
      {.name = "pitched download", .under_injection = Copying(pitched_download)},
      {.name = "async upload in a busy stream",
       .settings = {.pinned_mib = 8},
       .before = MakeBusy,
       .under_injection = Copying({.direction = kUpload, .width = kLarge, .async = true})},
      {.name = "download behind a draining slot",
       .from = "cuEventQuery",
       .before = LeaveSlotDraining,
       .under_injection = Copying({kDownload, kSmall})},
      {.name = "verified upload that pins two parts",
       .settings = {.pinned_mib = Pool::kSlotsInPart + 1, .verify = true},
       .before =
           [](Rig& rig, Mirror& mirror) {
             for (int i = 0; i < Pool::kSlotsInPart; ++i) {
               mirror.Run(rig.engine(), {.width = 128 * kKiB, .plan = kPlan});
             }
           },
       .under_injection = Copying({kUpload, kSmall})},
      {.name = "capture and teardown",
       .from = "",
       .before = LeaveSlotDraining,
       .under_injection = CaptureAndTearDown},
      {.name = "fast pinning",
       .from = "",
       .settings = {.pinned_mib = 2, .fast_pinning = true},
       .under_injection = AllocateAndFreePinned},
  };
}

// The engine leaves a pause before it tries to pin again.
void CheckNextCopyIsStaged(Rig& rig, Mirror& mirror, std::string_view failed) {
  const Time start = Now();
  const uint64_t before = rig.counters().staged.copies.Get();
  while (!mirror.Run(rig.engine(), kSmallUpload)) {
    Check(failed == "cuMemHostRegister" && Now() - start < 10s, "the next copy was forwarded");
    std::this_thread::sleep_for(5ms);
  }
  Check(rig.counters().staged.copies.Get() == before + 1, "the next copy was not counted");
  mirror.CheckDevice(kSmallUpload);
  rig.CheckSlotsAreFree();
}

// Gives the function that failed, or nothing if the scenario ended before the point.
std::string_view Try(const Scenario& scenario, Failure failure, Mirror& mirror) {
  constexpr std::array kKinds = {"once", "persistently", "fatally"};
  const std::string name = Text(scenario.name, ", where call ", failure.point, " fails ",
                                kKinds[static_cast<int>(failure.kind)]);
  BeginStep(name);
  Rig rig(4, scenario.settings);
  mirror.Attach();
  scenario.before(rig, mirror);

  std::optional<Injection> injection(failure);
  scenario.under_injection(rig, mirror);
  const std::string_view failed = injection->failed();
  const bool fatal = injection->IsFatal();
  injection.reset();

  BeginStep(Text(name, " (", failed, "), afterwards"));
  if (fatal) {
    // Slots whose DMA could not be waited for are kept out of use until their context is gone.
    rig.Reset();
    mirror.Attach();
  } else {
    mirror.CheckDevice();
    rig.CheckSlotsAreFree();
  }
  CheckNextCopyIsStaged(rig, mirror, failed);
  return failed;
}

}  // namespace

void StressFailures(uint64_t seed) {
  Random random(seed);
  Mirror mirror(RoundUp(kLarge, kPage) + kPage, seed);
  std::map<std::string_view, int> tries;
  for (const Scenario& scenario : Scenarios()) {
    Note(scenario.name);
    for (const Failure::Kind kind : {kOnce, kPersistent, kFatal}) {
      for (int point = random.Between(0, kThinning - 1);; point += kThinning) {
        const std::string_view failed = Try(scenario, {point, kind, scenario.from}, mirror);
        if (failed.empty()) break;
        ++tries[failed];
      }
    }
  }
  BeginStep("the tally");
  const bool tried_all = kThinning == 1 && ForkCopiesPinnedPages({});
  for (const std::string_view function : kFallible) {
    Note(Text(function, " failed first in ", tries[function], " tries"));
    // The engine calls that one only after another has failed, so it fails in the fatal tries.
    Check(tries[function] > 0 || function == "cuStreamSynchronize" || !tried_all, function,
          " never failed: add a scenario that calls it");
  }
}

}  // namespace cmt::stress

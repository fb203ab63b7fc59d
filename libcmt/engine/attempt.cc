#include "libcmt/engine/attempt.h"

#include <exception>

#include "libcmt/base/log.h"
#include "libcmt/driver/guards.h"
#include "libcmt/engine/verify.h"
#include "libcmt/host/pages.h"
#include "libcmt/host/threads.h"
#include "libcmt/kernels/prefetch.h"
#include "libcmt/policy/decide.h"
#include "libcmt/staging/express.h"
#include "libcmt/staging/transfer.h"

namespace cmt {
namespace {

// What staging takes outside the pipeline: questions to the driver, and our own code.
constexpr std::chrono::nanoseconds kSetUp(1000);

// A smaller copy takes some 20 µs, and staging saves less than half of that.
constexpr size_t kSmallestInCrowd = 128 * kKiB;

// Behind the stream's earlier work, the driver is quicker to notice the end. A rest in proportion
// to the delay leaves it most such downloads, and costs little after a stall.
constexpr int kRestPerDelay = 16;

}  // namespace

template <typename Step>
void Attempt::Guarded(const Step& step) {
  const BorrowedThread borrowed;
  try {
    step();
  } catch (const std::exception&) {  // Out of memory while setting up.
    outcome_.failure = Reason::kError;
    pass_.reset();
  }
}

template <typename Step>
void Attempt::InsideGate(const Step& step) {
  if (!parts_.driver_in_use.load(std::memory_order_relaxed)) parts_.driver_in_use = true;
  CUcontext context = CurrentContext(parts_.driver);
  pass_.emplace(parts_.gate, context, request_.stream);
  outcome_.failure = pass_->refusal();
  if (!outcome_.failure) {
    const RelaxedCaptureMode relaxed(parts_.driver);
    if (Allows(survey_.LookAtContext(context, parts_.gpus)) && !relaxed.ok()) {
      outcome_.failure = Reason::kError;
    }
    if (!outcome_.failure) step();
    // Only a copy that has passed the whole survey keeps its seat on the way to the driver.
    if (outcome_.failure && !Obstacle(facts())) return pass_->KeepWhileForwarding();
  }
  pass_.reset();
}

// After a pause, an upload or a short download waits for the workers to wake. The rest of the
// survey can overlap that, and with cold caches it takes 25 to 70 µs. They would wake for nothing
// if the copy is forwarded or waits for its stream, so the last such copy decides how many do.
template <typename Step>
void Attempt::WhileWorkersWake(const Step& step) {
  const Time start = Now();
  std::atomic<int>& threads = parts_.threads_to_wake[static_cast<size_t>(facts().direction)];
  parts_.workers.WakeAhead(threads);
  waking_ = Now() - start;
  step();
  const Duration delay = Now() - start - waking_ - outcome_.moving;
  const bool in_time = delay < 2 * Workers::kSpin;  // They take a while to wake, and then spin.
  threads = in_time && !outcome_.failure ? plan_.threads : 1;
}

// In a run, the workers are awake, and can fetch the start of a small upload's source during the
// rest of the survey. The last such upload tells how it will be divided.
template <typename Step>
void Attempt::WhileWorkersPrefetch(const Step& step) {
  Forecast& forecast = parts_.workers.forecast();
  PrefetchSource(forecast.Announce(request_.source.range.base, request_.Bytes()));
  step();
  if (!outcome_.failure) forecast.Note(plan_);
}

void Attempt::StageMemory(const Table* table) {
  survey_.facts.in_a_run = shortcut().InARun();
  if (!facts().in_a_run && SurveyRation::IsRationed(request_)) rationed_survey_began_ = Now();
  if (table == nullptr) outcome_.failure = shortcut().ReasonToForward(request_);
  if (!outcome_.failure) Guarded([&] { SurveyAndStage(table); });
  if (!facts().in_a_run) TellRation();
}

void Attempt::SurveyAndStage(const Table* table) {
  const auto stage = [&] { InsideGate([&] { DecideAndRun(table); }); };
  if (!Allows(survey_.LookAtHost())) return;
  const bool upload = facts().direction == Direction::kUpload;
  if (!facts().in_a_run && request_.Bytes() >= SmallestAlone(facts().direction) &&
      (upload || request_.Bytes() < kShortCopyEnd)) {
    WhileWorkersWake(stage);
  } else if (upload && request_.Bytes() <= kSlotBytes && request_.source.range.IsContiguous() &&
             parts_.gate.Copies() == 0) {
    WhileWorkersPrefetch(stage);
  } else {
    stage();
  }
}

// If the destination is likely to be pageable, even the question about that can wait until the
// chunk is on its way. A wrong guess wastes the chunk.
void Attempt::StageExpress() {
  const uintptr_t destination = request_.destination.Pointer();
  survey_.Assume(Direction::kDownload);
  Guarded([&] {
    if (parts_.pageable_block.Holds(destination) || Allows(survey_.LookAtHost())) {
      InsideGate([&] { RunExpress(); });
    }
  });
  parts_.pageable_block.Note(destination, !outcome_.failure);
  // Beside other copies, it would contend with them for the pool and the gate.
  if (outcome_.failure || !facts().alone) shortcut().RestExpress();
}

void Attempt::StageOther(HostSide& host, Direction direction, const Plan& plan) {
  survey_.Assume(direction);
  Guarded([&] {
    InsideGate([&] {
      if (Allows(survey_.LookAtDevice())) Run(host, plan);
    });
  });
}

// Passes on what a step of the survey has said, and notes the reason for a no.
bool Attempt::Allows(bool survey_step) {
  if (!survey_step) outcome_.failure = Obstacle(facts());
  return survey_step;
}

void Attempt::DecideAndRun(const Table* table) {
  if (!Allows(survey_.LookAtDevice())) return;
  const Direction direction = facts().direction;
  const Range& range = request_.Host(direction).range;
  const bool adapt = parts_.settings.adapt && table == nullptr;
  survey_.facts.pages = parts_.page_watch.StateOf(range, direction, adapt && facts().in_a_run);
  survey_.facts.threads = parts_.workers.threads();
  survey_.facts.alone = parts_.gate.Copies() == 1;
  survey_.facts.cpus_full = parts_.cpu_meter.full();

  Gpu& gpu = *survey_.gpu;
  const Decision decision =
      Decide(request_, facts(), table ? *table : gpu.table, adapt ? &gpu.estimates : nullptr);
  Estimate* const estimate = decision.way ? &gpu.estimates.For(request_, facts()) : nullptr;
  if (std::holds_alternative<Reason>(decision.action)) return Decline(decision, estimate);

  if (parts_.settings.huge_pages && direction == Direction::kDownload &&
      facts().pages == Pages::kUntouched && range.IsContiguous()) {
    AdviseHugePages(range.base, range.Bytes());
  }
  const Plan& plan = std::get<Plan>(decision.action);
  HostMemory host(direction, range, facts().pages, plan, &parts_.page_watch);
  const Duration set_up = SetUpTime();
  Run(host, plan);

  // Behind a busy stream, each copy must look after the slots of those before it, or wait for one.
  const bool crowded = outcome_.backed_up || outcome_.failure == Reason::kBusy;
  if (adapt && crowded && request_.Bytes() < kSmallestInCrowd) shortcut().Rest(request_);

  if (outcome_.failure) return;
  if (adapt) shortcut().OpenExpress();  // Now there are slots for it.
  if (estimate != nullptr && parts_.gate.Copies() == 1) Teach(*estimate, *decision.way, set_up);
  // A small async upload may have returned ahead of its stream. Reading it back would add a wait.
  if (parts_.settings.verify && outcome_.stream_reached) Verify();
}

void Attempt::Decline(const Decision& decision, Estimate* estimate) {
  outcome_.failure = std::get<Reason>(decision.action);
  awaits_drivers_time_ = estimate;
  if (outcome_.failure == Reason::kSlower) parts_.cpu_meter.Read();
  if (!decision.lasting) return;
  shortcut().Rest(request_);
  if (estimate != nullptr) estimate->NoteRest();
}

void Attempt::TellRation() {
  Estimate* const estimate = awaits_drivers_time_;
  const bool is_trial = estimate != nullptr && estimate->Cheapest() != Way::kDriver;
  if (!outcome_.failure || is_trial) return shortcut().ration().NoteGain(request_);
  if (shortcut().ration().NoteMiss(request_) && estimate != nullptr) {
    estimate->NoteRest(SurveyRation::kPeriod);
  }
}

// What staging has cost so far. A rationed survey counts in full: standing down would save it.
Duration Attempt::SetUpTime() const {
  return rationed_survey_began_ ? Now() - *rationed_survey_began_ : kSetUp + waking_;
}

void Attempt::Teach(Estimate& estimate, Way way, Duration set_up) const {
  estimate.Learn(way, request_.Bytes(), set_up + outcome_.moving, outcome_.thread_rate);
  const bool wants_workers = plan_.threads > 1 && request_.Bytes() > plan_.piece;
  if (facts().pages == Pages::kResident && wants_workers) {
    estimate.LearnCallersShare(outcome_.callers_share, outcome_.moving);
  }
}

void Attempt::RunExpress() {
  // Pinning slots would cost what thousands of express downloads save.
  Pool* const pool = parts_.pools.Find(survey_.context.id);
  if (pool == nullptr || !pool->HasPinned()) outcome_.failure = Reason::kSmall;
  if (FindRule(survey_.gpu->drivers_share, Direction::kDownload, Pages::kResident,
               request_.Bytes())) {
    outcome_.failure = Reason::kProfile;
  }
  if (outcome_.failure) return;
  const Range device = {request_.source.range.base, request_.Bytes()};
  Express express({parts_.driver, Direction::kDownload, device, request_.stream, {}, detail_},
                  *pool);

  // All this is free while the chunk is on its way.
  parts_.counters.pinned_bytes.Set(parts_.pools.PinnedBytes());
  plan_.slots = 1;
  survey_.facts.alone = parts_.gate.Copies() == 1;
  if (!Allows(survey_.LookAtHost() && survey_.LookAtDevice())) return;

  auto* const host = reinterpret_cast<std::byte*>(request_.destination.range.base);
  outcome_ = express.Deliver({host, request_.Bytes()}, survey_.context.flags, parts_.gate);
  if (express.Delay() > Duration::zero()) shortcut().RestExpress(kRestPerDelay * express.Delay());
  if (parts_.settings.verify && !outcome_.failure) Verify();
}

void Attempt::Run(HostSide& host, const Plan& plan) {
  Pool* const pool = parts_.pools.For(survey_.context, survey_.gpu->numa_node);
  if (pool == nullptr) {
    outcome_.failure = Reason::kNoPool;
    return;
  }
  Workers& workers = plan.waits_for_io ? parts_.io_workers : parts_.workers;
  workers.Prefer(plan.placement == Placement::kNearGpu ? &survey_.gpu->near_cpus : nullptr);
  plan_ = plan;
  plan_.threads = std::min(plan.threads, workers.threads());

  outcome_ = Stage({
      .direction = facts().direction,
      .host = host,
      .device = request_.Device(facts().direction).range.Simplified(),
      .stream = request_.stream,
      .async = request_.async,
      .plan = plan_,
      .driver = parts_.driver,
      .context_flags = survey_.context.flags,
      .gate = parts_.gate,
      .pool = *pool,
      .workers = workers,
      .trace = detail_,
      .verified = parts_.settings.verify,
  });
  parts_.counters.pinned_bytes.Set(parts_.pools.PinnedBytes());
  Log(LogLevel::kDebug, "{} of {} bytes: {} threads, {}{}, {:.0f} us", Name(facts().direction),
      request_.Bytes(), plan_.threads, Name(plan_.loop), plan_.woven ? ", woven" : "",
      Seconds(outcome_.moving) * 1e6);
}

void Attempt::Verify() {
  const Verdict verdict = ReadBackAndCompare(parts_.driver, request_, facts().direction);
  if (verdict.read_back != CUDA_SUCCESS) {
    outcome_.failure = Reason::kError;
    return;
  }
  parts_.counters.verified_copies.Add(1);
  if (!verdict.first_difference) return;
  parts_.counters.verify_failures.Add(1);
  Log(LogLevel::kAlways,
      "CMT_VERIFY FAILED: after a staged {} of {} bytes, host and device differ at byte {}. "
      "Unless the program changed either meanwhile, set CMT_DISABLE=1 and report this.",
      Name(facts().direction), request_.Bytes(), *verdict.first_difference);
  result_ = CUDA_ERROR_UNKNOWN;
}

CUresult Attempt::Forward(OriginalCall original) {
  Log(LogLevel::kDebug, "forwarding {} bytes: {}", request_.Bytes(), Name(*outcome_.failure));
  if (awaits_drivers_time_ == nullptr) return original();
  const Time start = Now();
  const CUresult result = original();
  if (result == CUDA_SUCCESS) {
    const Duration time = Now() - start + DriversLag(request_, facts().direction);
    awaits_drivers_time_->Learn(Way::kDriver, request_.Bytes(), time, 0);
  }
  return result;
}

}  // namespace cmt

#include "libcmt/engine/engine.h"

#include "libcmt/engine/attempt.h"
#include "libcmt/engine/describe.h"
#include "libcmt/host/threads.h"
#include "libcmt/policy/decide.h"

namespace cmt {
namespace {

Trace* IfDetailed(Trace* trace) { return trace != nullptr && trace->detail() ? trace : nullptr; }

}  // namespace

Engine::Engine(const Driver& driver, Topology topology, Settings settings, Counters& counters)
    : parts_{driver, std::move(topology), std::move(settings), counters} {
  if (driver.missing != nullptr) parts_.forward_all = Reason::kPlatform;
  if (parts_.settings.disable) parts_.forward_all = Reason::kDisabled;
  shortcut().SetAdapt(parts_.settings.adapt);
}

CUresult Engine::Copy(const Request& request, OriginalCall original, const Table* table) {
  Trace* const trace = StartTelemetry();
  TracedCopy traced = {.start = trace != nullptr ? Now() : Time()};
  TracedCopy* const tracing = trace != nullptr ? &traced : nullptr;

  const bool express = table == nullptr && shortcut().OffersExpress(request);
  std::optional<Reason> reason = parts_.forward_all;
  if (!reason && !express) reason = Screen(request);
  if (reason) {
    NoteForwarded(request, *reason, tracing);
    traced.result = original();
  } else {
    Attempt attempt(parts_, request, IfDetailed(trace));
    express ? attempt.StageExpress() : attempt.StageMemory(table);
    if (const auto failure = attempt.outcome().failure) {
      NoteForwarded(request, *failure, tracing);
      traced.result = attempt.Forward(original);
    } else {
      NoteStaged(request, attempt, tracing);
      traced.result = attempt.result();
    }
  }
  shortcut().NoteEndOf(request);
  if (trace != nullptr) trace->AddCopy(request, traced);
  return traced.result;
}

Outcome Engine::Stage(HostSide& host, Direction direction, const Range& device, CUstream stream,
                      const Plan& plan) {
  if (parts_.forward_all) return {parts_.forward_all};
  Trace* const trace = StartTelemetry();
  TracedCopy traced = {.start = Now()};

  const Endpoint there = {Side::kDevice, device};
  const Endpoint here = {Side::kHost, {0, device.Bytes()}};
  const bool upload = direction == Direction::kUpload;
  const Request request = {upload ? there : here, upload ? here : there,
                           stream != nullptr ? stream : CU_STREAM_LEGACY};
  Attempt attempt(parts_, request, IfDetailed(trace));
  attempt.StageOther(host, direction, plan);
  if (!attempt.outcome().failure) {
    NoteStaged(request, attempt, &traced);
    if (trace != nullptr) trace->AddCopy(request, traced);
  }
  return attempt.outcome();
}

void Engine::NoteStaged(const Request& request, const Attempt& attempt, TracedCopy* traced) {
  parts_.counters.staged.Count(request.Bytes());
  parts_.counters.Add(StagingTime::Of(request.Bytes(), attempt.outcome()));
  if (traced != nullptr) DescribeStaged(request, attempt, *traced);
}

void Engine::NoteForwarded(const Request& request, Reason reason, TracedCopy* traced) {
  parts_.counters.Forwarded(reason).Count(request.Bytes());
  if (traced == nullptr) return;
  traced->forwarded = reason;
  if (driver().missing == nullptr) DescribeForwarded(driver(), request, *traced);
}

CUresult Engine::BeginCapture(CUstream stream, OriginalCall original) {
  if (parts_.forward_all) return original();
  const BorrowedThread borrowed;
  const Gate::ClosedForCapture closed(
      parts_.gate, stream,
      MayBlockOnLegacyStream(driver(), stream) ? ContextOf(driver(), stream) : nullptr);
  return original();
}

CUresult Engine::TearDown(OriginalCall original) {
  if (parts_.forward_all) return original();
  const BorrowedThread borrowed;
  const Gate::ClosedForTeardown closed(parts_.gate);
  const CUresult result = original();
  if (!parts_.driver_in_use) return result;
  if (closed.emptied()) parts_.pools.Sweep();
  parts_.counters.pinned_bytes.Set(parts_.pools.PinnedBytes());
  fast_pinning_.Sweep();
  return result;
}

CUresult Engine::AllocatePinned(void** memory, size_t bytes, unsigned flags,
                                OriginalCall original) {
  if (parts_.forward_all) return original();
  StartTelemetry();
  if (!fast_pinning_.Allocate(memory, bytes, flags)) {
    if (const CUresult result = original(); result != CUDA_SUCCESS) return result;
    if (bytes >= FastPinning::kSmallest) parts_.counters.driver_pinned_bytes.Add(bytes);
  }
  host_copies_.NotePinned(*memory, bytes);
  return CUDA_SUCCESS;
}

CUresult Engine::FreePinned(void* memory, OriginalCall original) {
  if (parts_.forward_all) return original();
  host_copies_.NoteUnpinned(memory);
  const std::optional<CUresult> result = fast_pinning_.Free(memory);
  return result ? *result : original();
}

void Engine::NoteRegistered(void* memory, size_t bytes) {
  parts_.pageable_block.NoteRegistration();
  bytes == 0 ? host_copies_.NoteUnpinned(memory) : host_copies_.NotePinned(memory, bytes);
}

bool Engine::AdoptShortcut(Shortcut& other) {
  other.SetAdapt(parts_.settings.adapt);
  Shortcut* first = &parts_.first_shortcut;
  return parts_.shortcut.compare_exchange_strong(first, &other);
}

void Engine::Watch(Telemetry& telemetry) {
  shortcut().CountIn(nullptr);
  telemetry_ = &telemetry;
}

Trace* Engine::StartTelemetry() {
  Telemetry* const telemetry = telemetry_.load(std::memory_order_acquire);
  if (telemetry == nullptr) return nullptr;
  if (Trace* const trace = telemetry->Start()) return trace;
  // The counters have found their place, and there is no trace: nothing is left to watch.
  telemetry_ = nullptr;
  if (!parts_.forward_all) shortcut().CountIn(&parts_.counters);
  return nullptr;
}

// A child forked after cuInit cannot use CUDA, and has none of its parent's workers or pools. Any
// other child starts afresh.
void Engine::NoteFork() {
  if (parts_.driver_in_use && !parts_.forward_all) parts_.forward_all = Reason::kForked;
}

int Engine::SlotsInUse() {
  const auto context = DescribeCurrentContext(driver());
  Pool* const pool = context ? parts_.pools.Find(context->id) : nullptr;
  return pool == nullptr ? 0 : pool->SlotsInUse();
}

}  // namespace cmt

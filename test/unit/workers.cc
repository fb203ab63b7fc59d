// Jobs, and how a copy sets its workers to them.

#include <unistd.h>

#include <algorithm>
#include <map>

#include "libcmt/staging/mover.h"
#include "test/unit/simulated.h"

namespace cmt {
namespace {

// For each worker, the kernel's line on how often it has gone to sleep.
std::map<pid_t, std::string> TimesAsleep() {
  std::map<pid_t, std::string> lines;
  for (const pid_t worker : WorkerThreads()) {
    const std::string status =
        ReadFile("/proc/self/task/" + std::to_string(worker) + "/status").value_or("");
    const size_t start = status.find("\nvoluntary_ctxt_switches");
    lines[worker] = status.substr(start, status.find('\n', start + 1) - start);
  }
  return lines;
}

template <typename Step>
ptrdiff_t WokenBy(const Step& step) {
  REQUIRE(Eventually(WorkersAreAsleep));
  const std::map<pid_t, std::string> before = TimesAsleep();
  step();
  REQUIRE(Eventually(WorkersAreAsleep));
  return std::ranges::count_if(TimesAsleep(),
                               [&](const auto& now) { return before.at(now.first) != now.second; });
}

// Pieces that do nothing, and that a test can hold up.
class Pieces final : public Task, public HostSide {
 public:
  void RunPiece(size_t /*piece*/) override {
    ++(gettid() == getpid() ? taken_by_caller : taken_by_workers);
    held.wait(true);
  }

  void Prepare(size_t /*offset*/, size_t /*bytes*/) override { RunPiece(0); }
  bool Move(size_t /*offset*/, std::span<std::byte> /*slot*/) override { return true; }

  void LetGo() {
    held = false;
    held.notify_all();
  }

  std::atomic<bool> held = false;
  std::atomic<int> taken_by_caller = 0;
  std::atomic<int> taken_by_workers = 0;
};

TEST_CASE_METHOD(Simulated, "Callers count against the budget too", "[workers]") {
  Workers workers(5, StartingAffinity());
  Pieces pieces;
  Job first(workers, pieces, 1), second(workers, pieces, 1);
  pieces.held = true;
  for (Job* job : {&first, &second}) {
    job->SetThreads(5);
    job->ReleaseUpTo(10);
  }
  CHECK(Eventually([&] { return pieces.taken_by_workers == 3; }));
  CHECK(WorkerThreads().size() == 3);
  pieces.LetGo();
  CHECK(Eventually([&] { return first.Finished() == 10 && second.Finished() == 10; }));
}

TEST_CASE_METHOD(Simulated, "A second job shares the threads of the first", "[workers]") {
  Workers workers(3, StartingAffinity());
  Pieces pieces;
  Job first(workers, pieces, 3);
  Job second(first, pieces);
  pieces.held = true;
  second.ReleaseUpTo(10);
  CHECK(Eventually([&] { return pieces.taken_by_workers == 2; }));
  pieces.LetGo();
  CHECK(Eventually([&] { return second.Finished() == 10; }));
}

TEST_CASE_METHOD(Simulated, "A copy after a pause wakes as many as the last like it had use for",
                 "[workers]") {
  static Time stream_busy_until;
  driver.cuEventQuery = [](CUevent) {
    return Now() < stream_busy_until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  };
  driver.cuMemcpyHtoDAsync = [](CUdeviceptr, const void*, size_t, CUstream) {
    return CUDA_SUCCESS;
  };
  driver.cuMemcpyDtoHAsync = [](void*, CUdeviceptr, size_t, CUstream) { return CUDA_SUCCESS; };
  Engine engine(driver, {.system = machine.With(), .cpus = 4}, {}, counters);
  std::vector<char> bytes(2 * kMiB);
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, bytes.size()) == CUDA_SUCCESS);
  const auto copy = [&](const Table& table, Direction direction, size_t size) {
    const Endpoint here = {Side::kHost, {reinterpret_cast<uintptr_t>(bytes.data()), size}};
    const Endpoint there = {Side::kDevice, {device, size}};
    std::this_thread::sleep_for(10 * Workers::kSpin);
    engine.Copy(direction == Direction::kUpload ? Request{there, here} : Request{here, there},
                {[](const void*) { return CUDA_SUCCESS; }}, &table);
  };
  const auto stage = [&](int threads, Direction direction = Direction::kUpload) {
    const uint64_t staged = counters.staged.copies.Get();
    copy({{.direction = direction, .plan = Plan{.threads = threads}}}, direction, kMiB);
    REQUIRE(counters.staged.copies.Get() == staged + 1);
  };
  // A copy that is forwarded wakes nobody later, so any that woke did so ahead of it.
  const auto woken = [&](Direction direction = Direction::kUpload, size_t size = kMiB) {
    return WokenBy([&] { copy({}, direction, size); });
  };

  stage(4);
  CHECK(Eventually([&] {  // A caller that loses its CPU takes that for a busy stream.
    stage(3);
    REQUIRE(woken(Direction::kDownload) == 0);
    REQUIRE(woken(Direction::kUpload, kMiB / 2) == 0);
    return woken() == 2;
  }));
  CHECK(woken() == 0);
  CHECK(Eventually([&] {
    stage(3, Direction::kDownload);
    REQUIRE(woken(Direction::kDownload, 2 * kMiB) == 0);
    return woken(Direction::kDownload) == 2;
  }));
  CHECK(Eventually([&] {
    stream_busy_until = Now() + 50ms;
    stage(3);
    return woken() == 0;
  }));
}

// The CPU's half of a long download through a short ring, for a test to play the link to.
class Paced : public Simulated {
 public:
  static constexpr size_t kRing = 8 * kMiB;
  static constexpr size_t kEnd = 8 * kRing;

  Mover& Start(const Plan& plan, int slots = kRing / kSlotBytes) {
    REQUIRE((lease_.ok() && lease_.Grow(slots, slots, Pool::Slots::kCold)));
    transfer_.plan = plan;
    return mover_.emplace(transfer_, lease_, 0, kEnd);
  }

  // How many workers come for the pieces before `offset`.
  int Turnout(size_t offset) {
    pieces.held = true;
    pieces.taken_by_workers = 0;
    mover_->AllowUpTo(offset);
    if (offset == kEnd) mover_->Pace();
    CHECK(Eventually([&] { return pieces.taken_by_workers > 0 && WorkersAreAsleep(); }));
    const int workers = pieces.taken_by_workers;
    pieces.LetGo();
    return workers;
  }

  void MoveUpTo(size_t offset) {
    while (mover_->Moved() < offset) {
      mover_->AllowUpTo(offset);
      if (!mover_->Help()) std::this_thread::yield();
    }
  }

  Pieces pieces;
  const Time made = Now();

 private:
  Gate gate_;
  Pool pool_{driver, 16, std::nullopt};
  Lease lease_{pool_};
  Workers workers_{6, StartingAffinity()};
  Transfer transfer_ = {.direction = Direction::kDownload,
                        .host = pieces,
                        .driver = driver,
                        .gate = gate_,
                        .pool = pool_,
                        .workers = workers_};
  std::optional<Mover> mover_;
};

TEST_CASE_METHOD(Paced, "Workers join while the link waits for them", "[pace]") {
  const bool paced = GENERATE(true, false);
  Mover& mover = Start({.threads = 1, .paced = paced});
  mover.AllowUpTo(kRing);
  mover.Pace();
  CHECK(WorkerThreads().empty());  // Every copy starts with a backlog.

  MoveUpTo(kRing);
  pieces.held = true;
  mover.AllowUpTo(2 * kRing);
  mover.Pace();
  CHECK(WorkerThreads().size() == (paced ? 2 : 0));
  for (int arrival = 0; arrival < 10; ++arrival) mover.Pace();
  CHECK(WorkerThreads().size() == (paced ? 5 : 0));
  CHECK(Eventually([&] { return pieces.taken_by_workers == (paced ? 5 : 0); }));
  pieces.LetGo();
}

TEST_CASE_METHOD(Paced, "In a ring of two chunks, any backlog keeps the link waiting", "[pace]") {
  const size_t chunk = GENERATE(4, 8) * kMiB;
  Mover& mover = Start({.threads = 1, .chunk = chunk, .paced = true}, 16);
  MoveUpTo(16 * kMiB);
  mover.AllowUpTo(17 * kMiB);
  mover.Pace();
  CHECK(WorkerThreads().size() == (chunk == 8 * kMiB ? 2 : 0));
}

TEST_CASE_METHOD(Paced, "Workers leave while they wait, and return for the tail", "[pace]") {
  Mover& mover = Start({.threads = 5, .paced = true});
  mover.AllowUpTo(kRing);
  REQUIRE(Eventually([&] { return mover.Moved() == kRing && WorkersAreAsleep(); }));
  for (int arrival = 0; arrival < 80; ++arrival) mover.Pace();
  CHECK(Turnout(2 * kRing) == 1);
  MoveUpTo(kEnd - kRing);
  CHECK(Turnout(kEnd) == 4);
}

TEST_CASE_METHOD(Paced, "Workers stay while the threads are mostly at work", "[pace]") {
  constexpr Plan kPlan = {.threads = 3, .paced = true};
  Mover& mover = Start(kPlan);
  pieces.held = true;
  mover.AllowUpTo(3 * kPlan.piece);
  REQUIRE(Eventually([&] { return pieces.taken_by_workers == 2; }));
  {
    // The last piece is ours, and takes longer than all that came before it.
    const std::jthread timer([this] {
      while (pieces.taken_by_caller == 0) std::this_thread::yield();
      std::this_thread::sleep_for(Now() - made + 500ms);
      pieces.LetGo();
    });
    REQUIRE(mover.Help());
  }
  for (int arrival = 0; arrival < 8; ++arrival) mover.Pace();
  REQUIRE(Eventually([&] { return mover.Moved() == 3 * kPlan.piece && WorkersAreAsleep(); }));
  CHECK(Turnout(kRing) == 2);
}

}  // namespace
}  // namespace cmt

// The workers alone, without a driver.

#include <sched.h>

#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "libcmt/workers/workers.h"
#include "test/stress/stress.h"

namespace cmt::stress {
namespace {

constexpr Duration kPatience = 10s;

// Its memory is plain, so that the thread sanitizer holds the board's orderings to their word.
class Ledger final : public Task {
 public:
  explicit Ledger(size_t pieces) : allowed_(pieces), runs_(pieces) {}

  void RunPiece(size_t piece) override {
    Check(piece < allowed_.size() && allowed_[piece] != 0, "piece ", piece, " was not released");
    if (piece % 61 == 0) sched_yield();  // Lets later pieces overtake it.
    ++runs_[piece];
  }

  void Release(Job& job, size_t pieces) {
    for (; released_ < pieces; ++released_) allowed_[released_] = 1;
    job.ReleaseUpTo(released_);
  }

  size_t Finished(Job& job) {
    for (const size_t finished = job.Finished(); seen_ < finished; ++seen_) {
      Check(runs_[seen_] == 1, "piece ", seen_, " counts as finished after ", runs_[seen_],
            " runs");
    }
    return seen_;
  }

  size_t released() const { return released_; }
  const std::vector<int>& runs() const { return runs_; }

 private:
  std::vector<char> allowed_;
  std::vector<int> runs_;
  size_t released_ = 0;
  size_t seen_ = 0;
};

// Ends the job at a random point, at times with pieces still running. A short job names its pieces.
void RunJob(Workers& workers, Ledger& ledger, bool is_short, Random& random) {
  const size_t pieces = ledger.runs().size();
  const size_t end = random.OneIn(3) ? random.Between<size_t>(0, pieces) : pieces;
  const int most = is_short ? std::min(static_cast<int>(pieces), workers.threads()) : kMaxThreads;
  const int threads = random.OneIn(2) ? most : random.Between(1, most);
  Job job(workers, ledger, threads, Job::NewThreads::kAllowed,
          is_short ? std::optional(pieces) : std::nullopt);
  Check(job.ok(), "the board is full");
  while (ledger.Finished(job) < end) {
    ledger.Release(job, std::min(ledger.released() + random.Scaled(1, pieces), pieces));
    if (random.OneIn(16)) job.SetThreads(random.Between(0, kMaxThreads));
    if (random.OneIn(8) || !job.Help()) sched_yield();
  }
}

void RunJobs(Workers& workers, bool is_short, uint64_t seed) {
  Random random(seed);
  const size_t most = is_short ? Handout::kMostPieces : 4 * Posting::kWindow;
  for (int job = 0; job < 60; ++job) {
    Ledger ledger(random.Scaled(1, most));
    BeginStep(Text("a job of ", ledger.runs().size(), " pieces"));
    RunJob(workers, ledger, is_short, random);
    const std::vector<int> at_the_end = ledger.runs();
    Check(std::ranges::max(at_the_end) <= 1, "a piece ran twice");
    sched_yield();
    Check(ledger.runs() == at_the_end, "a piece ran after its job had ended");
  }
}

void FillTheBoard() {
  BeginStep("filling the board");
  Workers workers(4, {});
  Ledger ledger(1);
  std::vector<std::unique_ptr<Job>> jobs;
  do {
    Check(jobs.size() < 1000, "the board is never full");
    jobs.push_back(std::make_unique<Job>(workers, ledger, 2));
  } while (jobs.back()->ok());
  jobs.front().reset();
  Job job(workers, ledger, 2);
  Check(job.ok(), "a job that ended made no room");
  ledger.Release(job, 1);
  job.RunAll(1);
  Check(ledger.Finished(job) == 1, "a job on a full board did not finish");
}

// Chance would seldom put a wake-up between a worker's last look and its sleep.
void WakeJustAfterTheLastLook() {
  BeginStep("a wake-up just after the last look for work");
  Parking parking;
  const auto has_work = [&] {
    parking.Wake(1);
    return false;
  };
  auto sleeper = std::async(std::launch::async, [&] { parking.ParkUnless(1, has_work); });
  Check(sleeper.wait_for(kPatience) == std::future_status::ready, "the wake-up was lost");
}

// Most pauses end just as a worker gives up spinning and parks.
Duration Pause(Random& random) {
  const Duration::rep spin = Workers::kSpin.count();
  return Duration(random.OneIn(4) ? random.Between<Duration::rep>(0, 2 * spin)
                                  : random.Between(spin - spin / 200, spin + spin / 100));
}

void LeavePiecesToWorkers(Workers& workers, Random& random) {
  Ledger ledger(random.Between<size_t>(1, 40));
  Job job(workers, ledger, random.Between(2, workers.threads()));
  while (ledger.released() < ledger.runs().size()) {
    BeginStep("a job whose owner never helps");
    const Time due = Now() + Pause(random);
    while (Now() < due) {
      if (due - Now() > 10us) sched_yield();
    }
    ledger.Release(job, ledger.released() + 1);
    while (ledger.Finished(job) < ledger.released()) {
      Check(Now() - due < kPatience, "no worker came: a wake-up was lost");
      sched_yield();
    }
  }
}

}  // namespace

void StressJobs(uint64_t seed) {
  FillTheBoard();
  Random random(seed);
  for (const bool is_short : {false, true}) {
    for (const Time start = Now(); Now() - start < 1s;) {
      Workers workers(random.Between(1, kMaxThreads), {});
      std::vector<std::jthread> owners(random.Between(1, 8));
      for (auto& owner : owners)
        owner = std::jthread(RunJobs, std::ref(workers), is_short, random.Next());
    }
  }
}

void StressWakeUps(uint64_t seed) {
  WakeJustAfterTheLastLook();
  Random random(seed);
  // With one worker, no other can make up for a wake-up that it missed.
  for (const int threads : {2, 2, 4}) {
    Workers workers(threads, {});
    for (const Time start = Now(); Now() - start < 700ms;) LeavePiecesToWorkers(workers, random);
  }
}

}  // namespace cmt::stress

#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <optional>

#include "libcmt/base/clock.h"
#include "libcmt/base/immovable.h"
#include "libcmt/base/plan.h"
#include "libcmt/host/cpu_set.h"
#include "libcmt/workers/board.h"
#include "libcmt/workers/forecast.h"
#include "libcmt/workers/handout.h"
#include "libcmt/workers/parking.h"

namespace cmt {

// Threads that run the pieces of whichever jobs are open. They start when they are first wanted.
// A job's owner runs pieces too, so every job gets done even if no worker ever comes.
class Workers : Immovable {
 public:
  // Long enough to bridge the gap between two chunks, or two copies in a loop. Waking costs 50 µs.
  static constexpr Duration kSpin = 200us;

  // Owners and workers together keep to `threads` at a time. Workers run on `cpus`.
  Workers(int threads, const CpuSet& cpus);
  ~Workers();

  int threads() const { return threads_; }

  // For jobs that may not start threads themselves. `threads` includes the owner.
  void StartAhead(int threads) { Start(FirstBits(threads - 1)); }

  // For a job that is likely to come within kSpin. `threads` includes the owner.
  void WakeAhead(int threads) { parking_.Wake(static_cast<uint32_t>(FirstBits(threads - 1))); }

  // For those that are awake.
  Forecast& forecast() { return forecast_; }

  // Moves the workers to those of their CPUs that are in `cpus`, or with null, frees them again.
  // It is a hint, which the last caller decides. `cpus` must outlive the workers.
  void Prefer(const CpuSet* cpus) {
    if (preferred_.load(std::memory_order_relaxed) != cpus) preferred_ = cpus;
  }

 private:
  friend class Job;

  struct Worker {
    Workers* all = nullptr;
    int index = 0;
    std::optional<pthread_t> thread;
    const CpuSet* placed = nullptr;  // Only the worker itself uses this.
  };

  // The workers that the open jobs want: always those with the lowest numbers.
  uint32_t Wanted() const;
  Handout* OpenHandout(Task& task, int threads, size_t pieces);
  void Start(Bits workers);
  void WakeWanted() { parking_.Wake(Wanted()); }
  void Work(int index);
  void WorkUntilIdle(int index);
  void MoveIfAsked(Worker& worker);

  const int threads_;
  const CpuSet cpus_;
  std::array<Worker, kMaxThreads - 1> workers_;
  AtomicBits unstarted_;
  std::atomic<Time> start_again_at_{};
  std::atomic<const CpuSet*> preferred_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLine) std::atomic<int> demand_ = 0;
  std::atomic<int> second_jobs_ = 0;  // Open jobs that bring no owner of their own.
  Parking parking_;
  Board board_;
  Handout handout_;
  Forecast forecast_;
};

// A task being run by the calling thread and the workers. Only that thread may use the job.
class Job : Immovable {
 public:
  // With no new threads, a job is safe in a signal handler.
  enum class NewThreads : uint8_t { kAllowed, kForbidden };

  // `threads` includes the caller. A short job may name its `pieces`, no fewer than its threads,
  // and is then quicker to hand out. It keeps its threads, even if a later job takes them over the
  // budget, and takes no second job.
  Job(Workers& workers, Task& task, int threads, NewThreads new_threads = NewThreads::kAllowed,
      std::optional<size_t> pieces = std::nullopt);

  // A second job for the threads of `first`, which serve the two in turn.
  Job(const Job& first, Task& task);

  // Stops new claims, and waits for the pieces that have been claimed.
  ~Job();

  // False if too many jobs are open. Then nothing else may be called.
  bool ok() const { return handout_ != nullptr || posting_ != nullptr; }

  int threads() const { return helpers_ + 1; }
  void SetThreads(int threads);

  // Lets pieces before this one be run. Call it again as pieces finish: it may hold some back.
  void ReleaseUpTo(size_t piece);

  // Runs a piece on the calling thread, if one is to be had.
  bool Help() { return handout_ ? handout_->RunOne() : posting_->RunOne(); }

  // How many pieces are done, from the first on without a gap.
  size_t Finished() { return handout_ ? handout_->Finished() : posting_->Finished(); }

  // How many have been begun, at least.
  size_t Begun() { return handout_ ? handout_->Finished() : posting_->Claimed(); }

  // All of the above, for pieces that need not wait for anything.
  void RunAll(size_t pieces);

 private:
  void Muster();

  Workers& workers_;
  Handout* const handout_ = nullptr;  // An open job has one of these two.
  Posting* const posting_;
  const bool may_start_;
  const bool second_ = false;
  int helpers_ = 0;
};

// Runs a task that knows its Pieces() as one job. False if too many jobs are open.
template <typename Work>
bool RunAll(Workers& workers, Work work, Job::NewThreads new_threads) {
  Job job(workers, work, kUsualThreads, new_threads);
  if (job.ok()) job.RunAll(work.Pieces());
  return job.ok();
}

}  // namespace cmt

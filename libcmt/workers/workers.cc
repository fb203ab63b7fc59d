#include "libcmt/workers/workers.h"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "libcmt/base/clock.h"
#include "libcmt/base/log.h"
#include "libcmt/host/threads.h"
#include "libcmt/kernels/prefetch.h"

namespace cmt {
namespace {

// A worker that loses its CPU in mid-piece stalls the copy for a whole time slice. So it offers
// the CPU between pieces, well before the scheduler would take it, and often while it is idle.
constexpr Duration kYieldWhenBusy = 400us;
constexpr Duration kYieldWhenIdle = 20us;

template <typename Pieces>
void Settle(Pieces& pieces) {
  pieces.Withdraw();
  while (!pieces.IsSettled()) std::this_thread::sleep_for(10us);
}

}  // namespace

Workers::Workers(int threads, const CpuSet& cpus)
    : threads_(std::clamp(threads, 1, kMaxThreads)),
      cpus_(cpus),
      unstarted_(FirstBits(threads_ - 1)) {}

Workers::~Workers() {
  stopping_ = true;
  parking_.Wake(~0U);
  for (const Worker& worker : workers_) {
    if (worker.thread) pthread_join(*worker.thread, nullptr);
  }
}

uint32_t Workers::Wanted() const {
  const int open = board_.OpenJobs();
  const int owners = open - second_jobs_.load();
  const int count = std::min(demand_.load(), threads_ - owners);
  return static_cast<uint32_t>(FirstBits(std::clamp(count, 0, threads_ - 1)));
}

// Beside a job on the board, the workers are busy, and only the board shares them out.
Handout* Workers::OpenHandout(Task& task, int threads, size_t pieces) {
  if (threads > threads_ || pieces > Handout::kMostPieces || board_.OpenJobs() > 0) return nullptr;
  return handout_.Open(task, threads, pieces) ? &handout_ : nullptr;
}

void Workers::Start(Bits workers) {
  if ((unstarted_.Peek() & workers) == 0 || Now() < start_again_at_.load()) return;
  ForEachBit(unstarted_.TakeAnyOf(workers), [&](int index) {
    Worker& worker = workers_[index] = {this, index};
    const auto run = [](void* argument) -> void* {
      const auto* self = static_cast<const Worker*>(argument);
      self->all->Work(self->index);
      return nullptr;
    };
    worker.thread = StartThread("cmt-worker", cpus_, run, &worker);
    if (worker.thread) return;
    Log(LogLevel::kInfo, "cannot start worker {}: going on without it for now", index);
    start_again_at_ = Now() + 1s;
    unstarted_.Put(Bit(index));
  });
}

void Workers::Work(int index) {
  const auto self = static_cast<uint32_t>(Bit(index));
  while (!stopping_) {
    WorkUntilIdle(index);
    parking_.ParkUnless(self, [&] {
      return stopping_ || handout_.HasPieceFor(index) ||
             ((Wanted() & self) != 0 && board_.HasUnclaimed());
    });
  }
}

void Workers::WorkUntilIdle(int index) {
  int job = index;
  Forecast::Word heard = forecast_.Latest();
  Time worked = Now();
  Time yielded = worked;
  for (Time now = worked; now - worked < kSpin;) {
    if (const Forecast::Word latest = forecast_.Latest(); std::exchange(heard, latest) != latest) {
      PrefetchSource(latest.PartFor(index));
    }
    const bool busy =
        handout_.RunOwn(index) || ((Wanted() & Bit(index)) != 0 && board_.RunOne(job));
    now = Now();
    if (busy) {
      worked = now;
    } else {
      __builtin_ia32_pause();
    }
    if (now - yielded > (busy ? kYieldWhenBusy : kYieldWhenIdle)) {
      MoveIfAsked(workers_[index]);
      sched_yield();
      yielded = Now();
    }
  }
}

void Workers::MoveIfAsked(Worker& worker) {
  const CpuSet* const preferred = preferred_;
  if (std::exchange(worker.placed, preferred) == preferred) return;
  const CpuSet near = preferred != nullptr ? *preferred & cpus_ : cpus_;
  sched_setaffinity(0, sizeof(CpuSet), AsMask(near.count() >= 2 ? near : cpus_));
}

Job::Job(Workers& workers, Task& task, int threads, NewThreads new_threads,
         std::optional<size_t> pieces)
    : workers_(workers),
      handout_(pieces ? workers.OpenHandout(task, threads, *pieces) : nullptr),
      posting_(handout_ ? nullptr : workers.board_.Open(task)),
      may_start_(new_threads == NewThreads::kAllowed) {
  if (posting_) SetThreads(threads);
  if (!handout_) return;
  helpers_ = threads - 1;
  if (may_start_) workers_.StartAhead(threads);
  workers_.WakeAhead(threads);
}

Job::Job(const Job& first, Task& task)
    : workers_(first.workers_),
      posting_(workers_.board_.Open(task)),
      may_start_(first.may_start_),
      second_(true) {
  if (!ok()) return;
  ++workers_.second_jobs_;
  Muster();  // For a moment, it counted as an owner.
}

Job::~Job() {
  if (handout_) {
    Settle(*handout_);
    handout_->Close();
  }
  if (!posting_) return;
  Settle(*posting_);
  if (helpers_ > 0) workers_.demand_ -= helpers_;
  if (second_) --workers_.second_jobs_;
  workers_.board_.Close(*posting_);
  Muster();  // The other jobs may have our CPU now.
}

void Job::SetThreads(int threads) {
  const int more = std::clamp(threads, 1, workers_.threads()) - 1 - helpers_;
  if (more == 0 || handout_) return;
  helpers_ += more;
  workers_.demand_ += more;
  if (more > 0) Muster();
}

void Job::Muster() {
  if (may_start_) workers_.Start(workers_.Wanted());
  workers_.WakeWanted();
}

void Job::ReleaseUpTo(size_t piece) {
  if (handout_) {
    if (handout_->ReleaseUpTo(piece)) workers_.WakeAhead(threads());
  } else if (posting_->ReleaseUpTo(piece)) {
    workers_.WakeWanted();
  }
}

void Job::RunAll(size_t pieces) {
  while (Finished() < pieces) {
    ReleaseUpTo(pieces);
    if (!Help()) sched_yield();
  }
}

}  // namespace cmt

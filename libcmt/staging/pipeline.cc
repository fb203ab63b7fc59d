#include "libcmt/staging/pipeline.h"

#include <algorithm>
#include <utility>

namespace cmt {
namespace {

// Longer than a worker takes over a piece of resident memory.
constexpr Duration kStall = 200us;

constexpr int kFewestSlots = Pool::kFewestSlots;
static_assert(kFewestSlots * kSlotBytes >= kAsyncWindow, "a small async upload must never wait");

// A ring outgrows the pool by only a part, or by what its own copy pays for, and leaves the rest to
// later copies.
int AffordableSlots(const Transfer& transfer) {
  const size_t more = std::max<size_t>(Pool::kSlotsInPart, transfer.Bytes() / Pool::kPriceOfSlot);
  return static_cast<int>(transfer.pool.PinnedBytes() / kSlotBytes + more);
}

}  // namespace

Pipeline::Pipeline(const Transfer& transfer)
    : transfer_(transfer),
      affordable_slots_(AffordableSlots(transfer)),
      lease_(transfer.pool),
      link_({transfer.driver, transfer.direction, transfer.device, transfer.stream,
             transfer.Order(), transfer.trace},
            lease_),
      waiter_(transfer.context_flags) {}

void Pipeline::LookAtEarlierWork() {
  transfer_.pool.Reclaim();
  marked_ = NeedsMark();
  if (!marked_) return;
  link_.MarkStream();
  Poll();
}

// A mark costs a microsecond, and a copy's first chunk tells as much, only later.
bool Pipeline::NeedsMark() const {
  if (transfer_.IsTinyDownload()) return !transfer_.pool.WasPrompt(transfer_.Bytes());
  if (!transfer_.IsSmallAsyncUpload()) return true;
  // These wait for nothing. A mark lets them use an idle link early, or be read back.
  return !transfer_.pool.IsDraining() && (!transfer_.IsTinyUpload() || transfer_.verified);
}

bool Pipeline::TakeSlots(size_t bytes) {
  if (!Passes(link_.failure())) return false;
  const int enough = static_cast<int>(std::min<size_t>(DivideUp(bytes, kSlotBytes), kMaxSlots));
  const int most =
      std::min({enough, affordable_slots_, std::max(transfer_.plan.slots, kFewestSlots)});
  const bool first = lease_.RingBytes() == 0;
  const bool warm = transfer_.IsTinyUpload() || Demotes(transfer_.plan.loop, transfer_.direction);
  const auto slots = warm ? Pool::Slots::kWarm : Pool::Slots::kCold;
  if (!lease_.Grow(std::min(enough, kFewestSlots), most, slots)) return Passes(Reason::kBusy);
  if (first) start_ = Now();
  return true;
}

bool Pipeline::WaitForEarlierWork() {
  return WaitUntil([&] { return link_.StreamReached(); });
}

bool Pipeline::WaitForOnlyChunk(Mover& mover) {
  const Time start = start_;
  const Time due = Now() + PromptTime(transfer_.Bytes());
  const bool arrived = WaitUntil([&] {
    if (link_.OnTheirWay() == 0) return true;
    mover.Watch();
    return false;
  });
  const Duration late = std::max(Now() - due, Duration::zero());
  transfer_.pool.NotePrompt(transfer_.Bytes(), late == Duration::zero());
  if (!marked_) start_ = start + late;
  return arrived;
}

bool Pipeline::WaitUntilArrived(size_t offset) {
  return WaitUntil([&] { return link_.arrived() >= offset; });
}

bool Pipeline::Turn(Mover& mover) {
  if (mover.Help()) {
    waiter_.NoteProgress();
  } else {
    Pause(mover.IsBehind());
  }
  if (Poll()) mover.Pace();
  return Check(mover);
}

void Pipeline::NoteEndOf(Mover& mover) {
  if (mover.failure() == Reason::kBusy) return;
  outcome_.thread_rate = mover.ThreadRate();
  const double forgone = Seconds(std::exchange(stalled_, {})) * outcome_.thread_rate;
  outcome_.callers_share +=
      (static_cast<double>(mover.HelpedBytes()) + forgone) / static_cast<double>(transfer_.Bytes());
  outcome_.done = mover.Moved();
}

Outcome Pipeline::Finish() {
  if (transfer_.direction == Direction::kUpload) outcome_.done = link_.arrived();
  if (Passes(link_.failure())) transfer_.pool.NoteStaged(transfer_.Bytes());
  outcome_.stream_reached = link_.StreamReached();
  outcome_.backed_up = transfer_.pool.IsBackedUp();
  outcome_.moving = Now() - start_;
  return outcome_;
}

template <typename Done>
bool Pipeline::WaitUntil(const Done& done) {
  while (Passes(link_.failure()) && !done()) {
    if (!Poll()) Pause(false);
  }
  return !outcome_.failure;
}

bool Pipeline::Poll() {
  const bool reached = link_.StreamReached();
  if (!link_.Poll()) return false;
  if (!reached && !transfer_.IsSmallAsyncUpload()) start_ = Now();  // Those never wait.
  waiter_.NoteProgress();
  return true;
}

void Pipeline::Pause(bool for_workers) {
  const Time start = Now();
  const Duration waited = waiter_.Pause(for_workers);
  // The pause itself is long if it gave our own CPU away.
  const Duration paused = Now() - start;
  if (for_workers && waited + paused > kStall) stalled_ += paused;
  if (transfer_.gate.MustGiveWay(waited)) Passes(Reason::kTeardown);
}

// Keeps the first failure.
bool Pipeline::Passes(std::optional<Reason> failure) {
  if (!outcome_.failure) outcome_.failure = failure;
  return !outcome_.failure;
}

}  // namespace cmt

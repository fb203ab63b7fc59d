#include "libcmt/staging/mover.h"

#include <algorithm>
#include <bit>

namespace cmt {
namespace {

// Keeping up with the link is not enough: a DMA is slower into slots that are drained late. So a
// worker leaves only if, over this many chunks, the threads had work for less than this share.
constexpr int kChunksInSpell = 8;
constexpr double kIdleShare = 0.4;

// A download's faults are most of its work, and cannot start too early. An upload's are taken only
// this far ahead of its ring, so that most threads go on feeding the link.
constexpr size_t kUploadScoutsLead = 16 * kMiB;

// A ring that is to be reused must hold several chunks, and several pieces. Two will do of the
// largest chunk there can be, which gives the workers long enough to move the other. A lap that
// is still short cuts chunks at its end.
size_t FitToRing(size_t bytes, const Lease& lease, size_t end) {
  constexpr size_t kPart = Pool::kSlotsInPart * kSlotBytes;
  const size_t ring = lease.RingBytes();
  if (end <= ring) return bytes;
  return std::min(bytes, ring >= 2 * kPart ? kPart : std::bit_floor(ring / 3));
}

}  // namespace

Mover::Mover(const Transfer& transfer, const Lease& lease, size_t begin, size_t end)
    : host_(transfer.host),
      trace_(transfer.trace),
      lease_(lease),
      begin_(begin),
      end_(end),
      piece_(FitToRing(transfer.plan.piece, lease, end)),
      order_(transfer.Order()),
      transfer_(transfer),
      largest_chunk_(FitToRing(transfer.plan.chunk, lease, end)),
      allowed_(begin),
      moved_(begin),
      job_(transfer.workers, *this,
           static_cast<int>(std::min<size_t>(transfer.plan.threads, Pieces())),
           Job::NewThreads::kAllowed, SuitsHandout() ? std::optional(Pieces()) : std::nullopt) {
  const std::optional<Faults> faults = FaultsToScout();
  if (faults && !scout_.emplace(job_, *faults).ok()) scout_.reset();
}

std::optional<Faults> Mover::FaultsToScout() {
  if (const auto source = host_.PrepareSource(begin_, end_ - begin_)) {
    return Faults(*source, Faults::By::kReadAdvice);
  }
  const Range* const destination = host_.UntouchedDestination();
  if (destination == nullptr || transfer_.plan.woven) return std::nullopt;
  return Faults::Before(*destination, job_.threads());
}

// A long job must share the workers with those that come after it, and a scout is a second job.
bool Mover::SuitsHandout() const {
  static_assert(kSlotBytes < kHugePage, "a source of one slot gets no scout");
  return end_ <= kSlotBytes && host_.UntouchedDestination() == nullptr;
}

void Mover::AllowUpTo(size_t offset) {
  // Until a download's bytes have arrived, earlier work may yet be preparing their destination.
  if (scout_ && offset > begin_) offset = ScoutUpTo(offset);
  const size_t pieces = offset >= end_ ? Pieces() : (offset - begin_) / piece_;
  allowed_ = OffsetOf(pieces);
  job_.ReleaseUpTo(pieces);
}

// Gives how far towards `offset` the faults have been taken.
size_t Mover::ScoutUpTo(size_t offset) {
  const size_t goal = transfer_.direction == Direction::kUpload ? offset + kUploadScoutsLead : end_;
  const size_t ready = begin_ + scout_->Advance(goal - begin_);
  waits_for_scout_ = ready < std::min(offset, end_);
  if (ready == end_) {
    scouting_ = scout_->Effort();
    scout_.reset();
  }
  return std::min(offset, ready);
}

void Mover::StandBy() {
  standing_by_ = static_cast<uint8_t>(job_.threads());
  cue_.Hold();
  AllowUpTo(end_);
  Expect(0);
  own_piece_ = Tripwire(lease_.SpanAt(begin_, OffsetOf(1) - begin_));
}

bool Mover::Watch() {
  if (!own_piece_.IsTripped()) return false;
  const Time start = Now();
  own_piece_.Fetch();
  helping_ += Now() - start;  // It is part of moving the piece.
  return true;
}

// The job leaves the last of the first round to the calling thread. If that stands by, it needs the
// piece that arrives first: by the time of the last, it is busy with the chunk's event.
size_t Mover::PieceAt(size_t turn) const {
  return turn < standing_by_ ? (turn + 1) % standing_by_ : turn;
}

size_t Mover::Moved() {
  if (!cue_.IsGiven()) return moved_;  // A piece that was called off is finished too.
  const size_t turns = job_.Finished();
  if (turns < standing_by_) return moved_;  // The first piece is not among them.
  // A piece that failed is finished too, and its bytes must go nowhere.
  if (!failed_.load(std::memory_order_relaxed)) moved_ = OffsetOf(turns);
  return moved_;
}

bool Mover::Help() {
  const Time start = Now();
  if (!job_.Help()) return scout_ && scout_->Help();
  helping_ += Now() - start;
  ++pieces_helped_;
  return true;
}

double Mover::ThreadRate() const {
  if (pieces_helped_ == 0) return 0;
  return 1 / (Seconds(helping_) / static_cast<double>(HelpedBytes()) +
              Seconds(scouting_) / static_cast<double>(end_ - begin_));
}

void Mover::Pace() {
  if (!transfer_.plan.paced) return;
  const size_t ring = lease_.RingBytes();
  const size_t backlog = allowed_ - Moved();
  const bool in_tail = end_ - moved_ <= ring;
  if (in_tail) return job_.SetThreads(std::max(job_.threads(), transfer_.plan.threads));

  // A ring of two chunks has nothing to spare.
  const size_t spare = std::min(largest_chunk_, ring - 2 * largest_chunk_);
  if (backlog > spare && moved_ >= ring) {
    fewest_threads_ = job_.threads() + 1;
    job_.SetThreads(job_.threads() + 2);
    spell_ = {.helping_before = helping_};
  } else if (++spell_.chunks == kChunksInSpell) {
    // The time spent on a scout's pieces is not in helping_.
    const bool idle =
        !scout_ && helping_ - spell_.helping_before < kIdleShare * (Now() - spell_.began);
    if (idle && job_.threads() > fewest_threads_) job_.SetThreads(job_.threads() - 1);
    spell_ = {.helping_before = helping_};
  }
}

std::optional<Reason> Mover::failure() const {
  if (!job_.ok()) return Reason::kBusy;
  if (failed_.load(std::memory_order_relaxed)) return Reason::kError;
  return std::nullopt;
}

void Mover::Expect(size_t piece) {
  host_.Expect(order_.Place(OffsetOf(piece)), OffsetOf(piece + 1) - OffsetOf(piece));
}

void Mover::RunPiece(size_t turn) {
  const size_t piece = PieceAt(turn);
  const size_t end = OffsetOf(piece + 1);
  size_t offset = OffsetOf(piece);
  __builtin_prefetch(&host_);  // Its cache miss overlaps the lease's, and both precede the cue.
  std::span<std::byte> slot = lease_.SpanAt(offset, end - offset);
  if (cue_.IsHeld()) Expect(piece);
  const auto watch = [wire = Tripwire(slot)]() mutable {
    if (wire.IsTripped()) wire.Fetch();
  };
  if (!cue_.Await(watch)) return;
  const TracedPiece traced(trace_, offset, end - offset);
  host_.Prepare(order_.Place(offset), end - offset);
  while (host_.Move(order_.Place(offset), slot)) {
    offset += slot.size();
    if (offset == end) return;
    slot = lease_.SpanAt(offset, end - offset);
  }
  failed_.store(true, std::memory_order_relaxed);  // Finishing the piece publishes it.
}

}  // namespace cmt

#pragma once

#include <atomic>
#include <optional>

#include "libcmt/staging/cue.h"
#include "libcmt/staging/lease.h"
#include "libcmt/staging/scout.h"
#include "libcmt/staging/transfer.h"
#include "libcmt/staging/tripwire.h"

namespace cmt {

// The CPU's half of a copy: moves bytes [begin, end) between the host side and the lease's ring,
// a piece at a time, on the workers and the calling thread. Nothing is touched once it is gone.
class alignas(kLinePair) Mover final : Task, Immovable {
 public:
  Mover(const Transfer& transfer, const Lease& lease, size_t begin, size_t end);

  // Lets the bytes before `offset` be moved.
  void AllowUpTo(size_t offset);

  // Instead, for a download whose bytes all arrive at once. While they are on their way, each
  // thread takes a piece, fetches its destination and then its bytes, and waits for Go().
  void StandBy();

  // For the calling thread meanwhile. True if its piece has just come, and it has fetched that.
  bool Watch();

  // False if that came too late for a thread. Then nothing is moved, and this mover is spent.
  bool Go() { return cue_.Give(); }

  // All bytes before this have been moved.
  size_t Moved();

  // All bytes before this have been moved, or are being moved.
  size_t Begun() { return OffsetOf(job_.Begun()); }

  // Moves a piece on the calling thread, if one is to be had.
  bool Help();

  // Whether the workers have anything to do, as of the last call to Moved().
  bool IsBehind() const { return allowed_ > moved_ || waits_for_scout_; }

  // Call it when a chunk arrives. Workers join while the link waits for them, and leave while they
  // mostly wait for the link.
  void Pace();

  // The largest chunk that leaves room in the ring for both halves to work at once.
  size_t largest_chunk() const { return largest_chunk_; }

  std::optional<Reason> failure() const;

  // What the calling thread has moved, and the rate that it would reach alone, or 0.
  size_t HelpedBytes() const { return (end_ - begin_) * pieces_helped_ / Pieces(); }
  double ThreadRate() const;

 private:
  // The time over which Pace judges how busy the threads are. The calling thread stands for all.
  struct Spell {
    Duration helping_before{};
    Time began = Now();
    int chunks = 0;
  };

  void RunPiece(size_t turn) override;
  size_t PieceAt(size_t turn) const;
  size_t Pieces() const { return DivideUp(end_ - begin_, piece_); }
  bool SuitsHandout() const;
  std::optional<Faults> FaultsToScout();
  size_t ScoutUpTo(size_t offset);
  void Expect(size_t piece);
  size_t OffsetOf(size_t piece) const { return std::min(begin_ + piece * piece_, end_); }

  // Workers read these. Each pointer that they follow from here costs them a cache miss.
  HostSide& host_;
  Trace* const trace_;
  const Lease& lease_;
  const size_t begin_;
  const size_t end_;
  const size_t piece_;
  const Weave order_;
  std::atomic<bool> failed_ = false;
  Cue cue_;
  uint8_t standing_by_ = 0;  // Threads.

  alignas(kLinePair) const Transfer& transfer_;
  const size_t largest_chunk_;
  size_t allowed_;
  size_t moved_;
  Tripwire own_piece_;
  Spell spell_;
  int fewest_threads_ = 2;  // More than have ever kept the link waiting.
  size_t pieces_helped_ = 0;
  Duration helping_{};
  Duration scouting_{};
  bool waits_for_scout_ = false;

  // Last, so that their ends wait for the workers before the rest is gone.
  Job job_;
  std::optional<Scout> scout_;
};

}  // namespace cmt

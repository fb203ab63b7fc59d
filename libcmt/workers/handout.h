#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcmt/base/units.h"
#include "libcmt/workers/task.h"

namespace cmt {

// Stands in for a Posting, for one job at a time that has few pieces. They are dealt in rounds, one
// to each thread, and the last of a round is the owner's.
//
// The owner writes one cache line, which all workers watch: each further line would take it 0.14 µs
// to win from its reader. Each piece is claimed in a line of its own, so workers fight only
// over leftovers. After its own piece of a round, the owner runs any other that is still unclaimed,
// so it depends on no worker coming, and needs no fence before it wakes them.
class Handout {
 public:
  static constexpr size_t kMostPieces = 64;

  // For the owner, as in a Posting. There must be no more threads than pieces.
  bool Open(Task& task, size_t threads, size_t pieces);  // False if another job has the handout.
  bool ReleaseUpTo(size_t pieces);
  size_t Finished();
  bool RunOne();
  void Withdraw();
  bool IsSettled() { return Finished() == released_; }
  void Close() { open_.store(false, std::memory_order_release); }

  // For worker number `worker`. After each of its own pieces, it runs the next of that round for as
  // long as their threads have not come. Last, it takes what slower threads have left.
  bool RunOwn(int worker);
  bool HasPieceFor(int worker) const;  // In the first round.

 private:
  // Jobs are numbered from 1. So a worker that has slept through the end of one can claim nothing:
  // by then, each of its pieces bears that number or a later one.
  struct Offer {
    uint64_t job : 48;
    uint64_t threads : 8;
    uint64_t pieces : 8;  // Those that are released, but never the last.

    bool Includes(int worker) const { return worker + 1 < threads && worker < pieces; }
  };

  // The last jobs in which the piece of this number was claimed, and finished.
  struct alignas(kLinePair) Stamps {
    std::atomic<uint64_t> claimed = 0;
    std::atomic<uint64_t> finished = 0;
  };

  bool RunRounds(Task* task, Offer offer, int worker);
  void RunLeftovers(Task* task, Offer offer);
  bool Claim(uint64_t job, size_t piece);
  bool Run(Task* task, uint64_t job, size_t piece);

  std::atomic<bool> open_ = false;
  Task* task_ = nullptr;
  uint64_t job_ = 0;
  size_t threads_ = 0;
  size_t pieces_ = 0;
  size_t released_ = 0;
  size_t seen_finished_ = 0;

  alignas(kLinePair) std::atomic<Offer> offer_{};
  std::atomic<Task*> offered_task_ = nullptr;
  static_assert(std::atomic<Offer>::is_always_lock_free);

  std::array<Stamps, kMostPieces> stamps_;
};

}  // namespace cmt

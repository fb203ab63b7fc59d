#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "libcmt/base/plan.h"
#include "libcmt/workers/task.h"

namespace cmt {

// Stands in for a Posting, for one job at a time that has a piece for each thread and no more.
//
// Each worker finds its piece in a cache line of its own, which is quicker than lines that all of
// them watch and fight over. The owner runs the last piece, and then any other that is still lying
// there, so it depends on no worker coming, and needs no fence before it wakes them.
class Handout {
 public:
  // For the owner, as in a Posting.
  bool Open(Task& task, size_t pieces);  // False if another job has the handout.
  bool ReleaseUpTo(size_t pieces);
  size_t Finished();
  bool RunOne();
  void Withdraw();
  bool IsSettled() { return Finished() == released_; }
  void Close() { open_.store(false, std::memory_order_release); }

  // For worker number `worker`. After its own piece, it runs the next for as long as their workers
  // have not come.
  bool RunOwn(int worker);
  bool HasPieceFor(int worker) const { return trays_[worker].task.load() != nullptr; }

 private:
  struct alignas(kLinePair) Tray {
    Task* Claim();
    bool Run();

    std::atomic<Task*> task = nullptr;  // Set while the piece is to be had.
    std::atomic<bool> finished = false;
    size_t piece = 0;
  };

  // No worker watches the last tray.
  Tray& TrayOf(size_t piece) { return piece + 1 == pieces_ ? trays_.back() : trays_[piece]; }

  std::atomic<bool> open_ = false;
  Task* task_ = nullptr;
  size_t pieces_ = 0;
  size_t released_ = 0;
  size_t seen_finished_ = 0;
  std::array<Tray, kMaxThreads> trays_;
};

}  // namespace cmt

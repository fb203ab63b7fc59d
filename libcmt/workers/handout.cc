#include "libcmt/workers/handout.h"

#include <algorithm>

namespace cmt {

bool Handout::Open(Task& task, size_t pieces) {
  if (open_.exchange(true, std::memory_order_acquire)) return false;
  task_ = &task;
  pieces_ = pieces;
  released_ = seen_finished_ = 0;
  return true;
}

bool Handout::ReleaseUpTo(size_t pieces) {
  const size_t before = released_;
  for (; released_ < std::min(pieces, pieces_); ++released_) {
    Tray& tray = TrayOf(released_);
    tray.piece = released_;
    tray.finished.store(false, std::memory_order_relaxed);
    tray.task.store(task_, std::memory_order_release);  // Pairs with Claim().
  }
  return released_ > before;
}

size_t Handout::Finished() {
  // Acquire: the owner must see the bytes of a piece that it counts.
  while (seen_finished_ < released_ &&
         TrayOf(seen_finished_).finished.load(std::memory_order_acquire)) {
    ++seen_finished_;
  }
  return seen_finished_;
}

bool Handout::RunOne() {
  for (size_t piece = released_; piece-- > seen_finished_;) {
    if (TrayOf(piece).Run()) return true;
  }
  return false;
}

bool Handout::RunOwn(int worker) {
  int tray = worker;
  while (tray < kMaxThreads && trays_[tray].Run()) ++tray;
  return tray > worker;
}

void Handout::Withdraw() {
  for (size_t piece = seen_finished_; piece < released_; ++piece) {
    Tray& tray = TrayOf(piece);
    if (tray.Claim() != nullptr) tray.finished.store(true, std::memory_order_relaxed);
  }
}

// A worker that sleeps between the two steps gets nothing, or a true piece of a later job.
Task* Handout::Tray::Claim() {
  const Task* const seen = task.load(std::memory_order_relaxed);
  if (seen == nullptr) return nullptr;
  __builtin_prefetch(seen);  // It comes during the exchange.
  return task.exchange(nullptr, std::memory_order_acquire);
}

bool Handout::Tray::Run() {
  Task* const claimed = Claim();
  if (claimed == nullptr) return false;
  claimed->RunPiece(piece);
  finished.store(true, std::memory_order_release);  // After this, the task may be gone.
  return true;
}

}  // namespace cmt

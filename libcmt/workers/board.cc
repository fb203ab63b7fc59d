#include "libcmt/workers/board.h"

#include <algorithm>

namespace cmt {

void Posting::Open(Task& task) {
  // Nobody reads these now: the last job's pieces are all finished, and none of ours is released.
  task_ = &task;
  first_ = seen_finished_;
}

bool Posting::ReleaseUpTo(size_t pieces) {
  const uint64_t limit = std::min(first_ + pieces, seen_finished_ + kWindow);
  if (limit <= released_.load(std::memory_order_relaxed)) return false;
  // Sequentially consistent: a worker that parks must see this, or we must see that it has parked.
  released_.store(limit);
  return true;
}

size_t Posting::Finished() {
  // Acquire: the owner must see the bytes of a piece that it counts.
  while (finished_[seen_finished_ % kWindow].load(std::memory_order_acquire) ==
         static_cast<uint32_t>(seen_finished_ + 1)) {
    ++seen_finished_;
  }
  return seen_finished_ - first_;
}

void Posting::Withdraw() {
  if (IsSettled()) return;  // That spares us the line that workers fight over.
  const uint64_t released = released_.load(std::memory_order_relaxed);
  for (uint64_t ticket = claimed_.exchange(released); ticket < released; ++ticket) {
    MarkFinished(ticket);
  }
}

bool Posting::RunOne() {
  // Acquire: we must see the task, and all that the owner did before it released our piece.
  const uint64_t released = released_.load(std::memory_order_acquire);
  uint64_t ticket = claimed_.load(std::memory_order_relaxed);
  do {
    if (ticket >= released) return false;
  } while (!claimed_.compare_exchange_weak(ticket, ticket + 1, std::memory_order_relaxed));
  task_->RunPiece(ticket - first_);
  // Our next claim then fetches the line once, not first to read it and again to write it.
  asm volatile("prefetchw %0" : : "m"(claimed_));
  MarkFinished(ticket);
  return true;
}

void Posting::MarkFinished(uint64_t ticket) {
  // Release: pairs with Finished(). After this, the task may be gone.
  finished_[ticket % kWindow].store(static_cast<uint32_t>(ticket + 1), std::memory_order_release);
}

Posting* Board::Open(Task& task) {
  const auto index = vacant_.TakeOne();
  if (!index) return nullptr;
  postings_[*index].Open(task);
  return &postings_[*index];
}

bool Board::HasUnclaimed() const {
  bool any = false;
  ForEachBit(~vacant_.Peek(), [&](int index) { any = any || postings_[index].HasUnclaimed(); });
  return any;
}

bool Board::RunOne(int& last) {
  for (Bits open = std::rotr(~vacant_.Peek(), last + 1); open != 0; open &= open - 1) {
    const int index = (std::countr_zero(open) + last + 1) % static_cast<int>(postings_.size());
    if (postings_[index].RunOne()) {
      last = index;
      return true;
    }
  }
  return false;
}

}  // namespace cmt

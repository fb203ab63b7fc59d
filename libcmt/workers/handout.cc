#include "libcmt/workers/handout.h"

#include <algorithm>
#include <utility>

namespace cmt {

bool Handout::Open(Task& task, size_t pieces) {
  if (open_.exchange(true, std::memory_order_acquire)) return false;
  task_ = &task;
  ++job_;
  pieces_ = pieces;
  released_ = seen_finished_ = 0;
  return true;
}

bool Handout::ReleaseUpTo(size_t pieces) {
  pieces = std::min(pieces, pieces_);
  if (pieces <= released_) return false;
  released_ = pieces;
  if (pieces_ == 1) return true;  // The workers' line stays with them.
  offered_task_.store(task_, std::memory_order_relaxed);
  offer_.store({job_, std::min(pieces, pieces_ - 1)}, std::memory_order_release);
  return true;
}

size_t Handout::Finished() {
  // Acquire: the owner must see the bytes of a piece that it counts.
  while (seen_finished_ < released_ &&
         stamps_[seen_finished_].finished.load(std::memory_order_acquire) == job_) {
    ++seen_finished_;
  }
  return seen_finished_;
}

bool Handout::RunOne() {
  for (size_t piece = released_; piece-- > seen_finished_;) {
    if (Run(task_, job_, piece)) return true;
  }
  return false;
}

void Handout::Withdraw() {
  for (size_t piece = seen_finished_; piece < released_; ++piece) {
    if (Claim(job_, piece)) stamps_[piece].finished.store(job_, std::memory_order_relaxed);
  }
}

bool Handout::RunOwn(int worker) {
  const Offer offer = offer_.load(std::memory_order_acquire);  // Pairs with ReleaseUpTo().
  // If this is a later job's, the claim fails: that job began after each piece had been finished.
  Task* const task = offered_task_.load(std::memory_order_relaxed);
  size_t piece = worker;
  while (piece < offer.pieces && Run(task, offer.job, piece)) ++piece;
  return std::cmp_greater(piece, worker);
}

bool Handout::HasPieceFor(int worker) const {
  const Offer offer = offer_.load();
  return worker < offer.pieces && stamps_[worker].claimed.load() < offer.job;
}

bool Handout::Claim(uint64_t job, size_t piece) {
  std::atomic<uint64_t>& claimed = stamps_[piece].claimed;
  uint64_t last = claimed.load(std::memory_order_relaxed);
  if (last >= job) return false;
  __builtin_prefetch(offered_task_.load(std::memory_order_relaxed));  // It comes meanwhile.
  return claimed.compare_exchange_strong(last, job, std::memory_order_relaxed);
}

bool Handout::Run(Task* task, uint64_t job, size_t piece) {
  if (!Claim(job, piece)) return false;
  task->RunPiece(piece);
  stamps_[piece].finished.store(job, std::memory_order_release);  // Then the task may be gone.
  return true;
}

}  // namespace cmt

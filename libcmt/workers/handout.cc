#include "libcmt/workers/handout.h"

#include <algorithm>

namespace cmt {

bool Handout::Open(Task& task, size_t threads, size_t pieces) {
  if (open_.exchange(true, std::memory_order_acquire)) return false;
  task_ = &task;
  ++job_;
  threads_ = threads;
  pieces_ = pieces;
  released_ = seen_finished_ = 0;
  return true;
}

bool Handout::ReleaseUpTo(size_t pieces) {
  pieces = std::min(pieces, pieces_);
  if (pieces <= released_) return false;
  released_ = pieces;
  if (threads_ == 1) return true;  // The workers' line stays with them.
  offered_task_.store(task_, std::memory_order_relaxed);
  offer_.store({job_, threads_, std::min(pieces, pieces_ - 1)}, std::memory_order_release);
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
  for (size_t round = RoundDown(seen_finished_, threads_); round < released_; round += threads_) {
    const size_t first = std::max(round, seen_finished_);
    for (size_t piece = std::min(round + threads_, released_); piece-- > first;) {
      if (Run(task_, job_, piece)) return true;
    }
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
  if (!offer.Includes(worker) || !RunRounds(task, offer, worker)) return false;
  RunLeftovers(task, offer);
  return true;
}

bool Handout::HasPieceFor(int worker) const {
  const Offer offer = offer_.load();
  return offer.Includes(worker) && stamps_[worker].claimed.load() < offer.job;
}

// An absent neighbour's piece must not wait, since the owner can use none beyond it.
bool Handout::RunRounds(Task* task, Offer offer, int worker) {
  bool ran = false;
  for (size_t round = 0; round < offer.pieces; round += offer.threads) {
    const size_t end = std::min<size_t>(round + offer.threads, offer.pieces);
    for (size_t piece = round + worker; piece < end && Run(task, offer.job, piece); ++piece) {
      ran = true;
    }
  }
  return ran;
}

// From the end back, until as many in a row as a round has are found taken.
void Handout::RunLeftovers(Task* task, Offer offer) {
  for (size_t piece = offer.pieces, taken = 0; piece-- > 0 && taken < offer.threads;) {
    taken = Run(task, offer.job, piece) ? 0 : taken + 1;
  }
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

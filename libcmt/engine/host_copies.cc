#include "libcmt/engine/host_copies.h"

#include <algorithm>
#include <span>

#include "libcmt/host/pages.h"
#include "libcmt/host/threads.h"
#include "libcmt/staging/faults.h"
#include "libcmt/staging/host_side.h"

namespace cmt {
namespace {

// To the loops, this is a download from one very long slot.
class SplitCopy final : public Task {
 public:
  SplitCopy(HostSide& to, std::span<std::byte> from, size_t piece)
      : to_(to), from_(from), piece_(piece) {}

  size_t Pieces() const { return DivideUp(from_.size(), piece_); }

  void RunPiece(size_t piece) override {
    const size_t offset = piece * piece_;
    to_.Move(offset, from_.subspan(offset, std::min(piece_, from_.size() - offset)));
  }

 private:
  HostSide& to_;
  const std::span<std::byte> from_;
  const size_t piece_;
};

// A memcpy may come from a signal handler.
constexpr auto kNoNewThreads = Job::NewThreads::kForbidden;

}  // namespace

void HostCopies::Enable() { enabled_ = parts_.workers.threads() > 1; }

void HostCopies::NotePinned(const void* memory, size_t bytes) {
  if (!enabled_ || parts_.forward_all || bytes < kSmallest) return;
  parts_.driver_in_use = true;
  const BorrowedThread borrowed;
  parts_.workers.StartAhead(kUsualThreads);
  for (size_t i = 0; i < regions_.size(); ++i) {
    uintptr_t vacant = 0;
    if (regions_[i].start.compare_exchange_strong(vacant, reinterpret_cast<uintptr_t>(memory))) {
      regions_[i].bytes = bytes;
      for (size_t used = regions_used_; used <= i;)
        regions_used_.compare_exchange_weak(used, i + 1);
      return;
    }
  }
}

void HostCopies::NoteUnpinned(const void* memory) {
  for (Region& region : std::span(regions_).first(regions_used_)) {
    if (region.start == reinterpret_cast<uintptr_t>(memory)) region.start = 0;
  }
}

bool HostCopies::Copy(void* to, const void* from, size_t bytes) {
  const auto destination = reinterpret_cast<uintptr_t>(to);
  const auto source = reinterpret_cast<uintptr_t>(from);
  const bool overlap = destination - source < bytes || source - destination < bytes;
  if (!enabled_ || parts_.forward_all || bytes < kSmallest || overlap) return false;
  if (!IsPinned(source) && !IsPinned(destination)) return false;

  // A handler that left by siglongjmp would leave the workers with a job that no longer exists.
  const BorrowedThread borrowed;
  const HeldSignals held;
  if (!Split({destination, bytes}, static_cast<std::byte*>(const_cast<void*>(from)))) return false;
  parts_.counters.host_copy_bytes.Add(bytes);
  return true;
}

void HostCopies::FaultIn(void* memory, size_t bytes) {
  if (!enabled_ || parts_.forward_all || regions_used_ == 0) return;
  const BorrowedThread borrowed;
  const Range range = {reinterpret_cast<uintptr_t>(memory), bytes};
  if (StateOfPages(range) == Pages::kResident) return;
  const HeldSignals held;
  RunAll(parts_.workers, Faults(range, Faults::By::kAdvice), kNoNewThreads);
}

bool HostCopies::Split(const Range& to, std::byte* from) {
  if (StateOfPages(to) == Pages::kUntouched) {
    RunAll(parts_.workers, Faults::Before(to, std::min(parts_.workers.threads(), kUsualThreads)),
           kNoNewThreads);
  }
  const size_t piece = std::min(RoundDown(to.Bytes() / 64, kPage), kMaxPiece);
  HostMemory host(Direction::kDownload, to, Pages::kResident,
                  {.loop = BestLoop(Stores::kStreaming)});
  return RunAll(parts_.workers, SplitCopy(host, {from, to.Bytes()}, piece), kNoNewThreads);
}

bool HostCopies::IsPinned(uintptr_t address) const {
  return std::ranges::any_of(std::span(regions_).first(regions_used_),
                             [&](const Region& region) { return region.Holds(address); });
}

}  // namespace cmt

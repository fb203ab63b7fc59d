#include "libcmt/staging/host_side.h"

#include <algorithm>

#include "libcmt/host/pages.h"

namespace cmt {
namespace {

// Shorter rows take too long to prefetch.
constexpr size_t kShortestExpectedRow = kKiB;

// To touch a smaller source costs up to 0.4 µs, and to ask whether it needs that, 0.9.
constexpr size_t kSmallestAskedSource = 512 * kKiB;

}  // namespace

HostMemory::HostMemory(Direction direction, const Range& range, Pages pages, const Plan& plan,
                       PageWatch* watch)
    : direction_(direction),
      range_(range.Simplified()),
      pages_(pages),
      advises_pieces_(plan.woven && !MustSharePageTables(range.Bytes(), plan.threads)),
      loop_(plan.loop),
      copy_(FunctionOf(plan.loop, direction)),
      watch_(watch) {}

const Range* HostMemory::UntouchedDestination() const {
  return direction_ == Direction::kDownload && HasFaultsToTake() ? &range_ : nullptr;
}

std::optional<Range> HostMemory::PrepareSource(size_t offset, size_t bytes) {
  if (direction_ != Direction::kUpload || pages_ != Pages::kResident) return std::nullopt;
  if (watch_ == nullptr || !range_.IsContiguous()) return std::nullopt;
  const Range part = range_.Slice(offset, bytes);
  if (bytes >= kSmallestAskedSource && !watch_->IsUnfaulted(part)) return std::nullopt;
  if (bytes >= kHugePage) return part;  // A scout gains only under several page tables.
  TouchForReading(part.base, bytes);
  return std::nullopt;
}

void HostMemory::Expect(size_t offset, size_t bytes) {
  if (range_.width < kShortestExpectedRow) return;
  range_.ForEachRun(offset, std::min(bytes, kMostExpected), [&](uintptr_t address, size_t run) {
    PrefetchDestination(loop_, address, run);
  });
}

void HostMemory::Prepare(size_t offset, size_t bytes) {
  if (!HasFaultsToTake()) return;
  if (direction_ == Direction::kUpload) {
    // For a mapped file, this reads through the kernel's own read-ahead, which beats any advice.
    FaultForReading(range_.base + offset, bytes);
  } else if (advises_pieces_) {
    FaultForWriting(range_.base + offset, bytes);
  }
}

bool HostMemory::Move(size_t offset, std::span<std::byte> slot) {
  std::byte* staged = slot.data();
  range_.ForEachRun(offset, slot.size(), [&](uintptr_t address, size_t bytes) {
    auto* const host = reinterpret_cast<std::byte*>(address);
    if (direction_ == Direction::kUpload) {
      copy_(staged, host, bytes);
    } else {
      copy_(host, staged, bytes);
    }
    staged += bytes;
  });
  FenceStores();
  return true;
}

}  // namespace cmt

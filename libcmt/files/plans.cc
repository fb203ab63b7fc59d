#include "libcmt/files/plans.h"

#include <algorithm>
#include <bit>

namespace cmt {
namespace {

// The kernel copies with cached stores, and a DMA from lines that are still in a core's cache is
// slow. In a long ring of small pieces, they have aged out by then.
constexpr Plan kCachedRead = {.threads = 16, .slots = 32, .chunk = 8 * kMiB, .piece = 256 * kKiB};

// Shorter reads are faster with their slots demoted. From here on, that depends on the host.
constexpr size_t kSmallestLongRead = 256 * kMiB;

// Most file systems let one writer at a time into a file's page cache.
constexpr Plan kCachedWrite = {.threads = 4, .slots = 16, .chunk = 4 * kMiB, .piece = kMiB};

// Each thread keeps one request in the disk's queue.
constexpr Plan kDirect = {
    .threads = 16, .slots = 32, .chunk = 4 * kMiB, .piece = kMiB, .waits_for_io = true};

// Small pieces start the link early, and large ones take fewer system calls.
Plan DemotingRead(size_t bytes) {
  return {.threads = 16,
          .slots = 8,
          .chunk = 4 * kMiB,
          .piece = std::clamp(std::bit_floor(bytes / 256), 32 * kKiB, 128 * kKiB),
          .loop = Loop::kAvx512Demoting};
}

}  // namespace

Plan PlanForFile(Direction direction, Caching caching, size_t bytes, bool can_demote) {
  if (caching == Caching::kDirect) return kDirect;
  if (direction == Direction::kDownload) return kCachedWrite;
  return can_demote && bytes < kSmallestLongRead ? DemotingRead(bytes) : kCachedRead;
}

}  // namespace cmt

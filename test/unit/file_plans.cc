// How a file is staged, on CPUs that demote and on those that do not.

#include <bit>

#include "libcmt/files/plans.h"
#include "test/support/catch2.h"

namespace cmt {
namespace {

using enum Direction;

bool IsDemoting(Direction direction, Caching caching, size_t bytes, bool can_demote) {
  return PlanForFile(direction, caching, bytes, can_demote).loop == Loop::kAvx512Demoting;
}

TEST_CASE("Only a short read from the page cache demotes, and only if the CPU can", "[files]") {
  const size_t bytes = GENERATE(256 * kKiB, 16 * kMiB, 256 * kMiB - 1);
  CHECK(IsDemoting(kUpload, Caching::kCached, bytes, true));
  CHECK(!IsDemoting(kUpload, Caching::kCached, bytes, false));
  CHECK(!IsDemoting(kUpload, Caching::kCached, bytes + 256 * kMiB, true));
  CHECK(!IsDemoting(kUpload, Caching::kDirect, bytes, true));
  CHECK(!IsDemoting(kDownload, Caching::kCached, bytes, true));
}

TEST_CASE("A demoting read has many pieces, each a power of two within a chunk", "[files]") {
  for (size_t bytes = 256 * kKiB; bytes < 256 * kMiB; bytes += bytes / 3) {
    CAPTURE(bytes);
    const Plan plan = PlanForFile(kUpload, Caching::kCached, bytes, true);
    CHECK(std::has_single_bit(plan.piece));
    CHECK((plan.piece >= kMinPiece && plan.piece <= plan.chunk));
    CHECK(bytes / plan.piece >= 8);
  }
}

}  // namespace
}  // namespace cmt

// The built-in rules.

#include "libcmt/policy/table.h"

#include <algorithm>
#include <bit>

#include "libcmt/kernels/loops.h"
#include "test/support/catch2.h"

namespace cmt {
namespace {

using enum Direction;

TEST_CASE("The built-in table has one sound rule for every copy", "[table]") {
  const Table table = DefaultTable(GENERATE(1, 3, 7, 10, 14, kMaxThreads));
  std::vector<size_t> sizes = {0, SIZE_MAX - 1};
  for (const Rule& rule : table) {
    REQUIRE(rule.plan);
    const Plan& plan = *rule.plan;
    CHECK((plan.threads >= 1 && plan.threads <= kMaxThreads));
    CHECK((plan.slots >= 2 && plan.slots <= kMaxSlots));
    CHECK((std::has_single_bit(plan.piece) && plan.piece >= kMinPiece && plan.piece <= kMaxPiece));
    CHECK((plan.piece <= plan.chunk && plan.chunk <= plan.slots * kSlotBytes));
    CHECK(CpuSupports(plan.loop));
    CHECK(rule.min_bytes < rule.end_bytes);
    for (const size_t edge : {rule.min_bytes, rule.end_bytes}) {
      if (edge != 0 && edge != SIZE_MAX) sizes.insert(sizes.end(), {edge - 1, edge});
    }
  }
  for (const Direction direction : {kUpload, kDownload}) {
    for (const Pages pages : {Pages::kResident, Pages::kUntouched}) {
      for (const size_t bytes : sizes) {
        CAPTURE(direction, pages, bytes);
        CHECK(std::ranges::count_if(table, [&](const Rule& rule) {
                return FindRule({rule}, direction, pages, bytes) != nullptr;
              }) == 1);
      }
    }
  }
}

TEST_CASE("A download of 1 MiB has a piece for each thread, or else small pieces", "[table]") {
  const auto plan = [](int threads, size_t bytes) {
    return FindRule(DefaultTable(threads), kDownload, Pages::kResident, bytes)->plan.value();
  };
  CHECK(plan(16, kMiB).threads * plan(16, kMiB).piece == kMiB);
  CHECK(plan(15, kMiB) == plan(15, 2 * kMiB));
  CHECK(plan(15, 256 * kKiB) == plan(16, 256 * kKiB));
}

TEST_CASE("Few threads take larger pieces, but leave one for each", "[table]") {
  const Direction direction = GENERATE(kUpload, kDownload);
  const auto piece = [&](int threads, size_t bytes, Pages pages = Pages::kResident) {
    return FindRule(DefaultTable(threads), direction, pages, bytes)->plan.value().piece;
  };
  CHECK(piece(8, 4 * kMiB) == piece(16, 4 * kMiB));
  CHECK(piece(4, 4 * kMiB) == 4 * piece(16, 4 * kMiB));
  CHECK(piece(2, kGiB) == 256 * kKiB);
  CHECK(piece(2, 4 * kMiB, Pages::kUntouched) == piece(16, 4 * kMiB, Pages::kUntouched));
  for (size_t bytes = 128 * kKiB; bytes <= 4 * kMiB; bytes *= 2) {
    for (int threads = 2; threads < 8; ++threads) CHECK(threads * piece(threads, bytes) <= bytes);
  }
}

TEST_CASE("Other copies have one ring for all loops", "[table]") {
  const Direction direction = GENERATE(kUpload, kDownload);
  CHECK(!PlanWithoutDemoting(direction, Pages::kResident, 16 * kMiB - 1));
  CHECK(!PlanWithoutDemoting(direction, Pages::kUntouched, kGiB));
}

}  // namespace
}  // namespace cmt

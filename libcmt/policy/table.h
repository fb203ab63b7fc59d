#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"

namespace cmt {

// What to do with copies of one kind, of `min_bytes` or more and less than `end_bytes`.
struct Rule {
  Direction direction = Direction::kUpload;
  Pages pages = Pages::kResident;
  size_t min_bytes = 0;
  size_t end_bytes = std::numeric_limits<size_t>::max();
  std::optional<Plan> plan;  // None leaves them to the driver.
};

// Whether some copy fits both.
bool Overlap(const Rule& a, const Rule& b);

// The first rule that fits applies.
using Table = std::vector<Rule>;

const Rule* FindRule(const Table& table, Direction direction, Pages pages, size_t bytes);

// No table applies below this. Up to 24 KiB, the driver puts even a pinned upload among the
// stream's commands, so staging could only add to its time.
inline constexpr size_t kSmallestStaged = 25 * kKiB;

// The same after a pause, when caches are cold and workers asleep. Page faults give them longer to
// wake.
constexpr size_t SmallestAlone(Direction direction, Pages pages = Pages::kResident) {
  if (direction == Direction::kUpload) return 768 * kKiB;
  return pages == Pages::kResident ? kMiB : 256 * kKiB;
}

// A smaller copy is *short*: after a pause, much of its time goes to the survey and to waking.
inline constexpr size_t kShortCopyEnd = 2 * kMiB;

// The built-in plan for streaming, if such a copy then needs another ring than it does to demote.
std::optional<Plan> PlanWithoutDemoting(Direction direction, Pages pages, size_t bytes);

// The built-in rules for this CPU, with so many threads to be had. They cover every copy.
Table DefaultTable(int threads = kMaxThreads);

}  // namespace cmt

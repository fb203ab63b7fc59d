#include "tuner/measure/contest.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace cmt {
namespace {

struct Turn {
  int warm_ups;
  int samples;
};

Turn TurnFor(const Case& what) {
  if (what.pause > Duration::zero()) return {0, 4};
  if (what.TotalBytes() > 64 * kMiB) return {0, 1};
  return {1, static_cast<int>(std::clamp<size_t>(64 * kMiB / what.TotalBytes(), 2, 16))};
}

}  // namespace

absl::StatusOr<std::vector<Series>> Contest(Trial& trial, std::span<const Copier> copiers,
                                            int rounds) {
  const Turn turn = TurnFor(trial.what());
  std::vector<Series> series(copiers.size());
  std::vector<size_t> order(copiers.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random(std::random_device{}());
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t who : order) {
      for (int run = -turn.warm_ups; run < turn.samples; ++run) {
        CMT_ASSIGN_OR_RETURN(const Sample sample, trial.Time(copiers[who]));
        ++series[who].runs;
        if (run < 0) continue;
        series[who].seconds.push_back(sample.seconds);
        series[who].cpu_seconds += sample.cpu_seconds;
      }
    }
  }
  return series;
}

}  // namespace cmt

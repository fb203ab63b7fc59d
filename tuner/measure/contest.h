#pragma once

#include <span>
#include <vector>

#include "tuner/measure/trial.h"

namespace cmt {

// One copier's samples of one case.
struct Series {
  std::vector<double> seconds;
  double cpu_seconds = 0;  // In all.
  int runs = 0;            // Those that are not counted too.
};

// Times every copier once a round, in random order, so that all see the same machine. Where a run
// is short, a copier's turn is several in a row, of which the first is not counted.
absl::StatusOr<std::vector<Series>> Contest(Trial& trial, std::span<const Copier> copiers,
                                            int rounds);

}  // namespace cmt

#pragma once

#include <optional>
#include <vector>

#include "proto/profile.pb.h"
#include "tuner/measure/gpu_testbed.h"
#include "tuner/search/search.h"

namespace cmt {

struct Tuning {
  Effort effort;
  std::vector<Band> bands;
  GpuTestbedOptions gpus;
  Time start;  // Of the effort's budget.
  decltype(Search::progress) progress;
};

// Searches on real GPUs, or simulated ones. The profile describes the first of them.
absl::StatusOr<v1::Profile> TuneGpus(const Libraries& libraries, Tuning tuning);

// Buffers no larger than the probes need, of which there must be some. With the simulated driver,
// only as large as the smallest needs.
void SizeBuffers(std::span<const Probe> probes, bool simulated, GpuTestbedOptions& options);

}  // namespace cmt

#include "tuner/search/tune.h"

#include <algorithm>

#include "tuner/measure/machine.h"
#include "tuner/search/record.h"

namespace cmt {

absl::StatusOr<v1::Profile> TuneGpus(const Libraries& libraries, Tuning tuning) {
  GpuTestbedOptions& gpus = tuning.gpus;
  const int count = static_cast<int>(gpus.devices.size());
  const v1::Machine idle = DescribeMachine(libraries, gpus.devices.front());

  std::vector<Probe> probes;
  probes.reserve(tuning.bands.size());
  for (const Band& band : tuning.bands) probes.push_back(band.probe);
  SizeBuffers(probes, idle.simulated(), gpus);
  if (tuning.effort.estimates) {  // Pinning and filling them would take up the time.
    gpus.largest_copy = std::min(gpus.largest_copy, 128 * kMiB);
    gpus.pageable_bytes = std::min(gpus.pageable_bytes, kGiB);
  }
  CMT_ASSIGN_OR_RETURN(const auto testbed, OpenGpuTestbed(libraries, gpus));

  Search search = {
      .effort = tuning.effort,
      .space = {.cpus = std::max(gpus.topology.cpus / count, 1),
                .numa_nodes = static_cast<int>(idle.numa_nodes()),
                .most_threads = gpus.settings.threads,
                .most_slots = std::max(gpus.settings.pinned_mib, 1),
                .loops = SupportedLoops()},
      // A driver that is slow to start must not leave the search without time.
      .deadline = std::max(tuning.start + tuning.effort.budget, Now() + tuning.effort.budget / 4),
      .progress = tuning.progress,
  };
  // Simulated figures mean nothing: they are neither worth a wait nor too noisy to keep.
  if (idle.simulated()) {
    search.deadline = Now() + 500ms;
    search.effort.budget = kFull.budget;  // Which leaves no band out.
  }
  CMT_ASSIGN_OR_RETURN(const std::vector<Finding> findings,
                       RunSearch(*testbed, search, tuning.bands));
  if (findings.empty()) return absl::UnavailableError("there is too little free memory to tune");

  v1::Profile profile = NewProfile(DescribeMachine(libraries, gpus.devices.front()));
  if (!idle.simulated()) CMT_RETURN_IF_ERROR(CheckNoise(findings));
  profile.mutable_machine()->set_usable_cpus(gpus.topology.cpus);
  profile.set_search(std::string(tuning.effort.name));
  profile.set_gpus_at_once(count);
  AddFindings(findings, profile);
  return profile;
}

void SizeBuffers(std::span<const Probe> probes, bool simulated, GpuTestbedOptions& options) {
  const auto [smallest, largest] = std::ranges::minmax(probes, {}, &Probe::bytes);
  if (simulated) {
    // No band starts above 128 MiB, so there is room for at least one.
    options.largest_copy = std::clamp(smallest.bytes, kMiB, 128 * kMiB);
    options.pageable_bytes = 16 * kMiB;
  } else {
    // Pinned memory is the yardstick, and goes round its buffer too, to stay out of the cache.
    options.largest_copy = std::clamp(largest.bytes, 256 * kMiB, kGiB);
  }
}

}  // namespace cmt

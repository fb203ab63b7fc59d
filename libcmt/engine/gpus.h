#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "libcmt/base/immovable.h"
#include "libcmt/driver/queries.h"
#include "libcmt/host/pcie.h"
#include "libcmt/host/topology.h"
#include "libcmt/policy/estimates.h"
#include "libcmt/policy/table.h"
#include "libcmt/profiles/find.h"

namespace cmt {

// What the engine knows of one GPU. It outlasts the GPU's contexts.
struct Gpu {
  Device device;
  std::optional<int> numa_node;
  CpuSet near_cpus;
  double link_rate = 0;  // By its own maximum, which the ports above it may not reach.
  Table table;
  Table drivers_share;  // Those of its rules that have no plan. Mostly there are none.
  Estimates estimates;
};

class Gpus : Immovable {
 public:
  Gpus(const Driver& driver, const Topology& topology, const Settings& settings)
      : driver_(driver),
        topology_(topology),
        threads_(std::min(topology.cpus, settings.threads)),
        places_(ProfilePlaces(topology.system, settings.profile, LibraryPrefix())) {}
  ~Gpus();

  // Looks the GPU up on first use. Null if the driver will not describe it.
  Gpu* Find(CUdevice ordinal);

 private:
  // The rules of the GPU's profile, in front of the built-in ones.
  Table TableFor(const Device& device, const PcieLink& link);

  const Driver& driver_;
  const Topology& topology_;
  const int threads_;
  const std::vector<ProfilePlace> places_;
  std::atomic<bool> warned_ = false;
  std::array<std::atomic<Gpu*>, 128> gpus_ = {};
};

}  // namespace cmt

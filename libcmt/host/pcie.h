#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libcmt/host/system.h"

namespace cmt {

// The sysfs folder of a PCI device, from an id as the driver writes it.
std::string PciFolder(std::string_view bus_id);

std::optional<int> NumaNodeOf(const System& system, std::string_view bus_id);

// Zeros where sysfs does not say, as in some virtual machines.
struct PcieLink {
  int generation = 0;
  int width = 0;

  bool operator==(const PcieLink&) const = default;
};

PcieLink MaximumLink(const System& system, std::string_view bus_id);

// An idle GPU slows its link down, so ask while it is busy.
PcieLink CurrentLink(const System& system, std::string_view bus_id);

struct PciDevice {
  enum class Kind : uint8_t { kOther, kGpu, kNic, kNvme };

  std::string bus_id;
  Kind kind = Kind::kOther;
  std::optional<int> numa_node;

  // From the host bridge, such as "pci0000:00", through the root port down to the device's parent.
  std::vector<std::string> above;
};

// All that sysfs knows of it, which may be nothing.
PciDevice DescribePciDevice(const System& system, std::string_view bus_id);

// NVIDIA's GPUs, and all NICs and NVMe drives but virtual functions of those, by address.
std::vector<PciDevice> ListPciDevices(const System& system);

// What lies between two devices, from the nearest to the farthest.
enum class PciDistance : uint8_t { kSwitch, kSwitches, kBridge, kNode, kSockets, kUnknown };

std::string_view Name(PciDistance distance);

// A hypervisor may lay devices out as it likes. Switches and NUMA nodes that it takes the trouble
// to show are believed, and the rest is unknown.
PciDistance DistanceBetween(const PciDevice& a, const PciDevice& b, bool virtual_machine);

// The best that the device and every port above it can all do.
PcieLink MaximumOfPath(const System& system, const PciDevice& device);

// In one direction, less the packets' overhead. 0 for an unknown link.
double UsableBytesPerSecond(const PcieLink& link);

}  // namespace cmt

#include "libcmt/host/pcie.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "libcmt/base/text.h"
#include "libcmt/host/folder.h"

namespace cmt {
namespace {

// From "2.5 GT/s PCIe", "5.0 GT/s PCIe", "8.0 GT/s PCIe", and then doubling.
int GenerationOf(std::string_view speed) {
  const int64_t rate = ParseInteger(speed.substr(0, speed.find_first_of(". "))).value_or(0);
  return rate < 2 ? 0 : static_cast<int>(std::bit_width(static_cast<uint64_t>(rate))) - 1;
}

PcieLink ReadLink(const System& system, const std::string& prefix) {
  const int64_t width = ParseInteger(system.Read(prefix + "_link_width")).value_or(0);
  return {GenerationOf(system.Read(prefix + "_link_speed")),
          width > 32 ? 0 : static_cast<int>(width)};
}

PciDevice::Kind KindOf(std::string_view device_class, std::string_view vendor) {
  if (device_class.starts_with("0x03") && vendor == "0x10de") return PciDevice::Kind::kGpu;
  if (device_class.starts_with("0x02") || device_class.starts_with("0x0c06")) {
    return PciDevice::Kind::kNic;
  }
  return device_class.starts_with("0x0108") ? PciDevice::Kind::kNvme : PciDevice::Kind::kOther;
}

}  // namespace

std::string PciFolder(std::string_view bus_id) {
  std::string name(bus_id);
  std::ranges::transform(name, name.begin(), [](char c) { return c >= 'A' ? c | ' ' : c; });
  return "/sys/bus/pci/devices/" + name;
}

std::optional<int> NumaNodeOf(const System& system, std::string_view bus_id) {
  const int64_t node = ParseInteger(system.Read(PciFolder(bus_id) + "/numa_node")).value_or(-1);
  return node < 0 ? std::nullopt : std::optional<int>(node);
}

PcieLink MaximumLink(const System& system, std::string_view bus_id) {
  return ReadLink(system, PciFolder(bus_id) + "/max");
}

PcieLink CurrentLink(const System& system, std::string_view bus_id) {
  return ReadLink(system, PciFolder(bus_id) + "/current");
}

PciDevice DescribePciDevice(const System& system, std::string_view bus_id) {
  const std::string folder = PciFolder(bus_id);
  PciDevice device = {
      .bus_id = folder.substr(folder.rfind('/') + 1),
      .kind = KindOf(system.Read(folder + "/class"), system.Read(folder + "/vendor")),
      .numa_node = NumaNodeOf(system, bus_id),
  };
  const std::string path = RealPath(system.root + folder);
  const size_t devices = path.rfind("/sys/devices/");
  if (devices == std::string::npos) return device;
  for (const std::string_view part : Split(std::string_view(path).substr(devices), '/')) {
    const bool on_path = !device.above.empty() || part.starts_with("pci");
    if (on_path && part != device.bus_id) device.above.emplace_back(part);
  }
  return device;
}

std::vector<PciDevice> ListPciDevices(const System& system) {
  std::vector<PciDevice> devices;
  for (const std::string& bus_id : ListFolder(system.root + PciFolder(""))) {
    if (!RealPath(system.root + PciFolder(bus_id) + "/physfn").empty()) continue;
    PciDevice device = DescribePciDevice(system, bus_id);
    if (device.kind != PciDevice::Kind::kOther) devices.push_back(std::move(device));
  }
  return devices;
}

std::string_view Name(PciDistance distance) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"switch", "switches", "bridge", "node", "sockets", "unknown"});
  return kNames[static_cast<size_t>(distance)];
}

PciDistance DistanceBetween(const PciDevice& a, const PciDevice& b, bool virtual_machine) {
  const size_t shared = std::ranges::mismatch(a.above, b.above).in1 - a.above.begin();
  // A switch is two levels: the port that leads up, and those that lead down.
  if (shared >= 2) {
    return std::max(a.above.size(), b.above.size()) <= shared + 1 ? PciDistance::kSwitch
                                                                  : PciDistance::kSwitches;
  }
  const bool nodes_known = a.numa_node && b.numa_node;
  if (nodes_known && a.numa_node != b.numa_node) return PciDistance::kSockets;
  if (virtual_machine) return PciDistance::kUnknown;
  if (shared == 1) return PciDistance::kBridge;
  return nodes_known ? PciDistance::kNode : PciDistance::kUnknown;
}

PcieLink MaximumOfPath(const System& system, const PciDevice& device) {
  PcieLink best = MaximumLink(system, device.bus_id);
  for (const std::string& port : device.above) {
    const PcieLink link = MaximumLink(system, port);
    if (link.generation == 0 || link.width == 0) continue;
    best = {std::min(best.generation, link.generation), std::min(best.width, link.width)};
  }
  return best;
}

double UsableBytesPerSecond(const PcieLink& link) {
  constexpr double kFirstGenerationLane = 0.21e9;
  return link.generation == 0 ? 0
                              : std::ldexp(kFirstGenerationLane, link.generation - 1) * link.width;
}

}  // namespace cmt

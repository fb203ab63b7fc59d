#include "libcmt/engine/gpus.h"

#include <memory>

#include "libcmt/base/log.h"
#include "libcmt/host/hardware.h"

namespace cmt {

Gpus::~Gpus() {
  for (const auto& gpu : gpus_) delete gpu.load();
}

Gpu* Gpus::Find(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(gpus_)) return nullptr;
  Gpu* known = gpus_[ordinal];
  if (known != nullptr) return known;

  const auto device = DescribeDevice(driver_, ordinal);
  if (!device) return nullptr;
  auto gpu = std::make_unique<Gpu>();
  gpu->device = *device;
  gpu->numa_node = NumaNodeOf(topology_.system, device->bus_id);
  gpu->near_cpus =
      ParseCpuList(topology_.system.Read(PciFolder(device->bus_id) + "/local_cpulist"));
  const PcieLink link = MaximumLink(topology_.system, device->bus_id);
  gpu->link_rate = UsableBytesPerSecond(link);
  gpu->table = TableFor(*device, link);
  gpu->drivers_share = gpu->table;
  std::erase_if(gpu->drivers_share, [](const Rule& rule) { return rule.plan.has_value(); });
  if (!gpus_[ordinal].compare_exchange_strong(known, gpu.get())) return known;
  Log(LogLevel::kInfo, "GPU {} is {} at {}", ordinal, device->name, device->bus_id);
  return gpu.release();
}

Table Gpus::TableFor(const Device& device, const PcieLink& link) {
  FoundProfile found = FindProfile(
      places_, {device.name, CpuModel(topology_.system), link, driver_.simulated, topology_.cpus});
  if (!found.problems.empty() && !warned_.exchange(true)) {
    for (const std::string& problem : found.problems) {
      Log(LogLevel::kWarn, "ignoring the profile {}", problem);
    }
  }
  if (found.file.path.empty()) {
    Log(LogLevel::kInfo, "no profile for {}: using the built-in table", device.name);
  } else {
    Log(LogLevel::kInfo, "using the profile {} for {}", found.file.path, device.name);
  }
  for (const Rule& rule : DefaultTable(threads_)) found.table.push_back(rule);
  return std::move(found.table);
}

}  // namespace cmt

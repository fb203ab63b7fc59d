#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "libcmt/host/hardware.h"
#include "tuner/doctor/machine.h"
#include "tuner/store/wording.h"

namespace cmt::doctor {
namespace {

// Fewer threads than this have not filled a PCIe 5 link.
constexpr int kEnoughCpus = 4;

bool IsKnown(const PcieLink& link) { return link.generation != 0 && link.width != 0; }

std::string Words(const PcieLink& link) {
  return fmt::format("PCIe {} x{}", link.generation, link.width);
}

void CheckLink(const System& system, const Gpu& gpu, const Topic& topic) {
  const PcieLink most = MaximumLink(system, gpu.pci.bus_id);
  const PcieLink path = MaximumOfPath(system, gpu.pci);
  const PcieLink now = gpu.busy_link.value_or(CurrentLink(system, gpu.pci.bus_id));
  if (!IsKnown(most) || !IsKnown(now)) {
    topic.Unknown(fmt::format("The kernel does not show the link of {}.", gpu.label),
                  "Ask the driver: nvidia-smi -q shows it under GPU Link Info.");
  } else if (now.width < path.width || (gpu.busy_link && now.generation < path.generation)) {
    topic.Warning(
        fmt::format("{} runs at {}, and could run at {}.", gpu.label, Words(now), Words(path)),
        "Reseat the card and its riser, and check the slot's settings in the firmware.");
  } else if (path != most) {
    topic.Warning(fmt::format("{} can do {}, but a port above it only {}.", gpu.label, Words(most),
                              Words(path)),
                  "Move it to a faster slot, if the board has one.");
  } else if (now.generation < most.generation) {
    topic.Note(fmt::format("{} idles at {}, of {}.", gpu.label, Words(now), Words(most)),
               "An idle GPU slows its link. To see it under load, name it with --device.");
  } else {
    topic.Ok(fmt::format("{} runs at {}, its maximum.", gpu.label, Words(now)));
  }
}

void CheckNuma(const Machine& machine, const Topic& topic) {
  const System& system = machine.system();
  const size_t nodes = ParseCpuList(system.Read("/sys/devices/system/node/online")).count();
  if (nodes <= 1 && IsVirtualMachine(system)) {
    return topic.Unknown("This virtual machine shows no more than one node, whatever its host has.",
                         "If uploads fall short of pinned speed, ask for a machine whose memory is "
                         "on the GPU's socket.");
  }
  if (nodes <= 1) return topic.Ok("There is one node.");
  if (machine.gpus.empty()) return topic.Ok(fmt::format("There are {} nodes.", nodes));

  std::map<std::optional<int>, std::vector<std::string>> by_node;
  for (const Gpu& gpu : machine.gpus) by_node[gpu.pci.numa_node].push_back(gpu.pci.bus_id);
  for (const auto& [node, ids] : by_node) {
    const std::string gpus = absl::StrJoin(ids, ", ");
    if (!node) {
      topic.Unknown(fmt::format("The kernel does not say which of {} nodes holds {}.", nodes, gpus),
                    "Compare cmt bench under numactl --cpunodebind=N --membind=N for each node.");
      continue;
    }
    const CpuSet near =
        ParseCpuList(system.Read(fmt::format("/sys/devices/system/node/node{}/cpulist", *node)));
    const size_t usable = (near & machine.topology.worker_cpus).count();
    const std::string text =
        fmt::format("Node {} holds {}, and {} of the CPUs that may be used.", *node, gpus, usable);
    if (usable > 0) {
      topic.Ok(text);
    } else {
      topic.Warning(text, fmt::format("Run programs that use them under numactl --cpunodebind={0} "
                                      "--membind={0}, or give the container CPUs of that node.",
                                      *node));
    }
  }
}

void CheckCpus(const Topology& topology, const Topic& topic) {
  std::string text =
      fmt::format("{} may copy at once: {} in the affinity mask, {}",
                  Counted(topology.cpus, "thread", "threads"),
                  Counted(topology.worker_cpus.count(), "CPU", "CPUs"),
                  topology.quota ? fmt::format("a quota of {:g}", *topology.quota) : "no quota");
  text += topology.ranks > 1 ? fmt::format(", shared by {} ranks.", topology.ranks) : ".";
  if (topology.cpus >= kEnoughCpus) return topic.Ok(text);
  const bool by_quota = topology.quota && *topology.quota < topology.worker_cpus.count();
  topic.Warning(text, fmt::format("It takes {} or more to fill a fast link: {}.", kEnoughCpus,
                                  by_quota ? "raise the container's CPU limit"
                                           : "give each process more CPUs"));
}

void CheckHugePages(const System& system, const Topic& topic) {
  constexpr const char* kSetting = "/sys/kernel/mm/transparent_hugepage/enabled";
  const std::string modes = system.Read(kSetting);
  const auto is = [&](const char* mode) { return modes.find(mode) != std::string::npos; };
  if (is("[always]")) return topic.Ok("Transparent huge pages are always on.");
  if (is("[madvise]")) {
    return topic.Note(
        "Transparent huge pages are given on request, and cmt's slots ask for them.",
        "CMT_HUGE_PAGES=1 asks for them in new download buffers too, which fill faster.");
  }
  if (is("[never]")) {
    return topic.Warning("Transparent huge pages are off, which slows pinning and page faults.",
                         fmt::format("As root, write madvise to {}.", kSetting));
  }
  topic.Unknown("The kernel does not show whether it has transparent huge pages.",
                fmt::format("Read {} on the host.", kSetting));
}

double DemandOf(const Machine& machine) {
  double demand = 0;
  for (const Gpu& gpu : machine.gpus) {
    const double by_link = UsableBytesPerSecond(MaximumOfPath(machine.system(), gpu.pci));
    const double rate = machine.rates.pinned > 0 ? machine.rates.pinned : by_link;
    if (rate == 0) return 0;
    demand += rate;
  }
  return demand;
}

// A staged byte is read, written to a slot, and read by the GPU. The measured copy did the first
// two. So memory can feed between two thirds of that rate and, if slots stay in cache, all of it.
void CheckMemory(const Machine& machine, const Topic& topic) {
  const Rates& rates = machine.rates;
  if (rates.memory == 0) {
    return topic.Unknown("Host memory was not timed.", "Free some memory, and try again.");
  }
  const double demand = DemandOf(machine);
  std::string text = fmt::format("Host memory copies at {:.0f} GB/s on {}", rates.memory / 1e9,
                                 Counted(rates.threads, "thread", "threads"));
  if (demand == 0) {
    return topic.Unknown(text + ", but what the GPUs could take is not known.",
                         "Run cmt doctor where the driver sees them.");
  }
  text += fmt::format(", and {} can take {:.0f} GB/s", Counted(machine.gpus.size(), "GPU", "GPUs"),
                      demand / 1e9);
  constexpr const char* kAdvice =
      "For copies that all run at once, use pinned buffers or GPUDirect, which cross memory once "
      "or not at all.";
  if (rates.memory * 2 / 3 >= demand) {
    topic.Ok(text + ": staging can feed all at once.");
  } else if (rates.memory >= demand) {
    topic.Note(text + ": staging can feed all at once only while slots stay in cache.", kAdvice);
  } else if (rates.threads < machine.topology.cpus) {
    topic.Unknown(text + ". More threads, in several processes, may copy more.",
                  "Run cmt bench --device N for every GPU at once, and compare with pinned.");
  } else {
    topic.Warning(text + ": with these CPUs, staging cannot feed all at once.",
                  fmt::format("Allow more CPUs if there are any. {}", kAdvice));
  }
}

}  // namespace

std::vector<Gpu> GpusInSysfs(const System& system) {
  std::vector<Gpu> gpus;
  for (const PciDevice& device : ListPciDevices(system)) {
    if (device.kind == PciDevice::Kind::kGpu) gpus.push_back({"GPU " + device.bus_id, device});
  }
  return gpus;
}

void CheckHost(const Machine& machine, v1::Diagnosis& diagnosis) {
  for (const Gpu& gpu : machine.gpus) CheckLink(machine.system(), gpu, {diagnosis, "link"});
  CheckNuma(machine, {diagnosis, "numa"});
  CheckCpus(machine.topology, {diagnosis, "cpus"});
  CheckHugePages(machine.system(), {diagnosis, "huge_pages"});
  CheckMemory(machine, {diagnosis, "memory"});
}

}  // namespace cmt::doctor

#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <glob.h>

#include <algorithm>

#include "libcmt/base/text.h"
#include "libcmt/driver/loader_cache.h"
#include "libcmt/host/folder.h"
#include "libcmt/host/hardware.h"
#include "tuner/doctor/machine.h"
#include "tuner/store/wording.h"

namespace cmt::doctor {
namespace {

constexpr const char* kCufile = "libcufile.so.0";

bool Exists(const System& system, const std::string& path) {
  return !RealPath(system.root + path).empty();
}

// Nothing if the kernel's modules are hidden, as in some sandboxes.
std::optional<bool> HasModule(const System& system, const std::string& name) {
  if (ListFolder(system.root + "/sys/module").empty()) return std::nullopt;
  return Exists(system, "/sys/module/" + name);
}

std::string FirstMatch(const std::string& pattern) {
  glob_t matches = {};
  std::string first = glob(pattern.c_str(), 0, nullptr, &matches) == 0 ? matches.gl_pathv[0] : "";
  globfree(&matches);
  return first;
}

// Where the loader would find it, or else in a toolkit, or in pip's folder for a Python on PATH.
std::string FindCufile(const System& system) {
  std::vector<std::string> patterns;
  for (const std::string_view folder : Split(system.environment("LD_LIBRARY_PATH"), ':')) {
    if (!folder.empty()) patterns.push_back(fmt::format("{}/{}", folder, kCufile));
  }
  for (const std::string& path :
       LookUpInLoaderCache(ReadFile(system.root + "/etc/ld.so.cache").value_or(""), kCufile)) {
    patterns.push_back(path);
  }
  for (const std::string_view toolkit : {system.environment("CUDA_HOME"), {"/usr/local/cuda*"}}) {
    patterns.push_back(fmt::format("{}/lib64/{}", toolkit, kCufile));
  }
  for (const std::string_view folder : Split(system.environment("PATH"), ':')) {
    patterns.push_back(
        fmt::format("{}/../lib/python3*/*-packages/nvidia/*/lib/{}", folder, kCufile));
  }
  for (const std::string& pattern : patterns) {
    if (std::string path = FirstMatch(system.root + pattern); !path.empty()) return path;
  }
  return "";
}

void CheckStorage(const System& system, const std::vector<PciDevice>& drives, const Topic& topic) {
  const std::string cufile = FindCufile(system);
  const std::string library = cufile.empty() ? "cuFile was not found" : "cuFile is at " + cufile;
  const std::optional<bool> module =
      Exists(system, "/proc/driver/nvidia-fs") ? true : HasModule(system, "nvidia_fs");
  constexpr const char* kAskNvidia = "NVIDIA's gdscheck -p says which file systems can use it.";
  if (module == true && !cufile.empty()) {
    topic.Ok(fmt::format("GPUDirect Storage is available: nvidia-fs is loaded, and {}.", library));
  } else if (module == true) {
    topic.Note("GPUDirect Storage is not available: nvidia-fs is loaded, but cuFile was not found.",
               "Install libcufile, or put its folder on LD_LIBRARY_PATH.");
  } else if (!module) {
    topic.Unknown(
        fmt::format("GPUDirect Storage: the kernel's modules are hidden, and {}.", library),
        kAskNvidia);
  } else if (!drives.empty() && !cufile.empty()) {
    topic.Unknown(fmt::format("GPUDirect Storage: nvidia-fs is not loaded, and {}. A recent cuFile "
                              "may still reach NVMe drives through the kernel's P2PDMA.",
                              library),
                  kAskNvidia);
  } else {
    topic.Note(fmt::format("GPUDirect Storage is not available: nvidia-fs is not loaded, and {}.",
                           library),
               "Files reach the GPU through host memory, where cmt stages them. A direct path "
               "takes cuFile, nvidia-fs, and an NVMe drive or an RDMA file system.");
  }
}

void CheckRdma(const Machine& machine, const Topic& topic) {
  const System& system = machine.system();
  const size_t nics = ListFolder(system.root + "/sys/class/infiniband").size();
  const std::optional<bool> peermem =
      HasModule(system, "nv_peer_mem") == true ? true : HasModule(system, "nvidia_peermem");
  const Gpu gpu = machine.gpus.empty() ? Gpu() : machine.gpus.front();
  const std::string parts =
      fmt::format("there {} {}, nvidia-peermem is {}, and the driver {} dma-buf.",
                  nics == 1 ? "is" : "are", Counted(nics, "RDMA device", "RDMA devices"),
                  !peermem   ? "hidden"
                  : *peermem ? "loaded"
                             : "not loaded",
                  !gpu.dma_buf   ? "could not be asked about"
                  : *gpu.dma_buf ? "offers"
                                 : "does not offer");
  const std::string unavailable = "GPUDirect RDMA is not available: " + parts;
  if (nics == 0) {
    topic.Note(unavailable, "It matters only between hosts, and takes an InfiniBand or RoCE NIC.");
  } else if (gpu.rdma == false) {
    topic.Note("GPUDirect RDMA is not available: the driver says that this GPU lacks it.",
               "It takes a data-centre or workstation GPU.");
  } else if (peermem == true || gpu.dma_buf == true) {
    topic.Ok("GPUDirect RDMA is available: " + parts);
  } else if (!peermem || !gpu.dma_buf) {
    topic.Unknown("GPUDirect RDMA: " + parts,
                  "Run cmt doctor on the host, with the driver loaded.");
  } else {
    topic.Warning(unavailable,
                  "As root, run modprobe nvidia-peermem, or for dma-buf, install "
                  "NVIDIA's open kernel modules.");
  }
}

void CheckDistances(const Machine& machine, const std::vector<PciDevice>& devices, bool nics,
                    v1::Diagnosis& diagnosis) {
  if (machine.gpus.empty() || devices.empty()) return;
  const bool virtual_machine = IsVirtualMachine(machine.system());
  std::vector<std::string> far;
  std::vector<std::string> unknown;
  PciDistance farthest = PciDistance::kSwitch;
  for (const Gpu& gpu : machine.gpus) {
    PciDistance nearest = PciDistance::kUnknown;
    bool some_unknown = false;
    for (const PciDevice& device : devices) {
      const PciDistance distance = DistanceBetween(gpu.pci, device, virtual_machine);
      nearest = std::min(nearest, distance);
      some_unknown |= distance == PciDistance::kUnknown;
      v1::Diagnosis::Path& path = *diagnosis.add_paths();
      path.set_gpu(gpu.pci.bus_id);
      path.set_device(device.bus_id);
      path.set_device_kind(nics ? "nic" : "nvme");
      path.set_distance(std::string(Name(distance)));
    }
    if (nearest <= PciDistance::kSwitches) continue;
    (some_unknown ? unknown : far).push_back(gpu.pci.bus_id);
    if (!some_unknown) farthest = std::max(farthest, nearest);
  }

  const Topic topic(diagnosis, "distance");
  const char* const what = nics ? "NIC" : "NVMe drive";
  if (far.empty() && unknown.empty()) {
    topic.Ok(fmt::format("Every GPU reaches some {} through PCIe switches alone.", what));
  }
  if (!far.empty()) {
    topic.Note(
        fmt::format("The nearest {} is beyond a CPU{} for {}.", what,
                    farthest == PciDistance::kSockets ? ", or even on another socket," : "",
                    absl::StrJoin(far, ", ")),
        "Direct transfers are slower that way. Pair each GPU with its nearest in the table.");
  }
  if (!unknown.empty()) {
    topic.Unknown(fmt::format("The kernel does not show how far {} is from the nearest {}.",
                              absl::StrJoin(unknown, ", "), what),
                  "Run cmt doctor or nvidia-smi topo -m on the host.");
  }
}

}  // namespace

void CheckDirectPaths(const Machine& machine, v1::Diagnosis& diagnosis) {
  std::vector<PciDevice> nics;
  std::vector<PciDevice> drives;
  for (const PciDevice& device : ListPciDevices(machine.system())) {
    if (device.kind == PciDevice::Kind::kNic) nics.push_back(device);
    if (device.kind == PciDevice::Kind::kNvme) drives.push_back(device);
  }
  CheckStorage(machine.system(), drives, {diagnosis, "storage"});
  CheckRdma(machine, {diagnosis, "rdma"});
  CheckDistances(machine, nics, true, diagnosis);
  CheckDistances(machine, drives, false, diagnosis);
}

}  // namespace cmt::doctor

#include "tuner/doctor/checkup.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "libcmt/driver/queries.h"
#include "libcmt/host/hardware.h"
#include "libcmt/kernels/loops.h"
#include "tuner/doctor/loading.h"
#include "tuner/doctor/machine.h"
#include "tuner/measure/contest.h"
#include "tuner/measure/loops.h"
#include "tuner/measure/machine.h"
#include "tuner/measure/statistics.h"
#include "tuner/store/profile_file.h"
#include "tuner/store/sizes.h"

namespace cmt::doctor {
namespace {

constexpr int kRounds = 7;
constexpr double kNearPinned = 0.7;

std::string AdviceWithoutGpu(const System& system, bool on_the_bus) {
  if (getenv("CUDA_VISIBLE_DEVICES") != nullptr) return "Check CUDA_VISIBLE_DEVICES, or unset it.";
  if (!on_the_bus)
    return "No NVIDIA GPU shows on the PCI bus. To try cmt without one, add --simulate.";
  if (system.Read("/sys/module/nvidia/version").empty()) return "As root, run modprobe nvidia.";
  if (access("/dev/nvidiactl", R_OK | W_OK) != 0) {
    return "Get access to /dev/nvidiactl. For a container, start it with --gpus all.";
  }
  return fmt::format("Make sure that the library is of the kernel module's release, {}.",
                     system.Read("/sys/module/nvidia/version"));
}

std::vector<Gpu> GpusOfDriver(const System& system, const Driver& driver, int count) {
  std::vector<Gpu> gpus;
  for (int i = 0; i < count; ++i) {
    const auto has = [&](CUdevice_attribute attribute) -> std::optional<bool> {
      int value = 0;
      if (driver.cuDeviceGetAttribute(&value, attribute, i) != CUDA_SUCCESS) return std::nullopt;
      return value != 0;
    };
    const Device device = DescribeDevice(driver, i).value_or(Device());
    gpus.push_back({.label = fmt::format("GPU {} ({})", i, device.name),
                    .pci = DescribePciDevice(system, device.bus_id),
                    .dma_buf = has(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED),
                    .rdma = has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)});
  }
  return gpus;
}

// Returns the pinned rate.
absl::StatusOr<double> TestCopies(Rig& rig, Direction direction, const Topic& topic) {
  const Libraries& libraries = rig.libraries();
  const size_t bytes = rig.largest_copy();
  CMT_ASSIGN_OR_RETURN(Trial trial, Trial::SetUp(rig, {"sizes", direction, bytes}));
  const std::array copiers = {CopierOf(libraries.driver), CopierOf(libraries.shim),
                              CopierOf(libraries.driver, true)};
  const int64_t staged_before = libraries.counter("staged_copies");
  CMT_RETURN_IF_ERROR(trial.CheckBytes(copiers[1]));
  const bool staged = libraries.counter("staged_copies") > staged_before;
  CMT_ASSIGN_OR_RETURN(const std::vector<Series> series, Contest(trial, copiers, kRounds));

  const auto rate = [&](int who) {
    return static_cast<double>(bytes) / Median(series[who].seconds);
  };
  const std::string text =
      fmt::format("{} {}: driver {:.1f}, shim {:.1f} and pinned {:.1f} GB/s, with the right bytes.",
                  FormatSize(bytes), Name(direction), rate(0) / 1e9, rate(1) / 1e9, rate(2) / 1e9);
  if (!staged) {
    topic.Warning(text + " The shim did not stage it.", "With CMT_LOG=debug, it says why.");
  } else if (rate(1) < kNearPinned * rate(2)) {
    topic.Warning(text + " The shim falls short of pinned speed.",
                  "Run cmt tune, and see the findings on CPUs and memory.");
  } else {
    topic.Ok(text);
  }
  return rate(2);
}

void CheckProfile(const Install& install, const v1::Machine& machine, const Topic& topic) {
  const FoundProfile found = ProfileInForce(install, machine);
  for (const std::string& problem : found.problems) {
    topic.Warning(problem, "Delete the file, or replace it with cmt tune.");
  }
  if (found.file.path.empty()) {
    topic.Note("No profile matches this machine, so the built-in table applies.",
               "cmt tune makes one, and may gain a little more.");
  } else {
    topic.Ok(fmt::format("{} ({}) is in force.", found.file.path, Name(found.file.source)));
  }
}

void TimeMemory(Rotation& memory, Machine& machine) {
  Workers workers(machine.topology.cpus, machine.topology.worker_cpus);
  machine.rates.threads = workers.threads();
  machine.rates.memory = LoopRate(workers, workers.threads(), BestLoop(Stores::kStreaming),
                                  Direction::kUpload, memory);
}

void TimeMemoryAlone(Machine& machine) {
  const auto mapping = Mapping::Untouched(
      RoundUp(std::min(AvailableMemory(machine.system()) / 4, 256 * kMiB), kMiB));
  if (!mapping.ok()) return;
  FillWithRandom(mapping->bytes(), 1, machine.topology.cpus);
  Rotation memory(mapping->bytes());
  TimeMemory(memory, machine);
}

absl::Status TestGpu(const Libraries& libraries, int device, Machine& machine,
                     v1::Diagnosis& diagnosis) {
  const size_t largest = diagnosis.simulated() ? 4 * kMiB : 64 * kMiB;
  CMT_ASSIGN_OR_RETURN(const auto rig, Rig::Open(libraries, {device, largest, 16 * largest}));
  for (const Direction direction : {Direction::kUpload, Direction::kDownload}) {
    CMT_ASSIGN_OR_RETURN(const double pinned, TestCopies(*rig, direction, {diagnosis, "copy"}));
    machine.rates.pinned = std::max(machine.rates.pinned, pinned);
  }
  Gpu& gpu = machine.gpus[device];
  gpu.busy_link = CurrentLink(machine.system(), gpu.pci.bus_id);
  TimeMemory(rig->pageable(), machine);
  return absl::OkStatus();
}

// False if there is no GPU to use.
absl::StatusOr<bool> CheckGpus(const Install& install, const Options& options, Machine& machine,
                               v1::Diagnosis& diagnosis) {
  const Topic topic(diagnosis, "gpu");
  const absl::StatusOr<Libraries> libraries = OpenLibraries(install, options.simulate);
  const absl::StatusOr<int> count =
      libraries.ok() ? CountGpus(libraries->driver) : libraries.status();
  if (!count.ok()) {
    topic.Problem(fmt::format("No GPU can be used: {}.", std::string(count.status().message())),
                  libraries.ok() ? AdviceWithoutGpu(machine.system(), !machine.gpus.empty())
                                 : "Update the driver, or install cmt again.");
    return false;
  }
  const Driver driver = BindDriver(libraries->driver.library);
  if (driver.missing != nullptr) {
    topic.Problem(fmt::format("The driver has no {}.", driver.missing),
                  "Update it to CUDA 12.0 or later.");
    return false;
  }
  if (options.device >= *count) return EnterGpu(libraries->driver, options.device).status();
  diagnosis.set_simulated(driver.simulated);
  machine.gpus = GpusOfDriver(machine.system(), driver, *count);
  const v1::Machine described = DescribeMachine(*libraries, options.device);
  topic.Ok(fmt::format("{} of {}, with driver {} (CUDA {}).", machine.gpus[options.device].label,
                       *count, described.driver(), described.cuda()));
  CheckProfile(install, described, {diagnosis, "profile"});
  if (const absl::Status test = TestGpu(*libraries, options.device, machine, diagnosis);
      !test.ok()) {
    Topic(diagnosis, "copy")
        .Problem(fmt::format("The test failed: {}.", std::string(test.message())),
                 absl::IsDataLoss(test) ? "Set CMT_DISABLE=1, and report this."
                                        : "See with nvidia-smi whether the GPU is full or taken.");
  }
  return true;
}

}  // namespace

absl::StatusOr<Checkup> Examine(const Install& install, const Options& options) {
  UnsetTelemetry();
  Machine machine = {.topology = ThisTopology()};
  const System& system = machine.system();
  machine.gpus = GpusInSysfs(system);

  Checkup checkup;
  v1::Diagnosis& diagnosis = checkup.diagnosis;
  diagnosis.set_kind("doctor");
  diagnosis.set_cmt_version(CMT_VERSION);
  if (options.simulate) setenv("CMT_DRIVER", install.SimulatedDriver().c_str(), 1);
  const LoadedDriver driver = LoadDriver(system, std::string(system.environment("CMT_DRIVER")),
                                         system.environment("LD_LIBRARY_PATH"));
  CheckDriver(driver, {diagnosis, "driver"});
  CheckEnvironment(system, {diagnosis, "shim"});
  if (!options.program.empty()) CheckProgram(system, options.program, {diagnosis, "program"});
  if (options.pid != 0) CheckProcess(system, options.pid, {diagnosis, "process"});
  if (driver.library != nullptr) {
    CheckExports(install, driver.chosen.path, {diagnosis, "exports"});
    CMT_ASSIGN_OR_RETURN(checkup.has_gpu, CheckGpus(install, options, machine, diagnosis));
  } else if (machine.gpus.empty()) {
    Topic(diagnosis, "gpu")
        .Note("No NVIDIA GPU shows on the PCI bus.", "The rest is about the host alone.");
  }
  if (machine.rates.memory == 0) TimeMemoryAlone(machine);
  CheckHost(machine, diagnosis);
  CheckDirectPaths(machine, diagnosis);
  return checkup;
}

}  // namespace cmt::doctor

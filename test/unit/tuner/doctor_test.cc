// The doctor's findings on modelled machines.

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "test/support/catch2.h"
#include "tuner/doctor/machine.h"

namespace cmt::doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGpu = "0x030200";
constexpr const char* kNic = "0x020700";
constexpr const char* kNvme = "0x010802";

// A /sys and a /proc in a temporary folder.
class Model {
 public:
  Model() {
    machine.topology = {.system = {root_, [](const char*) { return std::string_view(); }},
                        .worker_cpus = ParseCpuList("0-31"),
                        .cpus = 32};
    Write("/sys/module/kernel/uevent", "");
  }
  ~Model() { fs::remove_all(root_); }

  void Write(const std::string& path, const std::string& contents) const {
    fs::create_directories(fs::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << contents << "\n";
  }

  // `path` leads from a host bridge to the device. Everything on it gets a PCIe 5 x16 link.
  void Plug(const std::string& path, const char* device_class, int node) const {
    fs::create_directories(root_ + PciFolder(""));
    fs::path folder = root_ + "/sys/devices";
    for (const fs::path& part : fs::path(path)) {
      folder /= part;
      if (!fs::create_directories(folder) || part.string().starts_with("pci")) continue;
      fs::create_directory_symlink(folder, root_ + PciFolder(part.string()));
      SetLink(part, "max", "32.0", 16);
      SetLink(part, "current", "32.0", 16);
    }
    const std::string device = "/sys/devices/" + path;
    Write(device + "/class", device_class);
    Write(device + "/vendor", device_class == kGpu ? "0x10de" : "0x15b3");
    Write(device + "/numa_node", std::to_string(node));
  }

  void SetLink(const std::string& id, const char* which, const char* speed, int width) const {
    Write(fmt::format("{}/{}_link_speed", PciFolder(id), which),
          fmt::format("{} GT/s PCIe", speed));
    Write(fmt::format("{}/{}_link_width", PciFolder(id), which), std::to_string(width));
  }

  void FindGpus() { machine.gpus = GpusInSysfs(machine.system()); }

  v1::Diagnosis Diagnose() const {
    v1::Diagnosis diagnosis;
    CheckHost(machine, diagnosis);
    CheckDirectPaths(machine, diagnosis);
    for (const auto& one : diagnosis.findings())
      REQUIRE(one.advice().empty() == (one.status() == "ok"));
    return diagnosis;
  }

  // Such as "ok warning".
  std::string Statuses(std::string_view topic) const {
    std::string statuses;
    const v1::Diagnosis diagnosis = Diagnose();
    for (const auto& one : diagnosis.findings()) {
      if (one.topic() == topic) statuses += (statuses.empty() ? "" : " ") + one.status();
    }
    return statuses;
  }

  std::string Distance(std::string_view gpu, std::string_view device) const {
    const v1::Diagnosis diagnosis = Diagnose();
    for (const auto& path : diagnosis.paths()) {
      if (path.gpu() == gpu && path.device() == device) return path.distance();
    }
    return "";
  }

  bool Says(std::string_view words) const {
    return ToText(Diagnose()).find(words) != std::string::npos;
  }

  Machine machine;

 private:
  const std::string root_ = fs::temp_directory_path() / fmt::format("cmt-model-{}", getpid());
};

// Two sockets, each with two host bridges. Below each is a switch with two GPUs and a NIC. The one
// drive is on a root port of the first.
struct Server : Model {
  Server() {
    for (int i = 1; i <= 4; ++i) {
      const auto port = [&](int slot) {
        return fmt::format(
            "pci0000:{0}0/0000:{0}0:01.0/0000:{0}1:00.0/0000:{0}2:0{1}.0/0000:{0}{2}:00.0", i, slot,
            slot + 3);
      };
      Plug(port(0), kGpu, i / 3);
      Plug(port(1), kGpu, i / 3);
      Plug(port(2), kNic, i / 3);
    }
    Plug("pci0000:10/0000:10:02.0/0000:1a:00.0", kNvme, 0);
    Write("/sys/devices/system/node/online", "0-1");
    Write("/sys/devices/system/node/node0/cpulist", "0-15");
    Write("/sys/devices/system/node/node1/cpulist", "16-31");
    Write("/sys/class/infiniband/mlx5_0/node_type", "1: CA");
    FindGpus();
  }
};

struct Desktop : Model {
  static constexpr const char* kCard = "0000:01:00.0";
  Desktop() {
    Plug("pci0000:00/0000:00:01.0/0000:01:00.0", kGpu, -1);
    FindGpus();
  }
};

TEST_CASE_METHOD(Server, "a server's distances follow its switches and sockets") {
  REQUIRE(machine.gpus.size() == 8);
  CHECK(Diagnose().paths_size() == 8 * 5);
  CHECK(Distance("0000:13:00.0", "0000:15:00.0") == "switch");
  CHECK(Distance("0000:13:00.0", "0000:1a:00.0") == "bridge");
  CHECK(Distance("0000:13:00.0", "0000:25:00.0") == "node");
  CHECK(Distance("0000:13:00.0", "0000:45:00.0") == "sockets");
  CHECK(Statuses("distance") == "ok note");
  CHECK(Says("nvme  0000:1a:00.0  bridge"));

  Plug("pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:03.0/0000:16:00.0/0000:17:00.0/0000:18:00.0",
       kNvme, 0);
  CHECK(Distance("0000:13:00.0", "0000:18:00.0") == "switches");
}

TEST_CASE_METHOD(Server, "virtual functions are not listed") {
  Plug("pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:02.0/0000:15:00.2", kNic, 0);
  Write(PciFolder("0000:15:00.2") + "/physfn", "");
  CHECK(Diagnose().paths_size() == 8 * 5);
}

TEST_CASE_METHOD(Server, "GPUs whose node has no usable CPU get a warning") {
  CHECK(Statuses("numa") == "ok ok");
  machine.topology.worker_cpus = ParseCpuList("0-7");
  CHECK(Statuses("numa") == "ok warning");
  CHECK(Says("--cpunodebind=1"));
}

TEST_CASE_METHOD(Server, "memory is weighed against all eight links") {
  const auto with = [&](double gbps, int cpus) {
    machine.rates = {.pinned = 50e9, .memory = gbps * 1e9, .threads = 32};
    machine.topology.cpus = cpus;
    return Statuses("memory");
  };
  CHECK(with(610, 32) == "ok");
  CHECK(with(450, 32) == "note");
  CHECK(with(200, 32) == "warning");
  CHECK(with(200, 192) == "unknown");
  machine.rates.pinned = 0;
  CHECK(Says("8 GPUs can take 430 GB/s"));
}

TEST_CASE_METHOD(Server, "RDMA needs nvidia-peermem or dma-buf") {
  CHECK(Statuses("rdma") == "unknown");
  machine.gpus[0].dma_buf = true;
  CHECK(Statuses("rdma") == "ok");
  machine.gpus[0].dma_buf = false;
  CHECK(Statuses("rdma") == "warning");
  Write("/sys/module/nvidia_peermem/version", "1");
  CHECK(Statuses("rdma") == "ok");
  machine.gpus[0].rdma = false;
  CHECK(Statuses("rdma") == "note");
}

TEST_CASE_METHOD(Server, "storage needs cuFile and nvidia-fs") {
  CHECK(Statuses("storage") == "note");
  Write("/usr/local/cuda-13.0/lib64/libcufile.so.0", "");
  CHECK(Statuses("storage") == "unknown");
  Write("/sys/module/nvidia_fs/version", "1");
  CHECK(Statuses("storage") == "ok");
}

TEST_CASE_METHOD(Desktop, "a slow link is a fault only under load, and a narrow one always") {
  CHECK(Statuses("link") == "ok");
  SetLink(kCard, "current", "2.5", 16);
  CHECK(Statuses("link") == "note");
  machine.gpus[0].busy_link = {1, 16};
  CHECK(Statuses("link") == "warning");
  machine.gpus[0].busy_link.reset();
  SetLink(kCard, "current", "32.0", 8);
  CHECK(Says("runs at PCIe 5 x8, and could run at PCIe 5 x16"));
  SetLink("0000:00:01.0", "max", "16.0", 8);
  CHECK(Says("a port above it only PCIe 4 x8"));
}

TEST_CASE_METHOD(Desktop, "a quota and huge pages are reported") {
  CHECK(Statuses("cpus") == "ok");
  machine.topology.quota = 1.5;
  machine.topology.cpus = 1;
  CHECK(Statuses("cpus") == "warning");
  CHECK(Says("a quota of 1.5"));
  CHECK(Statuses("huge_pages") == "unknown");
  Write("/sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]");
  CHECK(Statuses("huge_pages") == "warning");
  Write("/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never");
  CHECK(Statuses("huge_pages") == "ok");
}

TEST_CASE_METHOD(Model, "what a virtual machine hides is unknown") {
  Write("/proc/cpuinfo", "flags : fpu hypervisor avx2");
  Write("/sys/devices/system/node/online", "0");
  Write("/opt/venv/bin/python", "");
  Write("/opt/venv/lib/python3.12/site-packages/nvidia/cufile/lib/libcufile.so.0", "");
  machine.topology.system.environment = [](std::string_view name) {
    return std::string_view(name == "PATH" ? "/opt/venv/bin" : "");
  };
  Plug("pci0000:00/0000:00:05.0", kGpu, -1);
  Plug("pci0000:00/0000:00:02.0", kNic, -1);
  SetLink("0000:00:05.0", "max", "Unknown", 255);
  FindGpus();
  for (const char* topic : {"link", "numa", "distance"}) CHECK(Statuses(topic) == "unknown");
  CHECK(Statuses("storage") == "note");
  CHECK(Says("site-packages/nvidia/cufile"));
}

}  // namespace
}  // namespace cmt::doctor

// What cmt reads of a machine, on modelled trees: where the driver is, and what it may use.

#include <fmt/core.h>

#include <vector>

#include "libcmt/driver/load.h"
#include "libcmt/driver/loader_cache.h"
#include "libcmt/host/cgroup.h"
#include "libcmt/host/hardware.h"
#include "libcmt/host/pcie.h"
#include "libcmt/host/topology.h"
#include "test/unit/model.h"

namespace cmt {
namespace {

using Paths = std::vector<std::string>;

struct CacheEntry {
  std::string name;
  std::string path;
  uint32_t flags = 0x0303;  // An x86-64 library. An i386 one has 0x0003, and an x32 one 0x0803.
};

std::string Words(std::initializer_list<size_t> words) {
  std::string bytes;
  for (const uint32_t word : words) bytes.append(reinterpret_cast<const char*>(&word), 4);
  return bytes;
}

// As ldconfig writes it since glibc 2.32.
std::string NewCache(const std::vector<CacheEntry>& entries) {
  const size_t strings_start = 48 + 24 * entries.size();
  std::string table, strings;
  for (const auto& [name, path, flags] : entries) {
    const size_t at = strings_start + strings.size();
    table += Words({flags, at, at + name.size() + 1, 0, 0, 0});
    strings += fmt::format("{}{}{}{}", name, '\0', path, '\0');
  }
  return "glibc-ld.so.cache1.1" + Words({entries.size(), strings.size(), 2, 0, 0, 0, 0}) + table +
         strings;
}

// What earlier versions put in front of that: a table of two entries in the old format.
std::string OldTable() {
  return std::string("ld.so-1.7.0") + '\0' + Words({2, 0x0303, 0, 0, 0x0303, 0, 0});
}

std::string CacheWithDrivers() {
  return NewCache({{"libcudart.so.12", "/cuda/libcudart.so.12"},
                   {"libcuda.so.1", "/i386/libcuda.so.1", 0x0003},
                   {"libcuda.so.1", "/compat/libcuda.so.1"},
                   {"libcuda.so.1", "/x32/libcuda.so.1", 0x0803},
                   {"libcuda.so", "/host/libcuda.so"},
                   {"libcuda.so.1", "/host/libcuda.so.1"}});
}

TEST_CASE("The loader's cache gives 64-bit libraries in its own order", "[loader]") {
  const std::string cache = GENERATE(CacheWithDrivers(), OldTable() + CacheWithDrivers());
  CHECK(LookUpInLoaderCache(cache, kDriverName) ==
        Paths{"/compat/libcuda.so.1", "/host/libcuda.so.1"});
  CHECK(LookUpInLoaderCache(cache, "libcuda").empty());
}

TEST_CASE("This machine's own cache lists the C library", "[loader]") {
  const auto cache = ReadFile("/etc/ld.so.cache");
  if (!cache) {
    WARN("there is no /etc/ld.so.cache");
    return;
  }
  const Paths paths = LookUpInLoaderCache(*cache, "libc.so.6");
  REQUIRE(!paths.empty());
  CHECK(ReadStart(paths[0], 5) == "\177ELF\2");
}

TEST_CASE("A damaged cache gives fewer paths, and is never read past its end", "[loader]") {
  const std::string cache = CacheWithDrivers();
  CHECK(LookUpInLoaderCache(OldTable(), kDriverName).empty());
  for (size_t at = 0; at < cache.size(); ++at) {
    CAPTURE(at);
    const std::vector<char> cut(cache.begin(), cache.begin() + at);
    const Paths paths = LookUpInLoaderCache({cut.data(), cut.size()}, kDriverName);
    REQUIRE((paths.empty() || paths == Paths{"/compat/libcuda.so.1"}));

    std::vector<char> spoilt(cache.begin(), cache.end());
    spoilt[at] = '\xff';
    REQUIRE(LookUpInLoaderCache({spoilt.data(), spoilt.size()}, kDriverName).size() <= 2);
  }
}

TEST_CASE("Candidates come in the loader's order", "[loader]") {
  const ModelledTree machine;
  machine.Write("/etc/ld.so.cache", CacheWithDrivers());
  const System system = machine.With();
  const auto list = [&](std::string_view library_path) {
    Paths paths;
    for (const DriverCandidate& candidate : DriverCandidates(system, library_path)) {
      const size_t skip = candidate.path.starts_with(system.root) ? system.root.size() : 0;
      paths.push_back(fmt::format("{} from {}", candidate.path.substr(skip), candidate.source));
    }
    return paths;
  };

  Paths paths = list("/b::/a;c");
  CHECK(std::ranges::count(paths, "/usr/lib/wsl/lib/libcuda.so.1 from the usual folders") == 1);
  paths.resize(7);
  CHECK(paths ==
        Paths{"/b/libcuda.so.1 from LD_LIBRARY_PATH", "./libcuda.so.1 from LD_LIBRARY_PATH",
              "/a/libcuda.so.1 from LD_LIBRARY_PATH", "c/libcuda.so.1 from LD_LIBRARY_PATH",
              "/compat/libcuda.so.1 from ld.so.cache", "/host/libcuda.so.1 from ld.so.cache",
              "/usr/lib/x86_64-linux-gnu/libcuda.so.1 from the usual folders"});
  // An empty variable does not mean the current folder.
  CHECK(list("").front() == "/compat/libcuda.so.1 from ld.so.cache");
}

TEST_CASE("Without a driver, the files that were passed over are known", "[loader]") {
  const ModelledTree machine;
  machine.Write("/usr/lib64/libcuda.so.1", "junk");
  const LoadedDriver loaded = LoadDriver(machine.With(), "", "");
  CHECK(loaded.library == nullptr);
  CHECK(loaded.problem.starts_with("found no NVIDIA driver"));
  REQUIRE(loaded.refused.size() == 1);
  CHECK(loaded.refused[0].refusal.starts_with("cannot be loaded"));
}

void JoinV2(const ModelledTree& machine, const std::string& cgroup, const char* root = "/") {
  machine.Write("/proc/self/cgroup", "0::" + cgroup + "\n");
  machine.Write("/proc/self/mountinfo",
                fmt::format("22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                            "30 22 0:26 {} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n",
                            root));
}

TEST_CASE("The tightest v2 quota on the way up counts", "[cgroup]") {
  const ModelledTree machine;
  CHECK(!CpuQuota(machine.With()));
  JoinV2(machine, "/pods/a:b/job");
  machine.Write("/sys/fs/cgroup/pods/a:b/job/cpu.max", "max 100000\n");
  machine.Write("/sys/fs/cgroup/pods/other/cpu.max", "1000 100000\n");
  CHECK(!CpuQuota(machine.With()));
  machine.Write("/sys/fs/cgroup/pods/a:b/job/cpu.max", "800000 100000\n");
  CHECK(CpuQuota(machine.With()) == 8.0);
  machine.Write("/sys/fs/cgroup/pods/cpu.max", "125000 50000\n");
  machine.Write("/sys/fs/cgroup/cpu.max", "400000 100000\n");
  CHECK(CpuQuota(machine.With()) == 2.5);
}

TEST_CASE("A container sees only its own part of the hierarchy", "[cgroup]") {
  const ModelledTree machine;
  machine.Write("/sys/fs/cgroup/cpu.max", "300000 100000\n");
  machine.Write("/sys/fs/cgroup/inner/cpu.max", "200000 100000\n");
  JoinV2(machine, "/");
  CHECK(CpuQuota(machine.With()) == 3.0);
  JoinV2(machine, "/docker/1f", "/docker/1f");
  CHECK(CpuQuota(machine.With()) == 3.0);
  JoinV2(machine, "/docker/1f/inner", "/docker/1f");
  CHECK(CpuQuota(machine.With()) == 2.0);
}

TEST_CASE("In v1 the quota is in the hierarchy of the cpu controller", "[cgroup]") {
  const ModelledTree machine;
  machine.Write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/slurm/job\n0::/other\n");
  machine.Write("/proc/self/mountinfo",
                "31 30 0:27 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                "32 30 0:28 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                "33 30 0:29 / /cg/cpu rw shared:9 master:2 - cgroup cgroup rw,cpu,cpuacct\n");
  const auto limit = [&](const std::string& folder, const char* quota) {
    machine.Write(folder + "/cpu.cfs_quota_us", quota);
    machine.Write(folder + "/cpu.cfs_period_us", "100000\n");
  };
  limit("/cg/cpu/slurm/job", "-1\n");
  limit("/cg/cpu/other", "1000\n");
  limit("/cg/cpuset/slurm/job", "1000\n");
  CHECK(!CpuQuota(machine.With()));
  limit("/cg/cpu/slurm/job", "600000\n");
  CHECK(CpuQuota(machine.With()) == 6.0);
  limit("/cg/cpu/slurm", "150000\n");
  CHECK(CpuQuota(machine.With()) == 1.5);
}

TEST_CASE("A quota that makes no sense is none", "[cgroup]") {
  const ModelledTree machine;
  JoinV2(machine, "/");
  for (const char* limit : {"", "junk", "100000 0", "-5 100000", "100000 max"}) {
    machine.Write("/sys/fs/cgroup/cpu.max", limit);
    CHECK(!CpuQuota(machine.With()));
  }
}

TEST_CASE("Available memory is the least that any v2 limit on the way up leaves", "[cgroup]") {
  const ModelledTree machine;
  machine.Write("/proc/meminfo", "MemTotal:  64 kB\nMemAvailable:   10 kB\n");
  CHECK(AvailableMemory(machine.With()) == 10 * kKiB);
  JoinV2(machine, "/job/step");
  const auto set = [&](const std::string& cgroup, const char* limit, const char* used) {
    machine.Write("/sys/fs/cgroup" + cgroup + "/memory.max", limit);
    machine.Write("/sys/fs/cgroup" + cgroup + "/memory.current", used);
  };
  set("/other", "1\n", "0\n");
  for (const char* limit : {"max\n", "99000\n", "", "junk", "-1"}) {
    set("/job/step", limit, "1000\n");
    CHECK(AvailableMemory(machine.With()) == 10 * kKiB);
  }
  set("/job/step", "5000\n", "1000\n");
  CHECK(AvailableMemory(machine.With()) == 4000);
  set("/job", "9000\n", "7000\n");
  CHECK(AvailableMemory(machine.With()) == 2000);

  SECTION("page cache can be had, and shared memory cannot") {
    machine.Write("/sys/fs/cgroup/job/memory.stat",
                  "file 5000\nshmem 4300\ninactive_file 400\nactive_file 300\n"
                  "slab_reclaimable 20\nslab_unreclaimable 1\n");
    CHECK(AvailableMemory(machine.With()) == 2720);
  }
  SECTION("the kernel's figures need not add up") {
    set("/job", "3000\n", "3001\n");
    CHECK(AvailableMemory(machine.With()) == 0);
    machine.Write("/sys/fs/cgroup/job/memory.stat", "inactive_file 8000\n");
    CHECK(AvailableMemory(machine.With()) == 3000);
  }
  SECTION("a container's own limit is at the top of what it sees") {
    JoinV2(machine, "/docker/1f", "/docker/1f");
    set("", "600\n", "100\n");
    CHECK(AvailableMemory(machine.With()) == 500);
  }
}

TEST_CASE("In v1 the limit is in the hierarchy of the memory controller", "[cgroup]") {
  const ModelledTree machine;
  machine.Write("/proc/meminfo", "MemAvailable: 10 kB\n");
  machine.Write("/proc/self/cgroup", "5:cpu:/other\n4:memory:/slurm/job\n");
  machine.Write("/proc/self/mountinfo",
                "32 30 0:28 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
                "33 30 0:29 / /cg/memory rw - cgroup cgroup rw,memory\n");
  const auto set = [&](const std::string& folder, const char* limit, const char* used) {
    machine.Write(folder + "/memory.limit_in_bytes", limit);
    machine.Write(folder + "/memory.usage_in_bytes", used);
  };
  set("/cg/memory/other", "1\n", "0\n");
  set("/cg/memory/slurm/job", "9223372036854771712\n", "1000\n");  // No limit.
  CHECK(AvailableMemory(machine.With()) == 10 * kKiB);
  set("/cg/memory/slurm", "8000\n", "5000\n");
  CHECK(AvailableMemory(machine.With()) == 3000);
  machine.Write("/cg/memory/slurm/memory.stat",
                "inactive_file 1\nactive_file 2\n"
                "total_cache 4000\ntotal_inactive_file 400\ntotal_active_file 300\n");
  CHECK(AvailableMemory(machine.With()) == 3700);
}

Topology TopologyOf(const System& system, const char* own, const char* parent = "") {
  return ReadTopology(system, {ParseCpuList(own), ParseCpuList(parent)});
}

TEST_CASE("CPU lists are read as the kernel writes them", "[topology]") {
  CHECK(ParseCpuList("0-2,5,7-7\n") == CpuSet(0b10100111));
  CHECK(ParseCpuList("4094-99999999999").count() == 2);
  for (const char* list : {"", "junk", "-1", "3-1", "5000"}) CHECK(ParseCpuList(list).none());
}

TEST_CASE("The budget fits the mask and the quota, and is at least one", "[topology]") {
  const ModelledTree machine;
  CHECK(TopologyOf(machine.With(), "4-7", "0-63").cpus == 4);
  CHECK(TopologyOf(machine.With(), "4-7", "0-63").worker_cpus == ParseCpuList("4-7"));
  CHECK(TopologyOf(machine.With(), "0-15", "0").cpus == 16);
  CHECK(TopologyOf(machine.With(), "").cpus == 1);

  JoinV2(machine, "/");
  machine.Write("/sys/fs/cgroup/cpu.max", "690000 100000");
  CHECK(TopologyOf(machine.With(), "0-63").cpus == 6);
  CHECK(TopologyOf(machine.With(), "0-1").cpus == 2);
  CHECK(TopologyOf(machine.With({{"LOCAL_WORLD_SIZE", "2"}}), "0-63").cpus == 3);
  machine.Write("/sys/fs/cgroup/cpu.max", "10000 100000");
  CHECK(TopologyOf(machine.With(), "0-63").cpus == 1);
}

TEST_CASE("Ranks on one host split its CPUs", "[topology]") {
  const ModelledTree machine;
  const auto share = [&](const Variables& variables, const char* own = "0-47") {
    return TopologyOf(machine.With(variables), own, "0-47").cpus;
  };
  const auto slurm = [](const char* tasks, const char* node) {
    return Variables{{"SLURM_STEP_TASKS_PER_NODE", tasks}, {"SLURM_NODEID", node}};
  };
  CHECK(share({{"LOCAL_WORLD_SIZE", "8"}}) == 6);
  CHECK(share({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}) == 12);
  CHECK(share({{"MPI_LOCALNRANKS", "2"}}) == 24);
  CHECK(share({{"LOCAL_WORLD_SIZE", "100"}}) == 1);
  CHECK(share(slurm("4", "0")) == 12);
  CHECK(share(slurm("4(x2),3,2(x10)", "1")) == 12);
  CHECK(share(slurm("4(x2),3,2(x10)", "2")) == 16);
  CHECK(share(slurm("4(x2),3,2(x10)", "12")) == 24);

  SECTION("a rank that is bound to its part is not split again") {
    CHECK(share({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}, "12-23") == 12);
    CHECK(share({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}, "0-23") == 12);
    CHECK(share({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}, "3") == 1);
  }
  SECTION("torchrun inside one Slurm task") {
    CHECK(share({{"LOCAL_WORLD_SIZE", "8"}, {"SLURM_STEP_TASKS_PER_NODE", "1(x4)"}}) == 6);
  }
  SECTION("nonsense counts as one rank") {
    for (const char* count : {"0", "-2", "many", "4294967298", "(x", ",,"}) {
      CHECK(share({{"LOCAL_WORLD_SIZE", count}}) == 48);
      CHECK(share(slurm(count, "0")) == 48);
    }
    CHECK(share(slurm("4(x2)", "2")) == 48);
  }
}

TEST_CASE("On a hybrid CPU workers keep to the performance cores", "[topology]") {
  const ModelledTree machine;
  machine.Write("/sys/devices/cpu_core/cpus", "0-7\n");
  CHECK(TopologyOf(machine.With(), "0-23").worker_cpus == ParseCpuList("0-7"));
  CHECK(TopologyOf(machine.With(), "0-23").cpus == 8);
  CHECK(TopologyOf(machine.With({{"LOCAL_WORLD_SIZE", "2"}}), "0-23").cpus == 4);
  CHECK(TopologyOf(machine.With(), "6-23").worker_cpus == ParseCpuList("6-7"));

  SECTION("unless the mask leaves too few of them") {
    CHECK(TopologyOf(machine.With(), "7-11").worker_cpus == ParseCpuList("7-11"));
    CHECK(TopologyOf(machine.With(), "8-11", "0-23").cpus == 4);
  }
}

TEST_CASE("A GPU's node and link come from its PCI folder", "[hardware]") {
  const ModelledTree machine;
  const char* const bus_id = "0000:CB:00.0";
  const std::string folder = "/sys/bus/pci/devices/0000:cb:00.0/";
  CHECK(!NumaNodeOf(machine.With(), bus_id));
  CHECK(MaximumLink(machine.With(), bus_id) == PcieLink{});
  machine.Write(folder + "numa_node", "-1\n");
  CHECK(!NumaNodeOf(machine.With(), bus_id));
  machine.Write(folder + "numa_node", "3\n");
  CHECK(NumaNodeOf(machine.With(), bus_id) == 3);

  machine.Write(folder + "max_link_width", "16\n");
  int generation = 0;
  for (const std::string rate : {"2.5", "5.0", "8", "16.0", "32.0", "64.0"}) {
    machine.Write(folder + "max_link_speed", rate + " GT/s PCIe\n");
    CHECK(MaximumLink(machine.With(), bus_id) == PcieLink{++generation, 16});
  }
  machine.Write(folder + "current_link_speed", "Unknown\n");
  machine.Write(folder + "current_link_width", "255\n");
  CHECK(CurrentLink(machine.With(), bus_id) == PcieLink{});
}

}  // namespace
}  // namespace cmt

#include "libcmt/host/hardware.h"

#include <unistd.h>

#include <utility>

#include "libcmt/base/text.h"
#include "libcmt/host/cgroup.h"

namespace cmt {

std::string CpuModel(const System& system) {
  // The kernel takes up to a millisecond for each CPU that is read.
  const std::string start = ReadStart(system.root + "/proc/cpuinfo", kKiB).value_or("");
  for (const std::string_view line : Split(start, '\n')) {
    if (line.starts_with("model name")) return std::string(Trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

bool IsVirtualMachine(const System& system) {
  const std::string first_cpu = ReadStart(system.root + "/proc/cpuinfo", 8 * kKiB).value_or("");
  return first_cpu.find(" hypervisor") != std::string::npos;
}

size_t AvailableMemory(const System& system) {
  int64_t available = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::string meminfo = system.Read("/proc/meminfo");
  constexpr std::string_view kLabel = "MemAvailable:";
  for (const std::string_view line : Split(meminfo, '\n')) {
    if (!line.starts_with(kLabel)) continue;
    const auto kib = ParseInteger(Split(line.substr(kLabel.size()), 'k').front());
    if (kib) available = *kib * 1024;
  }
  return WithinMemoryLimits(system, available);
}

bool ForkCopiesPinnedPages(const System& system) {
  const std::string release = system.Read("/proc/sys/kernel/osrelease") + ".";
  const auto numbers = Split(release, '.');
  return std::pair(ParseInteger(numbers[0]).value_or(0), ParseInteger(numbers[1]).value_or(0)) >=
         std::pair<int64_t, int64_t>(5, 12);
}

}  // namespace cmt

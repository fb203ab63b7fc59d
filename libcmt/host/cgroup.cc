#include "libcmt/host/cgroup.h"

#include <algorithm>
#include <string>
#include <vector>

#include "libcmt/base/text.h"

namespace cmt {
namespace {

struct Cgroup {
  std::string folder;
  bool v2 = false;
};

bool Lists(std::string_view controllers, std::string_view controller) {
  return std::ranges::count(Split(controllers, ','), controller) > 0;
}

// This process's path in the v2 hierarchy, or in the v1 hierarchy that has the controller.
std::optional<std::string> OwnPath(const System& system, std::string_view controller, bool v2) {
  const std::string cgroups = system.Read("/proc/self/cgroup");
  for (const std::string_view line : Split(cgroups, '\n')) {
    const auto fields = Split(line, ':');  // ID:CONTROLLERS:PATH, and PATH may hold colons.
    if (fields.size() >= 3 && (v2 ? fields[1].empty() : Lists(fields[1], controller))) {
      return std::string(line.substr(fields[0].size() + fields[1].size() + 2));
    }
  }
  return std::nullopt;
}

// This process's cgroup and those above it, in each hierarchy that may have the controller.
std::vector<Cgroup> EnclosingCgroups(const System& system, std::string_view controller) {
  std::vector<Cgroup> cgroups;
  const std::string mounts = system.Read("/proc/self/mountinfo");
  for (const std::string_view line : Split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS
    const auto fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && Lists(fields.back(), controller))) continue;
    const auto own = OwnPath(system, controller, v2);
    if (!own) continue;

    // A container often has only its own part of the hierarchy mounted.
    const std::string_view root = fields[3] == "/" ? "" : fields[3];
    std::string path = own->starts_with(root) ? own->substr(root.size()) : "";
    for (;; path.resize(path.rfind('/'))) {
      cgroups.push_back({std::string(fields[4]) + path, v2});
      if (path.find('/') == std::string::npos) break;
    }
  }
  return cgroups;
}

std::optional<double> QuotaIn(const System& system, const Cgroup& cgroup) {
  const auto& [folder, v2] = cgroup;
  const std::string limit = v2 ? system.Read(folder + "/cpu.max")
                               : system.Read(folder + "/cpu.cfs_quota_us") + " " +
                                     system.Read(folder + "/cpu.cfs_period_us");
  const auto fields = Split(limit, ' ');
  const int64_t quota = ParseInteger(fields.front()).value_or(0);  // "max" and -1 mean none.
  const int64_t period = ParseInteger(fields.back()).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

// Nothing for "max", as for a missing file.
std::optional<size_t> ParseBytes(std::string_view text) {
  const int64_t bytes = ParseInteger(text).value_or(-1);
  return bytes < 0 ? std::nullopt : std::optional<size_t>(bytes);
}

// What the kernel would drop before it killed anything. Its totals, "file" and "cache", will not
// do: they include tmpfs and shared memory.
size_t ReclaimableIn(const System& system, const Cgroup& cgroup) {
  const std::string_view kinds = cgroup.v2 ? "active_file,inactive_file,slab_reclaimable"
                                           : "total_active_file,total_inactive_file";
  const std::string statistics = system.Read(cgroup.folder + "/memory.stat");
  size_t bytes = 0;
  for (const std::string_view line : Split(statistics, '\n')) {
    const auto fields = Split(line, ' ');
    if (Lists(kinds, fields.front())) bytes += ParseBytes(fields.back()).value_or(0);
  }
  return bytes;
}

}  // namespace

std::optional<double> CpuQuota(const System& system) {
  std::optional<double> tightest;
  for (const Cgroup& cgroup : EnclosingCgroups(system, "cpu")) {
    const auto quota = QuotaIn(system, cgroup);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  }
  return tightest;
}

size_t WithinMemoryLimits(const System& system, size_t bytes) {
  for (const Cgroup& cgroup : EnclosingCgroups(system, "memory")) {
    const auto read = [&](const char* v2_file, const char* v1_file) {
      return ParseBytes(system.Read(cgroup.folder + (cgroup.v2 ? v2_file : v1_file)));
    };
    const auto limit = read("/memory.max", "/memory.limit_in_bytes");
    if (!limit) continue;
    size_t used = read("/memory.current", "/memory.usage_in_bytes").value_or(0);
    if (used + bytes <= *limit) continue;  // The statistics of a large tree are slow to read.
    used -= std::min(used, ReclaimableIn(system, cgroup));
    bytes = std::min(bytes, *limit - std::min(*limit, used));
  }
  return bytes;
}

}  // namespace cmt

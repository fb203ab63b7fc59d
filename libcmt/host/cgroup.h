#pragma once

#include <optional>

#include "libcmt/host/system.h"

namespace cmt {

// The tightest CPU quota on this process's cgroup and those above it, v1 or v2, in CPUs.
std::optional<double> CpuQuota(const System& system);

// As much of `bytes` as fits under the memory limits of the same cgroups, beside what they already
// use. Page cache does not count as used.
size_t WithinMemoryLimits(const System& system, size_t bytes);

}  // namespace cmt

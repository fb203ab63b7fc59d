#pragma once

#include <string>

#include "libcmt/host/system.h"

namespace cmt {

// Empty if the kernel does not say.
std::string CpuModel(const System& system);

bool IsVirtualMachine(const System& system);

// What this process could still allocate, on this machine and under its cgroups' limits.
size_t AvailableMemory(const System& system);

// Before Linux 5.12, a write after a fork could move a pinned page out from under the GPU.
bool ForkCopiesPinnedPages(const System& system);

}  // namespace cmt

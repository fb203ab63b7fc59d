#pragma once

// Questions to the driver. Each gives the doubtful answer if the driver gives none.

#include <cstdint>
#include <optional>
#include <string>

#include "libcmt/driver/driver.h"

namespace cmt {

enum class MemoryKind : uint8_t { kOther, kPageable, kPinned, kDevice, kUnknown };

struct Pointer {
  MemoryKind kind = MemoryKind::kOther;
  CUcontext context = nullptr;  // Null for pool and cuMemMap memory.
  int device = -1;
  unsigned access = 0;
  uintptr_t allocation_end = 0;  // For cuMemMap memory, the end of the reservation.
  uintptr_t mapping_end = 0;
};

MemoryKind KindOfMemory(const Driver& driver, uintptr_t address);
Pointer DescribePointer(const Driver& driver, uintptr_t address);

// False once the context that registered `memory` is dead.
inline bool MayBeRegistered(const Driver& driver, const void* memory) {
  return KindOfMemory(driver, reinterpret_cast<uintptr_t>(memory)) != MemoryKind::kPageable;
}

// Whether `bytes` from `address`, which `first` describes, lie in one allocation, without a hole,
// and allow `access`.
bool IsAccessible(const Driver& driver, const Pointer& first, uintptr_t address, size_t bytes,
                  unsigned access);

struct Context {
  CUcontext handle = nullptr;
  uint64_t id = 0;  // A reset keeps the handle, and changes this.
  CUdevice device = 0;
  unsigned flags = 0;
};

// Null if there is none.
CUcontext CurrentContext(const Driver& driver);

std::optional<Context> DescribeCurrentContext(const Driver& driver, CUcontext current);
inline std::optional<Context> DescribeCurrentContext(const Driver& driver) {
  return DescribeCurrentContext(driver, CurrentContext(driver));
}

CUcontext ContextOf(const Driver& driver, CUstream stream);
bool MayBeGreen(const Driver& driver, CUstream stream);

// Nothing if the driver fails, as it does after a kernel's fatal error.
std::optional<bool> IsCapturing(const Driver& driver, CUstream stream);

bool MayBlockOnLegacyStream(const Driver& driver, CUstream stream);

struct Device {
  std::string name;
  std::string bus_id;
  bool shares_host_memory = false;  // Then the driver stages nothing either.
  bool registers_in_place = false;  // Kernels reach registered memory at its host address.
};

std::optional<Device> DescribeDevice(const Driver& driver, CUdevice device);

}  // namespace cmt

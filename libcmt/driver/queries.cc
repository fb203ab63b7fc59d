#include "libcmt/driver/queries.h"

#include <array>

namespace cmt {
namespace {

// Each attribute takes the driver time, and the first few tell the kind.
constexpr unsigned kAttributesOfKind = 3;
constexpr unsigned kAttributes = 9;

Pointer AskAbout(const Driver& driver, uintptr_t address, unsigned attributes) {
  Pointer pointer;
  unsigned type = 0;
  unsigned managed = 0;
  CUdeviceptr allocation = 0;
  CUdeviceptr mapping = 0;
  size_t allocation_bytes = 0;
  size_t mapping_bytes = 0;
  std::array<CUpointer_attribute, kAttributes> names = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,  CU_POINTER_ATTRIBUTE_IS_MANAGED,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_CONTEXT,      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
      CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
  };
  std::array<void*, kAttributes> values = {
      &type,           &managed,        &allocation_bytes, &allocation,    &pointer.context,
      &pointer.device, &pointer.access, &mapping,          &mapping_bytes,
  };
  if (address == 0) return {};
  if (driver.cuPointerGetAttributes(attributes, names.data(), values.data(), address) !=
      CUDA_SUCCESS) {
    return {.kind = MemoryKind::kUnknown};
  }
  if (managed != 0) return {};
  // A hole in a reservation has no type either, but it does have a range.
  if (type == 0 && allocation_bytes == 0) pointer.kind = MemoryKind::kPageable;
  if (type == CU_MEMORYTYPE_HOST) pointer.kind = MemoryKind::kPinned;
  if (type == CU_MEMORYTYPE_DEVICE) pointer.kind = MemoryKind::kDevice;
  pointer.allocation_end = allocation + allocation_bytes;
  pointer.mapping_end = mapping + mapping_bytes;
  return pointer;
}

}  // namespace

MemoryKind KindOfMemory(const Driver& driver, uintptr_t address) {
  return AskAbout(driver, address, kAttributesOfKind).kind;
}

Pointer DescribePointer(const Driver& driver, uintptr_t address) {
  return AskAbout(driver, address, kAttributes);
}

bool IsAccessible(const Driver& driver, const Pointer& first, uintptr_t address, size_t bytes,
                  unsigned access) {
  if (first.allocation_end <= address || bytes > first.allocation_end - address) return false;
  const uintptr_t end = address + bytes;
  for (Pointer part = first;; part = DescribePointer(driver, address)) {
    if (part.kind != MemoryKind::kDevice || part.device != first.device ||
        (part.access & access) != access || part.mapping_end <= address) {
      return false;
    }
    address = part.mapping_end;
    if (address >= end) return true;
  }
}

CUcontext CurrentContext(const Driver& driver) {
  CUcontext context = nullptr;
  return driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : nullptr;
}

std::optional<Context> DescribeCurrentContext(const Driver& driver, CUcontext current) {
  Context context = {.handle = current};
  unsigned long long id = 0;
  if (context.handle == nullptr || driver.cuCtxGetId(context.handle, &id) != CUDA_SUCCESS ||
      driver.cuCtxGetDevice(&context.device) != CUDA_SUCCESS ||
      driver.cuCtxGetFlags(&context.flags) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  context.id = id;
  return context;
}

CUcontext ContextOf(const Driver& driver, CUstream stream) {
  CUcontext context = nullptr;
  return driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS ? context : nullptr;
}

bool MayBeGreen(const Driver& driver, CUstream stream) {
  if (driver.cuStreamGetGreenCtx == nullptr) return false;
  CUgreenCtx green = nullptr;
  return driver.cuStreamGetGreenCtx(stream, &green) != CUDA_SUCCESS || green != nullptr;
}

std::optional<bool> IsCapturing(const Driver& driver, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver.cuStreamIsCapturing(stream, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;  // The legacy stream would join.
  if (result != CUDA_SUCCESS) return std::nullopt;
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool MayBlockOnLegacyStream(const Driver& driver, CUstream stream) {
  unsigned flags = 0;
  return driver.cuStreamGetFlags(stream, &flags) != CUDA_SUCCESS ||
         (flags & CU_STREAM_NON_BLOCKING) == 0;
}

std::optional<Device> DescribeDevice(const Driver& driver, CUdevice device) {
  std::array<char, 256> name = {};
  std::array<char, 32> bus_id = {};
  int integrated = 0;
  int host_page_tables = 0;
  int in_place = 0;
  const auto attribute = [&](CUdevice_attribute which, int& value) {
    return driver.cuDeviceGetAttribute(&value, which, device) == CUDA_SUCCESS;
  };
  if (driver.cuDeviceGetName(name.data(), name.size() - 1, device) != CUDA_SUCCESS ||
      driver.cuDeviceGetPCIBusId(bus_id.data(), bus_id.size() - 1, device) != CUDA_SUCCESS ||
      !attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, in_place) ||
      !attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED, integrated) ||
      !attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                 host_page_tables)) {
    return std::nullopt;
  }
  return Device{name.data(), bus_id.data(), integrated != 0 || host_page_tables != 0,
                in_place != 0};
}

}  // namespace cmt

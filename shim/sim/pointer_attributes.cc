// What the driver says about an address.

#include <cstring>

#include "shim/sim/memory.h"

namespace cmt::sim {
namespace {

// The defaults are the answers for pageable memory.
struct Facts {
  unsigned memory_type = 0;
  CUcontext context = nullptr;
  int device = CU_DEVICE_INVALID;
  CUdeviceptr device_pointer = 0;
  CUdeviceptr host_pointer = 0;
  unsigned managed = 0;
  unsigned sync_memops = 0;
  unsigned access = 0;
  Range range;
  Range mapping;
};

Facts Gather(CUdeviceptr address) {
  const auto region = FindRegion(address);
  if (region == nullptr) return {.range = FindReservation(address)};
  const bool managed = region->kind == Region::Kind::kManaged;
  const bool mapped = region->kind == Region::Kind::kMapped;
  return {
      .memory_type = region->on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
      .context = region->owner != nullptr ? region->owner->handle : nullptr,
      .device = region->device,
      .device_pointer = address,
      .host_pointer = region->on_host() || managed ? address : 0,
      .managed = managed ? 1U : 0U,
      .sync_memops = region->sync_memops ? 1U : 0U,
      .access = region->access,
      .range = mapped ? region->storage->range() : region->range,
      .mapping = mapped || region->storage == nullptr ? region->range : region->storage->range(),
  };
}

void Answer(const Facts& facts, CUpointer_attribute attribute, void* out) {
  const auto put = [out](auto value) {
    if (out == nullptr) throw Failure{CUDA_ERROR_INVALID_VALUE};
    std::memcpy(out, &value, sizeof value);
  };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(facts.memory_type);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(reinterpret_cast<uintptr_t>(facts.context));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put(facts.device);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return put(facts.device_pointer);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return put(facts.host_pointer);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put(facts.managed);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return put(facts.sync_memops);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return put(facts.access);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return put(facts.memory_type != 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(facts.range.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(facts.range.size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return put(facts.mapping.base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return put(facts.mapping.size);
    default:
      throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

void GetAttributes(unsigned count, CUpointer_attribute* attributes, void** out,
                   CUdeviceptr address) {
  RefuseInCallback();
  const Facts facts = Gather(address);
  for (unsigned i = 0; i < count; ++i) Answer(facts, (&In(attributes))[i], (&In(out))[i]);
}

void GetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  Require(FindRegion(address) != nullptr);
  Answer(Gather(address), attribute, out);
}

void SetAttribute(const unsigned* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto region = FindRegion(address);
  Require(region != nullptr && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  region->sync_memops = In(value) != 0;
}

void GetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  CurrentContext();
  const auto region = FindRegion(address);
  Require(region != nullptr, CUDA_ERROR_NOT_FOUND);
  if (base != nullptr) *base = region->range.base;
  if (size != nullptr) *size = region->range.size;
}

}  // namespace

SIM_EXPORT(cuPointerGetAttributes, GetAttributes);
SIM_EXPORT(cuPointerGetAttribute, GetAttribute);
SIM_EXPORT(cuPointerSetAttribute, SetAttribute);
SIM_EXPORT(cuMemGetAddressRange_v2, GetAddressRange);

}  // namespace cmt::sim

// Reservations, and the memory that cuMemMap puts into them.

#include <map>
#include <vector>

#include "shim/sim/device.h"
#include "shim/sim/memory.h"

namespace cmt::sim {
namespace {

constexpr size_t kGranularity = 2 * kMiB;

struct Physical {
  Physical(size_t size, CUdevice device) : file(size), size(size), device(device) {}

  MemoryFile file;
  size_t size;
  CUdevice device;
};

using Physicals = Handles<CUmemGenericAllocationHandle, Physical, CUDA_ERROR_INVALID_VALUE>;
using Reservations = std::map<CUdeviceptr, std::shared_ptr<Storage>>;

std::shared_ptr<Storage> ReservationAround(CUdeviceptr address) {
  for (const auto& [base, storage] : Global<Reservations>()) {
    if (storage->range().Contains(address)) return storage;
  }
  return nullptr;
}

// The mappings that make up exactly `range`.
std::vector<std::shared_ptr<Region>> Mappings(Range range) {
  std::vector<std::shared_ptr<Region>> mappings;
  for (CUdeviceptr next = range.base; next != range.end(); next = mappings.back()->range.end()) {
    mappings.push_back(RegionAt(next, Region::Kind::kMapped));
  }
  return mappings;
}

void GetGranularity(size_t* granularity, const CUmemAllocationProp* /*properties*/,
                    int /*option*/) {
  Out(granularity) = kGranularity;
}

void Reserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr /*hint*/,
             unsigned long long flags) {
  Require(address != nullptr && size % kGranularity == 0 && flags == 0);
  Require(alignment <= kGranularity, CUDA_ERROR_NOT_SUPPORTED);
  const auto storage = std::make_shared<Storage>(size, Storage::Reach::kDevice);
  Global<Reservations>()[Out(address) = storage->range().base] = storage;
}

void FreeReservation(CUdeviceptr address, size_t size) {
  const Range range = FindReservation(address);
  Require(size > 0 && range.base == address && range.size == size && !OverlapsRegion(range));
  Global<Reservations>().erase(address);
}

void Create(CUmemGenericAllocationHandle* handle, size_t size,
            const CUmemAllocationProp* properties, unsigned long long flags) {
  const CUmemLocation location = In(properties).location;
  Require(size > 0 && size % kGranularity == 0 && flags == 0);
  Require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  CheckDevice(location.id);
  Require(size <= FreeDeviceBytes(location.id), CUDA_ERROR_OUT_OF_MEMORY);
  Out(handle) = Physicals::Add(std::make_shared<Physical>(size, location.id));
}

void Map(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
         unsigned long long flags) {
  const auto physical = Physicals::Get(handle);
  const auto storage = ReservationAround(address);
  const Range range{address, size};
  Require(storage != nullptr && range.end() <= storage->range().end() && !OverlapsRegion(range));
  Require(address % kGranularity == 0 && size == physical->size && offset == 0 && flags == 0);
  storage->Back(range, physical->file.descriptor());
  AddRegion({.kind = Region::Kind::kMapped,
             .range = range,
             .device = physical->device,
             .storage = storage,
             .access = CU_MEM_ACCESS_FLAGS_PROT_NONE});
}

void Unmap(CUdeviceptr address, size_t size) {
  for (const auto& mapping : Mappings({address, size})) {
    mapping->storage->Back(mapping->range, -1);
    RemoveRegion(*mapping);
  }
}

// Access is kept for the mapping's own device only.
void SetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* grants, size_t count) {
  Require(grants != nullptr && count > 0);
  for (const auto& mapping : Mappings({address, size})) {
    for (size_t i = 0; i < count; ++i) {
      if (grants[i].location.id == mapping->device) mapping->access = grants[i].flags;
    }
  }
}

void GetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  const auto region = FindRegion(address);
  Require(region != nullptr && region->kind == Region::Kind::kMapped);
  Out(flags) = In(location).id == region->device ? region->access : 0;
}

}  // namespace

Range FindReservation(CUdeviceptr address) {
  const auto storage = ReservationAround(address);
  return storage != nullptr ? storage->range() : Range{};
}

SIM_EXPORT(cuMemGetAllocationGranularity, GetGranularity);
SIM_EXPORT(cuMemAddressReserve, Reserve);
SIM_EXPORT(cuMemAddressFree, FreeReservation);
SIM_EXPORT(cuMemCreate, Create);
SIM_EXPORT(cuMemRelease, Physicals::Remove);
SIM_EXPORT(cuMemMap, Map);
SIM_EXPORT(cuMemUnmap, Unmap);
SIM_EXPORT(cuMemSetAccess, SetAccess);
SIM_EXPORT(cuMemGetAccess, GetAccess);

}  // namespace cmt::sim

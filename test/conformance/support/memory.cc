#include "test/conformance/support/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "libcmt/base/units.h"
#include "test/conformance/support/driver.h"
#include "test/conformance/support/report.h"

namespace cmt::conformance {
namespace {

constexpr size_t kPeriod = 262147;  // A prime.
constexpr size_t kBounce = 4 * kMiB;
constexpr CUmemLocation kFirstDevice = {CU_MEM_LOCATION_TYPE_DEVICE, {0}};

const std::byte* Noise() {
  static const std::byte* const noise = [] {
    static std::byte bytes[kPeriod];
    uint64_t state = 1;
    for (std::byte& byte : bytes) {
      state = state * 6364136223846793005 + 1442695040888963407;
      byte = static_cast<std::byte>(state >> 56);
    }
    return bytes;
  }();
  return noise;
}

// Calls `visit(bounce, offset, size)` for each part of `total` bytes, while it returns true.
template <typename Visit>
void ThroughPinned(size_t total, Visit visit) {
  thread_local unsigned long long owner = 0;
  thread_local std::byte* bounce = nullptr;
  if (bounce == nullptr || owner != ContextId()) bounce = Pinned(kBounce);
  owner = ContextId();
  for (size_t offset = 0; offset < total; offset += kBounce) {
    if (!visit(bounce, offset, std::min(kBounce, total - offset))) return;
  }
}

}  // namespace

std::byte* Pageable(size_t size) {
  void* mapping = mmap(nullptr, RoundUp(size, kPage) + 2 * kPage, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  MUST_HOLD(mapping != MAP_FAILED);
  std::byte* bytes = static_cast<std::byte*>(mapping) + kPage;
  MUST(mprotect(bytes, size, PROT_READ | PROT_WRITE));
  return bytes;
}

std::byte* Pinned(size_t size) {
  void* bytes = nullptr;
  MUST(cuMemHostAlloc(&bytes, size, CU_MEMHOSTALLOC_DEVICEMAP));
  return static_cast<std::byte*>(bytes);
}

CUdeviceptr Device(size_t size) {
  CUdeviceptr address = 0;
  MUST(cuMemAlloc(&address, size));
  return address;
}

CUdeviceptr Managed(size_t size) {
  CUdeviceptr address = 0;
  MUST(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
  return address;
}

CUdeviceptr Reserve(size_t size) {
  CUdeviceptr address = 0;
  MUST(cuMemAddressReserve(&address, size, 0, 0, 0));
  return address;
}

CUmemGenericAllocationHandle Physical(size_t size) {
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = kFirstDevice};
  CUmemGenericAllocationHandle physical = 0;
  MUST(cuMemCreate(&physical, size, &properties, 0));
  return physical;
}

void Map(CUdeviceptr address, size_t size, CUmemGenericAllocationHandle physical,
         CUmemAccess_flags access) {
  MUST(cuMemMap(address, size, 0, physical, 0));
  const CUmemAccessDesc grant = {kFirstDevice, access};
  if (access != CU_MEM_ACCESS_FLAGS_PROT_NONE) MUST(cuMemSetAccess(address, size, &grant, 1));
}

unsigned MemoryType(CUdeviceptr address) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  MUST(cuPointerGetAttributes(1, &attribute, &answer, address));
  return type;
}

void Write(CUdeviceptr to, const std::byte* from, size_t size) {
  ThroughPinned(size, [&](std::byte* bounce, size_t offset, size_t part) {
    std::memcpy(bounce, from + offset, part);
    MUST(cuMemcpyHtoD(to + offset, bounce, part));
    return true;
  });
  MUST(cuStreamSynchronize(nullptr));
}

void Read(std::byte* to, CUdeviceptr from, size_t size) {
  ThroughPinned(size, [&](std::byte* bounce, size_t offset, size_t part) {
    MUST(cuMemcpyDtoH(bounce, from + offset, part));
    std::memcpy(to + offset, bounce, part);
    return true;
  });
}

Pattern::Pattern() {
  static std::atomic<size_t> count = 0;
  phase_ = ++count * 100003 % kPeriod;
}

Pattern Pattern::operator+(size_t offset) const {
  Pattern later = *this;
  later.phase_ = (phase_ + offset) % kPeriod;
  return later;
}

void Pattern::Fill(std::byte* bytes, size_t size) const {
  for (size_t done = 0, phase = phase_; done < size; phase = 0) {
    const size_t part = std::min(size - done, kPeriod - phase);
    std::memcpy(bytes + done, Noise() + phase, part);
    done += part;
  }
}

void Pattern::Fill(CUdeviceptr bytes, size_t size) const {
  ThroughPinned(size, [&](std::byte* bounce, size_t offset, size_t part) {
    (*this + offset).Fill(bounce, part);
    MUST(cuMemcpyHtoD(bytes + offset, bounce, part));
    MUST(cuStreamSynchronize(nullptr));
    return true;
  });
}

size_t Pattern::Matching(const std::byte* bytes, size_t size) const {
  for (size_t done = 0, phase = phase_; done < size; phase = 0) {
    const size_t part = std::min(size - done, kPeriod - phase);
    if (std::memcmp(bytes + done, Noise() + phase, part) != 0) {
      return std::mismatch(bytes + done, bytes + done + part, Noise() + phase).first - bytes;
    }
    done += part;
  }
  return size;
}

size_t Pattern::Matching(CUdeviceptr bytes, size_t size) const {
  size_t matching = 0;
  ThroughPinned(size, [&](std::byte* bounce, size_t offset, size_t part) {
    MUST(cuMemcpyDtoH(bounce, bytes + offset, part));
    matching += (*this + offset).Matching(bounce, part);
    return matching == offset + part;
  });
  return matching;
}

}  // namespace cmt::conformance

// The exports that copy, each turned into one Copy; and arrays, which only they use.

#include <algorithm>

#include "shim/sim/copy.h"
#include "shim/sim/memory.h"
#include "shim/sim/stream.h"

namespace cmt::sim {
namespace {

enum class Declared { kHost, kDevice };

template <Declared kTo, Declared kFrom>
Copy Plain(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return {{to, kTo == Declared::kHost}, {from, kFrom == Declared::kHost}, bytes};
}

constexpr auto kUpload = Plain<Declared::kDevice, Declared::kHost>;
constexpr auto kDownload = Plain<Declared::kHost, Declared::kDevice>;
constexpr auto kOnDevice = Plain<Declared::kDevice, Declared::kDevice>;
constexpr auto kUnified = Plain<Declared::kHost, Declared::kHost>;

template <auto kDescribe>
void CopyPlain(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  Perform(kDescribe(to, from, bytes), Form::kSynchronous);
}

template <auto kDescribe>
void CopyPlainAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  Perform(kDescribe(to, from, bytes), Form::kAsynchronous, stream);
}

// A two-dimensional array of bytes.
struct Array {
  std::shared_ptr<Region> region;
  size_t width;
  size_t rows;
};

using Arrays = Handles<CUarray, Array>;

void CreateArray(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
  Require(In(descriptor).Format == CU_AD_FORMAT_UNSIGNED_INT8, CUDA_ERROR_NOT_SUPPORTED);
  const size_t width = descriptor->Width * descriptor->NumChannels;
  const size_t rows = std::max<size_t>(descriptor->Height, 1);
  Out(handle) = Arrays::Add(
      std::make_shared<Array>(Array{Allocate(Region::Kind::kDevice, width * rows), width, rows}));
}

void DestroyArray(CUarray handle) {
  Free(Arrays::Get(handle)->region);
  Arrays::Remove(handle);
}

// The fields that CUDA_MEMCPY3D has once for each side.
struct PitchedSide {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  size_t x, y, z;
  size_t pitch;
  size_t rows_per_plane;
};

Copy::Side Locate(PitchedSide side, const CUDA_MEMCPY3D& copy) {
  Require(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
  CUdeviceptr base = side.device;
  if (side.type == CU_MEMORYTYPE_HOST) base = reinterpret_cast<CUdeviceptr>(side.host);
  if (side.type == CU_MEMORYTYPE_ARRAY) {
    const auto array = Arrays::Get(side.array);
    base = array->region->range.base;
    side.pitch = array->width;
    side.rows_per_plane = array->rows;
  }
  if (side.pitch == 0) side.pitch = copy.WidthInBytes;
  if (side.rows_per_plane == 0) side.rows_per_plane = copy.Height;
  Require(base != 0);
  Require(side.x + copy.WidthInBytes <= side.pitch);
  Require(copy.Depth <= 1 || side.y + copy.Height <= side.rows_per_plane);
  const size_t plane_pitch = side.pitch * side.rows_per_plane;
  return {base + side.z * plane_pitch + side.y * side.pitch + side.x,
          side.type == CU_MEMORYTYPE_HOST || side.type == CU_MEMORYTYPE_UNIFIED, side.pitch,
          plane_pitch};
}

Copy Pitched(const CUDA_MEMCPY3D& c) {
  return {Locate({c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes, c.dstY,
                  c.dstZ, c.dstPitch, c.dstHeight},
                 c),
          Locate({c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes, c.srcY,
                  c.srcZ, c.srcPitch, c.srcHeight},
                 c),
          c.WidthInBytes, c.Height, c.Depth};
}

Copy Pitched(const CUDA_MEMCPY2D& c) {
  return Pitched(CUDA_MEMCPY3D{
      .srcXInBytes = c.srcXInBytes,
      .srcY = c.srcY,
      .srcMemoryType = c.srcMemoryType,
      .srcHost = c.srcHost,
      .srcDevice = c.srcDevice,
      .srcArray = c.srcArray,
      .srcPitch = c.srcPitch,
      .dstXInBytes = c.dstXInBytes,
      .dstY = c.dstY,
      .dstMemoryType = c.dstMemoryType,
      .dstHost = c.dstHost,
      .dstDevice = c.dstDevice,
      .dstArray = c.dstArray,
      .dstPitch = c.dstPitch,
      .WidthInBytes = c.WidthInBytes,
      .Height = c.Height,
      .Depth = 1,
  });
}

template <typename Description>
void CopyPitched(const Description* description) {
  Perform(Pitched(In(description)), Form::kSynchronous);
}

template <typename Description>
void CopyPitchedAsync(const Description* description, CUstream stream) {
  Perform(Pitched(In(description)), Form::kAsynchronous, stream);
}

// Every source is read during the call, which each of the read orders but "stream" allows.
void CopyBatch(const CUdeviceptr* to, const CUdeviceptr* from, const size_t* sizes, size_t count,
               const void* /*attributes*/, const size_t* /*starts*/, size_t /*attribute_count*/,
               CUstream stream) {
  Require(to != nullptr && from != nullptr && sizes != nullptr);
  Require(FindStream(stream)->kind() != Stream::Kind::kLegacy);
  for (size_t i = 0; i < count; ++i) CopyPlainAsync<kUnified>(to[i], from[i], sizes[i], stream);
}

}  // namespace

SIM_EXPORT_TWINS(cuMemcpyHtoD_v2, _ptds, CopyPlain<kUpload>);
SIM_EXPORT_TWINS(cuMemcpyDtoH_v2, _ptds, CopyPlain<kDownload>);
SIM_EXPORT_TWINS(cuMemcpyDtoD_v2, _ptds, CopyPlain<kOnDevice>);
SIM_EXPORT_TWINS(cuMemcpy, _ptds, CopyPlain<kUnified>);
SIM_EXPORT_TWINS(cuMemcpyHtoDAsync_v2, _ptsz, CopyPlainAsync<kUpload>);
SIM_EXPORT_TWINS(cuMemcpyDtoHAsync_v2, _ptsz, CopyPlainAsync<kDownload>);
SIM_EXPORT_TWINS(cuMemcpyDtoDAsync_v2, _ptsz, CopyPlainAsync<kOnDevice>);
SIM_EXPORT_TWINS(cuMemcpyAsync, _ptsz, CopyPlainAsync<kUnified>);
SIM_EXPORT_TWINS(cuMemcpy2D_v2, _ptds, CopyPitched<CUDA_MEMCPY2D>);
SIM_EXPORT_TWINS(cuMemcpy2DUnaligned_v2, _ptds, CopyPitched<CUDA_MEMCPY2D>);
SIM_EXPORT_TWINS(cuMemcpy3D_v2, _ptds, CopyPitched<CUDA_MEMCPY3D>);
SIM_EXPORT_TWINS(cuMemcpy2DAsync_v2, _ptsz, CopyPitchedAsync<CUDA_MEMCPY2D>);
SIM_EXPORT_TWINS(cuMemcpy3DAsync_v2, _ptsz, CopyPitchedAsync<CUDA_MEMCPY3D>);
SIM_EXPORT_TWINS(cuMemcpyBatchAsync_v2, _ptsz, CopyBatch);
SIM_EXPORT(cuArrayCreate_v2, CreateArray);
SIM_EXPORT(cuArrayDestroy, DestroyArray);

}  // namespace cmt::sim

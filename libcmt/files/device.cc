#include "libcmt/files/device.h"

#include "libcmt/driver/guards.h"
#include "libcmt/driver/queries.h"

namespace cmt {

Result DriverResult(CUresult result) {
  if (result == CUDA_SUCCESS) return {};
  return Failure(CMT_ERROR_CUDA, "the driver gave CUDA error {}", static_cast<int>(result));
}

Result CaptureFailure() {
  return Failure(CMT_ERROR_CAPTURE,
                 "the stream is being captured, and this copy cannot be part of a graph");
}

Result CheckDevice(const Driver& driver, Direction direction, const Range& device,
                   CUstream stream) {
  if (CurrentContext(driver) == nullptr) {
    return Failure(CMT_ERROR_NO_CONTEXT,
                   "this thread has no current context: call cudaSetDevice or cuCtxSetCurrent");
  }
  if (IsCapturing(driver, stream) == true) return CaptureFailure();
  if (device.Bytes() == 0) return {};

  const Pointer pointer = DescribePointer(driver, device.base);
  if (pointer.kind == MemoryKind::kUnknown) {
    return Failure(CMT_ERROR_CUDA, "the driver cannot describe address {:#x}", device.base);
  }
  const bool upload = direction == Direction::kUpload;
  const unsigned access =
      upload ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
  if (IsAccessible(driver, pointer, device.base, device.Bytes(), access)) return {};
  return Failure(CMT_ERROR_DEVICE_RANGE,
                 "the {} bytes at {:#x} are not within one allocation of {} device memory",
                 device.Bytes(), device.base, upload ? "writable" : "readable");
}

CUresult WaitForStream(const Driver& driver, CUstream stream) {
  const RelaxedCaptureMode relaxed(driver);
  return driver.cuStreamSynchronize(stream);
}

CUresult CopyByDriver(const Driver& driver, Direction direction, void* host, const Range& device,
                      CUstream stream) {
  const CUresult result = direction == Direction::kUpload
                              ? driver.cuMemcpyHtoDAsync(device.base, host, device.Bytes(), stream)
                              : driver.cuMemcpyDtoHAsync(host, device.base, device.Bytes(), stream);
  return result == CUDA_SUCCESS ? WaitForStream(driver, stream) : result;
}

}  // namespace cmt

#pragma once

#include <cuda.h>

#include <string_view>

#include "tuner/store/install.h"
#include "tuner/store/status.h"

namespace cmt {

#define CMT_MEASURING_FUNCTIONS(FUNCTION) \
  FUNCTION(cuCtxSetCurrent)               \
  FUNCTION(cuCtxSynchronize)              \
  FUNCTION(cuDeviceGetCount)              \
  FUNCTION(cuDevicePrimaryCtxRelease)     \
  FUNCTION(cuDevicePrimaryCtxRetain)      \
  FUNCTION(cuDriverGetVersion)            \
  FUNCTION(cuEventCreate)                 \
  FUNCTION(cuEventDestroy)                \
  FUNCTION(cuEventRecord)                 \
  FUNCTION(cuEventSynchronize)            \
  FUNCTION(cuGetErrorName)                \
  FUNCTION(cuInit)                        \
  FUNCTION(cuMemAlloc)                    \
  FUNCTION(cuMemFree)                     \
  FUNCTION(cuMemFreeHost)                 \
  FUNCTION(cuMemGetInfo)                  \
  FUNCTION(cuMemHostAlloc)                \
  FUNCTION(cuMemcpy2DAsync)               \
  FUNCTION(cuMemcpyDtoHAsync)             \
  FUNCTION(cuMemcpyHtoDAsync)             \
  FUNCTION(cuStreamCreate)                \
  FUNCTION(cuStreamDestroy)               \
  FUNCTION(cuStreamSynchronize)

// The calls that a measurement makes, into the driver or into the shim.
struct Cuda {
#define CMT_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  CMT_MEASURING_FUNCTIONS(CMT_MEMBER)
#undef CMT_MEMBER
  void* library = nullptr;

  // `doing` completes "cannot ...".
  absl::Status Check(CUresult result, std::string_view doing) const;
};

// The driver and the installed shim, side by side in this process. The shim's engine reads its
// variables when it is first called, and keeps them.
struct Libraries {
  Cuda driver;
  Cuda shim;
  std::string driver_path;
  int64_t (*counter)(const char* name) = nullptr;  // The shim's cmt_counter.
};

// Keeps this process's copies out of the counters and traces of the user's programs. Call it before
// the shim.
void UnsetTelemetry();

// Loads both, and starts neither.
absl::StatusOr<Libraries> OpenLibraries(const Install& install, bool simulate);

// Initialises the driver. An error if it has no GPU.
absl::StatusOr<int> CountGpus(const Cuda& driver);

// Makes the GPU's primary context current. The caller releases it.
absl::StatusOr<CUcontext> EnterGpu(const Cuda& driver, int device);

}  // namespace cmt

#include "tuner/measure/cuda.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "libcmt/driver/driver.h"
#include "libcmt/driver/load.h"

namespace cmt {
namespace {

absl::StatusOr<Cuda> Bind(void* library) {
  Cuda cuda = {.library = library};
#define CMT_BIND(name)                                                                          \
  if (!BindFunction(library, CMT_EXPORT_NAME(name), cuda.name)) {                               \
    return absl::UnavailableError("the driver has no " #name ": cmt needs CUDA 12.0 or later"); \
  }
  CMT_MEASURING_FUNCTIONS(CMT_BIND)
#undef CMT_BIND
  return cuda;
}

}  // namespace

absl::Status Cuda::Check(CUresult result, std::string_view doing) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  return absl::UnavailableError(fmt::format("cannot {}: {} ({})", doing, name ? name : "CUDA error",
                                            static_cast<int>(result)));
}

void UnsetTelemetry() {
  for (const char* name : {"CMT_COUNTERS", "CMT_STATS", "CMT_TRACE"}) unsetenv(name);
}

absl::StatusOr<Libraries> OpenLibraries(const Install& install, bool simulate) {
  const System system;
  const LoadedDriver loaded = LoadDriver(
      system, simulate ? install.SimulatedDriver() : std::string(system.environment("CMT_DRIVER")),
      system.environment("LD_LIBRARY_PATH"));
  if (loaded.library == nullptr) return absl::UnavailableError(loaded.problem);

  // The shim must stand in front of this very driver.
  setenv("CMT_DRIVER", loaded.chosen.path.c_str(), 1);
  void* const shim = dlopen(install.Shim().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (shim == nullptr) return absl::NotFoundError(fmt::format("cannot load {}", dlerror()));

  Libraries libraries = {.driver_path = loaded.chosen.path};
  CMT_ASSIGN_OR_RETURN(libraries.driver, Bind(loaded.library));
  CMT_ASSIGN_OR_RETURN(libraries.shim, Bind(shim));
  if (!BindFunction(shim, "cmt_counter", libraries.counter)) {
    return absl::NotFoundError(fmt::format("{} is not cmt's shim", install.Shim()));
  }
  return libraries;
}

absl::StatusOr<int> CountGpus(const Cuda& driver) {
  int count = 0;
  CMT_RETURN_IF_ERROR(driver.Check(driver.cuInit(0), "find a usable GPU"));
  CMT_RETURN_IF_ERROR(driver.Check(driver.cuDeviceGetCount(&count), "count the GPUs"));
  if (count == 0) return absl::UnavailableError("the driver sees no GPU");
  return count;
}

absl::StatusOr<CUcontext> EnterGpu(const Cuda& driver, int device) {
  CMT_ASSIGN_OR_RETURN(const int count, CountGpus(driver));
  if (device < 0 || device >= count) {
    return absl::InvalidArgumentError(
        fmt::format("there is no GPU {}: --device takes 0 to {}", device, count - 1));
  }
  CUcontext context = nullptr;
  CMT_RETURN_IF_ERROR(
      driver.Check(driver.cuDevicePrimaryCtxRetain(&context, device), "use the GPU"));
  CMT_RETURN_IF_ERROR(driver.Check(driver.cuCtxSetCurrent(context), "use the GPU"));
  return context;
}

}  // namespace cmt

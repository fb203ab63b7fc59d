// The commonest copies are exported from here, in front of their jumps. After a pause, each page
// that a call touches costs it about 0.3 µs. This way a small copy touches one page of our code,
// and data whose addresses it need not wait for.

#include "libcmt/kernels/prefetch.h"
#include "shim/jump_table.h"
#include "shim/requests.h"
#include "shim/trail.h"

namespace cmt::shim {
namespace {

template <typename... Arguments>
[[gnu::noinline, gnu::cold]] CUresult CallAndLearn(Trail& trail, size_t bytes, void* drivers,
                                                   Arguments... arguments) {
  const auto call = [=] { return Call(drivers, arguments...); };
  if (bytes == 0) return call();  // It need not go the way of a copy.
  return trail.Learn(reinterpret_cast<uintptr_t>(drivers), DriversImage(), call);
}

// With warm caches the prefetches cost some 40 ns, which is not worth a look at the clock.
template <typename... Arguments>
CUresult CallAlong(Trail& trail, size_t bytes, void* drivers, Arguments... arguments) {
  trail.ForEachLine(reinterpret_cast<uintptr_t>(drivers), PrefetchLine);
  if (!trail.IsLearnt()) [[unlikely]] {
    return CallAndLearn(trail, bytes, drivers, arguments...);
  }
  return Call(drivers, arguments...);
}

template <Export kName, typename... Arguments>
CUresult TryShortcut(const Ends& ends, Arguments... arguments) {
  static constinit Trail trail;
  void* const drivers = DriversFunction(kName.index);
  if (drivers != nullptr) [[likely]] {
    const Request request = {ends.destination, ends.source};
    const std::optional<CUresult> result = our_shortcut.ForwardIfSmall(
        request, [&] { return CallAlong(trail, request.Bytes(), drivers, arguments...); });
    if (result) [[likely]] {
      return *result;
    }
  }
  return Call(Jump(kName.index), arguments...);
}

}  // namespace

// Each is shorter than its alignment, and so lies in one page.
#define CMT_FRONT extern "C" [[gnu::visibility("default"), gnu::flatten, gnu::aligned(1024)]]

#define CMT_COPIES(sync, async, ends, To, From)                                 \
  CMT_FRONT CUresult sync(To to, From from, size_t bytes) {                     \
    return TryShortcut<#sync>(ends(to, from, bytes), to, from, bytes);          \
  }                                                                             \
  CMT_FRONT CUresult async(To to, From from, size_t bytes, CUstream stream) {   \
    return TryShortcut<#async>(ends(to, from, bytes), to, from, bytes, stream); \
  }

CMT_COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, HostToDevice, CUdeviceptr, const void*)
CMT_COPIES(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoDAsync_v2_ptsz, HostToDevice, CUdeviceptr, const void*)
CMT_COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, DeviceToHost, void*, CUdeviceptr)
CMT_COPIES(cuMemcpyDtoH_v2_ptds, cuMemcpyDtoHAsync_v2_ptsz, DeviceToHost, void*, CUdeviceptr)
CMT_COPIES(cuMemcpy, cuMemcpyAsync, Unified, CUdeviceptr, CUdeviceptr)
CMT_COPIES(cuMemcpy_ptds, cuMemcpyAsync_ptsz, Unified, CUdeviceptr, CUdeviceptr)

}  // namespace cmt::shim

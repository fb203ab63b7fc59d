// The commonest copies are exported from here, in front of their jumps. After a pause, each page
// that a call touches costs it about 0.3 µs. This way a small copy touches one page of our code,
// and data whose addresses it need not wait for.

#include "shim/jump_table.h"
#include "shim/requests.h"

namespace cmt::shim {
namespace {

template <Export kName, typename... Arguments>
CUresult TryShortcut(const Ends& ends, Arguments... arguments) {
  void* const drivers = DriversFunction(kName.index);
  if (drivers != nullptr) [[likely]] {
    const std::optional<CUresult> result = our_shortcut.ForwardIfSmall(
        {ends.destination, ends.source}, [=] { return Call(drivers, arguments...); });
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

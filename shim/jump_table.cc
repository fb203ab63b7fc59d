#include "shim/jump_table.h"

#include <dlfcn.h>

#include "shim/trail.h"

// From jumps_x86_64.S.
extern "C" [[gnu::visibility("hidden")]] std::byte cmt_jumps[];

namespace cmt::shim {
namespace {

constexpr size_t kJumpBytes = 16;

constinit std::atomic<const link_map*> drivers_map = nullptr;

// Programs with a CPU fallback know the stub's code, and take it.
CUresult NoDriver() { return CUDA_ERROR_STUB_LIBRARY; }
CUresult NotInThisDriver() { return CUDA_ERROR_NOT_SUPPORTED; }

void* TargetOf(size_t index) {
  void* const drivers = DriversFunction(index);
  if (drivers == nullptr) return reinterpret_cast<void*>(NotInThisDriver);
  for (const Hook& hook : Hooks()) {
    if (hook.index == index && libcmt_entry != nullptr) return hook.function();
  }
  return drivers;
}

}  // namespace

constinit std::atomic<const ShimEntry*> libcmt_entry = nullptr;
constinit Shortcut our_shortcut;

void* Jump(size_t index) { return cmt_jumps + index * kJumpBytes; }

Range DriversImage() {
  const link_map* const map = drivers_map;
  return map != nullptr ? ImageOf(*map) : Range();
}

// Runs on the first call, not at load: a preloaded shim is in every shell and every `ls`.
extern "C" void cmt_fill_jump_table() {
  void* const driver = cmt_shim_driver();
  if (driver != nullptr) {
    if (link_map* map = nullptr; dlinfo(driver, RTLD_DI_LINKMAP, &map) == 0) drivers_map = map;
    libcmt_entry = cmt_shim_entry(CMT_VERSION);
    Shortcut* const shortcut = libcmt_entry != nullptr ? Libcmt().shortcut(our_shortcut) : nullptr;
    for (size_t i = 0; i < kExports.size(); ++i) {
      cmt_routes[i].drivers_function = dlsym(driver, kExports[i].data());
      cmt_routes[i].shortcut = shortcut;
    }
  }
  dlerror();  // The program must not find an error of ours there.
  for (size_t i = 0; i < kExports.size(); ++i) {
    cmt_routes[i].target = driver != nullptr ? TargetOf(i) : reinterpret_cast<void*>(NoDriver);
  }
}

}  // namespace cmt::shim

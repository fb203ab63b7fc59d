#pragma once

// A fixture for tests that start workers or an engine.

#include <algorithm>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "libcmt/driver/load.h"
#include "libcmt/engine/engine.h"
#include "libcmt/host/folder.h"
#include "test/unit/model.h"

namespace cmt {

template <typename Condition>
bool Eventually(const Condition& condition) {
  for (const Time start = Now(); Now() - start < 30s; std::this_thread::sleep_for(100us)) {
    if (condition()) return true;
  }
  return false;
}

inline std::vector<pid_t> WorkerThreads() {
  std::vector<pid_t> workers;
  for (const std::string& id : ListFolder("/proc/self/task")) {
    if (ReadFile("/proc/self/task/" + id + "/comm") == "cmt-worker\n") {
      workers.push_back(std::stoi(id));
    }
  }
  return workers;
}

inline bool WorkersAreAsleep() {
  return std::ranges::all_of(WorkerThreads(), [](pid_t worker) {
    const auto status = ReadFile("/proc/self/task/" + std::to_string(worker) + "/stat");
    return status.value_or("").find(") S ") != std::string::npos;
  });
}

// Two simulated GPUs, of which the first is current.
class Simulated {
 public:
  Simulated() {
    // A thread stays listed for a moment after it has been joined.
    REQUIRE(Eventually([] { return WorkerThreads().empty(); }));
    REQUIRE(driver.simulated);
    setenv("CMT_SIM_DEVICES", "2", 1);
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    Enter(0);
  }

  ~Simulated() {
    for (const CUdevice device : {0, 1}) cuDevicePrimaryCtxReset(device);
  }

  static void Enter(CUdevice device) {
    CUcontext context = nullptr;
    REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
    REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
  }

  // To the current GPU. It must be staged, and arrive.
  void Upload(Engine& engine, const Table* table = nullptr) {
    Upload(engine, std::vector<char>(16 * kMiB, 'x'), table);
  }

  void Upload(Engine& engine, std::span<const char> sent, const Table* table = nullptr) {
    std::vector<char> arrived(sent.size());
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, sent.size()) == CUDA_SUCCESS);
    const Request request = {
        {Side::kDevice, {device, sent.size()}},
        {Side::kHost, {reinterpret_cast<uintptr_t>(sent.data()), sent.size()}}};
    const OriginalCall forwarded = {[](const void*) { return CUDA_ERROR_UNKNOWN; }};
    const uint64_t staged = counters.staged.copies.Get();
    REQUIRE(engine.Copy(request, forwarded, table) == CUDA_SUCCESS);
    REQUIRE(counters.staged.copies.Get() == staged + 1);
    REQUIRE(cuMemcpyDtoH(arrived.data(), device, arrived.size()) == CUDA_SUCCESS);
    REQUIRE(std::ranges::equal(arrived, sent));
  }

  Driver driver = BindDriver(dlopen(kDriverName, RTLD_LAZY));
  ModelledTree machine;
  Counters counters;
};

}  // namespace cmt

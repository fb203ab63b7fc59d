#pragma once

#include <span>
#include <vector>

#include "libcmt/staging/transfer.h"
#include "test/unit/simulated.h"

namespace cmt {

// Copies that go straight to the pipeline, by default on the calling thread alone.
class Staged : public Simulated {
 public:
  explicit Staged(int threads = 1) : workers(threads, {}) {}

  Outcome Copy(Direction direction, size_t size, bool verified = false) {
    std::vector<std::byte> bytes(size);
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, size) == CUDA_SUCCESS);
    return Copy(direction, bytes, device, verified);
  }

  Outcome Copy(Direction direction, std::span<std::byte> bytes, CUdeviceptr device,
               bool verified = false) {
    const size_t size = bytes.size();
    HostMemory host(direction, {reinterpret_cast<uintptr_t>(bytes.data()), size}, Pages::kResident,
                    plan);
    const Outcome outcome = Stage({.direction = direction,
                                   .host = host,
                                   .device = {device, size},
                                   .stream = CU_STREAM_LEGACY,
                                   .async = async,
                                   .plan = plan,
                                   .driver = driver,
                                   .context_flags = 0,
                                   .gate = gate_,
                                   .pool = pool,
                                   .workers = workers,
                                   .verified = verified});
    REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
    return outcome;
  }

  Plan plan = {.slots = 6, .chunk = 2 * kMiB};
  bool async = true;
  Pool pool{driver, 32, std::nullopt};
  Workers workers;

 private:
  Gate gate_;
};

}  // namespace cmt

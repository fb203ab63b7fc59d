// What the simulated driver does beyond a real one, so that other tests can rely on it.

#include <unistd.h>

#include <csignal>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

CASE(SimulatorMovesBytesLateAtASetRate, .simulated_only = true,
     .variables = "CMT_SIM_GBPS=0.01 CMT_SIM_LATENCY_US=100000") {
  Start();
  const Copy copy = Copy{Pinned(kMiB), Device(kMiB), kMiB}.On(NewStream());
  const Copy second = copy.On(NewStream());
  const auto start = std::chrono::steady_clock::now();
  MUST(copy.Issue());
  MUST(second.Issue());
  MUST(cuCtxSynchronize());
  const auto elapsed = std::chrono::steady_clock::now() - start;
  ExpectWithin("ms for two transfers on one link", elapsed / std::chrono::milliseconds(1), 309,
               INT64_MAX);

  const Pattern late;
  Gate gate(copy.stream);
  MUST(copy.Sized(kPage).Issue());
  late.Fill(copy.host, kPage);
  gate.Open();
  MUST(cuCtxSynchronize());
  Expect("bytes written after the call arrive", late.Matching(copy.device, kPage), kPage);
}

CASE(SimulatorRefusesWhatIsStale, .simulated_only = true) {
  Start();
  const CUdeviceptr huge = Device(40 * kGiB);
  ExpectWithin("resident MiB", ResidentMib(), 0, 1024);
  int channel[2];
  MUST(pipe(channel));
  Expect("the CPU reads a device address", write(channel[1], reinterpret_cast<void*>(huge), 1), -1);

  CUevent event = NewEvent();
  std::byte* slot = Pageable(kPage);
  MUST(cuMemHostRegister(slot, kPage, CU_MEMHOSTREGISTER_PORTABLE));
  Expect("registered bytes", SIMULATOR(cmt_sim_registered_bytes)(), kPage);
  MUST(cuDevicePrimaryCtxReset(0));
  Start();
  const Copy copy{slot, Device(kPage), kPage};
  Expect("registered bytes after a reset", SIMULATOR(cmt_sim_registered_bytes)(), 0);
  Expect("a dead context's event", cuEventQuery(event), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  Expect("a dead context's slot", copy.Issue(), CUDA_ERROR_ILLEGAL_ADDRESS);
  MUST(cuMemHostRegister(slot, kPage, CU_MEMHOSTREGISTER_PORTABLE));
  Expect("registered again", copy.Issue(), CUDA_SUCCESS);
}

CASE(SimulatorObeysItsControls, .simulated_only = true) {
  Start();
  const CUdeviceptr device = Device(kPage);
  const auto set = [&] { return cuMemsetD8(device, 0, kPage); };
  SIMULATOR(cmt_sim_fail)("cuMemsetD8_v2", 1, 2, CUDA_ERROR_UNKNOWN);
  for (const bool fails : {false, true, true, false}) {
    Expect("counted failures", set(), fails ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS);
  }
  SIMULATOR(cmt_sim_fail)("cuMemsetD8_v2", 0, -1, CUDA_ERROR_UNKNOWN);
  Expect("lasting failure", set(), CUDA_ERROR_UNKNOWN);
  SIMULATOR(cmt_sim_fail)("cuMemsetD8_v2", 0, 0, 0);
  Expect("cleared", set(), CUDA_SUCCESS);
  Expect("calls", SIMULATOR(cmt_sim_calls)("cuMemsetD8_v2"), 6);

  const Pattern pattern;
  SIMULATOR(cmt_sim_corrupt)(1);
  pattern.Fill(device, kPage);
  Expect("right bytes before the spoilt one", pattern.Matching(device, kPage), kPage / 2);
  Expect("right bytes the next time", pattern.Matching(device, kPage), kPage);

  const struct {
    const char* name;
    int version;
    cuuint64_t flags;
    const char* answer;
  } lookups[] = {
      {"cuMemcpyHtoD", 12000, CU_GET_PROC_ADDRESS_DEFAULT, "cuMemcpyHtoD_v2"},
      {"cuMemcpyAsync", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, "cuMemcpyAsync_ptsz"},
      {"cuGetProcAddress", 11030, CU_GET_PROC_ADDRESS_DEFAULT, "cuGetProcAddress"},
      {"cuGetProcAddress", 12000, CU_GET_PROC_ADDRESS_DEFAULT, "cuGetProcAddress_v2"},
  };
  for (const auto& lookup : lookups) {
    void* address = nullptr;
    MUST(cuGetProcAddress(lookup.name, &address, lookup.version, lookup.flags, nullptr));
    Expect(Text("the address of ", lookup.answer), address == Export(lookup.answer), true);
  }
}

CASE(SimulatorAbortsOnAnUnknownName, .simulated_only = true, .fatal_signal = SIGABRT) {
  SIMULATOR(cmt_sim_calls)("cuMemsetD8");
}

}  // namespace
}  // namespace cmt::conformance

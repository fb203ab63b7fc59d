// CMT_VERIFY=1.

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

CASE(VerifyPassesAndAddsNoWait, .variables = "CMT_VERIFY=1") {
  Start();
  const Copy copy = Copy::Fresh(9 * kMiB + 1);
  CUstream stream = NewStream();
  CheckBothWays("sync", copy);
  CheckBothWays("async", copy.On(stream));
  ExpectCounter("verified_copies", 4, 4);
  for (const size_t size : {kMiB, 2 * kMiB}) {
    Trial trial("busy stream", copy.Sized(size).On(stream));
    Gate gate(stream);
    Expect(Text(size, " bytes waited"), gate.Holds([&] { trial.Run("staged"); }, kPatiently),
           false);
    trial.Verify();
  }
  ExpectCounter("verify_failures", 0, 0);
}

CASE(VerifyCatchesAWrongByte, .simulated_only = true, .variables = "CMT_VERIFY=1",
     .shim_says = "CMT_VERIFY") {
  Start();
  const Copy copy = Copy::Fresh(12 * kMiB);  // At least three chunks, however they are cut.
  CheckBothWays("before", copy);
  // The driver's own pageable path uses no pinned memory, so there is nothing to spoil.
  if (HasShim()) {
    for (const Direction direction : kDirections) {
      SIMULATOR(cmt_sim_corrupt)(2);
      ExpectWithin(Describe("spoilt", copy.Going(direction)), copy.Going(direction).Issue(), 1,
                   CUDA_ERROR_UNKNOWN);
    }
  }
  ExpectCounter("verify_failures", 2, 2);
  CheckBothWays("afterwards", copy);
}

}  // namespace
}  // namespace cmt::conformance

// Which copies the shim stages when its workers have gone to sleep.

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void CheckResident(const Copy& copy, const std::string& routes) {
  Trial trial("resident", copy);
  Pause();
  trial.Run(routes);
  trial.Verify();
}

// A download, whose destination is new.
void CheckUntouched(const Copy& like, const std::string& routes) {
  Copy copy = like;
  copy.host = Pageable(copy.size);
  const Pattern pattern;
  pattern.Fill(copy.device, copy.size);
  Pause();
  CheckResult("untouched", copy, CUDA_SUCCESS, routes);
  Expect("untouched: right bytes", pattern.Matching(copy.host, copy.size), copy.size);
}

CASE(SmallestCopiesAfterAPause, .variables = kAdapting) {
  Start();
  for (const Copy& edge : {Copy::Fresh(768 * kKiB), Copy::Fresh(kMiB, kDownload)}) {
    CheckResident(edge.Sized(edge.size - 1), "small");
    CheckResident(edge, "staged");
    CheckResident(edge.On(NewStream()), "staged");
  }
}

CASE(SmallerDownloadsAreStagedIfUntouched, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(256 * kKiB, kDownload);
  CheckUntouched(copy, "staged");
  CheckUntouched(copy.Sized(copy.size - 1), "small");
  CheckResident(copy, "small");
  CheckUntouched(copy.On(NewStream()), "staged");
}

CASE(PinnedCopiesAreSoonForwardedUnasked, .variables = kAdapting) {
  Start();
  const Copy pageable = Copy::Fresh(kMiB);
  Copy pinned = pageable;
  pinned.host = Pinned(kMiB);
  const auto issue = [](const Copy& copy, int times, const std::string& routes) {
    while (times-- > 0) {
      Pause();
      CheckResult("after a pause", copy, CUDA_SUCCESS, routes);
    }
  };
  issue(pinned, 5, "not_pageable");
  issue(pageable, 1, "staged");
  issue(pinned, 8, "not_pageable");
  issue(pinned, 240, "small");
  issue(pageable, 2, "staged");
}

// After 40 copies, the engine may try the driver for five.
CASE(OtherDownloadsDoNotEndAnUntouchedSeries, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(256 * kKiB, kDownload);
  for (int round = 0; round < 48; ++round) {
    CheckUntouched(copy, "staged|slower");
    CheckResident(copy, "small");
  }
  ExpectCounter("staged_copies", 40, 48);
}

}  // namespace
}  // namespace cmt::conformance

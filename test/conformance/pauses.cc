// Which copies the shim stages when its workers have gone to sleep.

#include <sys/mman.h>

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

CASE(SmallerDownloadsAreStagedWhileUntouched, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(256 * kKiB, kDownload);
  CheckUntouched(Copy::Fresh(kMiB, kDownload), "staged");
  CheckUntouched(copy, "staged");
  CheckUntouched(copy.Sized(copy.size - 1), "small");
  CheckUntouched(copy.On(NewStream()), "staged");
  CheckResident(copy, "small");
  CheckUntouched(copy, "small");
}

CASE(UntouchedDownloadsAreNoticedInTheEnd, .variables = kAdapting) {
  Start();
  const Copy copy = Copy::Fresh(256 * kKiB, kDownload);
  const Tally tally;
  for (int i = 0; i < 257; ++i) {
    MUST_HOLD(madvise(copy.host, copy.size, MADV_DONTNEED) == 0);
    Pause();
    MUST(copy.Issue());
  }
  tally.ExpectRoutes("in all", "small|staged");
  ExpectCounter("staged_copies", 2, 2);
}

}  // namespace
}  // namespace cmt::conformance

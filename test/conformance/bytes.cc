// Every byte arrives: through each entry point, at each size and at each alignment.

#include <sys/mman.h>
#include <unistd.h>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

// A copy with room for margins, and for `slack` more bytes of offset.
Copy WithMargins(size_t size, size_t slack = 0) {
  Copy copy = Copy::Fresh(size + slack + 2 * kPage).From(kPage, kPage).Sized(size);
  copy.margin = 256;
  return copy;
}

// The slow link leaves transfers in flight when a call returns, for a reused slot to spoil.
CASE(Rule1And2EveryEntryPointIsDoneWithTheBuffer, .variables = "CMT_SIM_GBPS=2") {
  Start();
  const Copy copy = WithMargins(5 * kMiB + 3);
  CUstream stream = NewStream();
  for (unsigned form = 0; form < kForms; ++form) {
    CheckBothWays("stream 0", copy.Through(form));
    if ((form & kAsync) != 0) CheckBothWays("own stream", copy.Through(form).On(stream));
  }
}

CASE(Rule7BackToBackUploadsKeepTheirSlots, .variables = "CMT_SIM_GBPS=0.5") {
  Start();
  constexpr size_t kCopies = 72;  // More than there are slots.
  const Copy copy = Copy::Fresh(kCopies * kMiB).Sized(kMiB);
  const CUstream streams[] = {NewStream(), NewStream(), NewStream()};
  const Pattern pattern;
  const Tally tally;
  for (size_t i = 0; i < kCopies; ++i) {
    (pattern + i * kMiB).Fill(copy.host, kMiB);
    MUST(copy.From(0, i * kMiB).On(streams[i % 3]).Issue());
  }
  tally.ExpectRoutes("uploads", "staged|busy");
  ExpectCounter("staged_copies", 1, kCopies);
  MUST(cuCtxSynchronize());
  Expect("right bytes", pattern.Matching(copy.device, kCopies * kMiB), kCopies * kMiB);
}

CASE(SizesAroundEveryPowerOfTwo) {
  Start();
  constexpr size_t kSmallest = 25 * kKiB;
  constexpr size_t kLargest = 64 * kMiB;
  const Copy copy = WithMargins(kLargest + 1);
  CUstream stream = NewStream();
  for (size_t power = 1; power <= kLargest; power *= 2) {
    for (const size_t size : {power - 1, power, power + 1}) {
      if (power > 8 * kMiB && size != power + 1) continue;
      const char* routes = size < kSmallest ? "small" : size < kMiB ? "small|staged" : "staged";
      CheckBothWays("size", copy.Sized(size), routes);
      if (power <= 8 * kMiB) CheckBothWays("size", copy.Sized(size).On(stream), routes);
    }
  }
  for (const Copy& edge : {copy.Sized(kSmallest), copy.Sized(kSmallest).On(stream)}) {
    CheckBothWays("the smallest staged", edge, "staged");
    CheckBothWays("a byte less", edge.Sized(kSmallest - 1), "small");
  }
  const Copy unified = copy.Sized(64 * kKiB).Through(kUnified).Going(kDownload);
  CheckResult("a download that looks like an upload", unified, CUDA_SUCCESS, "staged");
  CheckResult("the same, too small", unified.Sized(kSmallest - 1), CUDA_SUCCESS, "small");
}

CASE(EveryAlignment) {
  Start();
  const Copy copy = WithMargins(kMiB, 2 * kPage);
  // Each offset in a cache line, across a page's end, for both starts and for the end.
  for (size_t i = 0; i < kCacheLine; ++i) {
    const size_t host_offset = kPage - kCacheLine / 2 + i;
    const size_t device_offset = i * 5 % kCacheLine;
    CheckBothWays(Text("offsets ", host_offset, " and ", device_offset),
                  copy.From(host_offset, device_offset).Sized(kMiB + i * 2));
  }
}

// Each side is a head, one body mapped over and over, and a tail that starts at 4 GiB: an offset
// cut to 32 bits sends the tail to the head, and the whole takes little memory.
CASE(OverFourGiB, .slow = true) {
  Start();
  constexpr size_t kPart = 32 * kMiB;
  constexpr size_t kTail = 4 * kGiB;
  const Copy copy{Pageable(kTail + kPart), Reserve(kTail + kPart), kTail + kPart};
  const int host_body = memfd_create("body", 0);
  MUST(ftruncate(host_body, kPart));
  const auto device_body = Physical(kPart);
  for (size_t offset = kPart; offset < kTail; offset += kPart) {
    MUST_HOLD(mmap(copy.host + offset, kPart, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, host_body, 0) != MAP_FAILED);
    Map(copy.device + offset, kPart, device_body);
  }
  Map(copy.device, kPart, Physical(kPart));
  Map(copy.device + kTail, kPart, Physical(kPart));

  const size_t offsets[] = {0, kPart, kTail};
  const Pattern pattern;
  for (const size_t at : offsets) (pattern + at).Fill(copy.host + at, kPart);
  CheckResult("whole", copy, CUDA_SUCCESS, "staged");
  for (const size_t at : offsets) {
    Expect(Text("uploaded at ", at), (pattern + at).Matching(copy.device + at, kPart), kPart);
    Pattern().Fill(copy.host + at, kPart);
  }
  CheckResult("whole", copy.Going(kDownload), CUDA_SUCCESS, "staged");
  for (const size_t at : offsets) {
    Expect(Text("downloaded at ", at), (pattern + at).Matching(copy.host + at, kPart), kPart);
  }
  ExpectCounter("staged_bytes", 2 * copy.size, 2 * copy.size);
  ExpectCounter("pinned_bytes", 1, 64 * kMiB);
}

}  // namespace
}  // namespace cmt::conformance

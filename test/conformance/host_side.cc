// The host side of a copy: its kinds of memory, and what a bad pointer does.

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

constexpr size_t kPart = 4 * kMiB;

CASE(Rule9TheFirstByteDecides) {
  Start();
  const Copy copy = Copy::Fresh(4 * kPart);
  const Copy second = copy.From(kPart, 0).Sized(kPart);
  CheckBothWays("before registering", second);
  MUST(cuMemHostRegister(second.host, kPart, 0));
  CheckBothWays("registered", second, "not_pageable");
  CheckBothWays("ends in a registration", copy.Sized(kPart + kMiB));
  CheckBothWays("spans a registration", copy);
  CheckBothWays("starts just after one", copy.From(2 * kPart, 0).Sized(kPart));
  for (const Direction direction : kDirections) {
    CheckResult("runs past a registration", second.Sized(2 * kPart).Going(direction),
                CUDA_ERROR_INVALID_VALUE, "not_pageable");
  }
  MUST(cuMemHostRegister(second.host + kPart, kPart, 0));
  CheckResult("runs into the next registration", second.Sized(2 * kPart), CUDA_ERROR_INVALID_VALUE,
              "not_pageable");
  MUST(cuMemHostUnregister(second.host));
  CheckBothWays("after unregistering", second);
}

CASE(Rule10OtherMemoryAsTheHostSide) {
  Start();
  const Copy copy = Copy::Fresh(kPart);
  const auto with_host = [&](CUdeviceptr host) {
    return Copy{reinterpret_cast<std::byte*>(host), copy.device, kPart};
  };
  CheckBothWays("pinned", with_host(Address(Pinned(kPart))), "not_pageable");

  // These return before they are done, like any copy within the device.
  for (const bool managed : {false, true}) {
    const CUdeviceptr other = managed ? Managed(kPart) : Device(kPart);
    const std::string label = managed ? "managed" : "device";
    for (const unsigned form : {kSync, kUnified}) {
      for (const Direction direction : kDirections) {
        const Pattern pattern;
        pattern.Fill(direction == kUpload ? other : copy.device, kPart);
        CheckResult(label, with_host(other).Going(direction).Through(form), CUDA_SUCCESS,
                    "not_pageable");
        Expect(label + ": right bytes",
               pattern.Matching(direction == kUpload ? copy.device : other, kPart), kPart);
      }
    }
  }

  const Pattern pattern;
  std::byte* other = Pageable(kPart);
  pattern.Fill(copy.host, kPart);
  CheckResult("host to host", {copy.host, Address(other), kPart, kUpload, kUnified}, CUDA_SUCCESS,
              "not_device");
  Expect("host to host: right bytes", pattern.Matching(other, kPart), kPart);
  for (const Direction direction : kDirections) {
    CheckResult("null", with_host(0).Going(direction), CUDA_ERROR_INVALID_VALUE, "not_pageable");
  }
}

// Only an engine that adapts weaves, and it tries that after a trial of the driver at the latest.
constexpr const char* kWeaving = "CMT_ADAPT=1 CMT_LOG=debug";

void DownloadUntilWoven(size_t room) {
  Start();
  const Copy whole = Copy::Fresh(room, kDownload);
  const Copy copy = whole.From(kPage + 7, 3).Sized(room - 3 * kPage - 1);
  for (int round = 0; round < 30; ++round) {
    const Pattern pattern;
    pattern.Fill(copy.device, copy.size);
    MUST_HOLD(madvise(whole.host, room, MADV_DONTNEED) == 0);
    const auto start = std::chrono::steady_clock::now();
    CheckResult("untouched", copy, CUDA_SUCCESS, "staged|slower");
    Expect("right bytes", pattern.Matching(copy.host, copy.size), copy.size);
    Expect("nothing beside them",
           copy.host[-1] == std::byte() && copy.host[copy.size] == std::byte(), true);
    // A process that fills its CPUs gets no trials.
    std::this_thread::sleep_for((std::chrono::steady_clock::now() - start) / 2);
  }
}

// With many threads, the two take their faults in different ways.
CASE(Rule7SmallWovenDownloads, .variables = kWeaving, .shim_says = "woven") {
  DownloadUntilWoven(5 * kMiB);
}

CASE(Rule7LargeWovenDownloads, .variables = kWeaving, .shim_says = "woven") {
  DownloadUntilWoven(17 * kMiB);
}

CASE(Rule7KindsOfPageableMemory) {
  Start();
  const size_t size = 3 * kPart;
  const Copy copy = Copy::Fresh(size);
  const Pattern pattern;
  pattern.Fill(copy.device, size);
  CheckResult("untouched", copy.Going(kDownload), CUDA_SUCCESS, "staged");
  Expect("untouched: right bytes", pattern.Matching(copy.host, size), size);

  const int file = memfd_create("file", 0);
  MUST_HOLD(write(file, copy.host, size) == static_cast<ssize_t>(size));
  const auto map = [&](int protection, int flags) {
    void* bytes = mmap(nullptr, size, protection, flags, file, 0);
    MUST_HOLD(bytes != MAP_FAILED);
    return Copy{static_cast<std::byte*>(bytes), Device(size), size};
  };
  CheckBothWays("private file", map(PROT_READ | PROT_WRITE, MAP_PRIVATE));
  const Copy read_only = map(PROT_READ, MAP_SHARED);
  CheckResult("read-only file", read_only, CUDA_SUCCESS, "staged");
  Expect("read-only file: right bytes", pattern.Matching(read_only.device, size), size);
  CheckBothWays("shared file", map(PROT_READ | PROT_WRITE, MAP_SHARED));

  // A touch after the call, or beyond the buffer, is fatal.
  CUstream stream = NewStream();
  for (int round = 0; round < 8; ++round) {
    const Copy brief = Copy{Pageable(kPart), copy.device, kPart, kDirections[round % 2]}.On(stream);
    const Tally tally;
    const CUresult result = brief.Issue();
    MUST(mprotect(brief.host, kPart, PROT_NONE));
    Expect(Describe("then protected", brief), result, CUDA_SUCCESS);
    tally.ExpectRoutes("then protected", "staged");
  }
  MUST(cuCtxSynchronize());
}

CASE(Rule7NewlyMappedFiles) {
  Start();
  WarmUp();
  const size_t size = 11 * kPart;
  const Copy whole = Copy::Fresh(size);
  const Pattern pattern;
  pattern.Fill(whole.host, size);
  const int file = memfd_create("file", 0);
  MUST_HOLD(write(file, whole.host, size) == static_cast<ssize_t>(size));
  const size_t skip = 5 * kPage + 7;
  const auto upload = [&](const Copy& copy) {
    MUST_HOLD(mmap(whole.host, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == whole.host);
    CheckResult("newly mapped", copy, CUDA_SUCCESS, "staged");
  };

  CUstream stream = NewStream();
  for (const size_t bytes : {size - skip, kPart + 1, 2 * kMiB + 1, kMiB, 512 * kKiB, 100 * kKiB}) {
    const Copy copy = whole.From(skip, 0).Sized(bytes);
    const auto check = [&](const std::string& label, const std::function<void()>& run) {
      Pattern().Fill(copy.device, bytes);
      run();
      MUST(cuCtxSynchronize());
      Expect(Describe(label, copy), (pattern + skip).Matching(copy.device, bytes), bytes);
    };
    check("right bytes", [&] { upload(copy); });
    check("right bytes behind earlier work",
          [&] { Gate(stream).Holds([&] { upload(copy.On(stream)); }, kBriefly); });
  }
}

CASE(Rule7EarlierWorkMayPrepareTheDestination) {
  Start();
  WarmUp();
  CUstream stream = NewStream();
  for (const size_t size : {2 * kMiB, 5 * kPart}) {
    const Copy copy = Copy::Fresh(size, kDownload).On(stream);
    const Pattern pattern;
    pattern.Fill(copy.device, size);
    MUST(mprotect(copy.host, size, PROT_NONE));
    Gate gate(stream, [&] { mprotect(copy.host, size, PROT_READ | PROT_WRITE); });
    const std::string label = Describe("made writable", copy);
    gate.Holds([&] { CheckResult(label, copy, CUDA_SUCCESS, "staged"); }, kBriefly);
    Expect(label + ": right bytes", pattern.Matching(copy.host, size), size);
  }
}

void CopyOverAHole(Direction direction) {
  Start();
  const Copy copy = Copy::Fresh(8 * kPart, direction);
  Check("before the hole is made", copy);
  MUST(mprotect(copy.host + 5 * kPart, kPage, PROT_NONE));
  Fail(Text("the copy returned ", copy.Issue()));
}

CASE(Rule14UnmappedSourceIsFatal, .fatal_signal = SIGSEGV) { CopyOverAHole(kUpload); }
CASE(Rule14UnmappedDestinationIsFatal, .fatal_signal = SIGSEGV) { CopyOverAHole(kDownload); }

CASE(Rule14WorkersTakeNoSignals) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  // The driver's own threads start with the signal blocked, and the workers without.
  MUST(pthread_sigmask(SIG_BLOCK, &signals, nullptr));
  Start();
  CheckBothWays("driver's threads", Copy::Fresh(kPage), "small");
  MUST(pthread_sigmask(SIG_UNBLOCK, &signals, nullptr));
  WarmUp();
  sigset_t mask;
  MUST(pthread_sigmask(SIG_BLOCK, &signals, &mask));
  Expect("the caller's mask is as it was", sigismember(&mask, SIGUSR1), 0);

  std::signal(SIGUSR1, [](int) {});
  MUST(kill(getpid(), SIGUSR1));
  std::this_thread::sleep_for(kBriefly);
  MUST(sigpending(&mask));
  Expect("no thread took the signal", sigismember(&mask, SIGUSR1), 1);
}

}  // namespace
}  // namespace cmt::conformance

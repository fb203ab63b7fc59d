#include "tuner/search/check.h"

#include "test/support/catch2.h"
#include "test/unit/tuner/modelled_machine.h"
#include "tuner/search/record.h"

namespace cmt {
namespace {

using Result = v1::CheckResult;

// Not the built-in table's sizes: a change to those would give the tests other noise.
v1::Profile BaselineOf(ModelledMachine& machine) {
  v1::Profile baseline;
  const auto add = [&](Direction direction, Pages pages, std::initializer_list<size_t> kibs) {
    for (const size_t kib : kibs) {
      *baseline.add_measurements() = Stored(Probe{direction, pages, kib * kKiB});
    }
  };
  add(Direction::kUpload, Pages::kResident, {256, 1536, 4096, 16384, 65536, 262144});
  add(Direction::kDownload, Pages::kResident, {512, 2048, 16384, 65536, 262144});
  add(Direction::kDownload, Pages::kUntouched, {512, 2048, 8192, 32768});
  REQUIRE(MeasureAgain(machine, false, baseline).ok());
  return baseline;
}

Result::Verdict Verdict(ModelledMachine& machine, const v1::Profile& baseline,
                        double tolerance = 0.2) {
  Result result;
  REQUIRE(CompareSpeeds(machine, baseline, tolerance, result).ok());
  return OverallVerdict(result);
}

TEST_CASE("a check passes through noise, and fails when one size is half as fast") {
  ModelledMachine machine(GENERATE(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
  machine.noise = 0.07;
  const v1::Profile baseline = BaselineOf(machine);
  CHECK(Verdict(machine, baseline) == Result::PASSED);

  const Probe slow = ProbeOf(baseline.measurements(3));
  machine.shim_gbps = [&](const Probe& probe) { return probe == slow ? 22 : 45; };
  CHECK(Verdict(machine, baseline) == Result::FAILED);
  CHECK(Verdict(machine, baseline, 0.6) == Result::PASSED);
}

TEST_CASE("over many machines, a check raises no false alarm and seldom misses") {
  int false_alarms = 0;
  int misses = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    ModelledMachine machine(seed);
    machine.noise = 0.07;
    const v1::Profile baseline = BaselineOf(machine);
    false_alarms += Verdict(machine, baseline) != Result::PASSED;

    const Probe slow = ProbeOf(baseline.measurements(3));
    machine.shim_gbps = [&](const Probe& probe) { return probe == slow ? 22 : 45; };
    misses += Verdict(machine, baseline) != Result::FAILED;
    false_alarms += Verdict(machine, baseline, 0.6) != Result::PASSED;
  }
  CHECK(false_alarms == 0);
  CHECK(misses <= 10);
}

TEST_CASE("a check compares ratios to pinned, and not speeds") {
  ModelledMachine machine;
  const v1::Profile baseline = BaselineOf(machine);
  machine.pinned_gbps /= 2;
  machine.shim_gbps = [](const Probe&) { return 22.5; };
  CHECK(Verdict(machine, baseline) == Result::PASSED);
}

TEST_CASE("a very noisy machine is neither judged nor stored") {
  ModelledMachine machine;
  v1::Profile baseline = BaselineOf(machine);
  machine.noise = 0.8;
  CHECK(Verdict(machine, baseline) == Result::TOO_NOISY);
  CHECK(absl::IsAborted(MeasureAgain(machine, false, baseline)));
}

TEST_CASE("a link fails if it is narrower or older") {
  const auto verdict = [](int generation, int width) {
    v1::Link baseline;
    baseline.set_generation(4);
    baseline.set_width(16);
    v1::Link now;
    now.set_generation(generation);
    now.set_width(width);
    return CompareLinks(baseline, now).verdict();
  };
  CHECK(verdict(4, 16) == Result::PASSED);
  CHECK(verdict(5, 16) == Result::PASSED);
  CHECK(verdict(3, 16) == Result::FAILED);
  CHECK(verdict(5, 8) == Result::FAILED);
  CHECK(verdict(0, 0) == Result::SKIPPED);
}

}  // namespace
}  // namespace cmt

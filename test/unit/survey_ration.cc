// How seldom copies after a pause are surveyed, and how staging comes back all the same.

#include "libcmt/engine/survey_ration.h"

#include <vector>

#include "libcmt/engine/attempt.h"
#include "libcmt/host/pages.h"
#include "test/unit/decisions.h"
#include "test/unit/simulated.h"

namespace cmt {
namespace {

TEST_CASE("Surveys are rationed for each direction and range of sizes", "[engine]") {
  SurveyRation ration;
  const auto download = [](size_t bytes) { return CopyOf(Side::kHost, Side::kDevice, bytes); };
  const auto surveys = [&](const Request& request, int copies) {
    int surveyed = 0;
    for (; copies > 0; --copies) {
      surveyed += request.Bytes() >= ration.Smallest(request) ? 1 : 0;
      ration.NoteMiss(request);
    }
    return surveyed;
  };
  CHECK(surveys(download(256 * kKiB - 1), 20) == 0);
  CHECK(surveys(download(2 * kMiB), 20) == 20);
  for (const Request& request : {download(256 * kKiB), download(512 * kKiB), download(kMiB),
                                 UploadOf(768 * kKiB), UploadOf(2 * kMiB - 1)}) {
    CHECK(surveys(request, 20) == 8);
    CHECK(surveys(request, 3 * 241) == 3);
  }
  ration.NoteGain(download(4 * kMiB));
  ration.NoteGain(download(600 * kKiB));
  CHECK(surveys(download(256 * kKiB), 20) == 0);
  CHECK(surveys(download(512 * kKiB), 20) == 8);
}

// The engine credits the period to the copy's estimate, which it has at hand only in a survey.
TEST_CASE("The ration announces each period once, with its last survey", "[engine]") {
  SurveyRation ration;
  const Request request = UploadOf(kMiB);
  const auto is_surveyed = [&] { return request.Bytes() >= ration.Smallest(request); };
  int periods = 0;
  for (int copy = 0; copy < 3 * SurveyRation::kPeriod; ++copy) {
    const bool surveyed = is_surveyed();
    const bool announced = ration.NoteMiss(request);
    REQUIRE(announced == (surveyed && !is_surveyed()));
    periods += announced ? 1 : 0;
  }
  CHECK(periods == 3);
}

TEST_CASE_METHOD(Simulated, "Staging that has stood down is tried again after one period",
                 "[engine]") {
  Parts parts{driver, {.system = machine.With(), .cpus = 2}, {}, counters};
  parts.first_shortcut.SetAdapt(true);
  const std::vector<char> bytes(kMiB, 'x');
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, kMiB) == CUDA_SUCCESS);
  const Request request = {{Side::kDevice, {device, kMiB}},
                           {Side::kHost, {reinterpret_cast<uintptr_t>(bytes.data()), kMiB}}};

  Facts after_pause = Favourable();
  after_pause.in_a_run = false;
  Estimate& estimate = parts.gpus.Find(0)->estimates.For(request, after_pause);
  for (int copy = 0; copy < 8; ++copy) estimate.Learn(Way::kTable, kMiB, 120us, 0);
  for (int copy = 0; copy < 8; ++copy) estimate.Learn(Way::kDriver, kMiB, 100us, 0);
  REQUIRE(estimate.Cheapest() == Way::kDriver);

  // Nothing notes the end of these copies, so each counts as one after a pause.
  const auto reason_to_forward = [&] {
    Attempt attempt(parts, request, nullptr);
    attempt.StageMemory(nullptr);
    return attempt.outcome().failure;
  };
  for (int copy = 0; copy < 8; ++copy) REQUIRE(reason_to_forward() == Reason::kSlower);
  for (int copy = 1; copy < SurveyRation::kPeriod; ++copy) {
    REQUIRE(reason_to_forward() == Reason::kSmall);
  }
  REQUIRE(reason_to_forward() == std::nullopt);
  std::vector<char> arrived(kMiB);
  REQUIRE(cuMemcpyDtoH(arrived.data(), device, kMiB) == CUDA_SUCCESS);
  CHECK(std::ranges::equal(arrived, bytes));
}

// The destination is untouched, so that absent workers cannot make staging stand down.
TEST_CASE_METHOD(Simulated, "A slow survey counts against staging if the ration could save it",
                 "[engine]") {
  static constexpr Duration kSurvey = 100ms;
  driver.cuCtxGetFlags = [](unsigned* flags) {
    std::this_thread::sleep_for(kSurvey);
    return cuCtxGetFlags(flags);
  };
  Parts parts{driver, {.system = machine.With(), .cpus = 2}, {}, counters};
  const size_t bytes = GENERATE(kShortCopyEnd / 2, kShortCopyEnd);
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, bytes) == CUDA_SUCCESS);
  std::byte* const host = MapHugePages(bytes, std::nullopt);
  REQUIRE(host != nullptr);
  const Request request = {{Side::kHost, {reinterpret_cast<uintptr_t>(host), bytes}},
                           {Side::kDevice, {device, bytes}}};
  const auto download = [&] {
    DiscardPages(host, bytes);
    Attempt attempt(parts, request, nullptr);
    attempt.StageMemory(nullptr);
    return std::pair(attempt.outcome().failure, attempt.facts());
  };

  for (int copy = 0; copy < 6; ++copy) REQUIRE(download().first == std::nullopt);
  Estimate& estimate = parts.gpus.Find(0)->estimates.For(request, download().second);
  for (int copy = 0; copy < 8; ++copy) estimate.Learn(Way::kDriver, bytes, kSurvey * 9 / 10, 0);
  const auto expected = bytes < kShortCopyEnd ? std::optional(Reason::kSlower) : std::nullopt;
  CHECK(download().first == expected);
  UnmapPages(host, bytes);
}

}  // namespace
}  // namespace cmt

// What is staged and how, by a copy's request, its facts and the table.

#include <memory>

#include "test/support/catch2.h"
#include "test/unit/decisions.h"

namespace cmt {
namespace {

using enum Direction;

TEST_CASE("The screen stops small and irregular copies", "[decide]") {
  using enum Side;
  CHECK(Screen(CopyOf(kDevice, kHost, 0)) == Reason::kSmall);
  CHECK(Screen(CopyOf(kDevice, kHost, kSmallestStaged - 1)) == Reason::kSmall);
  CHECK(!Screen(CopyOf(kDevice, kHost, kSmallestStaged)));
  CHECK(Screen(CopyOf(kHost, kDevice, kSmallestStaged - 1)) == Reason::kSmall);
  CHECK(!Screen(CopyOf(kHost, kDevice, kSmallestStaged)));
  CHECK(!Screen(CopyOf(kEither, kEither, kSmallestStaged)));
  CHECK(Screen(CopyOf(kIrregular, kHost, kGiB)) == Reason::kShape);
  CHECK(Screen(CopyOf(kHost, kIrregular, kGiB)) == Reason::kShape);
}

TEST_CASE("Only a small download that is plain at both ends fits express", "[decide]") {
  using enum Side;
  CHECK(!FitsExpress(CopyOf(kHost, kDevice, 4 * kKiB - 1)));
  CHECK(FitsExpress(CopyOf(kHost, kDevice, 4 * kKiB)));
  CHECK(FitsExpress(CopyOf(kHost, kDevice, 48 * kKiB - 1)));
  CHECK(!FitsExpress(CopyOf(kHost, kDevice, 48 * kKiB)));
  CHECK(!FitsExpress(CopyOf(kDevice, kHost, 8 * kKiB)));
  CHECK(!FitsExpress(CopyOf(kEither, kEither, 8 * kKiB)));
  for (Endpoint Request::*end : {&Request::source, &Request::destination}) {
    Request request = CopyOf(kHost, kDevice, 8 * kKiB);
    (request.*end).range = {kGiB, kKiB, 8, 1, kKiB};
    CHECK(FitsExpress(request));
    (request.*end).range.row_pitch += 1;
    CHECK(!FitsExpress(request));
  }
}

TEST_CASE("Any one fact against a copy forwards it, under its own reason", "[decide]") {
  const auto verdict = [](const Facts& facts) {
    return Verdict(Decide(UploadOf(kGiB), facts, DefaultTable(), nullptr));
  };
  const auto against = [&](bool Facts::*fact) {
    Facts facts = Favourable();
    facts.*fact = !(facts.*fact);
    return verdict(facts);
  };
  CHECK(verdict(Favourable()) == "staged");
  CHECK(verdict(Facts()) == "not_pageable");
  CHECK(against(&Facts::driver_failed) == "error");
  CHECK(against(&Facts::host_is_pageable) == "not_pageable");
  CHECK(against(&Facts::device_is_plain) == "not_device");
  CHECK(against(&Facts::has_context) == "context");
  CHECK(against(&Facts::outside_capture) == "capture");
  CHECK(against(&Facts::outside_green_context) == "green_context");
  CHECK(against(&Facts::all_in_one_context) == "context");
  CHECK(against(&Facts::range_is_valid) == "range");
  CHECK(against(&Facts::platform_gains) == "platform");
  CHECK(against(&Facts::alone) == "staged");
}

TEST_CASE("Without estimates the first rule that fits is followed to the letter", "[decide]") {
  const Plan plan = {.threads = 5, .slots = 7, .loop = Loop::kSse2Streaming};
  const Table table = {{.min_bytes = 4 * kMiB, .end_bytes = 8 * kMiB}, {.plan = plan}};
  const auto decide = [&](size_t bytes, const Facts& facts = Favourable()) {
    return Decide(UploadOf(bytes), facts, table, nullptr);
  };
  CHECK(std::get<Plan>(decide(4 * kMiB - 1).action) == plan);
  CHECK(std::get<Plan>(decide(8 * kMiB).action) == plan);
  CHECK(!decide(8 * kMiB).way);
  CHECK(Verdict(decide(4 * kMiB)) == "profile");
  CHECK(Verdict(decide(8 * kMiB, Favourable(kUpload, Pages::kUntouched))) == "profile");
}

TEST_CASE("Short rows with gaps between them get cached stores", "[decide]") {
  const Table table = {{.plan = Plan{.loop = Loop::kSse2Streaming}}};
  const auto rows = [](size_t width, size_t pitch) {
    Request request = UploadOf(16 * kMiB);
    request.source.range = {kGiB, width, 16 * kMiB / width, 1, pitch};
    return request;
  };
  const auto loop = [&](size_t width, size_t pitch, const Estimates* estimates = nullptr) {
    return std::get<Plan>(Decide(rows(width, pitch), Favourable(), table, estimates).action).loop;
  };
  CHECK(loop(32, 48) == BestLoop(Stores::kCached));
  CHECK(loop(32, 32) == Loop::kSse2Streaming);
  CHECK(loop(4096, 8192) == Loop::kSse2Streaming);

  // Whatever long rows have taught.
  const auto estimates = std::make_unique<Estimates>();
  Estimate& estimate = estimates->For(rows(4096, 8192), Favourable());
  for (int copy = 0; copy < 3; ++copy) estimate.Learn(Way::kTable, 16 * kMiB, 2ms, 0);
  for (int copy = 0; copy < 3; ++copy) estimate.Learn(Way::kStreaming, 16 * kMiB, 1ms, 0);
  CHECK(loop(4096, 8192, estimates.get()) == BestLoop(Stores::kStreaming));
  CHECK(loop(32, 48, estimates.get()) == BestLoop(Stores::kCached));
}

}  // namespace
}  // namespace cmt

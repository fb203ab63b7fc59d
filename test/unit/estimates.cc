// What an estimate learns from the times of copies, and which ways it then chooses.

#include "libcmt/policy/estimates.h"

#include <map>
#include <random>

#include "test/support/catch2.h"

namespace cmt {
namespace {

// A program that copies in a loop, on a machine where each way takes a set time.
struct Program {
  // Does so many copies, and counts the ways that they took.
  std::map<Way, int> Copy(int copies) {
    std::map<Way, int> taken;
    while (copies-- > 0) {
      const Way way = estimate.Choose(trials);
      const double jitter = 1 + noise * (static_cast<double>(random() % 2001) / 1000 - 1);
      Learn(way, milliseconds[way] * jitter);
      if (way != Way::kDriver) estimate.LearnCallersShare(callers_share, 1ms);
      ++taken[way];
    }
    return taken;
  }

  void Learn(Way way, double time) {
    estimate.Learn(way, bytes, std::chrono::duration_cast<Duration>(time * 1ms),
                   static_cast<double>(bytes) / (one_thread / 1000));
  }

  std::map<Way, double> milliseconds = {{Way::kTable, 1.0},     {Way::kCached, 2.0},
                                        {Way::kStreaming, 1.3}, {Way::kDemoting, 1.5},
                                        {Way::kMixed, 1.3},     {Way::kDriver, 5.0}};
  Ways trials = FirstBits(kWays) & ~WaysOf(Way::kWoven);
  double one_thread = 5;  // The milliseconds that a copy would take on one of our threads.
  double callers_share = 0.1;
  size_t bytes = kMiB;
  double noise = 0;
  unsigned seed = 1;
  std::minstd_rand random{seed};
  Estimate estimate;
};

TEST_CASE("The best stores are found through noise", "[estimates]") {
  const Way best = GENERATE(Way::kCached, Way::kStreaming, Way::kDemoting, Way::kMixed);
  Program program = {.bytes = GENERATE(as<size_t>(), kMiB, 16 * kMiB),
                     .noise = 0.2,
                     .seed = GENERATE(1U, 2U, 3U, 4U, 5U)};
  program.milliseconds[best] = 0.75;
  program.Copy(300);
  CHECK(program.Copy(1000)[best] > 850);
}

TEST_CASE("Stores that are barely better do not replace the table's", "[estimates]") {
  Program program;
  program.milliseconds[Way::kMixed] = 0.99;
  CHECK(program.Copy(1000)[Way::kTable] > 850);
}

TEST_CASE("Trials are rare, and spare the driver while threads gain", "[estimates]") {
  Program program = {.noise = 0.05};
  CHECK(program.Copy(8)[Way::kTable] == 8);
  double time = 0;
  for (const auto& [way, copies] : program.Copy(10000)) {
    CHECK(way != Way::kDriver);
    time += copies * program.milliseconds[way];
  }
  CHECK(time < 1.04 * 10000);
}

TEST_CASE("Staging stands down when the driver is faster, and comes back", "[estimates]") {
  Program program = {.bytes = GENERATE(as<size_t>(), kMiB, 16 * kMiB), .noise = 0.05};
  program.Copy(200);
  const auto quiet = program.milliseconds;
  for (auto& [way, time] : program.milliseconds) time *= way == Way::kDriver ? 1 : 8;
  program.Copy(300);
  CHECK(program.Copy(1000)[Way::kDriver] > 900);

  program.milliseconds = quiet;
  program.Copy(300);
  CHECK(program.Copy(1000)[Way::kDriver] < 20);
  program.Copy(3000);
  CHECK(program.Copy(1000)[Way::kTable] > 900);
}

TEST_CASE("Staging stands down while workers get no CPU, and comes back", "[estimates]") {
  Program program = {.callers_share = 1};
  program.milliseconds[Way::kDriver] = 0.99;
  CHECK(program.Copy(10)[Way::kDriver] >= 5);
  CHECK(program.Copy(1000)[Way::kDriver] > 800);

  program.callers_share = 0.1;
  program.milliseconds[Way::kTable] = 0.2;
  program.Copy(200);
  CHECK(program.Copy(1000)[Way::kTable] > 900);
}

TEST_CASE("One stall changes nothing", "[estimates]") {
  Program program;
  program.Copy(GENERATE(0, 1, 2, 5, 500));
  program.Learn(Way::kTable, 1000);
  program.Copy(2);
  CHECK(program.estimate.Choose(0) == Way::kTable);
  std::map<Way, int> taken = program.Copy(500);
  CHECK(taken[Way::kTable] > 440);
  CHECK(taken[Way::kDriver] == 0);
}

TEST_CASE("Small copies keep their stores while the workers wake", "[estimates]") {
  Program program;
  program.milliseconds[Way::kMixed] = 1.15;
  program.Copy(500);
  while (program.Copy(5)[Way::kTable] < 5) {
  }
  for (int copy = 0; copy < 4; ++copy) program.Learn(Way::kTable, 5);
  CHECK(program.estimate.Cheapest() == Way::kTable);
}

TEST_CASE("Small copies keep their stores through stalls that come again and again",
          "[estimates]") {
  const int stalled = GENERATE(5, 8);
  Program program;
  const auto quiet = program.milliseconds;
  int by_table = 0;
  for (int round = 0; round < 100; ++round) {
    program.milliseconds = quiet;
    by_table += program.Copy(100 - stalled)[Way::kTable];
    for (auto& [way, time] : program.milliseconds) time *= way == Way::kDriver ? 1 : 5;
    by_table += program.Copy(stalled)[Way::kTable];
  }
  CHECK(by_table > 9000);
}

TEST_CASE("Tiny copies are judged by whole runs, not by the start of each", "[estimates]") {
  const int waking = GENERATE(8, 14);  // Of 16 copies.
  const bool gains = waking == 8;
  Program program = {
      .trials = WaysOf(Way::kTable) | WaysOf(Way::kDriver), .one_thread = 1, .bytes = 28 * kKiB};
  program.milliseconds[Way::kDriver] = 1;
  int by_driver = 0;
  for (int copy = 0; copy < 100 * 16; ++copy) {
    program.milliseconds[Way::kTable] = copy % 16 < waking ? 1.2 : 0.75;
    program.Copy(1);
    by_driver += program.estimate.Cheapest() == Way::kDriver && copy >= 50 * 16 ? 1 : 0;
  }
  CHECK(by_driver == (gains ? 0 : 50 * 16));
}

TEST_CASE("Trials stay rare when sizes alternate within a doubling", "[estimates]") {
  const size_t small = GENERATE(as<size_t>(), kMiB, 2 * kMiB);
  Program program;
  int by_table = 0;
  for (int copy = 0; copy < 2000; ++copy) {
    program.bytes = copy % 2 == 0 ? small : small * 3 / 2;
    by_table += program.Copy(1)[Way::kTable];
  }
  CHECK(by_table > 1800);
}

TEST_CASE("Staging stands down for busy CPUs, but not for few or sleepy ones", "[estimates]") {
  const auto stands_down = [](std::initializer_list<double> shares, Duration time) {
    Estimate estimate;
    for (const double share : shares) estimate.LearnCallersShare(share, time);
    return estimate.Cheapest() == Way::kDriver;
  };
  CHECK(stands_down({1, 0.5, 1, 0.4, 1, 0.5}, 2ms));
  CHECK(!stands_down({0.5, 0.6, 1, 0.5, 0.6, 0.5}, 2ms));
  CHECK(!stands_down({1, 1, 1, 1, 1, 1}, 40us));
}

TEST_CASE("Small sizes are classed by 8 KiB, and the rest by doubling", "[estimates]") {
  size_t first = 0;
  for (size_t index = 0; index < kSizeClasses; ++index) {
    const size_t next = first < 128 * kKiB ? first + 8 * kKiB : 2 * first;
    CHECK(SizeClassOf(first) == index);
    CHECK(SizeClassOf(next - 1) == index);
    first = next;
  }
  CHECK(SizeClassOf(SIZE_MAX) == kSizeClasses - 1);
}

TEST_CASE("Rests bring the next trial nearer", "[estimates]") {
  Program program = {.callers_share = 1, .bytes = 16 * kMiB};
  program.Copy(6);
  const auto choice = [&] { return program.estimate.Choose(program.trials); };
  CHECK(choice() == Way::kDriver);
  for (int rest = 0; rest < 4; ++rest) program.estimate.NoteRest();
  CHECK(choice() == Way::kTable);
}

}  // namespace
}  // namespace cmt

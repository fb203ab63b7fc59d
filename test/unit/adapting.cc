// How decisions depart from the table: for what earlier copies have cost, and beside other copies.

#include <memory>
#include <set>

#include "test/support/catch2.h"
#include "test/unit/decisions.h"

namespace cmt {
namespace {

using enum Direction;

constexpr Plan kDemotingPlan = {16, 12, 4 * kMiB, 32 * kKiB, Loop::kAvx512Demoting};

// Copies of one kind, and what the engine has learnt from them.
struct Copies {
  Request request;
  Facts facts;
  Table table = DefaultTable();
  std::unique_ptr<Estimates> estimates = std::make_unique<Estimates>();

  Plan PlanAfter(int copies, Way way, Duration time, double thread_rate = 0) const {
    Estimate& estimate = estimates->For(request, facts);
    while (copies-- > 0) estimate.Learn(way, request.Bytes(), time, thread_rate);
    return std::get<Plan>(Decide(request, facts, table, estimates.get()).action);
  }
};

TEST_CASE("A large download has a small ring only while it demotes", "[table]") {
  const size_t bytes = GENERATE(16, 64, 256) * kMiB;
  Plan streaming = PlanWithoutDemoting(kDownload, Pages::kResident, bytes).value();
  CHECK((streaming.loop == BestLoop(Stores::kStreaming) && streaming.slots == 32));
  const auto built_in = [&](int threads) {
    return FindRule(DefaultTable(threads), kDownload, Pages::kResident, bytes)->plan.value();
  };
  CHECK(built_in(13) == streaming);
  if (!CpuSupports(Loop::kAvx512Demoting)) {
    CHECK(built_in(14) == streaming);
    return;
  }
  CHECK((built_in(14).loop == Loop::kAvx512Demoting && built_in(14).slots <= 12));

  Copies copies = {UploadOf(bytes), Favourable(kDownload)};
  streaming.paced = true;
  CHECK(copies.PlanAfter(3, Way::kTable, 2ms).slots == built_in(14).slots);
  CHECK(copies.PlanAfter(3, Way::kStreaming, 1ms) == streaming);
  copies.facts.alone = false;
  CHECK(copies.PlanAfter(3, Way::kStreaming, 1ms).threads == built_in(14).threads);
}

TEST_CASE("A large upload keeps its small ring for mixed stores, which demote too", "[table]") {
  const Table table = {{.direction = kUpload, .plan = kDemotingPlan}};
  const Copies copies = {UploadOf(128 * kMiB), Favourable(), table};
  CHECK(copies.PlanAfter(3, Way::kTable, 5ms).slots == 12);
  CHECK(copies.PlanAfter(3, Way::kMixed, 4ms).slots == (CpuSupports(Loop::kAvx512Mixed) ? 12 : 32));
  CHECK(copies.PlanAfter(3, Way::kStreaming, 3ms).slots == 32);
}

TEST_CASE("A large copy stops demoting while few of its threads get a CPU", "[estimates]") {
  const Direction direction = GENERATE(kUpload, kDownload);
  const Table table = {{.direction = direction, .plan = kDemotingPlan}};
  const Copies copies = {UploadOf(128 * kMiB), Favourable(direction), table};
  CHECK(copies.PlanAfter(0, Way::kTable, {}).loop == kDemotingPlan.loop);
  const Plan busy = copies.PlanAfter(2, Way::kTable, 23ms, 4e9);
  CHECK((busy.loop == BestLoop(Stores::kStreaming) && busy.slots == 32));
  CHECK(copies.PlanAfter(3, Way::kTable, 2700us, 10e9).loop == kDemotingPlan.loop);
}

TEST_CASE("For a large copy, a decision lasts only in a run, and for want of CPUs", "[estimates]") {
  const auto estimates = std::make_unique<Estimates>();
  const Request request = UploadOf(16 * kMiB);
  Facts facts = Favourable();
  facts.in_a_run = GENERATE(false, true);
  const auto decide = [&] { return Decide(request, facts, DefaultTable(), estimates.get()); };
  Estimate& estimate = estimates->For(request, facts);
  for (int copy = 0; copy < 3; ++copy) {
    estimate.Learn(Way::kTable, request.Bytes(), 1ms, 0);
  }
  for (const double share : {1.0, 1.0, 0.1}) estimate.LearnCallersShare(share, 1ms);
  CHECK(Verdict(decide()) == "slower");
  CHECK(!decide().lasting);
  if (GENERATE(false, true)) {
    estimate.LearnCallersShare(1, 1ms);
  } else {
    for (int copy = 0; copy < 2; ++copy) estimate.Learn(Way::kDriver, request.Bytes(), 500us, 0);
  }
  CHECK(decide().lasting == facts.in_a_run);

  facts.threads = 1;
  CHECK(decide().lasting == facts.in_a_run);
  facts.pages = Pages::kUntouched;
  CHECK(!decide().lasting);
}

TEST_CASE("For a small copy, a decision lasts once the driver has proved faster", "[estimates]") {
  const auto estimates = std::make_unique<Estimates>();
  const Request request = UploadOf(GENERATE(64, 128, 256) * kKiB);
  Facts facts = Favourable();
  facts.in_a_run = true;
  const auto decide = [&] { return Decide(request, facts, DefaultTable(), estimates.get()); };
  Estimate& estimate = estimates->For(request, facts);
  const double thread_rate = static_cast<double>(request.Bytes()) / Seconds(20us);
  for (int copy = 0; copy < 40; ++copy) {
    estimate.Learn(Way::kTable, request.Bytes(), 20us, thread_rate);
  }
  CHECK(Verdict(decide()) == "slower");
  CHECK(!decide().lasting);  // A trial.
  for (int copy = 0; copy < 5; ++copy) estimate.Learn(Way::kDriver, request.Bytes(), 10us, 0);
  CHECK(Verdict(decide()) == "slower");
  CHECK(decide().lasting == (request.Bytes() < 256 * kKiB));
}

TEST_CASE("The driver is charged for what its smallest async uploads leave to the GPU",
          "[estimates]") {
  const auto lag = [](size_t bytes, bool async = true, Direction direction = kUpload) {
    Request request = UploadOf(bytes);
    request.async = async;
    return DriversLag(request, direction);
  };
  CHECK(lag(40 * kKiB) > 2us);
  CHECK(lag(64 * kKiB) > lag(40 * kKiB));
  CHECK(lag(64 * kKiB + 1) == 0us);
  CHECK(lag(64 * kKiB, false) == 0us);
  CHECK(lag(64 * kKiB, true, kDownload) == 0us);
}

TEST_CASE("Staging must gain clearly while the process fills its CPUs", "[estimates]") {
  const auto estimates = std::make_unique<Estimates>();
  const Request request = UploadOf(16 * kMiB);
  Facts facts = Favourable();
  facts.in_a_run = facts.cpus_full = true;
  const auto decide = [&] { return Decide(request, facts, DefaultTable(), estimates.get()); };
  Estimate& estimate = estimates->For(request, facts);
  for (int copy = 0; copy < 3; ++copy) estimate.Learn(Way::kTable, request.Bytes(), 2ms, 0);
  CHECK(Verdict(decide()) == "staged");

  const Duration drivers = GENERATE(1000us, 2100us, 3000us);
  for (int copy = 0; copy < 1000; ++copy) estimate.Learn(Way::kDriver, request.Bytes(), drivers, 0);
  CHECK(Verdict(decide()) == (drivers == 3000us ? "staged" : "slower"));
  CHECK(decide().lasting == (drivers != 3000us));
  facts.cpus_full = false;
  CHECK(Verdict(decide()) == "staged");
}

// In a long run where all ways cost the same, and far less than one thread would.
std::set<Way> WaysTried(const Request& request, const Facts& facts, Duration time = 30us) {
  const auto estimates = std::make_unique<Estimates>();
  std::set<Way> ways;
  for (int copy = 0; copy < 1000; ++copy) {
    const Way way = Decide(request, facts, DefaultTable(), estimates.get()).way.value();
    estimates->For(request, facts).Learn(way, request.Bytes(), time, 1e9);
    ways.insert(way);
  }
  return ways;
}

TEST_CASE("Small copies try no other loop, and prefetched ones only streaming", "[estimates]") {
  const auto tried = [](size_t bytes, Direction direction, Pages pages = Pages::kResident) {
    return WaysTried(UploadOf(bytes), Favourable(direction, pages));
  };
  CHECK(tried(255 * kKiB, kUpload) == std::set{Way::kTable});
  CHECK(tried(256 * kKiB, kUpload).contains(Way::kCached));
  CHECK(tried(255 * kKiB, kDownload) == std::set{Way::kTable});
  CHECK(tried(255 * kKiB, kDownload, Pages::kUntouched).contains(Way::kStreaming));
  CHECK(tried(kMiB, kDownload) == std::set{Way::kTable, Way::kStreaming});
  CHECK(tried(2 * kMiB, kDownload).contains(Way::kCached));
}

TEST_CASE("A copy that fills its link tries no other loop", "[estimates]") {
  Request request = UploadOf(16 * kMiB);
  Facts facts = Favourable(GENERATE(kUpload, kDownload));
  const auto tries_at = [&](double share) {
    facts.link_rate = static_cast<double>(request.Bytes()) / Seconds(1ms) / share;
    return WaysTried(request, facts, 1ms).size() > 1;
  };
  CHECK(tries_at(0.88));
  CHECK(!tries_at(0.92));
  CHECK(!tries_at(1.05));
  CHECK(tries_at(2));  // That cannot be its link.

  request.async = true;  // An upload then returns with an eighth still on its way.
  CHECK(tries_at(1) == (facts.direction == kUpload));
  CHECK(!tries_at(1.1));
}

TEST_CASE("A link that idles only at a copy's ends is full, unless the copy is short",
          "[estimates]") {
  const auto tries = [](size_t bytes, Duration needed, Duration taken) {
    Facts facts = Favourable(kDownload);
    facts.link_rate = static_cast<double>(bytes) / Seconds(needed);
    return WaysTried(UploadOf(bytes), facts, taken).size() > 1;
  };
  CHECK(!tries(16 * kMiB, 315us, 365us));
  CHECK(tries(16 * kMiB, 315us, 375us));
  CHECK(tries(kMiB, 20us, 37us));
}

TEST_CASE("The table's loop is tried again, also if another fills the link", "[estimates]") {
  const Table table = {{.direction = kUpload, .plan = kDemotingPlan}};
  Copies copies = {UploadOf(64 * kMiB), Favourable(), table};
  copies.facts.link_rate = static_cast<double>(copies.request.Bytes()) / Seconds(1ms);
  copies.PlanAfter(3, Way::kTable, 1200us);
  CHECK(copies.PlanAfter(30, Way::kStreaming, 1050us).loop == BestLoop(Stores::kStreaming));
  CHECK(copies.PlanAfter(100, Way::kStreaming, 1050us).loop == kDemotingPlan.loop);
}

TEST_CASE("A download of 1 MiB takes small pieces among others, or to stream", "[estimates]") {
  Copies copies = {UploadOf(kMiB), Favourable(kDownload)};
  CHECK(copies.PlanAfter(5, Way::kTable, 55us).piece == 64 * kKiB);
  copies.facts.alone = false;
  CHECK(copies.PlanAfter(5, Way::kTable, 55us).piece == 16 * kKiB);
  copies.facts.alone = true;
  CHECK(copies.PlanAfter(5, Way::kStreaming, 42us).piece == 16 * kKiB);
}

TEST_CASE("After a pause, a copy under 2 MiB streams on fewer threads", "[decide]") {
  const auto plan = [](size_t bytes, Facts facts, bool in_a_run) {
    facts.in_a_run = in_a_run;
    return Copies{UploadOf(bytes), facts}.PlanAfter(0, Way::kTable, {});
  };
  const Facts facts = Favourable(GENERATE(kUpload, kDownload));
  const Plan lone = plan(kMiB, facts, false);
  CHECK((lone.threads == 8 && lone.piece == 16 * kKiB));
  CHECK(lone.loop == BestLoop(Stores::kStreaming));
  CHECK(plan(kMiB, facts, true).threads == 16);
  CHECK(plan(2 * kMiB, facts, false) == plan(2 * kMiB, facts, true));
  const Facts untouched = Favourable(facts.direction, Pages::kUntouched);
  CHECK(plan(kMiB, untouched, false) == plan(kMiB, untouched, true));
}

TEST_CASE("A small async upload tries no loop but the demoting one", "[estimates]") {
  Request request = UploadOf(kMiB);
  request.async = true;
  std::set<Way> ways = WaysTried(request, Favourable());
  CHECK(ways.erase(Way::kDemoting) == (CpuSupports(Loop::kAvx512Demoting) ? 1 : 0));
  CHECK(ways == std::set{Way::kTable});
}

TEST_CASE("Only downloads into untouched memory try weaving, and keep it if it pays",
          "[estimates]") {
  const auto estimates = std::make_unique<Estimates>();
  const Facts facts =
      Favourable(GENERATE(kUpload, kDownload), GENERATE(Pages::kResident, Pages::kUntouched));
  const Request request = UploadOf(GENERATE(16, 256) * kMiB);
  const Duration woven_time = GENERATE(800us, 1400us);
  int woven = 0;
  for (int copy = 0; copy < 100; ++copy) {
    const Decision decision = Decide(request, facts, DefaultTable(), estimates.get());
    const Plan& plan = std::get<Plan>(decision.action);
    if (plan.woven) CHECK(plan.piece * plan.threads * 2 <= plan.slots * kSlotBytes);
    woven += plan.woven ? 1 : 0;
    estimates->For(request, facts)
        .Learn(decision.way.value(), request.Bytes(), plan.woven ? woven_time : 1ms, 0);
  }
  if (facts.direction == kUpload || facts.pages == Pages::kResident) {
    CHECK(woven == 0);
  } else {
    CHECK((woven_time < 1ms ? woven > 75 : woven > 0 && woven < 5));
  }
}

TEST_CASE("Decisions follow the estimates of their own kind of copy", "[estimates]") {
  const auto estimates = std::make_unique<Estimates>();
  const Request request = UploadOf(16 * kMiB);
  const auto teach = [&](Way way, Duration time) {
    Estimate& estimate = estimates->For(request, Favourable());
    for (int copy = 0; copy < 3; ++copy) estimate.Learn(way, request.Bytes(), time, 1e9);
  };
  const auto decide = [&](const Request& request, const Facts& facts = Favourable()) {
    return Decide(request, facts, DefaultTable(), estimates.get());
  };
  CHECK(decide(request).way == Way::kTable);
  CHECK(std::get<Plan>(decide(request).action).paced);

  teach(Way::kTable, 9ms);
  teach(Way::kCached, 6ms);
  CHECK(std::get<Plan>(decide(request).action).loop == BestLoop(Stores::kCached));
  teach(Way::kDriver, 3ms);
  CHECK(Verdict(decide(request)) == "slower");
  CHECK(decide(request).way == Way::kDriver);

  Request async = request;
  async.async = true;
  CHECK(Verdict(decide(async)) == "staged");
  CHECK(Verdict(decide(UploadOf(32 * kMiB))) == "staged");
  CHECK(Verdict(decide(request, Favourable(kDownload))) == "staged");
  CHECK(Verdict(decide(request, Favourable(kUpload, Pages::kUntouched))) == "staged");

  Facts one_thread = Favourable(kDownload);
  one_thread.threads = 1;
  CHECK(Verdict(decide(request, one_thread)) == "slower");
  one_thread.pages = Pages::kUntouched;
  CHECK(Verdict(decide(request, one_thread)) == "staged");

  Facts crowded = Favourable();
  crowded.alone = false;
  CHECK(!decide(request, crowded).way);
}

TEST_CASE("Among others, an upload that wraps its ring takes larger pieces", "[decide]") {
  const Estimates estimates;
  const auto piece = [&](size_t bytes, bool alone) {
    Facts facts = Favourable();
    facts.alone = alone;
    return std::get<Plan>(Decide(UploadOf(bytes), facts, DefaultTable(), &estimates).action).piece;
  };
  CHECK(piece(32 * kMiB, false) > piece(32 * kMiB, true));
  CHECK(piece(kMiB, false) == piece(kMiB, true));
}

TEST_CASE("Among others, a download demotes only with ten threads or more", "[decide]") {
  const size_t bytes = GENERATE(256 * kKiB, 4 * kMiB, 32 * kMiB);
  const auto plan = [&](int threads, bool alone) {
    Facts facts = Favourable(kDownload);
    facts.threads = threads;
    facts.alone = alone;
    return Copies{UploadOf(bytes), facts, DefaultTable(threads)}.PlanAfter(0, Way::kTable, {});
  };
  CHECK(plan(9, false).slots == plan(9, true).slots);
  if (!CpuSupports(Loop::kAvx512Demoting)) {
    CHECK(plan(10, false).loop == plan(10, true).loop);
    return;
  }
  CHECK(plan(9, false).loop == Loop::kAvx512Streaming);
  CHECK((plan(10, false).loop == Loop::kAvx512Demoting && plan(10, false).slots <= 6));
}

}  // namespace
}  // namespace cmt

#include "tuner/search/search.h"

#include "test/support/catch2.h"
#include "test/unit/tuner/modelled_machine.h"
#include "tuner/search/mix.h"
#include "tuner/search/race.h"

namespace cmt {
namespace {

constexpr Plan kDefault = {12, 8, 8 * kMiB, 256 * kKiB, Loop::kAvx2Streaming};
constexpr Plan kBest = {6, 16, 2 * kMiB, 64 * kKiB, Loop::kAvx2Cached, Placement::kNearGpu};

// Each doubling away from the best costs a tenth or more.
double Peaked(const Probe&, const Plan& plan) {
  const auto off = [](double value, double best) { return std::abs(std::log2(value / best)); };
  const double distance = 3 * off(plan.threads, kBest.threads) + 2 * off(plan.slots, kBest.slots) +
                          off(plan.chunk, kBest.chunk) + off(plan.piece, kBest.piece) +
                          (plan.loop != kBest.loop) + (plan.placement != kBest.placement);
  return 48 * std::pow(0.89, distance);
}

std::vector<Band> OneBand() {
  return BandsOf({{.min_bytes = 16 * kMiB, .end_bytes = 64 * kMiB, .plan = kDefault}});
}

Search SearchOf(const Effort& effort, const Testbed& testbed) {
  const std::vector loops = {Loop::kAvx2Streaming, Loop::kAvx2Cached, Loop::kRepMovsb};
  return {effort, {.cpus = 16, .numa_nodes = 2, .loops = loops}, testbed.Now() + effort.budget};
}

Finding Find(ModelledMachine& machine, const Effort& effort = kFull) {
  return RunSearch(machine, SearchOf(effort, machine), OneBand()).value().at(0);
}

TEST_CASE("the search finds the known best setting through noise") {
  ModelledMachine machine(GENERATE(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
  machine.plan_gbps = Peaked;
  const Finding finding = Find(machine, GENERATE(kQuick, kFull));
  REQUIRE(finding.rule);
  CHECK(finding.rule->plan == kBest);
  CHECK(finding.rule->min_bytes == 16 * kMiB);
  CHECK(finding.tuned.Typical() < finding.defaults.Typical());
  CHECK(finding.seconds_by_threads.size() > 4);
}

TEST_CASE("the search of a large download also starts from the plan that does not demote") {
  const Plan streaming = PlanWithoutDemoting(Direction::kDownload, Pages::kResident, kGiB).value();
  ModelledMachine machine(GENERATE(1, 2, 3));
  machine.plan_gbps = [&](const Probe&, const Plan& plan) { return plan == streaming ? 48 : 36; };
  const std::vector<Band> bands =
      BandsOf({{.direction = Direction::kDownload, .min_bytes = 128 * kMiB, .plan = kDefault}});
  const Finding finding = RunSearch(machine, SearchOf(kFull, machine), bands).value().at(0);
  REQUIRE(finding.rule);
  CHECK(finding.rule->plan == streaming);
}

TEST_CASE("each search keeps its time over the whole table, and makes nothing slower") {
  ModelledMachine machine(GENERATE(1, 2, 3));
  machine.plan_gbps = [](const Probe& probe, const Plan& plan) {
    return 20 + Peaked(probe, plan) / 2;
  };
  const Effort effort = GENERATE(kInstant, kQuick, kFull);
  const Time start = machine.Now();
  const std::vector<Band> bands = BandsOf(DefaultTable());
  const auto findings = RunSearch(machine, SearchOf(effort, machine), bands).value();
  CHECK(Seconds(machine.Now() - start) < 1.4 * Seconds(effort.budget));
  if (!effort.estimates) CHECK(findings.size() == bands.size());

  int rules = 0;
  for (const Finding& finding : findings) {
    if (!finding.rule) continue;
    ++rules;
    CHECK(Peaked({}, *finding.rule->plan) > Peaked({}, finding.defaults.entrant.plan));
  }
  CHECK(rules > 0);
}

TEST_CASE("noise alone seldom earns a rule") {
  int rules = 0;
  for (unsigned seed = 0; seed < 50; ++seed) {
    ModelledMachine machine(seed);
    machine.plan_gbps = [](const Probe&, const Plan&) { return 40; };
    rules += Find(machine, kQuick).rule.has_value();
  }
  CHECK(rules <= 2);
}

TEST_CASE("where the driver is faster, the rule says so") {
  ModelledMachine machine;
  machine.plan_gbps = Peaked;
  machine.driver_gbps = 70;
  const Finding finding = Find(machine);
  REQUIRE(finding.rule);
  CHECK_FALSE(finding.rule->plan);
}

TEST_CASE("a winner that is slower at an end of its range gets no rule") {
  ModelledMachine machine;
  const size_t weak = GENERATE(16 * kMiB, 64 * kMiB - kPage);
  machine.plan_gbps = [&](const Probe& probe, const Plan& plan) {
    return probe.bytes == weak && plan != kDefault ? 10 : Peaked(probe, plan);
  };
  CHECK_FALSE(Find(machine).rule);
}

TEST_CASE("a race drops losers early, and takes the fewest threads and slots among equals") {
  ModelledMachine machine;
  machine.noise = 0.003;
  machine.plan_gbps = [](const Probe&, const Plan& plan) {
    return std::min(plan.threads * 10.0, 50.0) + plan.slots / 100.0;
  };
  const std::vector<Plan> plans = {{16, 8}, {2, 8}, {6, 16}, {6, 8}, {8, 4}};
  const RaceResult result = Race(machine, {.bytes = 32 * kMiB}, plans, {12, 12}).value();
  CHECK(result.winner == Plan{6, 8});
  CHECK(result.scores[1].Rounds() <= 2);
  CHECK(result.scores[3].Rounds() == 12);
}

TEST_CASE("the search stays within the caps and the memory") {
  ModelledMachine machine;
  machine.plan_gbps = Peaked;
  machine.largest = 8 * kMiB;
  Search search = SearchOf(kFull, machine);
  search.space.most_threads = 3;
  search.space.most_slots = 4;
  search.space.numa_nodes = 1;
  CHECK_FALSE(RunSearch(machine, search, BandsOf(DefaultTable())).value().empty());
  CHECK(std::ranges::all_of(machine.plans_timed, [](const Plan& plan) {
    return plan.threads <= 3 && plan.slots <= 4 && plan.placement == Placement::kAnywhere;
  }));
}

TEST_CASE("wrong bytes end the search") {
  ModelledMachine machine;
  machine.plan_gbps = Peaked;
  machine.spoils_bytes = true;
  CHECK(absl::IsDataLoss(RunSearch(machine, SearchOf(kQuick, machine), OneBand()).status()));
}

TEST_CASE("only a very noisy run is refused") {
  const auto status_with = [](double noise) {
    ModelledMachine machine;
    machine.plan_gbps = Peaked;
    machine.noise = noise;
    return CheckNoise(
        RunSearch(machine, SearchOf(kQuick, machine), BandsOf(DefaultTable())).value());
  };
  CHECK(status_with(0.1).ok());
  CHECK(absl::IsAborted(status_with(0.5)));
}

TEST_CASE("the bands cover every size that can be staged, once") {
  const std::vector<Band> bands = BandsOf(DefaultTable());
  for (size_t bytes = 256 * kKiB; bytes < 8 * kGiB; bytes += bytes / 3) {
    for (const Probe& copy : {Probe{Direction::kUpload}, Probe{Direction::kDownload},
                              Probe{Direction::kDownload, Pages::kUntouched}}) {
      CHECK(std::ranges::count_if(bands, [&](const Band& band) {
              return FindRule({band.rule}, copy.direction, copy.pages, bytes) != nullptr;
            }) == 1);
    }
  }
}

TEST_CASE("a program's mix decides what is probed") {
  const Probe usual = {Direction::kDownload, Pages::kUntouched, 20 * kMiB, kIdle};
  const Probe other = {Direction::kDownload, Pages::kUntouched, 30 * kMiB};
  Mix mix;
  for (int i = 0; i < 100; ++i) mix.Add({usual.direction, usual.pages, usual.bytes, 1s});
  for (int i = 0; i < 20; ++i) mix.Add({other.direction, other.pages, other.bytes, 5us});
  mix.Add({Direction::kUpload, Pages::kResident, kMiB});
  const std::vector<Band> bands = mix.Focus(BandsOf(DefaultTable()));
  REQUIRE(bands.size() == 1);
  CHECK(bands[0].probe == usual);
  CHECK(bands[0].guards.back() == other);
}

}  // namespace
}  // namespace cmt

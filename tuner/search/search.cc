#include "tuner/search/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "tuner/measure/statistics.h"
#include "tuner/search/race.h"

namespace cmt {
namespace {

// A quiet machine spreads by 0.02 to 0.1.
constexpr double kMostSpread = 0.3;

// Of a band's time. The rest is for the guards.
constexpr double kExploringEnds = 0.6;
constexpr double kConfirmingEnds = 0.85;

constexpr int kFewestFreshRounds = 5;

// What matters most comes first. Some loops need many threads, so threads are taken away later.
constexpr std::array kDimensions = {Dimension::kLoop,  Dimension::kThreads, Dimension::kSlots,
                                    Dimension::kPiece, Dimension::kChunk,   Dimension::kPlacement};

Time PartWay(Time from, Time to, double share) {
  return from + std::chrono::duration_cast<Duration>((to - from) * share);
}

bool SameKind(const Probe& a, const Probe& b) {
  return a.direction == b.direction && a.pages == b.pages;
}

class BandSearch {
 public:
  BandSearch(Testbed& testbed, const Search& search, const Band& band, Time deadline)
      : testbed_(testbed), search_(search), band_(band), deadline_(deadline) {}

  // `neighbour` won the band above, and is often good here too.
  absl::StatusOr<Plan> Choose(const Plan* neighbour) {
    const Plan defaults = search_.space.Capped(band_.rule.plan.value_or(Plan()));
    std::vector<Plan> starts = {defaults};
    const auto add = [&](const Plan& plan) {
      if (std::ranges::count(starts, plan) == 0) starts.push_back(plan);
    };
    if (neighbour != nullptr) {
      Plan guess = defaults;
      guess.threads = std::min(neighbour->threads, defaults.threads);
      guess.loop = neighbour->loop;
      guess.placement = neighbour->placement;
      if (search_.effort.estimates) return guess;
      add(guess);
    }
    // A change of one dimension at a time would not get there.
    const Probe& probe = band_.probe;
    if (const auto plan = PlanWithoutDemoting(probe.direction, probe.pages, probe.bytes)) {
      add(search_.space.Capped(*plan));
    }
    if (starts.size() == 1) return Explore(defaults);
    CMT_ASSIGN_OR_RETURN(
        const RaceResult start,
        Race(testbed_, probe, starts, {2, search_.effort.rounds, Until(kExploringEnds / 10)}));
    return Explore(start.winner);
  }

  absl::StatusOr<Finding> Confirm(const Plan& plan) {
    const Entrant defaults =
        band_.rule.plan ? ByPlan(search_.space.Capped(*band_.rule.plan)) : kByDriver;
    std::array<Score, 4> scores = {Score{kByDriver}, {defaults}, {ByPlan(plan)}, {kFromPinned}};
    auto& [driver, built_in, found, pinned] = scores;
    found.retired = found.entrant == defaults;
    const Allowance allowance = {kFewestFreshRounds, 2 * search_.effort.rounds,
                                 Until(kConfirmingEnds)};
    for (int round = 0; allowance.Allows(round, testbed_); ++round) {
      CMT_RETURN_IF_ERROR(PlayRound(testbed_, band_.probe, scores));
      // Its turns are the longest by far, and a rout needs no more of them.
      driver.retired |= (round > 0 || search_.effort.estimates) && Beats(built_in, driver) &&
                        (found.retired || Beats(found, driver));
    }

    const Score* tuned = &built_in;
    if (Beats(found, built_in) && Beats(found, driver)) {
      tuned = &found;
    } else if (Beats(driver, built_in)) {
      tuned = &driver;
    }
    if (tuned != &built_in) {
      CMT_ASSIGN_OR_RETURN(const bool harmless, HarmsNoGuard(tuned->entrant, defaults));
      if (!harmless) tuned = &built_in;
    }
    Finding finding = {band_.probe, {}, driver, built_in, *tuned, pinned, seconds_by_threads_};
    if (tuned != &built_in) {
      finding.rule = band_.rule;
      finding.rule->plan = tuned == &found ? std::optional(plan) : std::nullopt;
    }
    CMT_RETURN_IF_ERROR(testbed_.CheckBytes(band_.probe, tuned->entrant));
    return finding;
  }

 private:
  static bool Beats(const Score& a, const Score& b) { return LeadOf(a, b).IsClear(); }

  Time Until(double share) const { return PartWay(start_, deadline_, share); }

  // One dimension at a time, until a whole pass changes nothing.
  absl::StatusOr<Plan> Explore(Plan best) {
    const Effort& effort = search_.effort;
    const auto dimensions = std::span(kDimensions).first(effort.estimates ? 2 : kDimensions.size());
    const Time end = Until(kExploringEnds);
    for (int pass = 0; pass < effort.passes; ++pass) {
      const Plan before = best;
      // A later pass has the time that the earlier ones leave.
      const Time pass_end = PartWay(testbed_.Now(), end, pass + 1 < effort.passes ? 0.65 : 1);
      for (size_t i = 0; i < dimensions.size() && (pass == 0 || testbed_.Now() < end); ++i) {
        const std::vector<Plan> line =
            search_.space.Line(best, dimensions[i], band_.probe.bytes, effort.fine);
        if (line.size() < 2 || (i > 1 && testbed_.Now() > deadline_)) continue;
        const double share = 1 / static_cast<double>(dimensions.size() - i);
        CMT_ASSIGN_OR_RETURN(const RaceResult result,
                             Race(testbed_, band_.probe, line,
                                  {2, effort.rounds, PartWay(testbed_.Now(), pass_end, share)}));
        if (dimensions[i] == Dimension::kThreads) NoteScaling(result.scores);
        best = result.winner;
      }
      if (best == before) break;
    }
    return best;
  }

  void NoteScaling(const std::vector<Score>& scores) {
    seconds_by_threads_.clear();
    for (const Score& score : scores) {
      const int threads = std::min(score.entrant.plan.threads, search_.space.cpus);
      seconds_by_threads_[threads] = score.Typical();
    }
  }

  absl::StatusOr<bool> HarmsNoGuard(const Entrant& champion, const Entrant& defaults) {
    for (const Probe& guard : band_.guards) {
      std::array scores = {Score{champion}, Score{defaults}};
      const Allowance allowance = {3, search_.effort.rounds, deadline_};
      Lead lead;
      for (int round = 0; allowance.Allows(round, testbed_); ++round) {
        CMT_RETURN_IF_ERROR(PlayRound(testbed_, guard, scores));
        lead = LeadOf(scores[0], scores[1]);
        if (lead.rounds >= 3 && lead.least > 0) break;
      }
      if (lead.size < -kEqual) return false;
    }
    return true;
  }

  Testbed& testbed_;
  const Search& search_;
  const Band& band_;
  const Time start_ = testbed_.Now();
  const Time deadline_;
  std::map<int, double> seconds_by_threads_;
};

}  // namespace

absl::StatusOr<std::vector<Finding>> RunSearch(Testbed& testbed, const Search& search,
                                               std::vector<Band> bands) {
  bands = FitBands(std::move(bands), testbed.LargestCopy());
  // Every band runs a few rounds however late it is, so a slow machine needs a limit.
  const Time limit = search.deadline + search.effort.budget / 4;
  double weight_left = 0;
  for (const Band& band : bands) weight_left += band.weight;

  // From the largest size down: long copies show best which loop suits the machine.
  std::vector<Finding> findings;
  Plan neighbour;
  // NOLINTNEXTLINE(modernize-loop-convert)
  for (auto band = bands.rbegin(); band != bands.rend(); ++band) {
    const Time now = testbed.Now();
    if (now > limit && !findings.empty()) break;
    search.progress(band->probe, std::max(search.deadline - now, Duration::zero()));
    const bool first = findings.empty() || !SameKind(findings.back().probe, band->probe);

    BandSearch one(testbed, search, *band,
                   PartWay(now, search.deadline, band->weight / weight_left));
    weight_left -= band->weight;
    CMT_ASSIGN_OR_RETURN(const Plan plan, one.Choose(first ? nullptr : &neighbour));
    CMT_ASSIGN_OR_RETURN(findings.emplace_back(), one.Confirm(plan));
    if (first || !search.effort.estimates) neighbour = plan;
  }
  std::ranges::reverse(findings);
  return findings;
}

absl::Status CheckNoise(std::span<const Finding> findings) {
  std::vector<double> spreads;
  for (const Finding& finding : findings) {
    spreads.push_back(std::max(finding.tuned.Spread(), finding.pinned.Spread()));
  }
  if (Median(spreads) <= kMostSpread) return absl::OkStatus();
  return absl::AbortedError(
      fmt::format("too noisy, so nothing was stored: the same copy varied by {:.0f}% from round to "
                  "round. Try again when the GPU and the CPUs are idle",
                  Median(spreads) * 100));
}

}  // namespace cmt

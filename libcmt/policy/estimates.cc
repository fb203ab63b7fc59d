#include "libcmt/policy/estimates.h"

#include <algorithm>
#include <bit>

namespace cmt {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Another way must be this much cheaper than the table's to replace it.
constexpr float kStagingMargin = 1.03F;
constexpr float kDriverMargin = 1.05F;

// The driver costs less than this many times as much as staging that hardly pays.
constexpr float kLittleGain = 1.1F;

constexpr uint32_t kFirstSamples = 3;
constexpr uint64_t kCopiesBetweenTrials = 10;  // For each copy that a trial takes to settle.

// A way that costs the same as the cheapest is tried again after this many copies for each copy
// of its trial. Dearer ones wait longer, so that trials cost about a hundredth of the time.
constexpr float kTrialInterval = 20;
constexpr float kTrialIntervalPerExcess = 100;
constexpr float kLongestTrialInterval = 1000;

// The driver can be nearly twice as fast as one of our threads. It is worth a trial only if all of
// them together are no better than that.
constexpr float kSuspectGain = 2;

// To fill a PCIe 5 link takes seven to ten threads that demote, or four that stream.
constexpr float kFewThreads = 3;

// A copy of which the caller moved more than this share counts against staging, up to twice, and
// any other for it. On busy CPUs the two alternate, since a worker that has run must then wait.
constexpr double kUnaidedShare = 0.7;
constexpr double kSharePerCount = 0.15;
constexpr double kUnaidedCopies = 3;  // At this count, staging stands down.

// A shorter copy counts less against it: the workers may only have been waking.
constexpr Duration kTellingTime = 400us;

// A stall must hardly raise a cost, or the ways that were spared it would look cheaper. But if more
// staged copies in a row are dear than a stall lasts, the machine has changed, and every way's
// cost must follow quickly.
constexpr float kDear = 1.25F;
constexpr int kLongestStall = 32;
constexpr float kLastingRise = 8;

// What a sample counts for in a mean. A tiny copy's counts for less once the mean is established:
// workers take several such copies to wake, and the mean must span whole runs, or staging would
// stand down at the start of one.
constexpr float kWeight = 0.125F;
constexpr float kHopefulWeight = 0.5F;
constexpr float kTinyWeight = 1.0F / 64;
constexpr uint64_t kCopiesToEstablish = 32;

// After a pause or a change of way, so many copies find the slots cold or the workers asleep.
// All sizes of one estimate must agree on it, or a trial would be due for only some of them.
int CopiesToSettle(size_t bytes) {
  return static_cast<int>(std::clamp<size_t>(4 * kMiB / std::bit_floor(bytes), 1, 4));
}

}  // namespace

void Estimate::Cost::Add(float sample, float largest_rise, float weight) {
  const float mean = Get();
  const uint32_t samples = samples_.load(kRelaxed);
  if (samples < kFirstSamples) {  // The first copies also pay for cold caches and new threads.
    mean_.store(samples == 0 ? sample : std::min(mean, sample), kRelaxed);
    samples_.store(samples + 1, kRelaxed);
    return;
  }
  mean_.store(mean + weight * std::min(sample - mean, largest_rise * mean), kRelaxed);
}

float Estimate::LargestRise(Way way, float sample) {
  const float stall = 1 / static_cast<float>(settling_.load(kRelaxed));
  const Cost& cost = Of(way).cost;
  if (way == Way::kDriver || !cost.IsKnown()) return stall;
  const int dear = sample > kDear * cost.Get() ? dear_copies_.load(kRelaxed) + 1 : 0;
  dear_copies_.store(std::min(dear, kLongestStall), kRelaxed);
  return dear > kLongestStall ? kLastingRise : stall;
}

bool Estimate::IsUnaided() const { return copies_unaided_.load(kRelaxed) >= kUnaidedCopies; }

bool Estimate::IsSurelyUnaided() const {
  const Cost& driver = Of(Way::kDriver).cost;
  const bool dearer = driver.IsKnown() && driver.Get() * kDriverMargin < Of(Way::kTable).cost.Get();
  return copies_unaided_.load(kRelaxed) > kUnaidedCopies || (IsUnaided() && dearer);
}

Way Estimate::Cheapest() const {
  if (IsUnaided()) return Way::kDriver;
  Way cheapest = Way::kTable;
  float lowest = Of(Way::kTable).cost.Get();
  for (const Way way :
       {Way::kCached, Way::kStreaming, Way::kDemoting, Way::kMixed, Way::kWoven, Way::kDriver}) {
    const float margin = way == Way::kDriver ? kDriverMargin : kStagingMargin;
    const Cost& cost = Of(way).cost;
    if (cost.IsKnown() && cost.Get() * margin < lowest) {
      cheapest = way;
      lowest = cost.Get();
    }
  }
  return cheapest;
}

double Estimate::BestRate() const {
  const Cost& cost = Of(Cheapest()).cost;
  return cost.IsKnown() ? 1 / cost.Get() : 0;
}

bool Estimate::GainsLittle() const {
  const Way cheapest = Cheapest();
  const Cost& driver = Of(Way::kDriver).cost;
  return cheapest == Way::kDriver ||
         (driver.IsKnown() && driver.Get() < kLittleGain * Of(cheapest).cost.Get());
}

bool Estimate::IsShortOfThreads() const {
  return one_thread_.IsKnown() && Of(Way::kTable).cost.Get() * kFewThreads > one_thread_.Get();
}

bool Estimate::IsDue(Way way, Way cheapest) const {
  const uint64_t copies = copies_.load(kRelaxed);
  const Cost& best = Of(cheapest).cost;
  if (!best.IsKnown()) return false;
  const float lowest = best.Get();
  if (way == Way::kDriver && lowest * kSuspectGain < one_thread_.Get()) return false;
  if (way == Way::kDriver && !one_thread_.IsKnown()) return false;
  const Record& record = Of(way);
  if (!record.cost.IsKnown()) return true;
  const float excess = std::max(record.cost.Get() / lowest - 1, 0.0F);
  const auto length = static_cast<float>(settling_.load(kRelaxed) + 1);
  const float interval =
      std::min(length * (kTrialInterval + kTrialIntervalPerExcess * excess), kLongestTrialInterval);
  return static_cast<float>(copies - record.last_sample.load(kRelaxed)) >= interval;
}

Way Estimate::Choose(Ways trials) const {
  if (!Of(Way::kTable).cost.IsKnown()) return Way::kTable;
  const Way cheapest = Cheapest();
  const uint64_t since_trial = copies_.load(kRelaxed) - last_trial_.load(kRelaxed);
  if (since_trial < kCopiesBetweenTrials * settling_.load(kRelaxed)) return cheapest;

  if (IsUnaided()) trials &= WaysOf(Way::kTable);  // No loop makes up for absent workers.

  // The one that has waited longest, and among those never tried, the likeliest to matter.
  Way chosen = cheapest;
  for (const Way way : {Way::kDriver, Way::kTable, Way::kWoven, Way::kMixed, Way::kStreaming,
                        Way::kDemoting, Way::kCached}) {
    if ((trials & WaysOf(way)) != 0 && way != cheapest && IsDue(way, cheapest) &&
        (chosen == cheapest || Of(way).last_sample < Of(chosen).last_sample)) {
      chosen = way;
    }
  }
  return chosen;
}

void Estimate::Learn(Way way, size_t bytes, Duration time, double thread_rate) {
  const uint64_t copies = copies_.fetch_add(1, kRelaxed) + 1;
  const int settling = CopiesToSettle(bytes);
  settling_.store(settling, kRelaxed);
  if (last_way_.exchange(way, kRelaxed) != way) settled_at_.store(copies + settling, kRelaxed);
  if (time <= Duration::zero()) return;
  const auto sample = static_cast<float>(Seconds(time) / static_cast<double>(bytes));
  const float largest_rise = LargestRise(way, sample);
  if (copies < settled_at_.load(kRelaxed)) return;

  const Way cheapest = Cheapest();
  Record& record = ways_[static_cast<size_t>(way)];
  float weight = kWeight;
  if (Of(Way::kTable).cost.IsKnown() && way != cheapest) {
    last_trial_.store(copies, kRelaxed);
    // Trials are too rare to wear down a mean that a stall has raised. But on busy CPUs, one good
    // copy is mostly luck.
    const float hopeful_below = cheapest == Way::kDriver ? 0.5F : 1;
    if (sample < hopeful_below * record.cost.Get()) weight = kHopefulWeight;
  } else if (way != Way::kDriver && bytes < kFirstDoubling && copies > kCopiesToEstablish) {
    weight = kTinyWeight;
  }
  record.cost.Add(sample, largest_rise, weight);
  record.last_sample.store(copies, kRelaxed);
  if (thread_rate > 0) one_thread_.Add(static_cast<float>(1 / thread_rate), largest_rise, kWeight);
}

void Estimate::NoteRest(uint64_t copies) { copies_.fetch_add(copies, kRelaxed); }

void Estimate::LearnCallersShare(double share, Duration time) {
  double step = std::clamp((share - kUnaidedShare) / kSharePerCount, -1.0, 2.0);
  if (step > 0) step *= std::min(Seconds(time) / Seconds(kTellingTime), 1.0);
  copies_unaided_.store(std::clamp(copies_unaided_.load(kRelaxed) + step, 0.0, kUnaidedCopies + 1),
                        kRelaxed);
}

size_t Estimates::IndexOf(const Request& request, const Facts& facts) {
  const bool upload = facts.direction == Direction::kUpload;
  const bool pitched = !request.source.range.IsContiguous() ||  //
                       !request.destination.range.IsContiguous();
  size_t index = SizeClassOf(request.Bytes());
  for (const bool trait : {upload, upload && request.async, facts.pages == Pages::kUntouched,
                           pitched, facts.in_a_run}) {
    index = 2 * index + (trait ? 1 : 0);
  }
  return index;
}

}  // namespace cmt

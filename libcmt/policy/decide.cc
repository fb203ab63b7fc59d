#include "libcmt/policy/decide.h"

#include <algorithm>

#include "libcmt/kernels/loops.h"

namespace cmt {
namespace {

// A streaming store to part of a cache line is very slow, and short rows are mostly such parts.
constexpr size_t kShortRow = kKiB;

// An async upload returns before its last DMA, so unless it is large, its time tells nothing of
// how a loop suits the link. It may try only the demoting loop, which suits the link best.
constexpr size_t kSmallestTellingAsyncUpload = 8 * kMiB;

// A smaller copy's time varies more with how long the workers have been awake than with its loop.
constexpr size_t kSmallestTellingLoopsApart = 256 * kKiB;

// Under this size, asking the driver about a copy takes about a tenth of the copy's time.
constexpr size_t kSmallestWorthAsking = 256 * kKiB;

// A copy fills its link from this share of the link's rate. Well beyond that rate, the machine must
// have described its link wrongly.
constexpr double kFullShare = 0.9;
constexpr double kImpossibleShare = 1.2;

// With any loop, the link idles for about this long while the first chunk is filled or the last is
// drained. That excuses only a small share of a copy's time, or short copies would try nothing.
constexpr Duration kIdleAtEnds = 20us;
constexpr double kLargestIdleShare = 0.1;

// The rings of all callers should fit the shared cache together.
constexpr int kSlotsAmongOthers = 6;

// Fewer threads drain concurrent downloads sooner if they do not demote.
constexpr int kThreadsToDemoteAmongOthers = 10;

// Small pieces get an upload's first chunk out early, which gains nothing while others fill the
// link.
constexpr size_t kUploadPieceAmongOthers = 128 * kKiB;

// For a download of up to 1 MiB, whose last chunk all threads should share.
constexpr size_t kPieceWithoutPrefetching = 16 * kKiB;

// After a pause, a worker is worth waking for this much of a copy.
constexpr size_t kShareAfterPause = 128 * kKiB;

// Its pages must stay in a thread's own cache, and the ring must hold a few for each thread.
constexpr size_t kLargestWovenPiece = 512 * kKiB;

// Up to this size, the driver puts an async upload among the stream's commands and returns. The GPU
// reads those more slowly than a DMA would: on an H100 or H200, by 40 to 70 ns for each KiB.
constexpr size_t kLargestInlineUpload = 64 * kKiB;
constexpr std::chrono::nanoseconds kInlineLagPerKiB(55);

bool HasShortRows(const Request& request, const Facts& facts) {
  return request.Host(facts.direction).range.Simplified().width < kShortRow;
}

// Such a download comes in one chunk, while each thread fetches a large piece of its destination.
// Where threads are late or the link is slow, it may do better the way that larger ones go.
bool CountsOnPrefetching(const Request& request, const Facts& facts, Loop tables) {
  return facts.direction == Direction::kDownload && facts.pages == Pages::kResident &&
         request.Bytes() <= kSlotBytes && tables == Loop::kRepMovsb;
}

Ways OpenWays(const Request& request, const Facts& facts, Loop tables) {
  const bool upload = facts.direction == Direction::kUpload;
  Ways ways = WaysOf(Way::kTable) | WaysOf(Way::kDriver);
  if (facts.pages == Pages::kResident && request.Bytes() < kSmallestTellingLoopsApart) return ways;
  if (CountsOnPrefetching(request, facts, tables)) return ways | WaysOf(Way::kStreaming);
  if (upload && request.async && request.Bytes() < kSmallestTellingAsyncUpload) {
    const bool may_demote = tables != Loop::kAvx512Demoting && CpuSupports(Loop::kAvx512Demoting);
    return may_demote ? ways | WaysOf(Way::kDemoting) : ways;
  }
  if (!upload && facts.pages == Pages::kUntouched) ways |= WaysOf(Way::kWoven);
  Bits loops = Bit(static_cast<int>(tables));
  for (const Way way : {Way::kCached, Way::kStreaming, Way::kDemoting, Way::kMixed}) {
    const Bits loop = Bit(static_cast<int>(BestLoop(StoresOf(way))));
    if ((loops & loop) == 0) ways |= WaysOf(way);
    loops |= loop;
  }
  return ways;
}

bool FillsLink(const Request& request, const Facts& facts, const Estimate& estimate) {
  const double rate = estimate.BestRate();
  if (rate == 0 || facts.link_rate == 0) return false;
  const double taken = static_cast<double>(request.Bytes()) / rate;
  // An async upload's time leaves out its last bytes.
  const size_t timed = BytesDue(facts.direction, request.async, request.Bytes());
  const double needed = static_cast<double>(timed) / facts.link_rate;
  const double excused = std::min(Seconds(kIdleAtEnds), kLargestIdleShare * needed);
  return needed >= kFullShare * (taken - excused) && needed < kImpossibleShare * taken;
}

Ways WorthTrying(const Request& request, const Facts& facts, Loop tables,
                 const Estimate& estimate) {
  // A copy that shares the link with others says little about any way.
  if (!facts.alone) return 0;
  // No loop has much to gain then, and the trial of a poor one can take twice as long.
  if (FillsLink(request, facts, estimate)) return WaysOf(Way::kTable);
  return OpenWays(request, facts, tables);
}

// A large copy that demotes becomes one that streams, in a larger ring. Any other plan stays,
// and so does that of a copy among others, which must share the cache with them.
Plan LeavingDemoting(const Plan& plan, const Request& request, const Facts& facts) {
  if (!facts.alone || plan.loop != Loop::kAvx512Demoting) return plan;
  Plan other = PlanWithoutDemoting(facts.direction, facts.pages, request.Bytes()).value_or(plan);
  other.placement = plan.placement;
  other.paced = plan.paced;
  return other;
}

Plan WithStores(Plan plan, Stores stores, const Request& request, const Facts& facts) {
  const Loop loop = BestLoop(stores);
  if (!Demotes(loop, facts.direction)) plan = LeavingDemoting(plan, request, facts);
  plan.loop = loop;
  return plan;
}

// Sleeping workers come one by one, and the last would hold up a copy that has too little for each.
// Such a copy is also too short to bring its slots back into the cache.
Plan AfterPause(Plan plan, const Request& request) {
  if (request.Bytes() >= kShortCopyEnd) return plan;
  const size_t shares = DivideUp(request.Bytes(), kShareAfterPause);
  plan.threads = std::min(plan.threads, static_cast<int>(shares));
  plan.loop = BestLoop(Stores::kStreaming);
  return plan;
}

// The table's plan, done in a way that stages.
Plan Varied(Plan plan, Way way, const Request& request, const Facts& facts) {
  if (way == Way::kWoven) {
    plan.woven = true;
    plan.threads = std::min(plan.threads, facts.threads);  // It decides how faults are taken.
    plan.piece = std::min(plan.piece, kLargestWovenPiece);
    plan.loop = BestLoop(Stores::kCached);
  } else if (way != Way::kTable) {
    plan = WithStores(plan, StoresOf(way), request, facts);
  }
  return plan;
}

void ShareWithOthers(Plan& plan, const Request& request, const Facts& facts) {
  const Direction direction = facts.direction;
  // A small ring comes round before its slots have left the workers' caches by themselves, so a
  // download demotes them if it has the threads to spare.
  if (direction == Direction::kDownload && CpuSupports(Loop::kAvx512Demoting)) {
    const bool affordable = facts.threads >= kThreadsToDemoteAmongOthers;
    plan.loop = affordable ? Loop::kAvx512Demoting : Loop::kAvx512Streaming;
  }
  if (Demotes(plan.loop, direction)) plan.slots = std::min(plan.slots, kSlotsAmongOthers);
  if (direction == Direction::kUpload && request.Bytes() > kSlotsAmongOthers * kSlotBytes) {
    plan.piece = std::max(plan.piece, kUploadPieceAmongOthers);
  }
}

}  // namespace

std::optional<Reason> Obstacle(const Facts& facts) {
  if (facts.driver_failed) return Reason::kError;
  if (!facts.host_is_pageable) return Reason::kNotPageable;
  if (!facts.has_context) return Reason::kContext;
  if (!facts.outside_capture) return Reason::kCapture;
  if (!facts.outside_green_context) return Reason::kGreenContext;
  if (!facts.all_in_one_context) return Reason::kContext;
  if (!facts.platform_gains) return Reason::kPlatform;
  if (!facts.device_is_plain) return Reason::kNotDevice;
  if (!facts.range_is_valid) return Reason::kRange;
  return std::nullopt;
}

Duration DriversLag(const Request& request, Direction direction) {
  const size_t bytes = request.Bytes();
  const bool is_inline =
      direction == Direction::kUpload && request.async && bytes <= kLargestInlineUpload;
  return is_inline ? kInlineLagPerKiB * static_cast<int>(bytes / kKiB) : Duration::zero();
}

Decision Decide(const Request& request, const Facts& facts, const Table& table,
                const Estimates* estimates) {
  if (const auto obstacle = Obstacle(facts)) return {*obstacle};
  const Rule* rule = FindRule(table, facts.direction, facts.pages, request.Bytes());
  if (rule == nullptr || !rule->plan) return {Reason::kProfile};

  Plan plan = *rule->plan;
  const bool short_rows = HasShortRows(request, facts);
  if (short_rows) plan = WithStores(plan, Stores::kCached, request, facts);
  if (estimates == nullptr) return {plan};
  if (!facts.in_a_run && request.Bytes() < SmallestAlone(facts.direction, facts.pages)) {
    return {Reason::kSmall};
  }

  // With no workers, staging gains little or nothing, except at taking faults.
  const bool resident = facts.pages == Pages::kResident;
  if (resident && facts.threads == 1) return {Reason::kSlower, std::nullopt, facts.in_a_run};
  // Page faults need every thread, and more threads do not make a disk faster.
  plan.paced = resident;
  if (short_rows) return {plan};
  if (resident && !facts.in_a_run) plan = AfterPause(plan, request);

  const Estimate& estimate = estimates->For(request, facts);
  // On few threads, a copy that demotes is slower than the driver's, and trials come too late.
  if (estimate.IsShortOfThreads()) plan = LeavingDemoting(plan, request, facts);
  // Workers would take CPU time from the program, and trials would only tell the same again.
  const bool hopeless = facts.cpus_full && estimate.GainsLittle();
  const Way way =
      hopeless ? Way::kDriver : estimate.Choose(WorthTrying(request, facts, plan.loop, estimate));
  const std::optional<Way> timed = facts.alone ? std::optional(way) : std::nullopt;
  if (way == Way::kDriver) {
    const bool settled = request.Bytes() < kSmallestWorthAsking ? estimate.Cheapest() == way
                                                                : estimate.IsSurelyUnaided();
    // Outside a run, workers may merely be slow to wake.
    return {Reason::kSlower, timed, facts.in_a_run && (settled || hopeless)};
  }
  const bool as_planned = way == Way::kTable && facts.alone && facts.in_a_run;
  if (!as_planned && CountsOnPrefetching(request, facts, rule->plan->loop)) {
    plan.piece = kPieceWithoutPrefetching;
  }
  plan = Varied(plan, way, request, facts);
  if (!facts.alone && resident) ShareWithOthers(plan, request, facts);
  return {plan, timed};
}

}  // namespace cmt

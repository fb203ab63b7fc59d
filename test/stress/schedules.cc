// Threads that each do random things to one engine, checked against their mirrors.

#include <deque>
#include <thread>

#include "test/conformance/support/driver.h"
#include "test/stress/injection.h"
#include "test/stress/mirror.h"
#include "test/stress/rig.h"

namespace cmt::stress {
namespace {

constexpr int kRounds = DivideUp(6, kThinning);
constexpr int kStepsInTurn = 14;

// One thread has room for copies that fill many slots, and wrap a large ring.
constexpr std::array kBuffers = {20 * kMiB, 7 * kMiB, 7 * kMiB, 5 * kMiB,
                                 5 * kMiB,  3 * kMiB, 3 * kMiB, 3 * kMiB};

Plan RandomPlan(Random& random) {
  return {
      .threads = static_cast<int>(random.Scaled(1, kMaxThreads)),
      .slots = static_cast<int>(random.Scaled(1, kMaxSlots)),
      .chunk = kPage * random.Scaled(1, kMaxSlots * kSlotBytes / kPage),
      .piece = std::bit_floor(random.Scaled(kMinPiece, kMaxPiece)),
      .loop = static_cast<Loop>(random.Next() % kLoopNames.size()),
      .placement = random.OneIn(4) ? Placement::kNearGpu : Placement::kAnywhere,
      .waits_for_io = random.OneIn(8),
      .paced = random.OneIn(2),
  };
}

// Often within a few bytes of a size at which something changes.
size_t RandomBytes(Random& random, size_t most) {
  const size_t bytes = random.OneIn(2) ? random.Scaled(kSmallestStaged, most)
                                       : random.Between(kSmallestStaged, most);
  if (random.OneIn(2)) return bytes;
  const size_t edge = bytes > kSlotBytes ? RoundDown(bytes, kSlotBytes) : std::bit_floor(bytes);
  return std::max(edge, kSmallestStaged) + random.Between(-2, 2);
}

Layout RandomPadding(Random& random, const Copy& copy) {
  return {.row_padding = random.OneIn(3) ? 0 : random.Scaled(1, copy.width / 2),
          .plane_padding = random.OneIn(2) ? 0 : random.Scaled(1, copy.rows)};
}

void PlaceAtRandom(Random& random, const Copy& copy, Layout& end, size_t room) {
  if (copy.End(end) > room) end = {};
  const size_t slack = room - copy.End(end);
  const size_t alignment = random.Among(std::array<size_t, 4>{1, 16, kCacheLine, kPage});
  end.offset = random.OneIn(6) ? slack : RoundDown(random.Between<size_t>(0, slack), alignment);
}

Copy RandomCopy(Random& random, size_t room) {
  Copy copy = {.direction = random.OneIn(2) ? Direction::kUpload : Direction::kDownload,
               .width = RandomBytes(random, room - kPage),
               .async = random.OneIn(2),
               .pages = random.OneIn(5) ? Pages::kUntouched : Pages::kResident};
  if (!random.OneIn(5)) {
    copy.plan = RandomPlan(random);
    copy.plan->woven = copy.direction == Direction::kDownload && random.OneIn(3);
  }
  if (random.OneIn(3)) {
    const size_t bytes = copy.width;
    copy.width = random.Scaled(100, bytes / 2);
    copy.planes = random.OneIn(2) ? 1 : random.Scaled(1, bytes / copy.width);
    copy.rows = bytes / copy.width / copy.planes;
    copy.host = RandomPadding(random, copy);
    copy.device = RandomPadding(random, copy);
  }
  PlaceAtRandom(random, copy, copy.host, room);
  PlaceAtRandom(random, copy, copy.device, room);
  return copy;
}

Copy RandomExpress(Random& random, size_t room) {
  Copy copy = {.direction = Direction::kDownload,
               .width = random.Between(kPage, 48 * kKiB - 1),
               .async = random.OneIn(2),
               .in_a_run = true,
               .pages = random.OneIn(5) ? Pages::kUntouched : Pages::kResident};
  PlaceAtRandom(random, copy, copy.host, room);
  PlaceAtRandom(random, copy, copy.device, room);
  return copy;
}

// Relaxed, so that it orders no threads in the eyes of the thread sanitizer.
struct Totals {
  Counter staged;
  Counter express;
  Counter injected;
};

// One thread's turn, in the primary context or in one of its own.
class Actor {
 public:
  Actor(Rig& rig, Mirror& mirror, Totals& totals, uint64_t seed)
      : rig_(rig), mirror_(mirror), totals_(totals), random_(seed) {}

  void Act(const std::string& name) {
    if (random_.OneIn(5)) {
      own_context_ = conformance::NewContext(random_.Among(kManners));
    }
    Attach();
    for (int step = 0; step < kStepsInTurn; ++step) {
      Copy copy = RandomCopy(random_, mirror_.bytes());
      BeginStep(Text(name, ", step ", step, ": ", copy.Description()));
      Step(copy);
      if (!random_.OneIn(3)) continue;
      copy = RandomExpress(random_, mirror_.bytes());
      BeginStep(Text(name, ", after step ", step, ": ", copy.Description()));
      Step(copy);
    }
    mirror_.CheckDevice();
    if (own_context_ != nullptr) DestroyContext();
  }

 private:
  static constexpr std::array kManners = {CU_CTX_SCHED_SPIN, CU_CTX_SCHED_YIELD,
                                          CU_CTX_SCHED_BLOCKING_SYNC};

  void Attach() {
    mirror_.Attach();
    streams_ = {mirror_.stream(), conformance::NewStream(CU_STREAM_DEFAULT), CU_STREAM_LEGACY,
                CU_STREAM_PER_THREAD};
  }

  void DestroyContext() {
    rig_.CheckSlotsAreFree();
    MUST(rig_.engine().TearDown(Original([&] { return cuCtxDestroy(own_context_); })));
  }

  void Step(Copy& copy) {
    if (random_.OneIn(4)) mirror_.MoveTo(random_.Among(streams_));
    if (random_.OneIn(30)) rig_.RetainAndRelease();
    if (random_.OneIn(16)) return Capture(copy);
    // The longer wait is one that a teardown cuts short.
    if (random_.OneIn(3)) mirror_.Precede(copy, random_.OneIn(12) ? 15ms : 1ms);
    if (random_.OneIn(16)) Overrun(copy);

    std::optional<Injection> injection;
    if (random_.OneIn(6)) {
      injection.emplace(Failure{random_.Between(0, 60), random_.OneIn(2)
                                                            ? Failure::Kind::kOnce
                                                            : Failure::Kind::kPersistent});
    }
    if (mirror_.Run(rig_.engine(), copy)) {
      totals_.staged.Add(1);
      if (copy.in_a_run) totals_.express.Add(1);
    }
    if (injection && !injection->failed().empty()) totals_.injected.Add(1);
    // Otherwise the next step comes while this one's last chunks are on their way.
    if (copy.direction == Direction::kUpload && random_.OneIn(2)) mirror_.CheckDevice(copy);
  }

  void Overrun(Copy& copy) {
    copy.device.offset += mirror_.bytes() - copy.End(copy.device) + random_.Scaled(1, 64);
  }

  // On the non-blocking stream, since other threads use the legacy one.
  void Capture(Copy& copy) {
    copy.async = true;
    mirror_.MoveTo(streams_.front());
    mirror_.RunAsGraph(rig_.engine(), copy);
  }

  Rig& rig_;
  Mirror& mirror_;
  Totals& totals_;
  Random random_;
  CUcontext own_context_ = nullptr;
  std::array<CUstream, 4> streams_ = {};
};

// One engine, through two lives of the primary context. Adds what it staged to `sum`.
void RunRound(std::deque<Mirror>& mirrors, uint64_t seed, Totals& sum) {
  Random random(seed);
  const Settings settings = {
      .threads = random.Between(1, kMaxThreads),
      .pinned_mib = random.OneIn(16) ? 0 : static_cast<int>(random.Scaled(1, kMaxSlots)),
      .adapt = random.OneIn(2),
      .huge_pages = random.OneIn(4),
      .verify = random.OneIn(8),
  };
  const int cpus = random.OneIn(16) ? 1 : static_cast<int>(random.Scaled(2, 96));
  const std::string name = Text("the round with seed ", seed);
  Note(Text(name, ": ", cpus, " CPUs, ", settings.pinned_mib, " slots"));

  Rig rig(cpus, settings);
  Totals totals;
  for (int life = 0; life < 2; ++life) {
    if (life > 0) rig.Reset();
    std::vector<std::jthread> threads(random.Between<size_t>(1, mirrors.size()));
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = conformance::Spawn([&, i, own_seed = random.Next()] {
        Actor(rig, mirrors[i], totals, own_seed).Act(Text(name, ", thread ", i));
      });
    }
    threads.clear();
    BeginStep(name);
    rig.CheckSlotsAreFree();

    Check(cmt_sim_registered_bytes() <= settings.pinned_mib * kMiB,
          "more is pinned than the settings allow");
  }

  Counters& counters = rig.counters();
  Check(counters.staged.copies.Get() == totals.staged.Get(), "the staged copies are miscounted");
  Check(counters.Forwarded(Reason::kError).copies.Get() <= totals.injected.Get(),
        "a call to the driver failed without an injection");
  sum.staged.Add(totals.staged.Get());
  sum.express.Add(totals.express.Get());
}

}  // namespace

// Each round has the next seed, so a round that fails can be run first.
void StressSchedules(uint64_t seed) {
  std::deque<Mirror> mirrors;
  for (const size_t bytes : kBuffers) mirrors.emplace_back(bytes, seed + mirrors.size());
  // Some rounds have too few slots to stage much.
  Totals sum;
  const auto planned = [&] { return sum.staged.Get() - sum.express.Get(); };
  for (int round = 0; round < kRounds || planned() < 30 * kRounds || sum.express.Get() < kRounds;
       ++round) {
    Check(round < kRounds + 30, "only ", planned(), " copies were staged, and ", sum.express.Get(),
          " express");
    RunRound(mirrors, seed + round, sum);
  }
  Note(Text("staged copies: ", sum.staged.Get()));
}

}  // namespace cmt::stress

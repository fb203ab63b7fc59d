// Threads that take a tiny download's pieces before its bytes have arrived.

#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "libcmt/host/pages.h"
#include "libcmt/staging/mover.h"
#include "test/unit/simulated.h"

namespace cmt {
namespace {

// A destination that counts its bytes.
class Counting final : public HostSide {
 public:
  const Range* UntouchedDestination() const override { return untouched ? &*untouched : nullptr; }

  void Expect(size_t offset, size_t bytes) override {
    expected += bytes;
    if (std::this_thread::get_id() == caller) {
      expected_by_caller = offset;
    } else {
      workers_are_held.wait(true);
    }
  }

  bool Move(size_t offset, std::span<std::byte> slot) override {
    if (!arrived.empty()) std::ranges::copy(slot, &arrived[offset]);
    last_moved = offset;
    if (offset == 0) first_move_is_held.wait(true);
    moved += slot.size();
    return true;
  }

  std::optional<Range> untouched;
  const std::thread::id caller = std::this_thread::get_id();
  std::optional<size_t> expected_by_caller;  // An offset.
  std::atomic<bool> workers_are_held = false;
  std::atomic<bool> first_move_is_held = false;
  std::vector<std::byte> arrived;             // Kept only if there is room.
  std::atomic<size_t> last_moved = SIZE_MAX;  // An offset.
  std::atomic<size_t> expected = 0;
  std::atomic<size_t> moved = 0;
};

class TinyDownload : public Simulated {
 public:
  static constexpr size_t kPiece = 16 * kKiB;
  static constexpr size_t kBytes = 3 * kPiece + 100;

  TinyDownload() {
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, kBytes) == CUDA_SUCCESS);
    transfer.device = {device, kBytes};
  }

  std::span<std::byte> FirstPiece() const { return lease_->SpanAt(0, kPiece); }

  Mover& StandBy(int threads) {
    transfer.plan.threads = threads;
    REQUIRE((lease_.emplace(pool).ok() && lease_->Grow(1, 1, Pool::Slots::kCold)));
    Tripwire(FirstPiece()).Lay();
    mover_.emplace(transfer, *lease_, 0, kBytes).StandBy();
    return *mover_;
  }

  Counting host;
  Gate gate;
  Pool pool{driver, 8, std::nullopt};
  Workers workers{4, StartingAffinity()};
  Transfer transfer = {.direction = Direction::kDownload,
                       .host = host,
                       .stream = CU_STREAM_LEGACY,
                       .plan = {.threads = 2, .piece = kPiece},
                       .driver = driver,
                       .gate = gate,
                       .pool = pool,
                       .workers = workers};

 private:
  std::optional<Lease> lease_;
  std::optional<Mover> mover_;
};

TEST_CASE("A cue that is given lets all go, and one that is not is called off", "[standby]") {
  Cue cue;
  CHECK(cue.Await([] {}));
  cue.Hold();
  CHECK(cue.Give());
  CHECK(cue.Await([] {}));
  cue.Hold();
  CHECK(!cue.Await([] {}));
  CHECK(!cue.Give());
  CHECK(!cue.Await([] {}));
}

TEST_CASE("A thread does something else only while it waits for its cue", "[standby]") {
  Cue cue;
  int steps = 0;
  CHECK(Eventually([&] {  // This thread may lose its CPU for all of its patience.
    cue.Hold();
    return cue.Await([&] { steps += cue.Give() ? 1 : 0; });
  }));
  CHECK(cue.Await([&] { ++steps; }));
  CHECK(steps == 1);
}

TEST_CASE_METHOD(TinyDownload, "A caller alone expects its first piece, and can wait",
                 "[standby]") {
  Mover& mover = StandBy(1);
  CHECK(host.expected == kPiece);
  std::this_thread::sleep_for(10 * Cue::kPatience);
  CHECK(host.moved == 0);
  REQUIRE(mover.Go());
  while (mover.Help()) {
  }
  CHECK(mover.Moved() == kBytes);
  CHECK(host.moved == kBytes);
  CHECK(mover.HelpedBytes() == kBytes);
}

TEST_CASE_METHOD(TinyDownload, "A worker that stands by moves its piece on cue", "[standby]") {
  host.workers_are_held = true;  // So its patience does not start.
  Mover& mover = StandBy(2);
  CHECK(Eventually([&] { return host.expected == 2 * kPiece; }));
  CHECK(host.moved == 0);
  CHECK(mover.Go());
  host.workers_are_held = false;
  host.workers_are_held.notify_all();
  CHECK(Eventually([&] { return mover.Moved() == 3 * kPiece; }));
  CHECK(mover.HelpedBytes() == 0);
  CHECK(mover.Help());  // The last piece is kept for the caller.
  CHECK(mover.Moved() == kBytes);
  CHECK(host.moved == kBytes);
}

TEST_CASE_METHOD(TinyDownload, "The caller stands by for the piece that arrives first",
                 "[standby]") {
  host.workers_are_held = true;
  Mover& mover = StandBy(2);
  CHECK(Eventually([&] { return host.expected == 2 * kPiece; }));
  CHECK(host.expected_by_caller == 0);
  CHECK(!mover.Watch());
  std::ranges::fill(FirstPiece(), std::byte{1});
  CHECK(mover.Watch());
  CHECK(mover.Go());
  CHECK(mover.Help());
  CHECK(host.last_moved == 0);
  host.workers_are_held = false;
  host.workers_are_held.notify_all();
}

TEST_CASE_METHOD(TinyDownload, "No bytes count as moved before the first piece", "[standby]") {
  host.workers_are_held = host.first_move_is_held = true;
  Mover& mover = StandBy(2);
  CHECK(Eventually([&] { return host.expected == 2 * kPiece; }));
  CHECK(mover.Go());
  host.workers_are_held = false;
  host.workers_are_held.notify_all();
  CHECK(Eventually([&] { return host.last_moved == 0; }));  // The worker has taken it over.
  CHECK(host.moved >= kPiece);
  CHECK(mover.Moved() == 0);
  host.first_move_is_held = false;
  host.first_move_is_held.notify_all();
}

TEST_CASE("A tripwire is tripped from when its word changes until it is fetched", "[standby]") {
  std::vector<std::byte> slot(kSlotBytes);
  const size_t piece = GENERATE(as<size_t>(), 1, 8, 100, kPage, kSlotBytes);
  const size_t bytes = std::min(piece, HostSide::kMostExpected);
  Tripwire wire({slot.data(), piece});
  wire.Lay();
  const size_t word = RoundDown(bytes / 4, 8);
  CHECK(std::count(slot.begin(), slot.end(), std::byte{}) == kSlotBytes - 8);
  std::fill_n(slot.begin(), word, std::byte{1});
  CHECK(!wire.IsTripped());
  slot[word] = std::byte{1};
  CHECK(wire.IsTripped());
  wire.Fetch();
  CHECK(!wire.IsTripped());
}

TEST_CASE_METHOD(TinyDownload, "Each thread has a tripwire before the chunk is sent", "[standby]") {
  static std::vector<bool> laid;
  laid.clear();
  driver.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    for (size_t at = 0; at + kPiece <= bytes; at += kPiece) {
      laid.push_back(!Tripwire({static_cast<std::byte*>(to) + at, kPiece}).IsTripped());
    }
    return cuMemcpyDtoHAsync(to, from, bytes, stream);
  };
  CHECK(Download(transfer).done == kBytes);
  CHECK(laid == std::vector{true, true, false});
}

TEST_CASE_METHOD(TinyDownload, "Bytes that trip no wire arrive all the same", "[standby]") {
  std::vector<std::byte> sent(kBytes, std::byte{1});
  for (size_t at = 0; at + kPiece <= kBytes; at += kPiece) Tripwire({&sent[at], kPiece}).Lay();
  REQUIRE(cuMemcpyHtoD(transfer.device.base, sent.data(), kBytes) == CUDA_SUCCESS);
  host.arrived.resize(kBytes);
  CHECK(Download(transfer).done == kBytes);
  CHECK(host.arrived == sent);
}

TEST_CASE_METHOD(TinyDownload, "Workers that tire of standing by move nothing", "[standby]") {
  Mover& mover = StandBy(2);
  REQUIRE(Eventually([&] { return host.expected == 2 * kPiece && WorkersAreAsleep(); }));
  CHECK(!mover.Go());
  CHECK(mover.Moved() == 0);
  CHECK(host.moved == 0);
}

TEST_CASE_METHOD(TinyDownload, "The last piece is kept for the caller, unless it has faults",
                 "[standby]") {
  const bool untouched = GENERATE(false, true);
  std::vector<char> bytes(kBytes);
  if (untouched) host.untouched = {reinterpret_cast<uintptr_t>(bytes.data()), kBytes};
  transfer.plan.threads = 4;
  Lease lease(pool);
  REQUIRE((lease.ok() && lease.Grow(1, 1, Pool::Slots::kCold)));

  // Page faults go by the board, where workers take all that they find.
  const size_t by_workers = untouched ? kBytes : 3 * kPiece;
  for (int copy = 0; copy < 2; ++copy) {
    Mover mover(transfer, lease, 0, kBytes);
    REQUIRE(Eventually([&] {
      mover.AllowUpTo(kBytes);
      return mover.Moved() >= by_workers && WorkersAreAsleep();
    }));
    CHECK(mover.Moved() == by_workers);
    CHECK(mover.Help() == !untouched);
    CHECK(mover.Moved() == kBytes);
  }
}

TEST_CASE_METHOD(TinyDownload, "Pieces that were handed out and called off are moved once",
                 "[standby]") {
  static const Counting* watched;
  watched = &host;
  transfer.plan.threads = 4;
  pool.NotePrompt(kBytes, true);
  driver.cuEventQuery = [](CUevent event) {
    CHECK(Eventually([] { return watched->expected > kPiece && WorkersAreAsleep(); }));
    return cuEventQuery(event);
  };
  CHECK(Download(transfer).done == kBytes);
  CHECK(host.moved == kBytes);
}

TEST_CASE_METHOD(TinyDownload, "Nobody stands by for untouched memory, or beside another copy",
                 "[standby]") {
  std::vector<char> bytes(kBytes);
  const Gate::Pass own(gate, nullptr, nullptr);
  std::optional<Gate::Pass> other;
  if (GENERATE(false, true)) {
    other.emplace(gate, nullptr, nullptr);
  } else {
    host.untouched = {reinterpret_cast<uintptr_t>(bytes.data()), kBytes};
  }
  static const Counting* watched;
  watched = &host;
  pool.NotePrompt(kBytes, true);  // So that only the chunk is asked about.
  driver.cuEventQuery = [](CUevent event) {
    CHECK(Eventually([] { return WorkerThreads().size() == 1 && WorkersAreAsleep(); }));
    CHECK(watched->moved == 0);
    return cuEventQuery(event);
  };
  CHECK(Download(transfer).done == kBytes);
  CHECK(host.expected == 0);
}

TEST_CASE_METHOD(TinyDownload, "A late download is moved once, and a failed one not at all",
                 "[standby]") {
  static CUresult in_the_end;
  static const Counting* watched;
  watched = &host;
  in_the_end = GENERATE(CUDA_SUCCESS, CUDA_ERROR_LAUNCH_FAILED);
  pool.NotePrompt(kBytes, true);  // So that only the chunk is asked about.
  driver.cuEventQuery = [](CUevent event) {
    CHECK(Eventually([] { return watched->expected == 2 * kPiece && WorkersAreAsleep(); }));
    return in_the_end == CUDA_SUCCESS ? cuEventQuery(event) : in_the_end;
  };
  const Outcome outcome = Download(transfer);
  CHECK(outcome.failure.has_value() == (in_the_end != CUDA_SUCCESS));
  CHECK(outcome.done == (outcome.failure ? 0 : kBytes));
  CHECK(host.moved == outcome.done);
  REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
}

TEST_CASE("Expecting bytes takes no fault, even where a store would", "[standby]") {
  std::byte* const memory = MapHugePages(2 * kPage, std::nullopt);
  REQUIRE(memory != nullptr);
  REQUIRE(mprotect(memory + kPage, kPage, PROT_NONE) == 0);
  const Range range = {reinterpret_cast<uintptr_t>(memory), 2 * kPage};
  const Loop loop = GENERATE(Loop::kRepMovsb, Loop::kSse2Streaming);
  HostMemory(Direction::kDownload, range, Pages::kResident, {.loop = loop}).Expect(0, 2 * kPage);
  CHECK(StateOfPage(range.base) == Pages::kUntouched);
  UnmapPages(memory, 2 * kPage);
}

}  // namespace
}  // namespace cmt

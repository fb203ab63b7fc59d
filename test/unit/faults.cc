// Page faults: how a copy knows of them, and who takes them when.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <set>

#include "libcmt/staging/mover.h"
#include "libcmt/staging/page_watch.h"
#include "test/unit/simulated.h"

namespace cmt {
namespace {

// Whether the page tables hold it. Asking maps nothing.
bool IsMapped(uintptr_t address) {
  static const int kPageMap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  uint64_t entry = 0;
  const auto place = static_cast<off_t>(address / kPage * sizeof entry);
  return pread(kPageMap, &entry, sizeof entry, place) > 0 && entry >> 63 != 0;
}

// A new mapping of a file in memory, at the start of a page table.
class NewMapping : Immovable {
 public:
  explicit NewMapping(size_t bytes) : memory_(MapHugePages(bytes, std::nullopt)), bytes_(bytes) {
    const int file = memfd_create("file", 0);
    const std::vector<char> contents(bytes, 'x');
    REQUIRE(std::cmp_equal(write(file, contents.data(), bytes), bytes));
    REQUIRE(mmap(memory_, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == memory_);
    madvise(memory_, bytes, MADV_NOHUGEPAGE);
    close(file);
  }
  ~NewMapping() { UnmapPages(memory_, bytes_); }

  uintptr_t base() const { return reinterpret_cast<uintptr_t>(memory_); }
  std::span<const char> contents() const {
    return {reinterpret_cast<const char*>(memory_), bytes_};
  }

 private:
  std::byte* memory_;
  size_t bytes_;
};

TEST_CASE("A small upload from resident pages vouches for the next few MiB, and no others",
          "[faults]") {
  std::byte* const memory = MapHugePages(4 * kMiB, std::nullopt);
  REQUIRE(memory != nullptr);
  const auto base = reinterpret_cast<uintptr_t>(memory);
  PageWatch watch;
  const auto state = [&](size_t bytes, Direction direction = Direction::kUpload) {
    return watch.StateOf({base, bytes}, direction, true);
  };
  const size_t bytes = GENERATE(32 * kKiB, 768 * kKiB, kMiB);
  CHECK(state(kMiB) == Pages::kUntouched);
  CHECK(state(kMiB) == Pages::kUntouched);
  TouchForWriting(base, kMiB);
  CHECK(state(kMiB) == Pages::kResident);

  DiscardPages(memory, 4 * kMiB);
  CHECK(state(2 * kMiB) == Pages::kUntouched);
  CHECK(state(kMiB, Direction::kDownload) == Pages::kUntouched);
  CHECK(state(68 * kKiB, Direction::kDownload) == Pages::kUntouched);
  CHECK(state(64 * kKiB, Direction::kDownload) == Pages::kResident);  // Too small to ask about.
  CHECK(watch.StateOf({base, 64 * kKiB}, Direction::kDownload, false) == Pages::kUntouched);
  CHECK(watch.StateOf({base, kMiB}, Direction::kUpload, false) == Pages::kUntouched);
  for (size_t copy = 0; copy < 7 * kMiB / bytes; ++copy) CHECK(state(bytes) == Pages::kResident);
  CHECK(state(bytes) == Pages::kUntouched);
  CHECK(state(32 * kKiB) == Pages::kUntouched);
  UnmapPages(memory, 4 * kMiB);
}

TEST_CASE("A newly mapped file is told from other resident memory", "[faults]") {
  const NewMapping file(2 * kMiB);
  CHECK(StateOfPage(file.base()) == Pages::kResident);
  PageWatch watch;
  CHECK(watch.IsUnfaulted({file.base(), 512 * kKiB}));
  CHECK(watch.IsUnfaulted({file.base() + kMiB, kMiB}));
  CHECK(Eventually([] { return !PageWatch().IsUnfaulted({kPage, kMiB}); }));  // A bad address.
}

TEST_CASE("A source without faults vouches for the next few MiB", "[faults]") {
  const NewMapping file(16 * kMiB);
  const auto part = [&](size_t number) { return Range{file.base() + number * kMiB, kMiB}; };
  FaultForReading(file.base(), kMiB);
  PageWatch watch;
  // A sanitizer takes faults of its own now and then.
  REQUIRE(Eventually([&] { return !watch.IsUnfaulted(part(0)); }));
  for (size_t number = 1; number <= 7; ++number) CHECK(!watch.IsUnfaulted(part(number)));
  CHECK(watch.IsUnfaulted(part(8)));
  CHECK(watch.IsUnfaulted(part(9)));
}

TEST_CASE("Only a contiguous, resident source counts as unfaulted", "[faults]") {
  const NewMapping file(6 * kMiB);
  const Range whole = {file.base(), 6 * kMiB};
  PageWatch watch;
  const auto ask = [&](Direction direction, const Range& range, Pages pages) {
    return HostMemory(direction, range, pages, {}, &watch).PrepareSource(kMiB, 2 * kMiB);
  };
  CHECK(!ask(Direction::kDownload, whole, Pages::kResident));
  CHECK(!ask(Direction::kUpload, whole, Pages::kUntouched));
  CHECK(!ask(Direction::kUpload, {file.base(), kMiB, 4, 1, kMiB + kPage}, Pages::kResident));
  const Range part = ask(Direction::kUpload, whole, Pages::kResident).value_or(Range());
  CHECK((part.base == file.base() + kMiB && part.Bytes() == 2 * kMiB));
}

TEST_CASE("A source too small for a scout has its own faults taken at once", "[faults]") {
  const size_t bytes = GENERATE(25 * kKiB, 64 * kKiB, 512 * kKiB - 1, 512 * kKiB, 2 * kMiB - 1);
  const size_t lead = GENERATE(as<size_t>(), 0, 63 * kKiB + 1);
  const NewMapping file(4 * kMiB);
  const uintptr_t start = file.base() + kMiB + lead;
  PageWatch watch;
  HostMemory host(Direction::kUpload, {file.base(), 4 * kMiB}, Pages::kResident, {}, &watch);
  CHECK(!host.PrepareSource(kMiB + lead, bytes));

  std::vector<uintptr_t> unmapped;
  for (uintptr_t page = RoundDown(start, kPage); page < start + bytes; page += kPage) {
    if (!IsMapped(page)) unmapped.push_back(page);
  }
  CHECK(unmapped.empty());
  CHECK(!IsMapped(file.base() + kMiB - 1));
  CHECK(!IsMapped(RoundUp(start + bytes, 64 * kKiB)));
}

TEST_CASE("Only a source under 512 KiB is touched whatever the watch believes", "[faults]") {
  const NewMapping file(4 * kMiB);
  FaultForReading(file.base(), kMiB);
  PageWatch watch;
  REQUIRE(Eventually([&] { return !watch.IsUnfaulted({file.base(), kMiB}); }));
  HostMemory host(Direction::kUpload, {file.base(), 4 * kMiB}, Pages::kResident, {}, &watch);
  CHECK(!host.PrepareSource(2 * kMiB, 512 * kKiB - 1));
  CHECK(IsMapped(file.base() + 2 * kMiB));
  CHECK(!host.PrepareSource(3 * kMiB, 512 * kKiB));
  CHECK(!IsMapped(file.base() + 3 * kMiB));
}

TEST_CASE("A scout takes the faults of its range alone, and changes no byte", "[faults]") {
  const size_t bytes = GENERATE(300 * kKiB + 1, 5 * kMiB, 20 * kMiB + 3);
  const int threads = GENERATE(1, 6);
  const size_t lead = 5 * kPage + 7;
  const size_t mapped = RoundUp(lead + bytes, kPage) + kPage;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(memory, mapped, MADV_NOHUGEPAGE);
  const Range range = {reinterpret_cast<uintptr_t>(memory) + lead, bytes};
  memory[lead] = 'x';

  Workers workers(threads, StartingAffinity());
  Faults none({}, Faults::By::kAdvice);
  const Job download(workers, none, threads);
  Scout scout(download, Faults::Before(range, threads));
  for (size_t reached = 0; (reached = scout.Advance(bytes)) < bytes; scout.Help()) {
    if (reached > 0) REQUIRE(StateOfPage(range.base + reached - 1) == Pages::kResident);
  }
  size_t untouched = 0;
  for (size_t offset = 0; offset < bytes; offset += kPage) {
    untouched += StateOfPage(range.base + offset) == Pages::kUntouched ? 1 : 0;
  }
  CHECK(untouched == 0);
  CHECK(StateOfPage(range.base - kPage) == Pages::kUntouched);
  CHECK(StateOfPage(range.base + bytes - 1 + kPage) == Pages::kUntouched);
  CHECK(memory[lead] == 'x');
  munmap(memory, mapped);
}

TEST_CASE("A weave takes each byte once, and its lanes lie under tables of their own", "[faults]") {
  const size_t bytes =
      GENERATE(as<size_t>(), kPage, kMiB + 1, 5 * kMiB - 1, 32 * kMiB, 77 * kMiB + 3, 8 * kGiB);
  const size_t strand = GENERATE(256 * kKiB, 2 * kMiB);
  const Weave weave(bytes, strand);
  std::map<size_t, size_t> runs;
  for (size_t offset = 0; offset < bytes;) {
    const size_t run = weave.Unbroken(offset, std::min(bytes - offset, 3 * strand / 4));
    REQUIRE(weave.Place(offset + run - 1) == weave.Place(offset) + run - 1);
    REQUIRE(runs.emplace(weave.Place(offset), run).second);
    offset += run;
  }
  size_t covered = 0;
  for (const auto& [place, run] : runs) {
    REQUIRE(place == covered);
    covered += run;
  }
  CHECK(covered == bytes);

  if (bytes < 32 * kMiB) return;
  std::set<size_t> tables;
  for (size_t turn = 0; turn < 16; ++turn) tables.insert(weave.Place(turn * strand) / kHugePage);
  CHECK(tables.size() == 16);
}

// A source that counts the pieces which would have had to take their own faults.
class WatchedSource final : public HostSide {
 public:
  explicit WatchedSource(const Range& range) : range_(range) {}

  std::optional<Range> PrepareSource(size_t offset, size_t bytes) override {
    return range_.Slice(offset, bytes);
  }
  bool Move(size_t offset, std::span<std::byte> slot) override {
    const uintptr_t start = range_.base + offset;
    if (!IsMapped(start) || !IsMapped(start + slot.size() - 1)) ++early_pieces;
    return true;
  }

  std::atomic<int> early_pieces = 0;

 private:
  Range range_;
};

TEST_CASE_METHOD(Simulated, "An upload's scout stays ahead of it, but not by much", "[faults]") {
  const size_t begin = GENERATE(0, 2) * kMiB;
  const int threads = GENERATE(1, 6);
  const NewMapping file(48 * kMiB);
  const Range range = {file.base() + 5 * kPage + 7, 45 * kMiB + 3};
  WatchedSource source(range);
  Pool pool(driver, 16, std::nullopt);
  Lease lease(pool);
  REQUIRE((lease.ok() && lease.Grow(8, 8, Pool::Slots::kCold)));
  Workers workers(threads, StartingAffinity());
  const Gate gate;
  const Transfer transfer = {.direction = Direction::kUpload,
                             .host = source,
                             .plan = {.threads = threads},
                             .driver = driver,
                             .gate = gate,
                             .pool = pool,
                             .workers = workers};
  Mover mover(transfer, lease, begin, range.Bytes());
  const auto move_up_to = [&](size_t offset) {
    while (mover.Moved() < offset) {
      mover.AllowUpTo(offset);
      if (!mover.Help()) std::this_thread::yield();
    }
  };

  move_up_to(8 * kMiB);
  CHECK(Eventually([&] { return !mover.Help() && IsMapped(range.base + 24 * kMiB - 1); }));
  CHECK(!IsMapped(range.base + 27 * kMiB));
  move_up_to(range.Bytes());
  CHECK(source.early_pieces == 0);
  CHECK(!IsMapped(range.base + 46 * kMiB));
}

TEST_CASE_METHOD(Simulated, "The engine takes a newly mapped file's faults ahead", "[faults]") {
  static uintptr_t ahead;
  static std::optional<bool> mapped_at_first_chunk;
  driver.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    if (!mapped_at_first_chunk) mapped_at_first_chunk = IsMapped(ahead);
    return cuMemcpyHtoDAsync(to, from, bytes, stream);
  };
  const size_t bytes = GENERATE(500 * kKiB, kMiB, 16 * kMiB);
  const NewMapping file(bytes);
  ahead = file.base() + std::min(bytes, kMiB) - 1;
  mapped_at_first_chunk.reset();
  Engine engine(driver, {.system = machine.With(), .cpus = 1}, {.adapt = false}, counters);
  Upload(engine, file.contents());
  CHECK(mapped_at_first_chunk == true);
}

TEST_CASE_METHOD(Simulated, "No fault is taken before the stream's earlier work", "[faults]") {
  static uintptr_t source;
  static int pages_mapped;
  const size_t bytes = GENERATE(100 * kKiB, kMiB, 4 * kMiB);
  const NewMapping file(4 * kMiB);
  source = file.base();
  pages_mapped = 0;
  const CUhostFn earlier_work = [](void*) {
    std::this_thread::sleep_for(100ms);
    for (size_t at = 0; at < 4 * kMiB; at += kPage) pages_mapped += IsMapped(source + at) ? 1 : 0;
  };
  Engine engine(driver, {.system = machine.With(), .cpus = 2}, {.adapt = false}, counters);
  REQUIRE(cuLaunchHostFunc(CU_STREAM_LEGACY, earlier_work, nullptr) == CUDA_SUCCESS);
  Upload(engine, file.contents().first(bytes));
  CHECK(pages_mapped == 0);
}

}  // namespace
}  // namespace cmt

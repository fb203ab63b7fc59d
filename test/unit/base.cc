// Ranges, sets of bits, settings and the copy loops.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#include "libcmt/base/bits.h"
#include "libcmt/base/range.h"
#include "libcmt/base/settings.h"
#include "libcmt/kernels/loops.h"
#include "libcmt/kernels/prefetch.h"
#include "libcmt/kernels/vector_loops.h"
#include "test/unit/model.h"

namespace cmt {
namespace {

using Addresses = std::vector<uintptr_t>;

Addresses EveryByteOf(const Range& range) {
  Addresses addresses;
  for (size_t z = 0; z < range.planes; ++z) {
    for (size_t y = 0; y < range.rows; ++y) {
      for (size_t x = 0; x < range.width; ++x) {
        addresses.push_back(range.base + z * range.plane_pitch + y * range.row_pitch + x);
      }
    }
  }
  return addresses;
}

// Every shape up to 3 by 3 by 3, with and without padding after its rows and its planes.
std::vector<Range> SmallRanges() {
  std::vector<Range> ranges = {{1000, 5}, {1000, 2, 3, 1, 2}, {1000, 2, 3, 1, 7}};
  for (size_t shape = 0; shape < 27; ++shape) {
    const size_t width = shape % 3 + 1, rows = shape / 3 % 3 + 1, planes = shape / 9 + 1;
    for (const size_t pitch : {width, width + 2}) {
      for (const size_t height : {rows, rows + 1}) {
        ranges.push_back({1000, width, rows, planes, pitch, pitch * height});
      }
    }
  }
  return ranges;
}

size_t CountRuns(const Addresses& addresses) {
  size_t runs = 1;
  for (size_t i = 1; i < addresses.size(); ++i) runs += addresses[i] != addresses[i - 1] + 1;
  return runs;
}

TEST_CASE("A range knows where its bytes are", "[range]") {
  for (const Range& range : SmallRanges()) {
    CAPTURE(range.width, range.rows, range.planes, range.row_pitch, range.plane_pitch);
    const Addresses all = EveryByteOf(range);
    REQUIRE(range.Bytes() == all.size());
    REQUIRE(range.Extent() == all.back() + 1 - all.front());
    REQUIRE(range.IsContiguous() == (CountRuns(all) == 1));
    for (size_t i = 0; i < all.size(); ++i) REQUIRE(range.AddressOf(i) == all[i]);

    const Range simple = range.Simplified();
    REQUIRE(EveryByteOf(simple) == all);
    REQUIRE(simple.rows * simple.planes == CountRuns(all));
  }
}

TEST_CASE("Slices and runs cover just the bytes asked for", "[range]") {
  for (const Range& range : SmallRanges()) {
    CAPTURE(range.width, range.rows, range.planes, range.row_pitch, range.plane_pitch);
    const Addresses all = EveryByteOf(range);
    for (size_t offset = 0; offset < all.size(); ++offset) {
      for (size_t bytes = 1; offset + bytes <= all.size(); ++bytes) {
        CAPTURE(offset, bytes);
        const Addresses wanted(all.begin() + offset, all.begin() + offset + bytes);
        const Addresses slice = EveryByteOf(range.Slice(offset, bytes));
        REQUIRE((!slice.empty() && slice.size() <= bytes));
        REQUIRE(std::equal(slice.begin(), slice.end(), wanted.begin()));

        Addresses visited;
        range.ForEachRun(offset, bytes, [&](uintptr_t address, size_t size) {
          for (size_t i = 0; i < size; ++i) visited.push_back(address + i);
        });
        REQUIRE(visited == wanted);
      }
    }
    REQUIRE(range.Slice(0, all.size()).Bytes() == all.size());
  }
}

TEST_CASE("Bits are counted from the lowest, up to all 64", "[bits]") {
  CHECK(FirstBits(0) == 0);
  CHECK(FirstBits(63) == ~Bit(63));
  CHECK(FirstBits(64) == ~Bits{0});
  for (int count = 0; count <= 64; ++count) {
    CHECK(CountOf(std::rotl(FirstBits(count), 7 * count)) == count);
  }
  CHECK(CountOf(0x8421'0f35'a6c9'7e01) == 27);
  CHECK(Lowest(0b101100, 0) == 0);
  CHECK(Lowest(0b101100, 2) == 0b001100);
  CHECK(Lowest(0b101100, 9) == 0b101100);

  std::vector<int> members;
  ForEachBit(Bit(63) | Bit(5) | Bit(0), [&](int index) { members.push_back(index); });
  CHECK(members == std::vector{0, 5, 63});
}

TEST_CASE("A take gets enough or nothing, and goes round from where it is told", "[bits]") {
  AtomicBits bits(Bit(1) | Bit(2) | Bit(40) | Bit(63));
  CHECK(bits.Take(5, 8) == 0);
  CHECK(bits.Take(1, 2, 41) == (Bit(63) | Bit(1)));
  CHECK(bits.TakeAnyOf(Bit(40) | Bit(41)) == Bit(40));
  CHECK(bits.TakeOne() == 2);
  CHECK(!bits.TakeOne());
  CHECK(bits.Take(0, 4) == 0);
}

TEST_CASE("No two threads hold the same bit", "[bits]") {
  AtomicBits bits(FirstBits(5));
  std::array<uint64_t, 5> uses = {};  // Guarded by the bits alone.
  std::atomic<uint64_t> taken = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < 20000; ++turn) {
        const Bits mine = bits.Take(1, 2, turn % 5);
        ForEachBit(mine, [&](int index) { ++uses[index]; });
        bits.Put(mine);
        taken.fetch_add(std::popcount(mine), std::memory_order_relaxed);
      }
    });
  }
  threads.clear();
  CHECK(bits.Peek() == FirstBits(5));
  CHECK(std::reduce(uses.begin(), uses.end()) == taken);
}

Settings Read(const Variables& variables) { return ReadSettings(EnvironmentOf(variables)); }

TEST_CASE("Each variable sets its own field", "[settings]") {
  const Settings plain = Read({{"CMT_THREADS", ""}});
  CHECK((plain.adapt && !plain.disable && !plain.verify && !plain.huge_pages));
  CHECK(!plain.fast_pinning);
  CHECK(plain.log == LogLevel::kWarn);
  CHECK(plain.complaints.empty());

  CHECK(Read({{"CMT_DISABLE", "1"}}).disable);
  CHECK(Read({{"CMT_VERIFY", " Yes\n"}}).verify);
  CHECK(Read({{"CMT_HUGE_PAGES", "TRUE"}}).huge_pages);
  CHECK(Read({{"CMT_FAST_PINNING", "1"}}).fast_pinning);
  CHECK(Read({{"CMT_TRACE_DETAIL", "on"}}).trace_detail);
  for (const char* no : {"0", "false", "off", "no"}) CHECK(!Read({{"CMT_ADAPT", no}}).adapt);
  CHECK(Read({{"CMT_LOG", "off"}}).log == LogLevel::kAlways);
  CHECK(Read({{"CMT_LOG", "debug"}}).log == LogLevel::kDebug);
  CHECK(Read({{"CMT_THREADS", "3"}}).threads == 3);
  CHECK(Read({{"CMT_PINNED_MIB", "0"}}).pinned_mib == 0);
  CHECK(Read({{"CMT_DRIVER", " a b "}}).driver == " a b ");
  CHECK(Read({{"CMT_PROFILE", "p"}}).profile == "p");
  CHECK(Read({{"CMT_STATS", "s"}}).stats == "s");
  CHECK(Read({{"CMT_COUNTERS", "c"}}).counters == "c");
  CHECK(Read({{"CMT_TRACE", "t"}}).trace == "t");
}

TEST_CASE("A cap that is too high to bind is no mistake", "[settings]") {
  const Settings settings = Read({{"CMT_THREADS", "4294967297"}, {"CMT_PINNED_MIB", "4096"}});
  CHECK(settings.threads == kMaxThreads);
  CHECK(settings.pinned_mib == kMaxSlots);
  CHECK(settings.complaints.empty());
}

TEST_CASE("Nonsense keeps the default, and gets one short complaint", "[settings]") {
  const std::string value = GENERATE(as<std::string>(), "0", "-1", "1.5", "4x", "0x4", " ", "{}",
                                     "99999999999999999999", std::string(5000, 'x'));
  const Settings settings = Read({{"CMT_THREADS", value}, {"CMT_VERIFY", "1"}});
  CHECK(settings.threads == Settings().threads);
  CHECK(settings.verify);
  REQUIRE(settings.complaints.size() == 1);
  CHECK(settings.complaints[0].starts_with("ignoring CMT_THREADS=" + value.substr(0, 20)));
  CHECK(settings.complaints[0].size() < 120);
}

// Memory with an unmapped page on either side.
class Island : Immovable {
 public:
  static constexpr size_t kBytes = 14 * kPage;

  Island() { REQUIRE(mprotect(begin(), kBytes, PROT_READ | PROT_WRITE) == 0); }
  ~Island() { munmap(mapping_, kBytes + 2 * kPage); }

  std::byte* begin() const { return static_cast<std::byte*>(mapping_) + kPage; }
  std::byte* end() const { return begin() + kBytes; }

 private:
  void* mapping_ = mmap(nullptr, kBytes + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

class LoopBench {
 public:
  LoopBench() {
    // No byte is 0, as the guards are, and the pattern repeats with no line or page.
    std::ranges::generate(source_,
                          [at = 0]() mutable { return static_cast<std::byte>(at++ % 251 + 1); });
  }

  // At every alignment of either end, from touching the unmapped page before to that after.
  void Check(CopyFunction copy, size_t bytes) {
    for (size_t gap = 0; gap < kCacheLine; ++gap) {
      for (const auto& [to, from] : {std::pair(gap, size_t{0}), std::pair(size_t{0}, gap)}) {
        if (!IsExact(copy, target_.begin() + to, source_.begin() + from, bytes) ||
            !IsExact(copy, target_.end() - to - bytes, source_.end() - from - bytes, bytes)) {
          FAIL(bytes << " bytes, written " << to << " and read " << from << " from the edge");
        }
      }
    }
    SUCCEED();
  }

 private:
  bool IsExact(CopyFunction copy, std::byte* to, const std::byte* from, size_t bytes) {
    static constexpr std::array<std::byte, 4 * kCacheLine> kGuard = {};
    const size_t before = std::min<size_t>(kGuard.size(), to - target_.begin());
    const size_t after = std::min<size_t>(kGuard.size(), target_.end() - to - bytes);
    std::memset(to - before, 0, before + bytes + after);
    copy(to, from, bytes);
    FenceStores();
    return std::memcmp(to, from, bytes) == 0 &&
           std::memcmp(to - before, kGuard.data(), before) == 0 &&
           std::memcmp(to + bytes, kGuard.data(), after) == 0;
  }

  Island source_;
  Island target_;
};

TEST_CASE("Every loop copies its bytes and touches no others", "[loops]") {
  std::map<CopyFunction, std::string> loops;
  for (size_t index = 0; index < kLoopNames.size(); ++index) {
    for (const Direction direction : {Direction::kUpload, Direction::kDownload}) {
      loops.emplace(FunctionOf(static_cast<Loop>(index), direction), kLoopNames[index]);
    }
  }
  if (CpuSupports(Loop::kAvx512Streaming)) {  // Where cldemote is missing, it is a no-op.
    loops.insert({{FillAvx512Demoting, "fill, demoting"},
                  {FillAvx512Mixed, "fill, mixed"},
                  {DrainAvx512Demoting, "drain, demoting"},
                  {DrainAvx512Mixed, "drain, mixed"}});
  }
  REQUIRE(loops.size() >= 3);

  LoopBench bench;
  for (const auto& [copy, name] : loops) {
    INFO(name);
    for (size_t bytes = 0; bytes <= 2 * kCacheLine + 1; ++bytes) bench.Check(copy, bytes);
    // The loops go four pages at a time, and read ahead if four more follow.
    for (const size_t edge : {kPage, 4 * kPage, 8 * kPage, 13 * kPage}) {
      for (const size_t bytes : {edge - 1, edge, edge + 1, edge + kCacheLine - 1}) {
        bench.Check(copy, bytes);
      }
    }
  }
}

TEST_CASE("Prefetching goes round a row's pages, and meets each line once", "[loops]") {
  const size_t bytes = GENERATE(as<size_t>(), 0, 1, kKiB, kPage, kPage + 1, 47 * kKiB);
  const Range row = {kMiB + 16, bytes};
  std::vector<uintptr_t> visited;
  ForEachLineAcrossPages(row, [&](uintptr_t address) { visited.push_back(address); });
  if (bytes > kPage) CHECK(visited.at(1) == visited.at(0) + kPage);

  std::vector<uintptr_t> lines;
  for (size_t at = 0; at < bytes; at += kCacheLine) lines.push_back(row.base + at);
  std::ranges::sort(visited);
  CHECK(visited == lines);
}

TEST_CASE("The best loop of each kind runs on this CPU", "[loops]") {
  using enum Stores;
  for (const Stores stores : {kCached, kStreaming, kDemoting, kMixed}) {
    CHECK(CpuSupports(BestLoop(stores)));
  }
  CHECK(Name(BestLoop(kCached)).ends_with("_cached"));
  CHECK(Name(BestLoop(kStreaming)).ends_with("_streaming"));
  const bool demotes = CpuSupports(Loop::kAvx512Demoting);
  CHECK(BestLoop(kDemoting) == (demotes ? Loop::kAvx512Demoting : BestLoop(kStreaming)));
  CHECK(BestLoop(kMixed) == (demotes ? Loop::kAvx512Mixed : BestLoop(kStreaming)));
}

}  // namespace
}  // namespace cmt

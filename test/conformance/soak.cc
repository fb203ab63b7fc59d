// Usage: soak [--bytes N] [--largest N]
//
// Sixteen threads move N bytes in copies of mixed sizes, among kernels, graph captures and forks.
// Fails on a wrong byte, an error, a minute without progress, or memory that is not flat.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include "libcmt/base/units.h"
#include "test/conformance/support/counters.h"
#include "test/conformance/support/driver.h"
#include "test/conformance/support/memory.h"
#include "test/conformance/support/process.h"
#include "test/conformance/support/report.h"
#include "test/conformance/support/trial.h"

namespace cmt::conformance {
namespace {

constexpr int kThreads = 16;
constexpr size_t kSamples = 20;
constexpr size_t kSlack = 64 * kKiB;  // Room for a copy's random offset.
#ifdef __SANITIZE_THREAD__
constexpr int64_t kFlatMib = INT64_MAX;  // The sanitizer's own records keep growing.
#else
constexpr int64_t kFlatMib = 32;
#endif

struct Load {
  size_t bytes = 1'000'000'000'000;
  size_t largest = 64 * kMiB;
};

struct Progress {
  std::atomic<size_t> bytes = 0;
  std::atomic<size_t> kernels = 0;
  std::atomic<size_t> captures = 0;
};

// Lets the thread make calls that another thread's global capture would forbid.
template <typename Calls>
void Relaxed(Calls calls) {
  const CUstreamCaptureMode mode = ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED);
  calls();
  ExchangeCaptureMode(mode);
}

// One thread's buffers. A round trip starts at a random place in noise that all threads share, so
// nothing has to be filled, and one memcmp checks every byte of both copies.
class Traveller {
 public:
  Traveller(int seed, const Load& load, std::byte* noise, const Kernels& kernels)
      : random_(seed),
        largest_(load.largest),
        noise_(noise),
        kernels_(kernels),
        home_(Copy::Fresh(load.largest + kSlack, kDownload)),
        stream_(NewStream()) {
    // Every page is touched now, so that touching it later is not taken for growth.
    std::memset(home_.host, 0, home_.size);
    MUST(cuMemsetD8(home_.device, 0, home_.size));
    MUST(kernels_.AddToWords(nullptr, home_.device, 1, 0));
    MUST(cuCtxSynchronize());
  }

  void RoundTrip(Progress& progress) {
    const bool captured = Below(64) == 0;
    const size_t size = RandomSize(captured ? std::min(largest_, 2 * kMiB) : largest_);
    const size_t device_offset = Below(kSlack);
    Copy down = home_.From(Below(kSlack), device_offset).Sized(size).Through(Below(kForms));
    if (captured || (down.form & kAsync) != 0) down = down.On(stream_);
    Copy up = down.Going(kUpload);
    up.host = noise_ + Below(largest_);

    // A kernel between the copies changes the last whole words, which shows that it ran in order.
    const CUdeviceptr words_end = RoundDown(down.device + size, 4);
    const size_t words = size >= 2 * kPage && Below(2) == 0 ? kPage / 4 : 0;
    const auto trip = [&] {
      MUST(up.Issue());
      if (words > 0) MUST(kernels_.AddToWords(StreamOf(up), words_end - 4 * words, words, 1));
      MUST(down.Issue());
    };
    if (captured) {
      Replay(trip);
    } else if ((up.form & kAsync) != 0) {
      trip();
    } else {
      Relaxed(trip);
    }

    SubtractOne(down.host + (words_end - down.device), words);
    if (std::memcmp(down.host, up.host, size) != 0) {
      const auto offset = std::mismatch(up.host, up.host + size, down.host).first - up.host;
      FailAndExit(Text(Describe(captured ? "captured" : "plain", up), ": wrong byte at ", offset));
    }
    progress.bytes += 2 * size;
    progress.kernels += words > 0 ? 1 : 0;
    progress.captures += captured ? 1 : 0;
  }

 private:
  static CUstream StreamOf(const Copy& copy) {
    if ((copy.form & kAsync) != 0) return copy.stream;
    return (copy.form & kPerThread) != 0 ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }

  static void SubtractOne(std::byte* end, size_t words) {
    for (; words > 0; --words) {
      uint32_t word = 0;
      std::memcpy(&word, end - 4 * words, 4);
      --word;
      std::memcpy(end - 4 * words, &word, 4);
    }
  }

  size_t Below(size_t limit) { return random_() % limit; }

  // Below a power of two, which is the larger of two draws: small copies take time but add little.
  size_t RandomSize(size_t largest) {
    const size_t bits = std::bit_width(largest);
    return 1 + Below(size_t{1} << std::max(Below(bits), Below(bits)));
  }

  template <typename Work>
  void Replay(Work work) {
    CUgraph graph = nullptr;
    MUST(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    MUST(cuStreamEndCapture(stream_, &graph));
    Relaxed([&] { LaunchOnce(graph, stream_); });
  }

  std::mt19937_64 random_;
  size_t largest_;
  std::byte* noise_;
  const Kernels& kernels_;
  Copy home_;
  CUstream stream_;
};

// Forks and samples the resident size at even steps, until the load's bytes have moved.
std::vector<int64_t> Watch(const Load& load, const Progress& progress, const Copy& for_child) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<int64_t> resident;
  for (size_t seen = 0; resident.size() < kSamples;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (progress.bytes != seen) alarm(60);
    seen = progress.bytes;
    if (seen < load.bytes / kSamples * (resident.size() + 1)) continue;
    MUST(Join(ForkAndCopy(for_child)));
    resident.push_back(ResidentMib());
    const auto elapsed = std::chrono::steady_clock::now() - start;
    Note(Text(elapsed / std::chrono::milliseconds(1), " ms: ", seen, " bytes, ",
              Counter("staged_bytes"), " staged, ", resident.back(), " MiB resident"));
  }
  return resident;
}

int Soak(const Load& load) {
  alarm(60);
  Start();
  const Kernels kernels;
  std::byte* noise = Pageable(2 * load.largest);
  Pattern().Fill(noise, 2 * load.largest);
  std::vector<Traveller> travellers;
  travellers.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) travellers.emplace_back(i, load, noise, kernels);
  const Copy for_child{noise, Device(load.largest), load.largest};

  Progress progress;
  const Tally tally;
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = Spawn([&, i] {
      while (progress.bytes < load.bytes) travellers[i].RoundTrip(progress);
    });
  }
  const std::vector<int64_t> resident = Watch(load, progress, for_child);
  threads.clear();

  const auto middle = resident.begin() + kSamples / 2;
  ExpectWithin(
      "growth in MiB from the first half to the second",
      *std::max_element(middle, resident.end()) - *std::max_element(resident.begin(), middle),
      INT64_MIN, kFlatMib);
  ExpectWithin("kernels", progress.kernels, 1, INT64_MAX);
  ExpectWithin("captures", progress.captures, 1, INT64_MAX);
  tally.ExpectRoutes("all", "staged|small|capture|busy");
  ExpectCounter("staged_bytes", load.bytes / 10, INT64_MAX);
  ExpectCounter("pinned_bytes", 1, 64 * kMiB);
  return ExitStatus();
}

int Main(int argc, char** argv) {
  Load load;
  for (int i = 1; i < argc; i += 2) {
    const std::string_view flag = argv[i];
    char* end = nullptr;
    const double value = i + 1 < argc ? std::strtod(argv[i + 1], &end) : 0;
    const bool in_range = value >= 1 && value < 1e18;
    if ((flag != "--bytes" && flag != "--largest") || !in_range || *end != 0) {
      std::fputs("usage: soak [--bytes N] [--largest N]\n", stderr);
      return 2;
    }
    (flag == "--bytes" ? load.bytes : load.largest) = static_cast<size_t>(value);
  }
  return Soak(load);
}

}  // namespace
}  // namespace cmt::conformance

int main(int argc, char** argv) { return cmt::conformance::Main(argc, argv); }

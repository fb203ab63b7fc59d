#include "tuner/measure/loops.h"

#include <algorithm>

#include "libcmt/base/clock.h"
#include "libcmt/host/pages.h"
#include "libcmt/staging/host_side.h"
#include "tuner/measure/statistics.h"

namespace cmt {
namespace {

constexpr size_t kRing = 16 * kMiB;
constexpr size_t kPiece = 256 * kKiB;

class RingTask final : public Task {
 public:
  RingTask(HostSide& host, std::byte* ring) : host_(host), ring_(ring) {}

  void RunPiece(size_t piece) override {
    host_.Move(piece * kPiece, {ring_ + piece * kPiece % kRing, kPiece});
  }

 private:
  HostSide& host_;
  std::byte* ring_;
};

}  // namespace

double LoopRate(Workers& workers, int threads, Loop loop, Direction direction, Rotation& memory) {
  std::byte* const ring = MapHugePages(kRing, std::nullopt);
  if (ring == nullptr) return 0;
  FillWithRandom({ring, kRing}, 0, 1);

  const size_t pieces = std::min(memory.buffer().size(), threads * 32 * kMiB) / kPiece;
  const size_t bytes = pieces * kPiece;
  std::vector<double> rates;
  for (int run = 0; run < 3; ++run) {
    const Range range = {reinterpret_cast<uintptr_t>(memory.Next(bytes)), bytes};
    HostMemory host(direction, range, Pages::kResident, {.loop = loop});
    RingTask task(host, ring);
    const Time start = Now();
    Job(workers, task, threads).RunAll(pieces);
    rates.push_back(static_cast<double>(bytes) / Seconds(Now() - start));
  }
  UnmapPages(ring, kRing);
  return Median(rates);
}

}  // namespace cmt

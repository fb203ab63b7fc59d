// What the threads are told to prefetch ahead of a small upload.

#include <vector>

#include "libcmt/engine/attempt.h"
#include "test/unit/simulated.h"

namespace cmt {
namespace {

using Part = std::pair<uintptr_t, size_t>;
Part PartOf(const Range& range) { return {range.base, range.Bytes()}; }

TEST_CASE("A forecast divides its bytes as a handout does", "[forecast]") {
  const uintptr_t source = uintptr_t{1} << GENERATE(30, 56);
  CAPTURE(source);
  Forecast forecast;
  forecast.Note({.threads = 16, .piece = 4 * kKiB});
  CHECK(PartOf(forecast.Announce(source, 24 * kKiB + 100)) == Part{source + 24 * kKiB, 100});
  CHECK(PartOf(forecast.Latest().PartFor(0)) == Part{source, 4 * kKiB});
  CHECK(PartOf(forecast.Latest().PartFor(5)) == Part{source + 20 * kKiB, 4 * kKiB});
  CHECK(forecast.Latest().PartFor(6).Bytes() == 0);

  CHECK(PartOf(forecast.Announce(source, 24 * kKiB)) == Part{source + 20 * kKiB, kKiB});
  CHECK(forecast.Latest().PartFor(5).Bytes() == 0);

  const Forecast::Word before = forecast.Latest();
  forecast.Announce(source, 24 * kKiB);
  CHECK(forecast.Latest() != before);

  // Only the first round.
  CHECK(PartOf(forecast.Announce(source, 256 * kKiB)) == Part{source + 60 * kKiB, kKiB});
  CHECK(forecast.Latest().PartFor(15).Bytes() == 0);

  forecast.Note({.threads = 16, .piece = 128 * kKiB});
  forecast.Announce(source, 255 * kKiB);
  CHECK(PartOf(forecast.Latest().PartFor(0)) == Part{source, 16 * kKiB});
}

TEST_CASE_METHOD(Simulated, "A small upload is forecast in the pieces of the last", "[forecast]") {
  Parts parts = {driver, {.system = machine.With(), .cpus = 4}, {.adapt = false}, counters};
  const std::vector<char> host(2 * kMiB);
  const auto source = RoundUp(reinterpret_cast<uintptr_t>(host.data()), kPage);
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, host.size()) == CUDA_SUCCESS);
  const Table table = DefaultTable();  // This machine's own may have larger pieces.
  const auto second_part_for = [&](size_t bytes) {
    const Request request = {{Side::kDevice, {device, bytes}}, {Side::kHost, {source, bytes}}};
    REQUIRE(Eventually([&] {  // After a pause, a larger one wakes the workers instead.
      parts.first_shortcut.NoteEndOf(request);
      Attempt attempt(parts, request, nullptr);
      attempt.StageMemory(&table);
      REQUIRE(!attempt.outcome().failure);
      return attempt.facts().in_a_run || bytes < SmallestAlone(Direction::kUpload);
    }));
    return PartOf(parts.workers.forecast().Latest().PartFor(1));
  };
  CHECK(second_part_for(32 * kKiB).second == 0);
  CHECK(second_part_for(kMiB + 1).second == 0);
  CHECK(second_part_for(64 * kKiB) == Part{source + 4 * kKiB, 4 * kKiB});
  CHECK(second_part_for(64 * kKiB) == Part{source + 8 * kKiB, 8 * kKiB});
  CHECK(second_part_for(kMiB) == Part{source + 8 * kKiB, 8 * kKiB});
  CHECK(second_part_for(kMiB) == Part{source + 16 * kKiB, 16 * kKiB});
}

}  // namespace
}  // namespace cmt

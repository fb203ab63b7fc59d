// The chunks, slots and events of single copies, on the simulated driver.

#include <algorithm>
#include <deque>
#include <vector>

#include "libcmt/staging/faults.h"
#include "test/unit/staged.h"

namespace cmt {
namespace {

TEST_CASE_METHOD(Staged, "A copy that finds the board full is given up", "[pipeline]") {
  Faults task({}, Faults::By::kAdvice);
  std::deque<Job> jobs;
  while (jobs.emplace_back(workers, task, 1).ok()) {
  }
  const size_t bytes = GENERATE(128, 1024, 4096) * kKiB;
  const Direction direction = GENERATE(Direction::kUpload, Direction::kDownload);
  async = GENERATE(false, true);
  CHECK(Copy(direction, bytes).failure == Reason::kBusy);
  CHECK(pool.SlotsInUse() == 0);
}

TEST_CASE_METHOD(Staged, "A tiny copy records one event, unless it is an upload to be read back",
                 "[pipeline]") {
  static int events;
  events = 0;
  driver.cuEventRecord = [](CUevent event, CUstream stream) {
    ++events;
    return cuEventRecord(event, stream);
  };
  const Direction direction = GENERATE(Direction::kUpload, Direction::kDownload);
  const bool verified = GENERATE(false, true);
  pool.NotePrompt(128 * kKiB, true);
  REQUIRE(!Copy(direction, 128 * kKiB, verified).failure);
  CHECK(events == (direction == Direction::kUpload && verified ? 2 : 1));
}

TEST_CASE_METHOD(Staged, "A download is not charged for the stream's earlier work", "[pipeline]") {
  static Time ready_at;
  driver.cuEventQuery = [](CUevent event) {
    return Now() < ready_at ? CUDA_ERROR_NOT_READY : cuEventQuery(event);
  };
  const size_t bytes = GENERATE(128, 512) * kKiB;
  const bool prompt = GENERATE(false, true);
  CHECK(Eventually([&] {  // A stall elsewhere in the copy is charged, and rightly.
    pool.NotePrompt(bytes, prompt);
    ready_at = Now() + 200ms;
    const Outcome outcome = Copy(Direction::kDownload, bytes);
    return !outcome.failure && outcome.done == bytes && outcome.moving < 100ms;
  }));
}

TEST_CASE_METHOD(Staged, "Tiny downloads are charged for a slow link", "[pipeline]") {
  static Time ready_at;
  driver.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ready_at = Now() + 50ms;
    return cuMemcpyDtoHAsync(to, from, bytes, stream);
  };
  driver.cuEventQuery = [](CUevent event) {
    if (Now() < ready_at) return CUDA_ERROR_NOT_READY;
    return cuEventSynchronize(event);  // So that a mark is reached at once.
  };
  CHECK(Eventually([&] {  // A caller that loses its CPU can miss the delay.
    pool.NotePrompt(128 * kKiB, true);
    Copy(Direction::kDownload, 128 * kKiB);
    return !pool.WasPrompt(128 * kKiB) && Copy(Direction::kDownload, 128 * kKiB).moving >= 50ms;
  }));
  CHECK(Eventually([&] {  // A smaller one that was prompt does not speak for it.
    pool.NotePrompt(32 * kKiB, true);
    return Copy(Direction::kDownload, 128 * kKiB).moving >= 50ms;
  }));
}

TEST_CASE_METHOD(Staged, "A prompt tiny download spares the next its mark", "[pipeline]") {
  driver.cuEventQuery = [](CUevent) { return CUDA_SUCCESS; };
  driver.cuMemcpyDtoHAsync = [](void*, CUdeviceptr, size_t, CUstream) { return CUDA_SUCCESS; };
  CHECK(!pool.WasPrompt(128 * kKiB));
  CHECK(Eventually([&] {
    return !Copy(Direction::kDownload, 128 * kKiB).failure && pool.WasPrompt(128 * kKiB);
  }));
}

TEST_CASE_METHOD(Staged, "An upload's chunks end at each multiple of the largest", "[pipeline]") {
  static std::vector<size_t> ends;
  ends = {0};
  driver.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    ends.push_back(ends.back() + bytes);
    return cuMemcpyHtoDAsync(to, from, bytes, stream);
  };
  plan.piece = GENERATE(16, 64) * kKiB;
  REQUIRE(!Copy(Direction::kUpload, 30 * kMiB).failure);
  for (size_t end = 0; end <= 30 * kMiB; end += plan.chunk) {
    CHECK(std::ranges::binary_search(ends, end));
  }
}

TEST_CASE_METHOD(Staged, "A ring holds three chunks, or two of 8 MiB", "[pipeline]") {
  static size_t largest;
  driver.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    largest = std::max(largest, bytes);
    return cuMemcpyDtoHAsync(to, from, bytes, stream);
  };
  const auto largest_in = [&](int slots) {
    largest = 0;
    plan = {.slots = slots, .chunk = 64 * kMiB};
    REQUIRE(!Copy(Direction::kDownload, 64 * kMiB).failure);
    return largest;
  };
  CHECK(largest_in(8) == 2 * kMiB);
  CHECK(largest_in(15) == 4 * kMiB);
  CHECK(largest_in(16) == 8 * kMiB);
}

TEST_CASE_METHOD(Staged, "Only copies that demote reuse their slots", "[pipeline]") {
  using enum Direction;
  const Direction direction = GENERATE(kUpload, kDownload);
  const Loop loop = GENERATE(Loop::kAvx512Streaming, Loop::kAvx512Demoting, Loop::kAvx512Mixed);
  plan.loop = loop;
  pool.NoteStaged(kGiB);
  for (int copy = 0; copy <= Pool::kSlotsInPart; ++copy) REQUIRE(!Copy(direction, kMiB).failure);

  const bool reused = pool.PinnedBytes() == Pool::kSlotsInPart * kSlotBytes;
  const bool demotes =
      loop == Loop::kAvx512Demoting || (loop == Loop::kAvx512Mixed && direction == kUpload);
  CHECK(reused == (demotes && CpuSupports(loop)));
}

TEST_CASE_METHOD(Staged, "Tiny uploads reuse their slots, whatever the loop", "[pipeline]") {
  const Direction direction = GENERATE(Direction::kUpload, Direction::kDownload);
  pool.NoteStaged(kGiB);
  for (int copy = 0; copy <= Pool::kSlotsInPart; ++copy) {
    REQUIRE(!Copy(direction, 64 * kKiB).failure);
  }
  const bool reused = pool.PinnedBytes() == Pool::kSlotsInPart * kSlotBytes;
  CHECK(reused == (direction == Direction::kUpload));
}

TEST_CASE_METHOD(Staged, "Cold slots are pinned only as staged bytes pay for them", "[pipeline]") {
  const Direction direction = GENERATE(Direction::kUpload, Direction::kDownload);
  const auto pinned_after = [&](int copies, size_t bytes) {
    for (; copies > 0; --copies) REQUIRE(!Copy(direction, bytes).failure);
    return pool.PinnedBytes();
  };
  CHECK(pinned_after(128, 512 * kKiB) == 8 * kMiB);
  CHECK(pinned_after(32, 2 * kMiB) == 16 * kMiB);
  CHECK(pinned_after(32, 2 * kMiB) == 24 * kMiB);
  CHECK(pinned_after(32, 2 * kMiB) == 32 * kMiB);
}

TEST_CASE_METHOD(Staged, "The first copies share the pinning, unless one is large", "[pipeline]") {
  plan.slots = 32;
  const bool large = GENERATE(false, true);
  REQUIRE(!Copy(Direction::kDownload, large ? 128 * kMiB : 16 * kMiB).failure);
  CHECK(pool.PinnedBytes() == (large ? 16 : 8) * kSlotBytes);
  REQUIRE(!Copy(Direction::kDownload, 16 * kMiB).failure);
  CHECK(pool.PinnedBytes() >= 16 * kSlotBytes);
}

TEST_CASE_METHOD(Staged, "A download's first chunk is all of a tiny one, and grows with the rest",
                 "[pipeline]") {
  static std::vector<size_t> chunks;
  driver.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    chunks.push_back(bytes);
    return cuMemcpyDtoHAsync(to, from, bytes, stream);
  };
  const auto first_of = [&](size_t bytes) {
    chunks.clear();
    REQUIRE(Copy(Direction::kDownload, bytes).done == bytes);
    return chunks.front();
  };
  CHECK(first_of(40 * kMiB) == kMiB);
  CHECK(first_of(8 * kMiB) == 512 * kKiB);
  CHECK(first_of(512 * kKiB) == 256 * kKiB);
  CHECK(first_of(500 * kKiB) == 500 * kKiB);
}

TEST_CASE_METHOD(Staged, "A download of up to 1 MiB is one chunk if its threads can expect it all",
                 "[pipeline]") {
  static int chunks;
  driver.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ++chunks;
    return cuMemcpyDtoHAsync(to, from, bytes, stream);
  };
  const auto is_one_chunk = [&](size_t bytes, int threads, size_t piece) {
    chunks = 0;
    plan.threads = threads;
    plan.piece = piece;
    REQUIRE(Copy(Direction::kDownload, bytes).done == bytes);
    return chunks == 1;
  };
  CHECK(is_one_chunk(kMiB, 16, 64 * kKiB));
  CHECK(!is_one_chunk(kMiB, 15, 64 * kKiB));
  CHECK(!is_one_chunk(kMiB, 8, 128 * kKiB));
  CHECK(!is_one_chunk(kMiB + 1, 32, 64 * kKiB));
  plan.loop = Loop::kSse2Streaming;
  CHECK(!is_one_chunk(kMiB, 16, 64 * kKiB));
}

}  // namespace
}  // namespace cmt

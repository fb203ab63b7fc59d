// Laps that start shorter than their ring, alone and in uploads on the simulated driver.

#include "libcmt/staging/lap.h"

#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "libcmt/staging/lease.h"
#include "test/unit/staged.h"

namespace cmt {
namespace {

TEST_CASE("A lap's bytes keep their places when it grows", "[lap]") {
  const size_t laps_between = GENERATE(0, 1, 300);
  Lap lap;
  lap.Reset(2);
  size_t start = 0;
  for (size_t slots = 2; slots < kMaxSlots; ++slots) {
    start += laps_between * slots * kSlotBytes;
    lap.Lengthen(start + (slots - 1) * kSlotBytes + 5);

    const size_t bytes = (slots + 1) * kSlotBytes;
    REQUIRE(lap.Bytes() == bytes);
    for (const size_t at : {size_t{0}, kSlotBytes + 7, bytes - 1, bytes, 2 * bytes + 7}) {
      REQUIRE(lap.PlaceOf(start + at).offset == at % bytes);
      REQUIRE(lap.PlaceOf(start + at).left == bytes - at % bytes);
    }
  }
}

// Uploads over a link that keeps up with the threads at first, and then falls behind them.
class SlowingLink : public Staged {
 public:
  static constexpr size_t kBytes = 72 * kMiB;

  SlowingLink() : Staged(4) {
    plan = {.slots = 16, .chunk = 8 * kMiB, .loop = Loop::kAvx512Demoting};
    Lease(pool).Grow(16, 16, Pool::Slots::kWarm);  // Or else the first copy would get fewer.
    driver.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
      link_.sent += bytes;
      const auto start = reinterpret_cast<uintptr_t>(from);
      for (size_t at = 0; at < bytes; at += kPage) link_.slots.insert((start + at) / kSlotBytes);
      return cuMemcpyHtoDAsync(to, from, bytes, stream);
    };
    // The caller moves a piece between two queries, so this link's rate needs no clock.
    driver.cuEventQuery = [](CUevent event) {
      const bool late = link_.sent < link_.busy_until ||
                        (link_.sent > link_.slow_from && ++link_.queries % 200 != 0);
      return late ? CUDA_ERROR_NOT_READY : cuEventSynchronize(event);
    };
  }

  // How many slots an upload uses. Its bytes must arrive. The stream is busy with earlier work
  // until the start of an async one has been sent.
  size_t SlotsUsed(size_t slow_from) {
    link_ = {.busy_until = async ? kAsyncWindow : 0, .slow_from = slow_from};
    std::vector<size_t> sent(kBytes / sizeof(size_t));
    for (size_t at = 0; at < sent.size(); at += kKiB / sizeof(size_t)) sent[at] = at + 1;
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, kBytes) == CUDA_SUCCESS);
    REQUIRE(!Copy(Direction::kUpload, std::as_writable_bytes(std::span(sent)), device).failure);

    std::vector<size_t> arrived(sent.size());
    REQUIRE(cuMemcpyDtoH(arrived.data(), device, kBytes) == CUDA_SUCCESS);
    REQUIRE(std::memcmp(arrived.data(), sent.data(), kBytes) == 0);
    return link_.slots.size();
  }

 private:
  struct Seen {
    size_t busy_until;
    size_t slow_from;
    size_t sent;
    size_t queries;
    std::set<uintptr_t> slots;
  };
  static inline Seen link_;
};

TEST_CASE_METHOD(SlowingLink, "A demoting upload keeps to 4 slots while the link keeps up",
                 "[lap]") {
  async = GENERATE(false, true);
  CHECK(SlotsUsed(kBytes) == 4);
}

TEST_CASE_METHOD(SlowingLink, "Other uploads use their whole ring at once", "[lap]") {
  SECTION("with a small ring") { plan.slots = 8; }
  SECTION("with another loop") { plan.loop = Loop::kSse2Streaming; }
  CHECK(SlotsUsed(kBytes) == static_cast<size_t>(plan.slots));
}

TEST_CASE_METHOD(SlowingLink, "An upload takes on its whole ring once the link falls behind",
                 "[lap]") {
  plan.threads = GENERATE(1, 4);
  plan.piece = GENERATE(32 * kKiB, kMaxPiece);
  CHECK(SlotsUsed(GENERATE(0, 21) * kMiB) == 16);
}

TEST_CASE_METHOD(SlowingLink, "Workers that outrun the caller stop at the end of a growing lap",
                 "[lap]") {
  static int queries;
  queries = 0;
  // While the lap grows, chunks arrive one at a time, and the workers move all that they may.
  driver.cuEventQuery = [](CUevent event) {
    if (++queries > 100) return cuEventQuery(event);
    std::this_thread::sleep_for(5ms);
    return queries % 3 == 0 ? cuEventSynchronize(event) : CUDA_ERROR_NOT_READY;
  };
  async = false;
  plan.threads = 4;
  plan.chunk = kSmallestChunk;
  CHECK(SlotsUsed(kBytes) > 4);
}

TEST_CASE_METHOD(SlowingLink, "A lap grows over a ring with a gap, up to its end", "[lap]") {
  Lease other(pool);
  {
    Lease below(pool);
    REQUIRE(below.Grow(3, 3, Pool::Slots::kWarm));
    REQUIRE(other.Grow(2, 2, Pool::Slots::kWarm));
  }
  plan.threads = 4;
  plan.slots = 11;
  CHECK(SlotsUsed(21 * kMiB) == 11);
}

}  // namespace
}  // namespace cmt

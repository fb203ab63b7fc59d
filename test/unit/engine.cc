// Whole engines, their pools and their shortcut, on the simulated driver.

#include <sys/syscall.h>

#include <algorithm>
#include <deque>
#include <set>
#include <vector>

#include "libcmt/engine/page_watch.h"
#include "libcmt/host/cpu_meter.h"
#include "libcmt/staging/faults.h"
#include "libcmt/staging/lease.h"
#include "libcmt/staging/transfer.h"
#include "test/unit/simulated.h"

namespace {

struct NodeRequest {
  uintptr_t start;
  size_t bytes;
  uint64_t nodes;
};

std::vector<NodeRequest> node_requests;

}  // namespace

// The linker sends libcmt's system calls here, since few machines have the nodes that we model.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" long __real_syscall(long number, ...);
extern "C" long __wrap_syscall(long number, size_t a, size_t b, size_t c, size_t d, size_t e,
                               size_t f) {
  if (number == SYS_mbind) node_requests.push_back({a, b, *reinterpret_cast<const uint64_t*>(d)});
  return __real_syscall(number, a, b, c, d, e, f);
}
// NOLINTEND(readability-identifier-naming)

namespace cmt {
namespace {

TEST_CASE_METHOD(Simulated, "Each GPU gets a pool on its own NUMA node", "[engine]") {
  machine.Write("/sys/bus/pci/devices/0000:10:00.0/numa_node", "3\n");
  machine.Write("/sys/bus/pci/devices/0000:20:00.0/numa_node", "1\n");

  // The nodes that were asked for, for the memory that each GPU's context pins.
  static std::map<CUdevice, std::set<uint64_t>> nodes;
  driver.cuMemHostRegister = [](void* memory, size_t bytes, unsigned flags) {
    CUdevice device = -1;
    cuCtxGetDevice(&device);
    const auto request = std::ranges::find_if(node_requests, [&](const NodeRequest& request) {
      return reinterpret_cast<uintptr_t>(memory) - request.start < request.bytes;
    });
    nodes[device].insert(request == node_requests.end() ? 0 : request->nodes);
    return cuMemHostRegister(memory, bytes, flags);
  };
  node_requests.clear();
  Engine engine(driver, {machine.With()}, {.pinned_mib = 8, .adapt = false}, counters);
  for (const CUdevice device : {1, 0, 1, 0}) {
    Enter(device);
    Upload(engine);
  }
  CHECK(node_requests.size() == 2);
  CHECK(nodes[0] == std::set{Bit(3)});
  CHECK(nodes[1] == std::set{Bit(1)});
  CHECK(counters.pinned_bytes.Get() == 2 * (8 * kMiB));
}

TEST_CASE_METHOD(Simulated, "Workers take the process's mask, not the caller's", "[engine]") {
  const CpuSet process = StartingAffinity();
  if (process.count() < 2) {
    WARN("needs two CPUs");
    return;
  }
  Engine engine(driver, ReadTopology(machine.With(), {process}), {.adapt = false}, counters);

  const CpuSet caller = CpuSet().set(sched_getcpu());
  REQUIRE(sched_setaffinity(0, sizeof(caller), AsMask(caller)) == 0);
  Upload(engine);
  CHECK(AffinityOf(0) == caller);
  sched_setaffinity(0, sizeof(process), AsMask(process));

  REQUIRE(!WorkerThreads().empty());
  for (const pid_t worker : WorkerThreads()) CHECK(AffinityOf(worker) == process);
}

TEST_CASE_METHOD(Simulated, "No table gets more threads than the CPUs and the cap", "[engine]") {
  const int cpus = GENERATE(1, 3, 6);
  const int cap = GENERATE(2, kMaxThreads);
  Engine engine(driver, {.system = machine.With(), .cpus = cpus}, {.threads = cap}, counters);
  CHECK(WorkerThreads().empty());
  const Table greedy = {{.plan = Plan{.threads = kMaxThreads, .slots = 8}}};
  Upload(engine, &greedy);
  CHECK(std::ssize(WorkerThreads()) == std::min(cpus, cap) - 1);
}

TEST_CASE_METHOD(Simulated, "Warm slots are few and the same, and cold ones go round", "[engine]") {
  Pool pool(driver, kMaxSlots, std::nullopt);
  const auto ring = [&](int slots, Pool::Slots which) {
    Lease lease(pool);
    REQUIRE((lease.ok() && lease.Grow(2, slots, which)));
    return std::span(lease.SpanAt(0, 1).data(), lease.RingBytes());
  };
  const std::span warm = ring(32, Pool::Slots::kWarm);
  CHECK(warm.size() == 16 * kSlotBytes);
  CHECK(ring(4, Pool::Slots::kWarm).data() == warm.data());
  CHECK(pool.PinnedBytes() == warm.size());

  std::set<std::byte*> cold;
  for (int copy = 0; copy < 8; ++copy) {
    ring(4, Pool::Slots::kWarm);
    cold.insert(ring(4, Pool::Slots::kCold).data());
  }
  CHECK(cold.size() == 8);
}

// Copies that go straight to the pipeline, on the calling thread alone.
class Staged : public Simulated {
 public:
  Outcome Copy(Direction direction, size_t size, bool verified = false) {
    std::vector<char> bytes(size);
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, size) == CUDA_SUCCESS);
    HostMemory host(direction, {reinterpret_cast<uintptr_t>(bytes.data()), size}, Pages::kResident,
                    plan);
    const Outcome outcome = Stage({.direction = direction,
                                   .host = host,
                                   .device = {device, size},
                                   .stream = CU_STREAM_LEGACY,
                                   .async = async,
                                   .plan = plan,
                                   .driver = driver,
                                   .context_flags = 0,
                                   .gate = gate_,
                                   .pool = pool,
                                   .workers = workers,
                                   .verified = verified});
    REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
    return outcome;
  }

  Plan plan = {.slots = 6, .chunk = 2 * kMiB};
  bool async = true;
  Pool pool{driver, 32, std::nullopt};
  Workers workers{1, {}};

 private:
  Gate gate_;
};

TEST_CASE_METHOD(Staged, "A copy that finds the board full is given up", "[engine]") {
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
                 "[engine]") {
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

TEST_CASE_METHOD(Staged, "A download is not charged for the stream's earlier work", "[engine]") {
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

TEST_CASE_METHOD(Staged, "Tiny downloads are charged for a slow link", "[engine]") {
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

TEST_CASE_METHOD(Staged, "A prompt tiny download spares the next its mark", "[engine]") {
  driver.cuEventQuery = [](CUevent) { return CUDA_SUCCESS; };
  driver.cuMemcpyDtoHAsync = [](void*, CUdeviceptr, size_t, CUstream) { return CUDA_SUCCESS; };
  CHECK(!pool.WasPrompt(128 * kKiB));
  CHECK(Eventually([&] {
    return !Copy(Direction::kDownload, 128 * kKiB).failure && pool.WasPrompt(128 * kKiB);
  }));
}

TEST_CASE_METHOD(Staged, "An upload's chunks end at each multiple of the largest", "[engine]") {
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

TEST_CASE_METHOD(Staged, "Only copies that demote reuse their slots", "[engine]") {
  using enum Direction;
  const Direction direction = GENERATE(kUpload, kDownload);
  const Loop loop = GENERATE(Loop::kAvx512Streaming, Loop::kAvx512Demoting, Loop::kAvx512Mixed);
  plan.loop = loop;
  for (int copy = 0; copy <= Pool::kSlotsInPart; ++copy) REQUIRE(!Copy(direction, kMiB).failure);

  const bool reused = pool.PinnedBytes() == Pool::kSlotsInPart * kSlotBytes;
  const bool demotes =
      loop == Loop::kAvx512Demoting || (loop == Loop::kAvx512Mixed && direction == kUpload);
  CHECK(reused == (demotes && CpuSupports(loop)));
}

TEST_CASE_METHOD(Staged, "The first copies share the pinning, unless one is large", "[engine]") {
  plan.slots = 32;
  const bool large = GENERATE(false, true);
  REQUIRE(!Copy(Direction::kDownload, large ? 128 * kMiB : 16 * kMiB).failure);
  CHECK(pool.PinnedBytes() == (large ? 16 : 8) * kSlotBytes);
  REQUIRE(!Copy(Direction::kDownload, 16 * kMiB).failure);
  CHECK(pool.PinnedBytes() >= 16 * kSlotBytes);
}

TEST_CASE_METHOD(Staged, "A download's first chunk is all of a tiny one, and grows with the rest",
                 "[engine]") {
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

TEST_CASE_METHOD(Simulated, "The smallest uploads rest when they queue up", "[engine]") {
  driver.cuEventQuery = [](CUevent) { return CUDA_ERROR_NOT_READY; };
  const bool adapt = GENERATE(false, true);
  Engine engine(driver, {.system = machine.With(), .cpus = 2}, {.adapt = adapt}, counters);
  const std::vector<char> sent(64 * kKiB, 'x');
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, sent.size()) == CUDA_SUCCESS);
  const Request request = {{Side::kDevice, {device, sent.size()}},
                           {Side::kHost, {reinterpret_cast<uintptr_t>(sent.data()), sent.size()}},
                           CU_STREAM_LEGACY,
                           true};
  const Counter& rested = counters.Forwarded(Reason::kSlower).copies;
  CHECK(Eventually([&] {
    engine.shortcut().NoteEndOfCopy();
    engine.Copy(request, {[](const void*) { return CUDA_SUCCESS; }});
    return rested.Get() > 0 || counters.staged.copies.Get() == 16;
  }));
  CHECK((counters.staged.copies.Get() < 10) == adapt);  // Before any trial of the driver.
  CHECK((rested.Get() > 0) == adapt);
  REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
}

TEST_CASE("The meter weighs the process's CPU time against its CPUs", "[engine]") {
  const auto is_full = [](int cpus, Duration nap) {
    CpuMeter meter(cpus);
    meter.Read();
    CHECK(!meter.full());
    for (const Time start = Now(); Now() - start <= CpuMeter::kShortestSpan;) {
      std::this_thread::sleep_for(nap);
    }
    meter.Read();
    return meter.full();
  };
  CHECK(is_full(0, 0ms));  // Beside other tests, we may never get all of a real CPU.
  CHECK(!is_full(2, 0ms));
  CHECK(!is_full(1, 20ms));
}

TEST_CASE("A small upload from resident pages vouches for the next few, and no others",
          "[engine]") {
  std::byte* const memory = MapHugePages(4 * kMiB, std::nullopt);
  REQUIRE(memory != nullptr);
  const auto base = reinterpret_cast<uintptr_t>(memory);
  PageWatch watch;
  const auto state = [&](size_t bytes, Direction direction = Direction::kUpload) {
    return watch.StateOf({base, bytes}, direction, true);
  };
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
  for (int copy = 0; copy < PageWatch::kGuesses; ++copy) CHECK(state(kMiB) == Pages::kResident);
  CHECK(state(kMiB) == Pages::kUntouched);
  UnmapPages(memory, 4 * kMiB);
}

TEST_CASE_METHOD(Simulated, "The engine keeps the first shortcut that it is offered", "[engine]") {
  Shortcut first;
  Shortcut second;
  Engine engine(driver, {.system = machine.With(), .cpus = 2}, {}, counters);
  CHECK(engine.AdoptShortcut(first));
  CHECK(!engine.AdoptShortcut(second));
  Upload(engine);
  CHECK(&engine.shortcut() == &first);
  const Request lone = {{Side::kDevice, {kGiB, kMiB / 2}}, {Side::kHost, {2 * kGiB, kMiB / 2}}};
  CHECK(Eventually([&] { return first.ReasonToForward(lone) == Reason::kSmall; }));
}

TEST_CASE("The shortcut forwards a resting kind of copy for a moment", "[engine]") {
  Counters counters;
  Shortcut shortcut;
  shortcut.CountIn(&counters);
  const auto copy = [](Side to, Side from, size_t bytes) {
    return Request{{to, {kGiB, bytes}}, {from, {64 * kGiB, bytes}}};
  };
  const auto forwards = [&](const Request& request) {
    return shortcut.Forward(request, [] { return CUDA_ERROR_UNKNOWN; }) == CUDA_ERROR_UNKNOWN;
  };
  const Request upload = copy(Side::kDevice, Side::kHost, 16 * kMiB);
  CHECK(!forwards(upload));
  CHECK(Eventually([&] {  // This thread may lose its CPU for all of a rest.
    shortcut.Rest(upload);
    return forwards(upload);
  }));
  CHECK(counters.Forwarded(Reason::kSlower).bytes.Get() == upload.Bytes());
  CHECK(!forwards(copy(Side::kDevice, Side::kHost, 32 * kMiB)));
  CHECK(!forwards(copy(Side::kHost, Side::kDevice, 16 * kMiB)));
  CHECK(Eventually([&] { return !forwards(upload); }));

  const Request small = copy(Side::kDevice, Side::kHost, 32 * kKiB);
  CHECK(Eventually([&] {
    shortcut.Rest(small);
    return forwards(small) && !forwards(copy(Side::kDevice, Side::kHost, 40 * kKiB));
  }));
}

}  // namespace
}  // namespace cmt

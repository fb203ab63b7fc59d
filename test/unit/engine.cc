// Whole engines, their pools and their shortcut, on the simulated driver.

#include <sys/syscall.h>

#include <algorithm>
#include <set>
#include <vector>

#include "libcmt/engine/describe.h"
#include "libcmt/engine/survey.h"
#include "libcmt/host/cpu_meter.h"
#include "libcmt/staging/lease.h"
#include "test/unit/decisions.h"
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

TEST_CASE_METHOD(Simulated, "Each GPU's link has the rate that sysfs gives it, or none",
                 "[engine]") {
  machine.Write("/sys/bus/pci/devices/0000:10:00.0/max_link_speed", "16.0 GT/s PCIe\n");
  machine.Write("/sys/bus/pci/devices/0000:10:00.0/max_link_width", "8\n");
  const Topology topology = {machine.With()};
  Gpus gpus(driver, topology, {});
  const auto surveyed_rate = [&](CUdevice device) {
    Enter(device);
    const Request request = UploadOf(kMiB);
    Survey survey(driver, request);
    REQUIRE(survey.LookAtContext(CurrentContext(driver), gpus));
    return survey.facts.link_rate;
  };
  CHECK(surveyed_rate(0) == UsableBytesPerSecond({4, 8}));
  CHECK(surveyed_rate(1) == 0);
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
  pool.NoteStaged(kGiB);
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
    engine.shortcut().NoteEndOf(request);
    engine.Copy(request, {[](const void*) { return CUDA_SUCCESS; }});
    return rested.Get() > 0 || counters.staged.copies.Get() == 16;
  }));
  CHECK((counters.staged.copies.Get() < 10) == adapt);  // Before any trial of the driver.
  CHECK((rested.Get() > 0) == adapt);
  REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
}

TEST_CASE_METHOD(Simulated, "Express downloads are verified, and rest behind a busy stream",
                 "[engine]") {
  static bool busy;
  static Time done;
  busy = false;
  driver.cuEventRecord = [](CUevent event, CUstream stream) {
    done = Now() + (busy ? 10ms : 0ms);
    const CUresult result = cuEventRecord(event, stream);
    return result == CUDA_SUCCESS ? cuEventSynchronize(event) : result;
  };
  driver.cuEventQuery = [](CUevent) { return Now() < done ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; };
  Engine engine(driver, {.system = machine.With(), .cpus = 2}, {.verify = true}, counters);
  std::vector<char> arrived(47 * kKiB);
  CUdeviceptr device = 0;
  REQUIRE(cuMemAlloc(&device, arrived.size()) == CUDA_SUCCESS);
  REQUIRE(cuMemsetD8(device, 'x', arrived.size()) == CUDA_SUCCESS);
  const Request request = {
      {Side::kHost, {reinterpret_cast<uintptr_t>(arrived.data()), arrived.size()}},
      {Side::kDevice, {device, arrived.size()}}};
  Upload(engine);
  const auto offered = [&] {
    engine.shortcut().NoteEndOf(request);
    return engine.shortcut().OffersExpress(request);
  };
  const auto staged = [&] {
    const OriginalCall forwarded = {[](const void*) { return CUDA_ERROR_UNKNOWN; }};
    return offered() && engine.Copy(request, forwarded) == CUDA_SUCCESS;
  };
  CHECK(Eventually([&] { return staged() && offered(); }));
  CHECK(arrived == std::vector(arrived.size(), 'x'));
  CHECK(counters.verified_copies.Get() == counters.staged.copies.Get());

  busy = true;
  CHECK(Eventually([&] {  // This thread may lose its CPU for all of a rest.
    if (!staged()) return false;
    std::this_thread::sleep_for(10ms);
    return !offered() && !offered();
  }));
  CHECK(Eventually(offered));
}

TEST_CASE("A pageable address vouches for its block, until the program registers memory",
          "[engine]") {
  PageableBlock block;
  CHECK(!block.Holds(0));
  block.Note(kPage, true);
  CHECK(!block.Holds(0));
  block.Note(kGiB + kMiB, true);
  CHECK((block.Holds(kGiB) && block.Holds(kGiB + 2 * kMiB - 1)));
  CHECK((!block.Holds(kGiB - 1) && !block.Holds(kGiB + 2 * kMiB)));
  block.Note(kGiB, false);
  CHECK(!block.Holds(kGiB));
  block.NoteRegistration();
  block.Note(kGiB, true);
  CHECK(!block.Holds(kGiB));
}

// A copy with pages ends a pause, after which the tuner takes the workers to be awake.
TEST_CASE_METHOD(Simulated, "A trace gets no pages for the smallest staged copies", "[engine]") {
  Parts parts = {driver, {machine.With()}, {}, counters};
  for (const size_t bytes : {kSmallestStaged - 1, kSmallestStaged}) {
    const Request request = {{Side::kHost, {kGiB, bytes}}, {Side::kDevice, {2 * kGiB, bytes}}};
    TracedCopy traced;
    DescribeStaged(request, Attempt(parts, request, nullptr), traced);
    CHECK(traced.pages.has_value() == (bytes == kSmallestStaged));
  }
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

TEST_CASE_METHOD(Simulated, "The engine keeps the first shortcut that it is offered", "[engine]") {
  Shortcut first;
  Shortcut second;
  Engine engine(driver, {.system = machine.With(), .cpus = 2}, {}, counters);
  CHECK(engine.AdoptShortcut(first));
  CHECK(!engine.AdoptShortcut(second));
  Upload(engine);
  CHECK(&engine.shortcut() == &first);
  const Request lone = UploadOf(kMiB / 2);
  CHECK(Eventually([&] { return first.ReasonToForward(lone) == Reason::kSmall; }));
}

TEST_CASE("The shortcut offers express only in a run of its like, and only once it is open",
          "[engine]") {
  Counters counters;
  Shortcut shortcut;
  shortcut.SetAdapt(true);
  shortcut.CountIn(&counters);
  const Request download = {{Side::kHost, {kGiB, kPage}}, {Side::kDevice, {2 * kGiB, kPage}}};
  const auto forwards = [&](const Request& request) {
    return shortcut.Forward(request, [] { return CUDA_SUCCESS; }).has_value();
  };
  for (int copy = 0; copy < 10; ++copy) CHECK(forwards(download));

  shortcut.OpenExpress();
  CHECK(forwards({download.source, download.destination}));
  CHECK(forwards(download));
  CHECK(Eventually([&] { return !forwards(download) || !forwards(download); }));
  CHECK(!shortcut.InARun());  // No worker is awake for it.
  CHECK(Eventually([&] { return !shortcut.OffersExpress(download); }));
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

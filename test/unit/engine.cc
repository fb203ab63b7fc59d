// Workers, their pace and whole engines, on the simulated driver.

#include "libcmt/engine/engine.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>
#include <vector>

#include "libcmt/driver/load.h"
#include "libcmt/host/folder.h"
#include "libcmt/host/pages.h"
#include "libcmt/staging/mover.h"
#include "test/unit/model.h"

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

template <typename Condition>
bool Eventually(const Condition& condition) {
  for (const Time start = Now(); Now() - start < 30s; std::this_thread::sleep_for(100us)) {
    if (condition()) return true;
  }
  return false;
}

std::vector<pid_t> WorkerThreads() {
  std::vector<pid_t> workers;
  for (const std::string& id : ListFolder("/proc/self/task")) {
    if (ReadFile("/proc/self/task/" + id + "/comm") == "cmt-worker\n") {
      workers.push_back(std::stoi(id));
    }
  }
  return workers;
}

bool WorkersAreAsleep() {
  return std::ranges::all_of(WorkerThreads(), [](pid_t worker) {
    const auto status = ReadFile("/proc/self/task/" + std::to_string(worker) + "/stat");
    return status.value_or("").find(") S ") != std::string::npos;
  });
}

// Two simulated GPUs, of which the first is current.
class Simulated {
 public:
  Simulated() {
    // A thread stays listed for a moment after it has been joined.
    REQUIRE(Eventually([] { return WorkerThreads().empty(); }));
    REQUIRE(driver.simulated);
    setenv("CMT_SIM_DEVICES", "2", 1);
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    Enter(0);
  }

  ~Simulated() {
    for (const CUdevice device : {0, 1}) cuDevicePrimaryCtxReset(device);
  }

  static void Enter(CUdevice device) {
    CUcontext context = nullptr;
    REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
    REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
  }

  // To the current GPU. It must be staged, and arrive.
  void Upload(Engine& engine, const Table* table = nullptr) {
    const std::vector<char> sent(16 * kMiB, 'x');
    std::vector<char> arrived(sent.size());
    CUdeviceptr device = 0;
    REQUIRE(cuMemAlloc(&device, sent.size()) == CUDA_SUCCESS);
    const Request request = {
        {Side::kDevice, {device, sent.size()}},
        {Side::kHost, {reinterpret_cast<uintptr_t>(sent.data()), sent.size()}}};
    const OriginalCall forwarded = {[](const void*) { return CUDA_ERROR_UNKNOWN; }};
    const uint64_t staged = counters.staged.copies.Get();
    REQUIRE(engine.Copy(request, forwarded, table) == CUDA_SUCCESS);
    REQUIRE(counters.staged.copies.Get() == staged + 1);
    REQUIRE(cuMemcpyDtoH(arrived.data(), device, arrived.size()) == CUDA_SUCCESS);
    REQUIRE((arrived == sent));
  }

  Driver driver = BindDriver(dlopen(kDriverName, RTLD_LAZY));
  ModelledTree machine;
  Counters counters;
};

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

// Pieces that do nothing, and that a test can hold up.
class Pieces final : public Task, public HostSide {
 public:
  void RunPiece(size_t /*piece*/) override {
    if (gettid() != getpid()) ++taken_by_workers;
    held.wait(true);
  }

  void Prepare(size_t /*offset*/, size_t /*bytes*/) override { RunPiece(0); }
  bool Move(size_t /*offset*/, std::span<std::byte> /*slot*/) override { return true; }

  void LetGo() {
    held = false;
    held.notify_all();
  }

  std::atomic<bool> held = false;
  std::atomic<int> taken_by_workers = 0;
};

TEST_CASE_METHOD(Simulated, "Callers count against the budget too", "[workers]") {
  Workers workers(5, StartingAffinity());
  Pieces pieces;
  Job first(workers, pieces, 1), second(workers, pieces, 1);
  pieces.held = true;
  for (Job* job : {&first, &second}) {
    job->SetThreads(5);
    job->ReleaseUpTo(10);
  }
  CHECK(Eventually([&] { return pieces.taken_by_workers == 3; }));
  CHECK(WorkerThreads().size() == 3);
  pieces.LetGo();
  CHECK(Eventually([&] { return first.Finished() == 10 && second.Finished() == 10; }));
}

TEST_CASE_METHOD(Simulated, "A second job shares the threads of the first", "[workers]") {
  Workers workers(3, StartingAffinity());
  Pieces pieces;
  Job first(workers, pieces, 3);
  Job second(first, pieces);
  pieces.held = true;
  second.ReleaseUpTo(10);
  CHECK(Eventually([&] { return pieces.taken_by_workers == 2; }));
  pieces.LetGo();
  CHECK(Eventually([&] { return second.Finished() == 10; }));
}

TEST_CASE("A scout takes the faults of its range alone, and changes no byte", "[workers]") {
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
  Pieces pieces;
  const Job download(workers, pieces, threads);
  Scout scout(download, range);
  for (size_t reached = 0; (reached = scout.Advance()) < bytes; scout.Help()) {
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

TEST_CASE("The shortcut forwards a resting kind of copy for a moment", "[engine]") {
  Counters counters;
  Shortcut shortcut(true);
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
}

// The CPU's half of a long download through a short ring, for a test to play the link to.
class Paced : public Simulated {
 public:
  static constexpr size_t kRing = 8 * kMiB;
  static constexpr size_t kEnd = 8 * kRing;

  Mover& Start(const Plan& plan) {
    REQUIRE(
        (lease_.ok() && lease_.Grow(kRing / kSlotBytes, kRing / kSlotBytes, Pool::Slots::kCold)));
    transfer_.plan = plan;
    return mover_.emplace(transfer_, lease_, 0, kEnd);
  }

  void MoveUpTo(size_t offset) {
    while (mover_->Moved() < offset) {
      mover_->AllowUpTo(offset);
      if (!mover_->Help()) std::this_thread::yield();
    }
  }

  Pieces pieces;

 private:
  Gate gate_;
  Pool pool_{driver, 16, std::nullopt};
  Lease lease_{pool_};
  Workers workers_{6, StartingAffinity()};
  Transfer transfer_ = {.direction = Direction::kDownload,
                        .host = pieces,
                        .driver = driver,
                        .gate = gate_,
                        .pool = pool_,
                        .workers = workers_};
  std::optional<Mover> mover_;
};

TEST_CASE_METHOD(Paced, "Workers join while the link waits for them", "[pace]") {
  const bool paced = GENERATE(true, false);
  Mover& mover = Start({.threads = 1, .paced = paced});
  mover.AllowUpTo(kRing);
  mover.Pace();
  CHECK(WorkerThreads().empty());  // Every copy starts with a backlog.

  MoveUpTo(kRing);
  pieces.held = true;
  mover.AllowUpTo(2 * kRing);
  mover.Pace();
  CHECK(WorkerThreads().size() == (paced ? 2 : 0));
  for (int arrival = 0; arrival < 10; ++arrival) mover.Pace();
  CHECK(WorkerThreads().size() == (paced ? 5 : 0));
  CHECK(Eventually([&] { return pieces.taken_by_workers == (paced ? 5 : 0); }));
  pieces.LetGo();
}

TEST_CASE_METHOD(Paced, "Workers leave while they wait, and return for the tail", "[pace]") {
  Mover& mover = Start({.threads = 5, .paced = true});
  mover.AllowUpTo(kRing);
  REQUIRE(Eventually([&] { return mover.Moved() == kRing && WorkersAreAsleep(); }));
  for (int arrival = 0; arrival < 80; ++arrival) mover.Pace();

  // How many workers come for the pieces before `offset`.
  const auto turnout = [&](size_t offset) {
    pieces.held = true;
    pieces.taken_by_workers = 0;
    mover.AllowUpTo(offset);
    if (offset == kEnd) mover.Pace();
    CHECK(Eventually([&] { return pieces.taken_by_workers > 0 && WorkersAreAsleep(); }));
    const int workers = pieces.taken_by_workers;
    pieces.LetGo();
    return workers;
  };
  CHECK(turnout(2 * kRing) == 1);
  MoveUpTo(kEnd - kRing);
  CHECK(turnout(kEnd) == 4);
}

}  // namespace
}  // namespace cmt

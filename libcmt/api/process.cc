#include "libcmt/api/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <memory>

#include "libcmt/base/log.h"
#include "libcmt/driver/load.h"
#include "libcmt/host/threads.h"
#include "libcmt/telemetry/stats_file.h"

namespace cmt {
namespace {

std::atomic<Process*> the_process = nullptr;

// What the program may change after it has started.
struct Start {
  std::string library_path{ProcessEnvironment("LD_LIBRARY_PATH")};
  Affinities affinities = {StartingAffinity(), AffinityOf(getppid())};
};

const Start& TheStart() {
  static const Start* const start = new Start;
  return *start;
}

void InForkedChild() {
  Process& process = *the_process;
  process.forked = true;
  process.telemetry.NoteFork();
  if (!process.engine) return;
  process.engine->NoteFork();
  process.engine->Watch(process.telemetry);
}

// Takes up libcmt-preload.so's offer, if that library is in the process.
void AcceptHostCopies(Engine& engine) {
  using Offer = bool(void* to, const void* from, size_t bytes);
  auto* const offer = static_cast<std::atomic<Offer*>*>(dlsym(RTLD_DEFAULT, "cmt_preload_offer"));
  dlerror();
  if (offer == nullptr) return;
  engine.host_copies().Enable();
  *offer = [](void* to, const void* from, size_t bytes) {
    HostCopies& copies = TheProcessIfStarted()->engine->host_copies();
    if (from == nullptr) copies.FaultIn(to, bytes);
    return from != nullptr && copies.Copy(to, from, bytes);
  };
}

void Announce(const Settings& settings, const LoadedDriver& driver, const Topology& topology) {
  SetLogLevel(settings.log);
  for (const std::string& complaint : settings.complaints) Log(LogLevel::kWarn, "{}", complaint);
  if (driver.library == nullptr) return Log(LogLevel::kWarn, "{}", driver.problem);
  Log(LogLevel::kInfo, "version {} in front of {} (from {}), with {} CPUs", CMT_VERSION,
      driver.chosen.path, driver.chosen.source, topology.cpus);
}

// Threads may race here, and each make a Process. A lock could deadlock against the loader's,
// which some libraries hold when they first call the driver.
Process* StartProcess() {
  const BorrowedThread borrowed;
  const System system;
  const Settings settings = ReadSettings(system.environment);
  const Topology topology = ReadTopology(system, TheStart().affinities);

  // Whichever library of this name is loaded first answers every later search for the name.
  dlopen(kDriverName, RTLD_LAZY);
  dlerror();  // The program must not find an error of ours there.
  const LoadedDriver loaded = LoadDriver(system, settings.driver, TheStart().library_path);
  const Driver driver = loaded.library != nullptr ? BindDriver(loaded.library) : Driver();

  std::unique_ptr<Process> process(new Process{.driver = loaded.library,
                                               .telemetry = Telemetry(settings, driver.simulated),
                                               .stats = PathPattern(settings.stats)});
  if (loaded.library != nullptr) {
    process->engine.emplace(driver, topology, settings, process->counters);
    process->engine->Watch(process->telemetry);
  }
  Process* first = nullptr;
  if (!the_process.compare_exchange_strong(first, process.get())) return first;
  Process* const ours = process.release();

  pthread_atfork(nullptr, nullptr, InForkedChild);
  Announce(settings, loaded, topology);
  ours->telemetry.Start();
  if (ours->engine) AcceptHostCopies(*ours->engine);
  if (driver.missing != nullptr) {
    Log(LogLevel::kWarn, "{} has no {}, so copies are not staged: cmt needs CUDA 12.0 or later",
        loaded.chosen.path, driver.missing);
  }
  return ours;
}

[[gnu::constructor]] void AtLoad() try { TheStart(); } catch (const std::exception&) {
}

// Runs after the program's atexit handlers, and leaves everything in working order.
[[gnu::destructor]] void AtExit() try {
  const Process* process = the_process;
  if (process == nullptr || process->stats.empty()) return;
  // A forked child that did no work leaves its parent's file alone.
  if (process->forked && process->counters.staged.copies.Get() == 0 &&
      !process->stats.IsPerProcess()) {
    return;
  }
  WriteStats(process->counters, process->stats.ForThisProcess());
} catch (const std::exception&) {
}

}  // namespace

Process* TheProcessIfStarted() { return the_process.load(std::memory_order_acquire); }

Process* TheProcess() try {
  Process* const process = TheProcessIfStarted();
  return process != nullptr ? process : StartProcess();
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace cmt

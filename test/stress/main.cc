// Usage: stress jobs|wake-ups|schedules|failures [SEED]

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <cstdio>
#include <map>
#include <string_view>
#include <thread>

#include "libcmt/base/clock.h"
#include "test/stress/stress.h"

namespace cmt::stress {
namespace {

constexpr Duration kHang = 30s;

thread_local std::string this_step;
std::atomic<Time> last_step_began = Now();

[[noreturn]] void WatchForHang() {
  // Relaxed, so that it orders no threads in the eyes of the thread sanitizer.
  while (Now() - last_step_began.load(std::memory_order_relaxed) < kHang) sleep(1);
  Stop("the test hangs");
}

bool ReadSeed(std::string_view text, uint64_t& seed) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  return error == std::errc() && end == text.end();
}

int Main(int argc, char** argv) {
  const std::map<std::string_view, void (*)(uint64_t)> parts = {
      {"jobs", StressJobs},
      {"wake-ups", StressWakeUps},
      {"schedules", StressSchedules},
      {"failures", StressFailures},
  };
  uint64_t seed = std::random_device()();
  if (argc < 2 || argc > 3 || !parts.contains(argv[1]) || (argc == 3 && !ReadSeed(argv[2], seed))) {
    std::fputs("usage: stress jobs|wake-ups|schedules|failures [SEED]\n", stderr);
    return 2;
  }
  Note(Text("seed: ", seed));
  std::thread(WatchForHang).detach();
  parts.at(argv[1])(seed);
  return conformance::ExitStatus();
}

}  // namespace

void BeginStep(std::string step) {
  this_step = std::move(step);
  last_step_began.store(Now(), std::memory_order_relaxed);
}

void Stop(const std::string& problem) {
  conformance::FailAndExit(this_step.empty() ? problem : Text(problem, "\n  in ", this_step));
}

}  // namespace cmt::stress

int main(int argc, char** argv) { return cmt::stress::Main(argc, argv); }

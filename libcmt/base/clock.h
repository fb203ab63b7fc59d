#pragma once

#include <chrono>
#include <ctime>

namespace cmt {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
using std::chrono_literals::operator""us;  // NOLINT(misc-unused-using-decls)
using std::chrono_literals::operator""ms;  // NOLINT(misc-unused-using-decls)
using std::chrono_literals::operator""s;   // NOLINT(misc-unused-using-decls)

inline Time Now() { return Clock::now(); }
inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// What all threads of the process have used so far.
inline Duration CpuTime() {
  timespec used = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace cmt

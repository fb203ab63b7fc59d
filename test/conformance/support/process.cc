#include "test/conformance/support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "libcmt/base/units.h"
#include "test/conformance/support/report.h"

namespace cmt::conformance {

pid_t Fork(const std::function<void()>& body) {
  const pid_t child = fork();
  MUST_HOLD(child != -1);
  if (child != 0) return child;
  alarm(20);
  body();
  _exit(ExitStatus());
}

pid_t ForkAndCopy(const Copy& copy) {
  return Fork([&] {
    _exit(cuMemcpyHtoD(copy.device, copy.host, copy.size) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
  });
}

int Join(pid_t child) {
  int status = 0;
  MUST_HOLD(waitpid(child, &status, 0) == child);
  return status;
}

int64_t ResidentMib() {
  std::FILE* file = std::fopen("/proc/self/statm", "r");
  MUST_HOLD(file != nullptr);
  size_t pages = 0;
  MUST_HOLD(std::fscanf(file, "%*s %zu", &pages) == 1);
  std::fclose(file);
  return pages * kPage / kMiB;
}

int64_t CpuMilliseconds(clockid_t clock) {
  timespec time{};
  MUST(clock_gettime(clock, &time));
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace cmt::conformance

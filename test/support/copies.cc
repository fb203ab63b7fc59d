// A program for tests to run under the shim. It does the steps that its arguments name:
//   upload:BYTES[:COUNT]  download:BYTES[:COUNT]  pinned:BYTES[:COUNT]  (an upload)
//   within:BYTES          from device memory to device memory
//   threads:N             N threads each do the next step
//   fork                  a child does the remaining steps, and then this process does
//   close                 closes every descriptor above 2
//   say:TEXT  wait  kill  prints a line; waits for a line or the end of input; dies of SIGKILL

#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

void Check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "CUDA error %d\n", result);
  _exit(70);
}

void Copy(std::string_view kind, const char* numbers) {
  char* rest = nullptr;
  const size_t bytes = std::strtoull(numbers, &rest, 10);
  const size_t count = *rest == ':' ? std::strtoull(rest + 1, nullptr, 10) : 1;
  CUcontext context = nullptr;
  CUdeviceptr device = 0;
  Check(cuInit(0));
  Check(cuDevicePrimaryCtxRetain(&context, 0));
  Check(cuCtxSetCurrent(context));
  Check(cuMemAlloc(&device, 2 * bytes));
  std::vector<char> pageable(bytes, 1);
  void* host = pageable.data();
  if (kind == "pinned") Check(cuMemHostAlloc(&host, bytes, 0));
  for (size_t i = 0; i < count; ++i) {
    Check(kind == "download" ? cuMemcpyDtoH(host, device, bytes)
          : kind == "within" ? cuMemcpy(device + bytes, device, bytes)
                             : cuMemcpyHtoD(device, host, bytes));
  }
}

void Do(const std::string& step) {
  const std::string kind = step.substr(0, step.find(':'));
  const char* const argument = step.c_str() + step.find(':') + 1;
  if (kind == "fork") {
    int version = 0;
    Check(cuDriverGetVersion(&version));  // Starts the shim, and leaves the child able to copy.
    if (fork() != 0) wait(nullptr);
  } else if (kind == "close") {
    for (int file = STDERR_FILENO + 1; file < 256; ++file) close(file);
  } else if (kind == "say") {
    dprintf(STDOUT_FILENO, "%s\n", argument);
  } else if (kind == "wait") {
    for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;) {
    }
  } else if (kind == "kill") {
    raise(SIGKILL);
  } else {
    Copy(kind, argument);
  }
}

}  // namespace

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    const std::string step = arguments[i];
    if (step.starts_with("threads:") && ++i < count) {
      std::vector<std::jthread> threads(std::stoul(step.substr(step.find(':') + 1)));
      for (std::jthread& thread : threads) thread = std::jthread(Do, std::string(arguments[i]));
    } else {
      Do(step);
    }
  }
}

// Usage: step-through NAME
//
// Calls NAME as if for a small copy a few times, and single-steps through the last call. For each
// instruction it prints "run ADDRESS LIBRARY", and for each line that one prefetches as
// PrefetchLine does, "prefetch ADDRESS LIBRARY".

#include <cuda.h>
#include <dlfcn.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>
#include <utility>

#include "test/conformance/support/driver.h"
#include "test/conformance/support/memory.h"

namespace {

constexpr greg_t kTrapFlag = 0x100;

struct Step {
  const uint8_t* instruction;
  const void* prefetched;
};

std::array<Step, 1 << 20> steps;
volatile size_t step_count = 0;
volatile bool stepping = false;

// The address in `prefetcht1 (%register)`, or null for any other instruction.
const void* Prefetched(const uint8_t* code, const gregset_t registers) {
  static constexpr std::array kByNumber = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                           REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                           REG_R12, REG_R13, REG_R14, REG_R15};
  const int first_register = *code == 0x41 ? 8 : 0;
  if (first_register != 0) ++code;
  if (code[0] != 0x0f || code[1] != 0x18 || (code[2] >> 3 & 7) != 2) return nullptr;
  return reinterpret_cast<const void*>(registers[kByNumber[first_register + (code[2] & 7)]]);
}

// Runs before each instruction, for as long as it leaves the trap flag set.
void OnTrap(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_EFL] &= ~kTrapFlag;
  if (!stepping || step_count == steps.size()) return;
  registers[REG_EFL] |= kTrapFlag;
  const auto* const code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  steps[step_count] = {code, Prefetched(code, registers)};
  step_count = step_count + 1;
}

template <typename Call>
std::span<const Step> StepsOf(const Call& call) {
  struct sigaction action = {};
  action.sa_sigaction = OnTrap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  stepping = true;
  asm volatile("int3");
  call();
  stepping = false;
  return {steps.data(), step_count};
}

void Print(const char* what, const void* address) {
  Dl_info library = {};
  if (dladdr(address, &library) == 0) return;
  std::printf("%s %zu %s\n", what, reinterpret_cast<uintptr_t>(address), library.dli_fname);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const std::string_view name = arguments[1];
  cmt::conformance::Start();

  std::array<char, 64> host = {};
  CUdeviceptr to = cmt::conformance::Device(host.size());
  CUdeviceptr from = cmt::conformance::Address(host.data());
  if (name.starts_with("cuMemcpyDtoH")) std::swap(to, from);

  auto* const function =
      reinterpret_cast<decltype(&cuMemcpyAsync)>(cmt::conformance::Export(name.data()));
  int failures = 0;
  const auto call = [&] { failures += function(to, from, host.size(), nullptr) != CUDA_SUCCESS; };
  for (int i = 0; i < 3; ++i) call();
  for (const Step& step : StepsOf(call)) {
    Print("run", step.instruction);
    Print("prefetch", step.prefetched);
  }
  return failures == 0 && cuCtxSynchronize() == CUDA_SUCCESS ? 0 : 1;
}

#include "test/conformance/support/driver.h"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "test/conformance/support/report.h"

namespace cmt::conformance {
namespace {

// The simulated driver knows these two by name. Each is launched as one block.
constexpr char kPtx[] = R"(
.version 7.0
.target sm_52
.address_size 64

.visible .entry wait_for_flag(.param .u64 flag)
{
  .reg .pred %clear;
  .reg .u32 %word;
  .reg .u64 %address;
  ld.param.u64 %address, [flag];
AGAIN:
  ld.volatile.global.u32 %word, [%address];
  setp.eq.u32 %clear, %word, 0;
  @%clear bra AGAIN;
  ret;
}

.visible .entry add_to_words(.param .u64 words, .param .u64 count, .param .u32 addend)
{
  .reg .pred %finished;
  .reg .u32 %word, %addend;
  .reg .u64 %words, %count, %index, %stride, %address;
  ld.param.u64 %words, [words];
  ld.param.u64 %count, [count];
  ld.param.u32 %addend, [addend];
  mov.u32 %word, %tid.x;
  cvt.u64.u32 %index, %word;
  mov.u32 %word, %ntid.x;
  cvt.u64.u32 %stride, %word;
NEXT:
  setp.ge.u64 %finished, %index, %count;
  @%finished bra DONE;
  mad.lo.u64 %address, %index, 4, %words;
  ld.global.u32 %word, [%address];
  add.u32 %word, %word, %addend;
  st.global.u32 [%address], %word;
  add.u64 %index, %index, %stride;
  bra NEXT;
DONE:
  ret;
}
)";

template <typename... Parameters>
CUresult Launch(CUfunction kernel, unsigned threads, CUstream stream, Parameters... parameters) {
  void* addresses[] = {&parameters...};
  return cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, addresses, nullptr);
}

}  // namespace

void* Export(const std::string& name) {
  void* address = dlsym(RTLD_DEFAULT, name.c_str());
  if (address == nullptr) FailAndExit("the driver does not export " + name);
  return address;
}

void* SimulatorFunction(const char* name) {
  // Behind the shim, the driver's names are not in the global scope.
  const char* path = std::getenv("CMT_DRIVER");
  return dlsym(path != nullptr ? dlopen(path, RTLD_LAZY) : RTLD_DEFAULT, name);
}

CUcontext Start(CUdevice device) {
  CUcontext context = nullptr;
  MUST(cuInit(0));
  MUST(cuDevicePrimaryCtxRetain(&context, device));
  MUST(cuCtxSetCurrent(context));
  return context;
}

CUcontext NewContext(unsigned flags) {
  CUcontext context = nullptr;
  MUST(cuInit(0));
  MUST(Call("cuCtxCreate_v2", &context, flags, CUdevice{0}));
  return context;
}

unsigned long long ContextId() {
  unsigned long long id = 0;
  MUST(cuCtxGetId(nullptr, &id));
  return id;
}

CUstream NewStream(unsigned flags) {
  CUstream stream = nullptr;
  MUST(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent NewEvent() {
  CUevent event = nullptr;
  MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

std::jthread Spawn(std::function<void()> body) {
  CUcontext context = nullptr;
  MUST(cuCtxGetCurrent(&context));
  return std::jthread([context, body = std::move(body)] {
    MUST(cuCtxSetCurrent(context));
    body();
  });
}

CUstreamCaptureMode ExchangeCaptureMode(CUstreamCaptureMode mode) {
  MUST(cuThreadExchangeStreamCaptureMode(&mode));
  return mode;
}

size_t CountNodes(CUgraph graph) {
  size_t nodes = 0;
  if (graph != nullptr) MUST(cuGraphGetNodes(graph, nullptr, &nodes));
  return nodes;
}

void LaunchOnce(CUgraph graph, CUstream stream) {
  CUgraphExec executable = nullptr;
  MUST(cuGraphInstantiateWithFlags(&executable, graph, 0));
  MUST(cuGraphLaunch(executable, stream));
  MUST(cuStreamSynchronize(stream));
  MUST(cuGraphExecDestroy(executable));
  MUST(cuGraphDestroy(graph));
}

Kernels::Kernels() {
  CUmodule module = nullptr;
  MUST(cuModuleLoadData(&module, kPtx));
  MUST(cuModuleGetFunction(&wait_for_flag_, module, "wait_for_flag"));
  MUST(cuModuleGetFunction(&add_to_words_, module, "add_to_words"));
}

CUresult Kernels::WaitForFlag(CUstream stream, CUdeviceptr flag) const {
  return Launch(wait_for_flag_, 1, stream, flag);
}

CUresult Kernels::AddToWords(CUstream stream, CUdeviceptr words, uint64_t count,
                             uint32_t addend) const {
  return Launch(add_to_words_, 256, stream, words, count, addend);
}

}  // namespace cmt::conformance

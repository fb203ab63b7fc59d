// Work that runs on the device: stream memory operations, memsets, and the few kernels that are
// known by name. A module's image is ignored; test/conformance/ has the same kernels in PTX.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "shim/sim/memory.h"
#include "shim/sim/stream.h"

namespace cmt::sim {
namespace {

// Words that the device uses. A bad address is fatal to the context.
class Words {
 public:
  Words(CUdeviceptr address, size_t count, CUmemAccess_flags access) try
      : region_(CheckAccess({address, count * sizeof(uint32_t)}, access)),
        data_(reinterpret_cast<uint32_t*>(region_->Bytes(address))) {
  } catch (const Failure&) {
    throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS};
  }

  uint32_t& operator[](size_t index) const { return data_[index]; }

 private:
  std::shared_ptr<Region> region_;
  uint32_t* data_;
};

template <typename Predicate>
Work WaitForWord(CUdeviceptr address, Predicate done) {
  return [=](const Context& context) {
    const Words word(address, 1, CU_MEM_ACCESS_FLAGS_PROT_READ);
    while (context.error == CUDA_SUCCESS && !done(std::atomic_ref(word[0]).load())) {
      Unlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(500)); });
    }
  };
}

void WaitValue(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
  CheckAccess({address, sizeof value}, CU_MEM_ACCESS_FLAGS_PROT_READ);
  Submit(*StreamForWork(stream), WaitForWord(address, [=](uint32_t word) {
    switch (flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
      case CU_STREAM_WAIT_VALUE_EQ:
        return word == value;
      case CU_STREAM_WAIT_VALUE_AND:
        return (word & value) != 0;
      case CU_STREAM_WAIT_VALUE_NOR:
        return ~(word | value) != 0;
      default:
        return static_cast<int32_t>(word - value) >= 0;
    }
  }));
}

void WriteValue(CUstream stream, CUdeviceptr address, uint32_t value, unsigned /*flags*/) {
  CheckAccess({address, sizeof value}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  Submit(*StreamForWork(stream), [=](const Context&) {
    std::atomic_ref(Words(address, 1, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)[0]).store(value);
  });
}

template <typename Element>
void SetAsync(CUdeviceptr address, Element value, size_t count, CUstream handle) {
  const auto stream = StreamForWork(handle);
  if (count == 0) return;
  Require(address % sizeof value == 0);
  const auto region =
      CheckAccess({address, count * sizeof value}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  Submit(*stream, [=](const Context&) {
    Unlocked(
        [&] { std::fill_n(reinterpret_cast<Element*>(region->Bytes(address)), count, value); });
  });
}

template <typename Element>
void Set(CUdeviceptr address, Element value, size_t count) {
  SetAsync(address, value, count, nullptr);
}

template <typename T>
T Parameter(void* const* parameters, int index) {
  return *static_cast<T*>(parameters[index]);
}

// wait_for_flag(const uint32_t* flag): runs until the flag is not 0.
Work WaitForFlag(void* const* parameters) {
  return WaitForWord(Parameter<CUdeviceptr>(parameters, 0),
                     [](uint32_t word) { return word != 0; });
}

// add_to_words(uint32_t* words, uint64_t count, uint32_t addend)
Work AddToWords(void* const* parameters) {
  return
      [address = Parameter<CUdeviceptr>(parameters, 0), count = Parameter<uint64_t>(parameters, 1),
       addend = Parameter<uint32_t>(parameters, 2)](const Context&) {
        const Words words(address, count, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        Unlocked([&] {
          for (uint64_t i = 0; i < count; ++i) words[i] += addend;
        });
      };
}

struct Kernel {
  std::string_view name;
  Work (*bind)(void* const* parameters);
};

constexpr Kernel kKernels[] = {{"wait_for_flag", WaitForFlag}, {"add_to_words", AddToWords}};

struct Function {
  const Kernel* kernel;
  std::shared_ptr<Context> context;
};

using Modules = Handles<CUmodule, Context>;
using Functions = Handles<CUfunction, Function>;

void LoadModule(CUmodule* module, const void* image) {
  Require(image != nullptr);
  Out(module) = Modules::Add(OwningContext());
}

void GetFunction(CUfunction* function, CUmodule module, const char* name) {
  for (const Kernel& kernel : kKernels) {
    if (kernel.name != &In(name)) continue;
    Out(function) =
        Functions::Add(std::make_shared<Function>(Function{&kernel, Modules::Get(module)}));
    return;
  }
  throw Failure{CUDA_ERROR_NOT_FOUND};
}

void Launch(CUfunction handle, unsigned /*grid_x*/, unsigned /*grid_y*/, unsigned /*grid_z*/,
            unsigned /*block_x*/, unsigned /*block_y*/, unsigned /*block_z*/,
            unsigned /*shared_bytes*/, CUstream stream_handle, void** parameters,
            void** /*extra*/) {
  const auto stream = StreamForWork(stream_handle);
  const auto function = Functions::Get(handle);
  Require(function->context->alive(), CUDA_ERROR_INVALID_HANDLE);
  Submit(*stream, function->kernel->bind(&In(parameters)));
}

}  // namespace

SIM_EXPORT_TWINS(cuStreamWaitValue32, _ptsz, WaitValue);
SIM_EXPORT_TWINS(cuStreamWaitValue32_v2, _ptsz, WaitValue);
SIM_EXPORT_TWINS(cuStreamWriteValue32, _ptsz, WriteValue);
SIM_EXPORT_TWINS(cuStreamWriteValue32_v2, _ptsz, WriteValue);
SIM_EXPORT_TWINS(cuMemsetD8_v2, _ptds, Set<uint8_t>);
SIM_EXPORT_TWINS(cuMemsetD32_v2, _ptds, Set<uint32_t>);
SIM_EXPORT_TWINS(cuMemsetD8Async, _ptsz, SetAsync<uint8_t>);
SIM_EXPORT_TWINS(cuMemsetD32Async, _ptsz, SetAsync<uint32_t>);
SIM_EXPORT(cuModuleLoadData, LoadModule);
SIM_EXPORT(cuModuleUnload, Modules::Remove);
SIM_EXPORT(cuModuleGetFunction, GetFunction);
SIM_EXPORT_TWINS(cuLaunchKernel, _ptsz, Launch);

}  // namespace cmt::sim

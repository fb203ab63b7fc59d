// Set-up steps on whichever libcuda.so.1 was loaded. What they make lasts as long as its context.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>
#include <thread>

#include "shim/sim/control.h"

namespace cmt::conformance {

// An export by its exact name, which cuda.h may hide or rename.
void* Export(const std::string& name);

template <typename... Arguments>
CUresult Call(const std::string& name, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(Export(name))(arguments...);
}

// Null on a real driver.
void* SimulatorFunction(const char* name);
#define SIMULATOR(function) reinterpret_cast<decltype(&(function))>(SimulatorFunction(#function))
inline bool Simulated() { return SIMULATOR(cmt_sim_calls) != nullptr; }

// Initializes the driver, retains the primary context and makes it current.
CUcontext Start(CUdevice device = 0);

// Makes a new context, which becomes current.
CUcontext NewContext(unsigned flags = 0);

unsigned long long ContextId();

CUstream NewStream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent NewEvent();

// A thread in which the caller's context is current.
std::jthread Spawn(std::function<void()> body);

// Sets the calling thread's mode, and gives the one that it had.
CUstreamCaptureMode ExchangeCaptureMode(CUstreamCaptureMode mode);

size_t CountNodes(CUgraph graph);

// Launches the graph, waits for it, and destroys it.
void LaunchOnce(CUgraph graph, CUstream stream);

// Loaded into the current context when made, since loading may wait for running kernels.
class Kernels {
 public:
  Kernels();

  CUresult WaitForFlag(CUstream stream, CUdeviceptr flag) const;
  CUresult AddToWords(CUstream stream, CUdeviceptr words, uint64_t count, uint32_t addend) const;

 private:
  CUfunction wait_for_flag_ = nullptr;
  CUfunction add_to_words_ = nullptr;
};

}  // namespace cmt::conformance

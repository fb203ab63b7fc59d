// How a call enters the simulated driver.
//
// One mutex guards all of the driver's state. An export holds it from start to end, except inside
// Wait and Unlocked, so whatever is used across those two must be held by a shared_ptr. A function
// fails by throwing Failure, which its export turns into the return code.
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <type_traits>

namespace cmt::sim {

struct Failure {
  CUresult code;
};

inline void Require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{code};
}

// An output parameter, which may not be null.
template <typename T>
T& Out(T* pointer) {
  if (pointer == nullptr) throw Failure{CUDA_ERROR_INVALID_VALUE};
  return *pointer;
}

// The same, for an input.
template <typename T>
const T& In(const T* pointer) {
  return Out(pointer);
}

// The one object of a type. It is never destroyed, since calls go on during exit.
template <typename T>
T& Global() {
  static T* const object = new T();
  return *object;
}

std::mutex& DriverMutex();

template <typename Predicate>
void Wait(std::condition_variable& changed, Predicate done) {
  std::unique_lock lock(DriverMutex(), std::adopt_lock);
  changed.wait(lock, done);
  lock.release();
}

template <typename Function>
void Unlocked(Function function) {
  DriverMutex().unlock();
  function();
  DriverMutex().lock();
}

// Whether this process was forked after cuInit.
bool Forked();

// Whether the calling thread is inside a _ptds or _ptsz export.
bool InPerThreadCall();

// One exported name.
class Entry {
 public:
  enum class Needs { kNothing, kInit };

  struct Injection {
    int skip = 0;
    int count = 0;
    CUresult error = CUDA_SUCCESS;
  };

  Entry(std::string_view name, void (*address)(), Needs needs);

  static Entry* First();
  static Entry* Find(std::string_view name);

  Entry* next() const { return next_; }
  std::string_view name() const { return name_; }
  void* address() const { return reinterpret_cast<void*>(address_); }
  bool per_thread() const { return name_.ends_with("_ptds") || name_.ends_with("_ptsz"); }
  uint64_t calls() const { return calls_.load(std::memory_order_relaxed); }

  void Inject(Injection injection);
  CUresult TakeInjectedError();

  // Counts the call, and runs `body(argument)` unless the driver's state or an injection forbids.
  CUresult Call(CUresult (*body)(void*), void* argument);

 private:
  Entry* next_;
  std::string_view name_;
  void (*address_)();
  Needs needs_;
  std::atomic<uint64_t> calls_ = 0;
  std::atomic<bool> armed_ = false;
  std::mutex injection_mutex_;
  Injection injection_;
};
static_assert(std::is_trivially_destructible_v<Entry>);

template <Entry* kEntry, auto kFunction>
struct Export;

template <Entry* kEntry, typename Result, typename... Arguments, Result (*kFunction)(Arguments...)>
struct Export<kEntry, kFunction> {
  static CUresult Call(Arguments... arguments) {
    auto body = [&] {
      if constexpr (std::is_void_v<Result>) {
        kFunction(arguments...);
        return CUDA_SUCCESS;
      } else {
        return kFunction(arguments...);
      }
    };
    return kEntry->Call([](void* self) { return (*static_cast<decltype(body)*>(self))(); }, &body);
  }
};

}  // namespace cmt::sim

// Exports `function`, which returns void or a CUresult, under `name`. The export is a jump, so that
// neither cuda.h's renaming macros nor its changing signatures have a say.
#define SIM_EXPORT(name, function) SIM_EXPORT_AS(#name, sim_##name, kInit, function)

// The same, for `name` and for its twin in which stream 0 is the calling thread's own.
#define SIM_EXPORT_TWINS(name, suffix, function)     \
  SIM_EXPORT_AS(#name, sim_##name, kInit, function); \
  SIM_EXPORT_AS(#name #suffix, sim_##name##suffix, kInit, function)

// The same, for a function that works before cuInit and runs without the mutex.
#define SIM_EXPORT_STATELESS(name, function) SIM_EXPORT_AS(#name, sim_##name, kNothing, function)

// clang-format off
#define SIM_EXPORT_AS(symbol, id, needs, function)                                               \
  extern "C" void id() asm(symbol);                                                              \
  static Entry id##_entry(symbol, id, Entry::Needs::needs);                                      \
  [[gnu::used]] static auto* const id##_target asm(#id "_target") =                              \
      &Export<&id##_entry, function>::Call;                                                      \
  asm(".pushsection .text\n.globl " symbol "\n.type " symbol ", @function\n"                     \
      symbol ":\nendbr64\njmp *" #id "_target(%rip)\n"                                           \
      ".size " symbol ", . - " symbol "\n.popsection")
// clang-format on

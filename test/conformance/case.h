// What a file of cases includes. A case runs in a process of its own, and starts before cuInit.
#pragma once

#include "libcmt/base/units.h"
#include "test/conformance/support/counters.h"
#include "test/conformance/support/driver.h"
#include "test/conformance/support/gate.h"
#include "test/conformance/support/memory.h"
#include "test/conformance/support/process.h"
#include "test/conformance/support/report.h"
#include "test/conformance/support/trial.h"

namespace cmt::conformance {

// For `variables`. Other cases run with adapting off, so that their routes are certain.
inline constexpr const char* kAdapting = "CMT_ADAPT=1";

struct Options {
  bool simulated_only = false;
  bool slow = false;           // Gets a longer watchdog, and is spared the sanitizers.
  const char* variables = "";  // Such as "A=1 B=2".
  int fatal_signal = 0;        // The signal that the process must die of.
  const char* shim_says = "";  // A word that the shim must write to standard error.
};

struct Case {
  Case(const char* name, void (*run)(), Options options);

  const char* name;
  void (*run)();
  Options options;
  const Case* next;
};

}  // namespace cmt::conformance

#define CASE(name, ...)                                  \
  void name();                                           \
  const Case k##name(#name, name, Options{__VA_ARGS__}); \
  void name()

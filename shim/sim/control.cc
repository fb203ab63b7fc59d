#include "shim/sim/control.h"

#include <cstdio>
#include <cstdlib>

#include "shim/sim/call.h"
#include "shim/sim/copy.h"
#include "shim/sim/memory.h"

using cmt::sim::Entry;

namespace {

// A misspelt name would let a test pass that injects nothing, or counts nothing.
Entry& EntryOrAbort(const char* function) {
  if (Entry* entry = Entry::Find(function)) return *entry;
  std::fprintf(stderr, "cmt simulator: %s is not exported: give the exact name, with any _v2\n",
               function);
  std::abort();
}

}  // namespace

void cmt_sim_fail(const char* function, int skip, int count, int error) {
  EntryOrAbort(function).Inject({skip, count, static_cast<CUresult>(error)});
}

uint64_t cmt_sim_calls(const char* function) { return EntryOrAbort(function).calls(); }

uint64_t cmt_sim_registered_bytes() {
  if (cmt::sim::Forked()) return 0;
  const std::lock_guard lock(cmt::sim::DriverMutex());
  return cmt::sim::RegisteredBytes();
}

void cmt_sim_corrupt(int skip) { cmt::sim::CorruptLaterTransfer(skip); }

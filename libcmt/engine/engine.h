#pragma once

#include <atomic>

#include "libcmt/base/outcome.h"
#include "libcmt/base/request.h"
#include "libcmt/engine/fast_pinning.h"
#include "libcmt/engine/host_copies.h"
#include "libcmt/engine/parts.h"
#include "libcmt/staging/host_side.h"
#include "libcmt/telemetry/telemetry.h"

namespace cmt {

class Attempt;

// Takes copies from any number of threads, stages or forwards each, and counts it. It starts no
// thread and pins nothing until a copy is staged.
class Engine : Immovable {
 public:
  Engine(const Driver& driver, Topology topology, Settings settings, Counters& counters);

  // Does what `original` would. With `table`, follows that instead of the GPU's own, to the letter.
  CUresult Copy(const Request& request, OriginalCall original, const Table* table = nullptr);

  // Stages a synchronous copy between `device` and a host side that is not the program's memory,
  // as close to `plan` as CPUs and slots allow. After a failure, the rest is up to the caller.
  Outcome Stage(HostSide& host, Direction direction, const Range& device, CUstream stream,
                const Plan& plan);

  // For calls that begin a capture on `stream`, and for calls that may destroy a context.
  CUresult BeginCapture(CUstream stream, OriginalCall original);
  CUresult TearDown(OriginalCall original);

  // For calls that allocate and free pinned memory.
  CUresult AllocatePinned(void** memory, size_t bytes, unsigned flags, OriginalCall original);
  CUresult FreePinned(void* memory, OriginalCall original);

  // For memory that the program has registered, or with 0 bytes, unregistered.
  void NoteRegistered(void* memory, size_t bytes);

  // Has the next copy start `telemetry`, and every copy go into its trace if it has one.
  void Watch(Telemetry& telemetry);

  // For the child's side of a fork.
  void NoteFork();

  // Uses `other` from now on, unless one was adopted before. It is closed until the next Watch.
  bool AdoptShortcut(Shortcut& other);

  Shortcut& shortcut() { return *parts_.shortcut; }
  const Driver& driver() const { return parts_.driver; }
  HostCopies& host_copies() { return host_copies_; }
  FastPinning& fast_pinning() { return fast_pinning_; }

  // The slots of the current context that copies or their DMA still hold.
  int SlotsInUse();

 private:
  Trace* StartTelemetry();
  void NoteStaged(const Request& request, const Attempt& attempt, TracedCopy* traced);
  void NoteForwarded(const Request& request, Reason reason, TracedCopy* traced);

  std::atomic<Telemetry*> telemetry_ = nullptr;
  Parts parts_;
  HostCopies host_copies_{parts_};
  FastPinning fast_pinning_{parts_};
};

}  // namespace cmt

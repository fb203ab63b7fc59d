#pragma once

#include "libcmt/driver/queries.h"
#include "libcmt/engine/gpus.h"
#include "libcmt/policy/facts.h"

namespace cmt {

// Gathers the facts about one copy. Each step returns false at the first that forbids staging.
class Survey {
 public:
  Survey(const Driver& driver, const Request& request) : driver_(driver), request_(request) {}

  // Which end is which. This is all that a pinned copy pays for.
  bool LookAtHost();

  // Instead, for a host side that is not the program's memory, or that is to be looked at later.
  void Assume(Direction direction);

  // The rest, in this order. It holds only for as long as the caller keeps its pass through the
  // gate.
  bool LookAtContext(CUcontext current, Gpus& gpus);
  bool LookAtDevice();

  Facts facts;
  Context context;
  Gpu* gpu = nullptr;

 private:
  bool Is(MemoryKind wanted, MemoryKind found);
  bool IsPageable(const Endpoint& endpoint);

  const Driver& driver_;
  const Request& request_;
};

}  // namespace cmt

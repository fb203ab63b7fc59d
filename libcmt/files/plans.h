#pragma once

#include "libcmt/base/plan.h"
#include "libcmt/files/descriptors.h"
#include "libcmt/kernels/loops.h"

namespace cmt {

// How to stage `bytes` of a file. The kernel does the copying, so the plan's loop says only whether
// slots are demoted afterwards.
Plan PlanForFile(Direction direction, Caching caching, size_t bytes,
                 bool can_demote = CpuSupports(Loop::kAvx512Demoting));

}  // namespace cmt

#pragma once

#include <string>
#include <vector>

#include "libcmt/base/settings.h"
#include "libcmt/telemetry/counters.h"

namespace cmt {

// Such as "staged 3 GiB in 24 copies, saving an estimated 1 s; forwarded 2 MiB (reason: small)".
std::string DescribeCounters(const Counters& counters);

// What `cmt run` says when its program has ended. `processes` is how many called the shim.
std::vector<std::string> ClosingLines(const Counters& counters, uint64_t processes,
                                      const Environment& environment);

}  // namespace cmt

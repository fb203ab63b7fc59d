#pragma once

#include <string>

#include "libcmt/telemetry/counters.h"

namespace cmt {

// Warns if it cannot.
void WriteStats(const Counters& counters, const std::string& path);

}  // namespace cmt

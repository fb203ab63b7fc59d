#include "libcmt/telemetry/stats_file.h"

#include <fcntl.h>

#include <cerrno>
#include <cstring>

#include "libcmt/base/log.h"
#include "libcmt/telemetry/output_file.h"

namespace cmt {

void WriteStats(const Counters& counters, const std::string& path) {
  std::string json = ToJson(counters);
  const iovec whole = {json.data(), json.size()};
  const OutputFile file(path, O_CREAT | O_TRUNC | O_WRONLY);
  if (!file.ok() || !file.Write({&whole, 1})) {
    Log(LogLevel::kWarn, "cannot write CMT_STATS to {}: {}", path, std::strerror(errno));
  }
}

}  // namespace cmt

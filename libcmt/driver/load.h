#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libcmt/host/system.h"

namespace cmt {

inline constexpr const char* kDriverName = "libcuda.so.1";

struct DriverCandidate {
  std::string path;
  std::string_view source;  // Such as "LD_LIBRARY_PATH".
  std::string refusal;      // Why it was passed over, such as "is cmt itself".
};

// Where the loader would have looked without us, in its order.
std::vector<DriverCandidate> DriverCandidates(const System& system, std::string_view library_path);

struct LoadedDriver {
  void* library = nullptr;  // From dlopen. Null if there is no driver.
  DriverCandidate chosen;
  std::vector<DriverCandidate> refused;  // Files that exist, and were passed over.
  std::string problem;                   // One line for the user, if there is no driver.
};

// Opens `named` (the value of CMT_DRIVER), or if that is empty, the first true driver among the
// candidates.
LoadedDriver LoadDriver(const System& system, const std::string& named,
                        std::string_view library_path);

}  // namespace cmt

#include "libcmt/telemetry/path_pattern.h"

#include <unistd.h>

#include <array>
#include <climits>

namespace cmt {

PathPattern::PathPattern(std::string_view pattern) : pattern_(pattern) {
  std::array<char, PATH_MAX> folder;
  if (!empty() && pattern[0] != '/' && getcwd(folder.data(), folder.size()) != nullptr) {
    folder_ = std::string(folder.data()) + "/";
  }
}

bool PathPattern::IsPerProcess() const { return pattern_.find("%p") != std::string::npos; }

std::string PathPattern::ForThisProcess() const {
  std::string path = pattern_;
  for (size_t at; (at = path.find("%p")) != std::string::npos;) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  return folder_ + path;
}

}  // namespace cmt

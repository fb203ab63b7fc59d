#pragma once

#include <string>
#include <string_view>

namespace cmt {

// A path from the user in which %p stands for the process id. A relative one keeps its meaning
// when the program changes folder.
class PathPattern {
 public:
  explicit PathPattern(std::string_view pattern);

  bool empty() const { return pattern_.empty(); }
  bool IsPerProcess() const;
  std::string ForThisProcess() const;

 private:
  std::string folder_;
  std::string pattern_;
};

}  // namespace cmt

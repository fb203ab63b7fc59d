// The shim's counters, which tell whether a copy was staged or forwarded, and why.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cmt::conformance {

bool HasShim();

// 0 without the shim.
int64_t Counter(const std::string& name);

// Does nothing without the shim.
void ExpectCounter(const std::string& name, int64_t low, int64_t high);

// Tells which routes copies took since it was made. A route is "staged" or a reason's name.
class Tally {
 public:
  Tally();

  // With the shim, fails unless some copy was counted and each took one of `routes`, which are
  // joined by '|'. The route "none" allows that no copy was counted, and "any" allows everything.
  void ExpectRoutes(const std::string& label, const std::string& routes) const;

 private:
  std::vector<int64_t> before_;
};

}  // namespace cmt::conformance

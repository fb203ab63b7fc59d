#pragma once

// What the commands that run a program under the shim have in common.

#include <map>
#include <string>
#include <vector>

#include "tuner/commands/command.h"

namespace cmt {

struct Variable {
  std::string name;
  std::string value;
  bool prepend = false;  // To a list with colons, which keeps what it had.
};

// Each flag only sets variables, so an image can do the same without the launcher.
class Launch {
 public:
  // The flags that set variables.
  void DeclareVariables(Flags& flags);

  // Those, and the ones for running a program.
  void Declare(Flags& flags);

  absl::StatusOr<std::vector<Variable>> Variables() const;

  // Runs the program with them, and ends as it does. Returns only if it could not get that far.
  // This process must have one thread. `last_line` follows the usual closing lines.
  absl::Status Run(const std::vector<std::string>& program,
                   const std::string& last_line = "") const;

  const std::string& profile() const { return profile_; }
  bool simulate() const { return simulate_; }

 private:
  // Sets the variables in this process.
  absl::Status Apply() const;

  std::string profile_;
  std::string counters_;
  std::map<std::string, bool> switches_;  // By their variables.
  bool preload_ = false;
  bool host_copies_ = false;
  bool simulate_ = false;
  bool quiet_ = false;
};

}  // namespace cmt

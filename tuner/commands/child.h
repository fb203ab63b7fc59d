#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libcmt/base/clock.h"
#include "tuner/store/status.h"

namespace cmt {

// Becomes the program, or else exits as a shell would: 127 if it is not found, and otherwise 126.
[[noreturn]] void Exec(const std::vector<std::string>& program);

struct ChildsEnd {
  int status = 0;  // From waitpid.
  bool started = false;
};

// Runs the program as a child, and stands in for it: passes signals on, stops when it is suspended,
// and as process 1, reaps orphans. This process must have one thread. Signals stay blocked after.
absl::StatusOr<ChildsEnd> RunChild(const std::vector<std::string>& program);

// Exits with the child's code, or dies of its signal.
[[noreturn]] void EndLike(const ChildsEnd& end);

// Does `work` in a child process. Whatever becomes of that, a crash or a hang included, this
// process goes on within `limit`, and has not touched the driver. A failure is reported on standard
// error, after `excuse`.
void AttemptInChild(Duration limit, std::string_view excuse,
                    const std::function<absl::Status()>& work);

}  // namespace cmt

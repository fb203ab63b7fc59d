#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "libcmt/host/folder.h"
#include "libcmt/host/system.h"
#include "libcmt/telemetry/output_file.h"
#include "libcmt/telemetry/trace_file.h"
#include "tuner/commands/launch.h"
#include "tuner/store/files.h"

namespace cmt {
namespace {

// An old trace is unlinked, not emptied: a process that still has it mapped would get SIGBUS.
absl::StatusOr<std::string> StartTrace(const std::string& path) {
  if (struct stat old = {}; stat(path.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode) ||
        (old.st_size > 0 && !StartsLikeTrace(ReadStart(path, kPage).value_or("")))) {
      return absl::InvalidArgumentError(
          fmt::format("{} exists, and is not a trace: name another file with --output", path));
    }
    unlink(path.c_str());
  }
  std::string empty = EmptyTrace();
  const iovec whole = {empty.data(), empty.size()};
  const OutputFile file(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file.ok() || !file.Write({&whole, 1})) return CannotWrite(path, errno);
  return RealPath(path);
}

class TraceProgram final : public Command {
 public:
  About Describe() const override {
    return {"trace", "Run a program with the shim, and record its copies",
            "cmt trace -- python train.py && cmt report cmt.trace"};
  }

  void Declare(Flags& flags) override {
    flags.Text("--output,-o", "FILE", output_, "Where the trace goes (default: cmt.trace)");
    flags.Switch("--detail", detail_, "Record each worker's pieces and each DMA too");
    launch_.Declare(flags);
    flags.Program(program_);
  }

  absl::Status Run() override {
    if (program_.empty()) return absl::InvalidArgumentError("name a program: cmt trace -- APP");
    if (output_.find("%p") != std::string::npos) {
      return absl::InvalidArgumentError(
          "--output names one file for all processes: for a file each, set CMT_TRACE to a path "
          "with %p and use cmt run");
    }
    CMT_RETURN_IF_ERROR(launch_.Variables().status());  // Before an old trace is lost.
    CMT_ASSIGN_OR_RETURN(const std::string path, StartTrace(output_));
    setenv("CMT_TRACE", path.c_str(), 1);
    if (detail_) setenv("CMT_TRACE_DETAIL", "1", 1);
    return launch_.Run(program_, fmt::format("to see the trace: cmt report {}", output_));
  }

 private:
  Launch launch_;
  std::string output_ = "cmt.trace";
  bool detail_ = false;
  std::vector<std::string> program_;
};

}  // namespace

std::unique_ptr<Command> TraceCommand() { return std::make_unique<TraceProgram>(); }

}  // namespace cmt


#include <algorithm>
#include <limits>

#include "tuner/commands/command.h"
#include "tuner/doctor/checkup.h"
#include "tuner/doctor/findings.h"
#include "tuner/report/terminal.h"
#include "tuner/store/json.h"

namespace cmt {
namespace {

class Doctor final : public Command {
 public:
  About Describe() const override {
    return {"doctor", "Find what stands between this machine and fast copies",
            "cmt doctor -- python"};
  }

  void Declare(Flags& flags) override {
    flags.Device(options_.device, "The GPU to test (default: 0)");
    flags.Integer("--pid", options_.pid, 1, std::numeric_limits<int>::max(),
                  "Tell whether this running process has the shim");
    flags.Json(json_, "Print JSON instead of text");
    flags.Simulate(options_.simulate);
    flags.Program(program_);
  }

  absl::Status Run() override {
    if (!program_.empty()) options_.program = program_.front();
    CMT_ASSIGN_OR_RETURN(const Install install, FindInstall());
    CMT_ASSIGN_OR_RETURN(const doctor::Checkup checkup, doctor::Examine(install, options_));
    const v1::Diagnosis& diagnosis = checkup.diagnosis;
    Print(json_ ? ToJson(diagnosis) : doctor::ToText(diagnosis));
    if (!checkup.has_gpu) return absl::UnavailableError("there is no usable GPU");
    const auto problem =
        std::ranges::find(diagnosis.findings(), "problem", &v1::Diagnosis::Finding::status);
    if (problem == diagnosis.findings().end()) return absl::OkStatus();
    return absl::FailedPreconditionError("there is a problem with the " + problem->topic());
  }

 private:
  doctor::Options options_;
  std::vector<std::string> program_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> DoctorCommand() { return std::make_unique<Doctor>(); }

}  // namespace cmt

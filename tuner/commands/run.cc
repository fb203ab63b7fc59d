#include "tuner/commands/launch.h"

namespace cmt {
namespace {

class RunProgram final : public Command {
 public:
  About Describe() const override {
    return {"run", "Run a program with the shim", "cmt run -- python train.py"};
  }

  void Declare(Flags& flags) override {
    launch_.Declare(flags);
    flags.Program(program_);
  }

  absl::Status Run() override {
    if (program_.empty()) return absl::InvalidArgumentError("name a program: cmt run -- APP");
    return launch_.Run(program_);
  }

 private:
  Launch launch_;
  std::vector<std::string> program_;
};

}  // namespace

std::unique_ptr<Command> RunCommand() { return std::make_unique<RunProgram>(); }

}  // namespace cmt

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "tuner/commands/launch.h"
#include "tuner/report/terminal.h"

namespace cmt {
namespace {

class Env final : public Command {
 public:
  About Describe() const override {
    return {"env", "Print the shell lines that turn the shim on", "eval \"$(cmt env)\""};
  }

  void Declare(Flags& flags) override { launch_.DeclareVariables(flags); }

  absl::Status Run() override {
    CMT_ASSIGN_OR_RETURN(const std::vector<Variable> variables, launch_.Variables());
    for (const auto& [name, value, prepend] : variables) {
      // An empty entry in the list would stand for the current folder.
      const std::string rest = prepend ? fmt::format("\"${{{0}:+:${0}}}\"", name) : "";
      Print(fmt::format("export {}='{}'{}\n", name, absl::StrReplaceAll(value, {{"'", "'\\''"}}),
                        rest));
    }
    if (launch_.simulate()) Print("# SIMULATED driver: no GPU is used\n");
    return absl::OkStatus();
  }

 private:
  Launch launch_;
};

}  // namespace

std::unique_ptr<Command> EnvCommand() { return std::make_unique<Env>(); }

}  // namespace cmt

#include "tuner/commands/launch.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "libcmt/base/settings.h"
#include "libcmt/host/folder.h"
#include "tuner/commands/child.h"
#include "tuner/report/closing_lines.h"
#include "tuner/report/terminal.h"
#include "tuner/store/counters_folder.h"
#include "tuner/store/install.h"

namespace cmt {
namespace {

// A flag that sets a variable to 1.
struct Switch {
  const char* flag;
  const char* variable;
  const char* help;
};

constexpr auto kSwitches = std::to_array<Switch>({
    {"--disable", "CMT_DISABLE", "Forward every copy to the driver, for a baseline"},
    {"--fast-pinning", "CMT_FAST_PINNING", "Serve large cuMemHostAlloc calls from huge pages"},
});

absl::StatusOr<std::string> Resolve(const char* flag, const std::string& path) {
  std::string real = RealPath(path);
  if (!real.empty()) return real;
  return absl::NotFoundError(fmt::format("{} {}: {}", flag, path, std::strerror(errno)));
}

CountersSum SumOf(const std::string& folder) {
  return CountersSum(ReadCountersFolder(folder).value_or(std::vector<ProcessCounters>()));
}

absl::StatusOr<ChildsEnd> RunAndCount(const std::vector<std::string>& program) {
  std::string folder(ProcessEnvironment("CMT_COUNTERS"));
  std::optional<RunFolder> ours;
  if (folder.empty()) {
    folder = ours.emplace().path();
    if (!folder.empty()) setenv("CMT_COUNTERS", folder.c_str(), 1);
  }
  const CountersSum before = SumOf(folder);
  CMT_ASSIGN_OR_RETURN(const ChildsEnd end, RunChild(program));
  if (!end.started) return end;

  if (folder.empty() || access((folder + "/.").c_str(), W_OK) != 0) {
    Say("nothing was counted: name a folder that can be written to with --counters");
    return end;
  }
  CountersSum sum = SumOf(folder);
  if (sum.processes >= before.processes) {  // Unless somebody has emptied the folder.
    sum.counters.Subtract(before.counters);
    sum.processes -= before.processes;
  }
  for (const std::string& line : ClosingLines(sum.counters, sum.processes, ProcessEnvironment)) {
    Say(line);
  }
  return end;
}

}  // namespace

void Launch::DeclareVariables(Flags& flags) {
  flags.Text("--profile", "PATH", profile_, "Use this profile, or the best in this folder");
  flags.Switch("--preload", preload_,
               "Preload the shim, for programs that find the driver by RPATH");
  flags.Switch("--host-copies", host_copies_,
               "Split large memcpy calls on pinned memory (JAX, CuPy, safetensors)");
  for (const auto& [flag, variable, help] : kSwitches) {
    flags.Switch(flag, switches_[variable], help);
  }
  flags.Text("--counters", "FOLDER", counters_, "Keep live counters here, for cmt counters");
  flags.Simulate(simulate_);
}

void Launch::Declare(Flags& flags) {
  DeclareVariables(flags);
  flags.Switch("--quiet", quiet_, "Become the program, instead of waiting to sum up its copies");
}

absl::StatusOr<std::vector<Variable>> Launch::Variables() const {
  CMT_ASSIGN_OR_RETURN(const Install install, FindInstall());
  if (install.prefix.find_first_of(":;") != std::string::npos) {
    return absl::InvalidArgumentError(fmt::format(
        "the loader cannot search {}: move cmt to a path without ':' or ';'", install.prefix));
  }
  std::vector<Variable> variables = {{"LD_LIBRARY_PATH", install.ShimFolder(), true}};
  // LD_PRELOAD cannot hold a space, but a bare name is looked for on LD_LIBRARY_PATH. That beats a
  // library's DT_RPATH, though not the program's own.
  const bool spaced = install.prefix.find(' ') != std::string::npos;
  std::string preloads;
  for (const auto& [on, name] :
       {std::pair(preload_, "libcuda.so.1"), std::pair(host_copies_, "libcmt-preload.so")}) {
    if (on) preloads += fmt::format(":{}{}", spaced ? "" : install.ShimFolder() + "/", name);
  }
  if (!preloads.empty()) variables.push_back({"LD_PRELOAD", preloads.substr(1), true});
  if (simulate_) variables.push_back({"CMT_DRIVER", install.SimulatedDriver()});
  for (const auto& [variable, on] : switches_) {
    if (on) variables.push_back({variable, "1"});
  }
  if (!profile_.empty()) {
    CMT_ASSIGN_OR_RETURN(const std::string path, Resolve("--profile", profile_));
    variables.push_back({"CMT_PROFILE", path});
  }
  if (!counters_.empty()) {
    mkdir(counters_.c_str(), 0777);
    CMT_ASSIGN_OR_RETURN(const std::string path, Resolve("--counters", counters_ + "/"));
    variables.push_back({"CMT_COUNTERS", path});
  }
  return variables;
}

absl::Status Launch::Apply() const {
  CMT_ASSIGN_OR_RETURN(const std::vector<Variable> variables, Variables());
  for (const auto& [name, value, prepend] : variables) {
    const std::string_view old = prepend ? ProcessEnvironment(name.c_str()) : "";
    if (prepend && (old == value || old.starts_with(value + ':'))) continue;
    setenv(name.c_str(), (old.empty() ? value : fmt::format("{}:{}", value, old)).c_str(), 1);
  }
  if (simulate_) Say("SIMULATED driver: no GPU is used");
  return absl::OkStatus();
}

absl::Status Launch::Run(const std::vector<std::string>& program,
                         const std::string& last_line) const {
  CMT_RETURN_IF_ERROR(Apply());
  if (quiet_) Exec(program);
  CMT_ASSIGN_OR_RETURN(const ChildsEnd end, RunAndCount(program));
  if (end.started && !last_line.empty()) Say(last_line);
  EndLike(end);
}

}  // namespace cmt

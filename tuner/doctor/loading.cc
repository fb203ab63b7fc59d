#include "tuner/doctor/loading.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "libcmt/base/text.h"
#include "libcmt/host/folder.h"
#include "tuner/doctor/elf.h"
#include "tuner/store/wording.h"

namespace cmt::doctor {
namespace {

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Every shim has its libcmt beside it.
bool IsShim(const std::string& path) {
  const std::string real = RealPath(path);
  return !real.empty() && access((FolderOf(real) + "/libcmt.so.1").c_str(), F_OK) == 0;
}

std::string FirstOnSearchPath(const System& system) {
  for (const DriverCandidate& one :
       DriverCandidates(system, system.environment("LD_LIBRARY_PATH"))) {
    if (access(one.path.c_str(), F_OK) == 0) return one.path;
  }
  return "";
}

bool IsShimPreloaded(const System& system) {
  const std::string entries =
      absl::StrReplaceAll(std::string(system.environment("LD_PRELOAD")), {{" ", ":"}});
  return std::ranges::any_of(Split(entries, ':'), [&](std::string_view entry) {
    return entry.starts_with('/') && entry.ends_with(kDriverName) && IsShim(std::string(entry));
  });
}

// As a shell finds it. Empty if it would not.
std::string FindProgram(const System& system, const std::string& name) {
  const auto runnable = [](const std::string& path) {
    struct stat status = {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runnable(name) ? RealPath(name) : "";
  for (const std::string_view folder : Split(system.environment("PATH"), ':')) {
    const std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (runnable(path)) return RealPath(path);
  }
  return "";
}

// The program itself, unless it is a script.
std::string InterpreterOf(const System& system, const std::string& path) {
  const std::string start = ReadStart(path, 256).value_or("");
  if (!start.starts_with("#!")) return path;
  const bool by_env = start.substr(0, start.find('\n')).find("/env ") != std::string::npos;
  for (const std::string_view word : Split(Split(start, '\n').front().substr(2), ' ')) {
    const bool for_env =
        word.ends_with("/env") || word.starts_with('-') || word.find('=') != word.npos;
    if (!word.empty() && !(by_env && for_env)) return FindProgram(system, std::string(Trim(word)));
  }
  return "";
}

bool GainsPrivileges(const std::string& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

std::string DriverOnRpath(const std::string& program, const Elf& elf) {
  const std::string origin = FolderOf(program);
  const std::string folders =
      absl::StrReplaceAll(elf.rpath, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}});
  for (const std::string_view folder : Split(folders, ':')) {
    std::string path = RealPath(fmt::format("{}/{}", folder, kDriverName));
    if (!path.empty()) return path;
  }
  return "";
}

}  // namespace

void CheckDriver(const LoadedDriver& driver, const Topic& topic) {
  std::string passed_over;
  for (const DriverCandidate& one : driver.refused) {
    passed_over += fmt::format(" {} {}.", one.path, one.refusal);
  }
  if (driver.library != nullptr) {
    return topic.Ok(fmt::format("{}, found through {}.{}", RealPath(driver.chosen.path),
                                driver.chosen.source, passed_over));
  }
  const bool named = !driver.refused.empty() && driver.refused.front().source == "CMT_DRIVER";
  topic.Problem("There is no NVIDIA driver to use." + passed_over,
                named
                    ? "Set CMT_DRIVER to NVIDIA's libcuda.so.1, or unset it."
                    : "Install one, start the container with --gpus all, or name its libcuda.so.1 "
                      "in CMT_DRIVER. To try cmt without a GPU, add --simulate.");
}

void CheckEnvironment(const System& system, const Topic& topic) {
  const std::string first = FirstOnSearchPath(system);
  if (IsShimPreloaded(system)) {
    topic.Ok("Programs started from here get the shim, through LD_PRELOAD.");
  } else if (IsShim(first)) {
    topic.Ok(fmt::format("Programs started from here get the shim, {}.", first));
  } else {
    topic.Note("Programs started from here do not get the shim.",
               "Start them with cmt run -- APP, or first run: eval \"$(cmt env)\"");
  }
  const Settings settings = ReadSettings(system.environment);
  for (const std::string& complaint : settings.complaints) {
    topic.Warning(fmt::format("The shim is {}.", complaint), "Correct the variable, or unset it.");
  }
  if (settings.disable) topic.Warning("CMT_DISABLE is set, so nothing is staged.", "Unset it.");
}

void CheckProgram(const System& system, const std::string& name, const Topic& topic) {
  const std::string found = FindProgram(system, name);
  const std::string path = InterpreterOf(system, found);
  if (path.empty()) {
    return topic.Problem(fmt::format("{}{} is not a program that can be run from here.",
                                     found.empty() ? "" : "The interpreter of ", name),
                         "Check the name, its permissions and PATH.");
  }
  constexpr const char* kAskProcess = "While it runs, cmt doctor --pid N tells for certain.";
  const std::optional<Elf> elf = ReadElf(path);
  const std::string own_driver = elf ? DriverOnRpath(path, *elf) : "";
  if (GainsPrivileges(path)) {
    topic.Problem(fmt::format("{} gains privileges, so the loader ignores cmt's variables.", path),
                  "Run a copy without set-user-ID bits or capabilities.");
  } else if (path != found && path.ends_with("sh")) {
    topic.Unknown(fmt::format("{} is a shell script, and may run anything.", found), kAskProcess);
  } else if (!elf || !elf->dynamic) {
    topic.Unknown(fmt::format("{} is not a dynamically linked 64-bit program.", path), kAskProcess);
  } else if (!own_driver.empty() && !IsShim(own_driver) && !IsShimPreloaded(system)) {
    topic.Problem(fmt::format("{} bypasses the shim: its DT_RPATH leads to {}.", path, own_driver),
                  "Start it with cmt run --preload, from an install path without spaces.");
  } else {
    topic.Ok(
        fmt::format("{} gets the shim under cmt run, unless a library of its own brings "
                    "another path to the driver. {}",
                    path, kAskProcess));
  }
}

void CheckProcess(const System& system, int pid, const Topic& topic) {
  const std::string maps = system.Read(fmt::format("/proc/{}/maps", pid));
  const auto has = [&](const char* name) { return maps.find(name) != std::string::npos; };
  if (maps.empty()) {
    topic.Unknown(fmt::format("Process {} is gone, or cannot be looked into.", pid),
                  "Check the number, and ask as its user.");
  } else if (has("/libcmt.so")) {
    topic.Ok(fmt::format("Process {} has the shim. cmt counters shows what it has staged.", pid));
  } else if (has("/libcuda.so")) {
    topic.Problem(fmt::format("Process {} has the driver, and not the shim.", pid),
                  "Start it with cmt run, and if you did, add --preload.");
  } else {
    topic.Unknown(fmt::format("Process {} has loaded neither the driver nor the shim.", pid),
                  "Ask again once it uses the GPU, or ask about the child process that does.");
  }
}

void CheckExports(const Install& install, const std::string& driver, const Topic& topic) {
  const std::optional<Elf> theirs = ReadElf(driver);
  const std::optional<Elf> ours = ReadElf(install.Shim());
  if (!theirs || !ours) {
    return topic.Unknown("The driver's or the shim's symbols cannot be read.",
                         "Compare the two with nm -D.");
  }
  std::vector<std::string> lacking;
  size_t count = 0;
  for (const std::string& name : theirs->exports) {
    if (!name.starts_with("cu")) continue;
    ++count;
    if (!ours->exports.contains(name)) lacking.push_back(name);
  }
  if (lacking.empty()) {
    return topic.Ok(fmt::format("The shim has all {} of the driver's functions.", count));
  }
  topic.Warning(
      fmt::format("The shim lacks {} of the driver's: {}.",
                  Counted(lacking.size(), "function", "functions"), absl::StrJoin(lacking, ", ")),
      "Only a program that links to one by name fails: the CUDA runtime still finds them. Use a "
      "later cmt, or build one after running scripts/extend-exports on this driver.");
}

}  // namespace cmt::doctor

#include <fmt/core.h>
#include <unistd.h>

#include "tuner/commands/command.h"
#include "tuner/measure/machine.h"
#include "tuner/report/profile_table.h"
#include "tuner/report/terminal.h"
#include "tuner/store/files.h"
#include "tuner/store/json.h"
#include "tuner/store/profile_file.h"
#include "tuner/store/profile_words.h"

namespace cmt {
namespace {

// For each GPU, the path of its profile, which is empty if it has none.
absl::StatusOr<std::vector<std::string>> PathsInForce(bool simulate) {
  CMT_ASSIGN_OR_RETURN(const Install install, FindInstall());
  CMT_ASSIGN_OR_RETURN(const Libraries libraries, OpenLibraries(install, simulate));
  CMT_ASSIGN_OR_RETURN(const int count, CountGpus(libraries.driver));
  std::vector<std::string> paths(count);
  for (int device = 0; device < count; ++device) {
    paths[device] = ProfileInForce(install, DescribeMachine(libraries, device)).file.path;
  }
  return paths;
}

// A profile that the user names, or else the one in force.
class Subject {
 public:
  void Declare(Flags& flags) {
    flags.Text("PROFILE", "", path_, "A file, or - for standard input (default: the one in force)");
    flags.Device(device_, "Whose profile is in force (default: 0)");
    flags.Simulate(simulate_);
  }

  absl::StatusOr<v1::Profile> Read() const {
    if (!path_.empty()) return ReadProfile(path_);
    CMT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, PathsInForce(simulate_));
    if (device_ >= std::ssize(paths) || paths[device_].empty()) {
      return absl::NotFoundError(fmt::format(
          "no profile is in force for GPU {}: name a file, or make one with cmt tune", device_));
    }
    return ReadProfile(paths[device_]);
  }

 private:
  std::string path_;
  int device_ = 0;
  bool simulate_ = false;
};

class List final : public Command {
 public:
  About Describe() const override {
    return {"profile list", "List the profiles that the shim can find", "cmt profile list",
            "Read, edit and share profiles"};
  }

  void Declare(Flags& flags) override {
    flags.Json(json_);
    flags.Simulate(simulate_);
  }

  absl::Status Run() override {
    CMT_ASSIGN_OR_RETURN(const Install install, FindInstall());
    // Without a GPU there is still a list.
    const auto in_force = PathsInForce(simulate_).value_or(std::vector<std::string>());
    v1::ProfileList list;
    list.set_kind("profile_list");
    for (const auto& [file, profile] : KnownProfiles(install)) {
      v1::ProfileList::Entry& entry = *list.add_profiles();
      entry.set_path(file.path);
      entry.set_source(std::string(Name(file.source)));
      entry.set_problem(std::string(profile.status().message()));
      if (profile.ok()) *entry.mutable_profile() = *profile;
      for (size_t device = 0; device < in_force.size(); ++device) {
        if (in_force[device] == file.path) entry.add_in_force_for(device);
      }
    }
    Print(json_ ? ToJson(list) : ProfileListTable(list));
    return absl::OkStatus();
  }

 private:
  bool json_ = false;
  bool simulate_ = false;
};

class Show final : public Command {
 public:
  About Describe() const override {
    return {"profile show", "Show a profile's machine, speeds and rules",
            "cmt profile show h200.pb"};
  }

  void Declare(Flags& flags) override {
    subject_.Declare(flags);
    flags.Json(json_);
  }

  absl::Status Run() override {
    CMT_ASSIGN_OR_RETURN(const v1::Profile profile, subject_.Read());
    Print(json_ ? ToJson(profile) : ProfileTable(profile));
    return absl::OkStatus();
  }

 private:
  Subject subject_;
  bool json_ = false;
};

class Compare final : public Command {
 public:
  About Describe() const override {
    return {"profile diff", "Show what differs between two profiles",
            "cmt profile diff old.pb new.pb"};
  }

  void Declare(Flags& flags) override {
    flags.Text("BEFORE", "", before_, "A profile, or - for standard input");
    flags.Text("AFTER", "", after_, "Another");
    flags.Json(json_);
  }

  absl::Status Run() override {
    if (after_.empty())
      return absl::InvalidArgumentError("name two: cmt profile diff BEFORE AFTER");
    CMT_ASSIGN_OR_RETURN(const v1::Profile before, ReadProfile(before_));
    CMT_ASSIGN_OR_RETURN(const v1::Profile after, ReadProfile(after_));
    const v1::ProfileDiff diff = Diff(before, after);
    if (!json_ && (before.machine().simulated() || after.machine().simulated())) {
      Print("SIMULATED driver: those figures say nothing about a GPU\n");
    }
    Print(json_ ? ToJson(diff) : DiffTable(diff));
    return absl::OkStatus();
  }

 private:
  std::string before_;
  std::string after_;
  bool json_ = false;
};

class Export final : public Command {
 public:
  About Describe() const override {
    return {"profile export", "Write a profile as text, JSON or binary, to edit or to share",
            "cmt profile export --output mine.txtpb"};
  }

  void Declare(Flags& flags) override {
    subject_.Declare(flags);
    flags.Choice("--format", format_, {"text", "json", "binary"},
                 "(default: by the ending of --output, or else text)");
    flags.Text("--output", "FILE", output_, "(default: standard output)");
  }

  absl::Status Run() override {
    CMT_ASSIGN_OR_RETURN(const v1::Profile profile, subject_.Read());
    const std::string contents = SerializeProfile(profile, Form());
    if (output_ != "-") return WriteAtomically(output_, contents);
    if (Form() == ProfileForm::kBinary && isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError("the binary form is not for a terminal: use --output");
    }
    Print(contents);
    return absl::OkStatus();
  }

 private:
  ProfileForm Form() const {
    if (format_.empty()) return output_ == "-" ? ProfileForm::kText : FormOfName(output_);
    if (format_ == "json") return ProfileForm::kJson;
    return format_ == "text" ? ProfileForm::kText : ProfileForm::kBinary;
  }

  Subject subject_;
  std::string format_;
  std::string output_ = "-";
};

class Import final : public Command {
 public:
  About Describe() const override {
    return {"profile import", "Make a profile in any form your own",
            "cmt profile import mine.txtpb"};
  }

  void Declare(Flags& flags) override {
    flags.Text("PROFILE", "", path_, "A file, or - for standard input (the default)");
    flags.Text("--output", "PATH", output_, "A file or a folder (default: your cache)");
  }

  absl::Status Run() override {
    if (path_.empty() && isatty(STDIN_FILENO) != 0) {
      return absl::InvalidArgumentError("name a file: cmt profile import PROFILE");
    }
    CMT_ASSIGN_OR_RETURN(const v1::Profile profile, ReadProfile(path_.empty() ? "-" : path_));
    CMT_ASSIGN_OR_RETURN(const std::string path, ProfilePath(output_, profile.machine()));
    CMT_RETURN_IF_ERROR(WriteProfile(path, profile));
    Print(fmt::format("Saved as {}, for {}\n", path, HardwareWords(profile.machine())));
    return absl::OkStatus();
  }

 private:
  std::string path_;
  std::string output_;
};

}  // namespace

std::vector<std::unique_ptr<Command>> ProfileCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(std::make_unique<List>());
  commands.push_back(std::make_unique<Show>());
  commands.push_back(std::make_unique<Compare>());
  commands.push_back(std::make_unique<Export>());
  commands.push_back(std::make_unique<Import>());
  return commands;
}

}  // namespace cmt

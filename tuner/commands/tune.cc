#include "tuner/search/tune.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "libcmt/base/text.h"
#include "libcmt/host/folder.h"
#include "tuner/commands/child.h"
#include "tuner/commands/launch.h"
#include "tuner/measure/machine.h"
#include "tuner/measure/rig.h"
#include "tuner/report/profile_table.h"
#include "tuner/report/terminal.h"
#include "tuner/search/mix.h"
#include "tuner/search/record.h"
#include "tuner/store/files.h"
#include "tuner/store/json.h"
#include "tuner/store/profile_file.h"
#include "tuner/store/profile_words.h"
#include "tuner/store/sizes.h"
#include "tuner/store/tuning_lock.h"

namespace cmt {
namespace {

// GPUs that one profile serves.
struct Kind {
  v1::Machine machine;
  std::vector<int> devices;
};

absl::StatusOr<std::vector<Kind>> KindsOfGpu(const Libraries& libraries, std::optional<int> only) {
  CMT_ASSIGN_OR_RETURN(const int count, CountGpus(libraries.driver));
  if (only >= count) return EnterGpu(libraries.driver, *only).status();  // Says what there is.
  std::vector<Kind> kinds;
  for (int device = only.value_or(0); device <= only.value_or(count - 1); ++device) {
    const v1::Machine machine = DescribeMachine(libraries, device);
    auto kind = std::ranges::find(kinds, ProfileName(machine),
                                  [](const Kind& known) { return ProfileName(known.machine); });
    if (kind == kinds.end()) kind = kinds.insert(kind, {machine});
    kind->devices.push_back(device);
  }
  return kinds;
}

class Tune final : public Command {
 public:
  About Describe() const override {
    return {"tune", "Find the best settings for this machine, and then run a program if given",
            "cmt tune -- python train.py"};
  }

  void Declare(Flags& flags) override {
    flags.Choice("--search", search_, {"instant", "quick", "full"},
                 "About 2 s, 12 s (the default) or 40 s");
    flags.Text("--output", "PATH", output_, "A file or a folder (default: your cache)");
    flags.Text("--device", "N|each|all", device_,
               "One GPU, each kind in turn (the default), or all at once");
    flags.Choice("--direction", direction_, {"upload", "download", "both"}, "(default: both)");
    flags.Text("--trace", "FILE", trace_, "Tune for the copies in this trace from cmt trace");
    flags.Integer("--threads", threads_, 1, 1 << 20, "At most this many; sets CMT_THREADS");
    flags.Text("--pinned", "SIZE", pinned_, "At most this much; sets CMT_PINNED_MIB");
    flags.Integer("--wait", wait_, 1, 86400, "With APP, the most seconds before it starts");
    flags.Json(json_);
    launch_.Declare(flags);
    flags.Program(program_);
  }

  absl::Status Run() override {
    CMT_RETURN_IF_ERROR(CheckFlags());
    CMT_RETURN_IF_ERROR(SetVariables());
    if (!trace_.empty()) CMT_RETURN_IF_ERROR(ReadTheTrace());
    tuning_.effort = *std::ranges::find(kEfforts, search_, &Effort::name);
    tuning_.gpus = {.topology = ThisTopology(), .settings = ReadSettings(ProcessEnvironment)};
    if (program_.empty()) return TuneAll();

    // Long enough to wait for a holder that dies at its last step, and then to tune.
    const Duration limit = wait_ > 0 ? wait_ * 1s : 2 * tuning_.effort.budget + 30s;
    if (!tuning_.gpus.settings.disable) {
      AttemptInChild(limit, "running without tuning", [&] { return TuneAll(); });
    }
    if (const std::string output = RealPath(output_); !output.empty()) {
      setenv("CMT_PROFILE", output.c_str(), 1);
    }
    return launch_.Run(program_);
  }

 private:
  absl::Status CheckFlags() {
    if (program_.empty() && !launch_.profile().empty()) {
      return absl::InvalidArgumentError("--profile is for -- APP: name the new one with --output");
    }
    if (!program_.empty() && FormOfName(output_) != ProfileForm::kBinary) {
      return absl::InvalidArgumentError("--output: a program needs the binary form, such as x.pb");
    }
    const auto device = ParseInteger(device_);
    all_at_once_ = EqualsIgnoringCase(device_, "all");
    if (device >= 0 && device <= kLastDevice) only_device_ = static_cast<int>(*device);
    if (!only_device_ && !all_at_once_ && !EqualsIgnoringCase(device_, "each")) {
      return absl::InvalidArgumentError(
          fmt::format("--device: '{}' is not a GPU's number, each or all", device_));
    }
    return absl::OkStatus();
  }

  // For the search and for the program alike.
  absl::Status SetVariables() const {
    CMT_ASSIGN_OR_RETURN(const std::vector<Variable> variables, launch_.Variables());
    for (const Variable& variable : variables) {
      if (!variable.prepend) setenv(variable.name.c_str(), variable.value.c_str(), 1);
    }
    if (threads_ != 0) setenv("CMT_THREADS", std::to_string(threads_).c_str(), 1);
    if (!pinned_.empty()) {
      const size_t mib = ParseSize(pinned_).value_or(0) / kMiB;
      if (mib < 2) {
        return absl::InvalidArgumentError(
            fmt::format("--pinned: '{}' is not a size of 2 MiB or more, such as 32M", pinned_));
      }
      setenv("CMT_PINNED_MIB", std::to_string(mib).c_str(), 1);
    }
    return absl::OkStatus();
  }

  absl::Status ReadTheTrace() {
    std::string warning;
    CMT_ASSIGN_OR_RETURN(mix_, ReadMix(trace_, warning));
    if (!warning.empty()) Say(warning);
    if (!BandsFor(kMaxThreads).empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(fmt::format(
        "{} has no copies that tuning could speed up: cmt report shows what it has", trace_));
  }

  std::vector<Band> BandsFor(int threads) const {
    std::vector<Band> bands = BandsOf(DefaultTable(threads));
    std::erase_if(bands, [&](const Band& band) {
      return (direction_ != "both" && direction_ != Name(band.rule.direction)) ||
             (search_ == kInstant.name && !mix_ && band.rule.pages == Pages::kUntouched);
    });
    return mix_ ? mix_->Focus(bands) : bands;
  }

  absl::Status TuneAll() {
    tuning_.start = Now();
    UnsetTelemetry();
    CMT_ASSIGN_OR_RETURN(install_, FindInstall());
    CMT_ASSIGN_OR_RETURN(const Libraries libraries, OpenLibraries(install_, launch_.simulate()));
    CMT_ASSIGN_OR_RETURN(const std::vector<Kind> kinds, KindsOfGpu(libraries, only_device_));
    if (kinds.size() > 1 && !output_.empty() && !NamesFolder(output_)) {
      return absl::InvalidArgumentError(
          "the GPUs are of several kinds: choose one with --device, or give --output a folder");
    }
    tuned_.set_kind("profile_list");
    for (const Kind& kind : kinds) {
      CMT_RETURN_IF_ERROR(program_.empty() ? TuneKind(libraries, kind) : TuneOnce(libraries, kind));
      tuning_.start = Now();
    }
    if (json_) Print(ToJson(tuned_), Out());
    return absl::OkStatus();
  }

  absl::Status TuneOnce(const Libraries& libraries, const Kind& kind) {
    if (HasOwnProfile(kind.machine)) return absl::OkStatus();
    CMT_ASSIGN_OR_RETURN(const std::string path, ProfilePath(output_, kind.machine));
    const Time asked = Now();
    const TuningLock lock;
    if (HasOwnProfile(kind.machine) || lock.WasJustTried(path)) return absl::OkStatus();
    tuning_.start += Now() - asked;
    absl::Status status = TuneKind(libraries, kind);
    lock.NoteAttempt(path);
    return status;
  }

  absl::Status TuneKind(const Libraries& libraries, const Kind& kind) {
    CMT_ASSIGN_OR_RETURN(const std::string path, ProfilePath(output_, kind.machine));
    if (const absl::Status status = PrepareToWrite(path); !status.ok()) {
      return absl::PermissionDeniedError(
          fmt::format("{}: choose another place with --output or XDG_CACHE_HOME",
                      std::string(status.message())));
    }
    Say(fmt::format("tuning GPU {} ({}): {} search, about {:.0f} s",
                    absl::StrJoin(kind.devices, ", "), kind.machine.gpu(), search_,
                    Seconds(tuning_.effort.budget)));
    tuning_.gpus.devices = all_at_once_ ? kind.devices : std::vector{kind.devices.front()};
    const int cpus = tuning_.gpus.topology.cpus / static_cast<int>(tuning_.gpus.devices.size());
    tuning_.bands = BandsFor(std::min(cpus, tuning_.gpus.settings.threads));
    CMT_ASSIGN_OR_RETURN(v1::Profile profile, SearchWithProgress(libraries));
    if (const auto missed = std::ssize(tuning_.bands) - profile.measurements_size(); missed > 0) {
      Say(fmt::format("{} {} of {} size ranges",
                      kind.machine.simulated() ? "the simulated driver leaves out the largest"
                                               : "time or memory was too short for",
                      missed, tuning_.bands.size()));
    }
    // A search of some copies alone leaves what is known of the others.
    if (const auto old = MatchingProfileAt(path, kind.machine);
        old && (mix_ || direction_ != "both")) {
      KeepOutside(tuning_.bands, *old, profile);
    }
    CMT_RETURN_IF_ERROR(WriteProfile(path, profile));

    if (!json_) Print(fmt::format("{}\nSaved as {}\n", ProfileTable(profile), path), Out());
    v1::ProfileList::Entry& entry = *tuned_.add_profiles();
    entry.set_path(path);
    entry.set_source(output_.empty() ? "user" : "named");
    *entry.mutable_profile() = std::move(profile);
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Profile> SearchWithProgress(const Libraries& libraries) const {
    const Progress progress;
    Tuning tuning = tuning_;
    tuning.progress = [&](const Probe& probe, Duration left) {
      progress.Show(fmt::format("{:.0f} s left: {}", Seconds(left), CopyWords(Stored(probe))));
    };
    return TuneGpus(libraries, std::move(tuning));
  }

  static std::optional<v1::Profile> MatchingProfileAt(const std::string& path,
                                                      const v1::Machine& machine) {
    if (!IsRegularFile(path)) return std::nullopt;
    const absl::StatusOr<v1::Profile> profile = ReadProfile(path);
    if (!profile.ok() || !Matches(HardwareOf(profile->machine()), HardwareOf(machine))) return {};
    return *profile;
  }

  // A named file ends the shim's search even if it is refused, so tuning would be in vain.
  bool HasOwnProfile(const v1::Machine& machine) const {
    if (!output_.empty())
      return MatchingProfileAt(*ProfilePath(output_, machine), machine).has_value();
    const std::string named(ProcessEnvironment("CMT_PROFILE"));
    const ProfilePlace file = ProfileInForce(install_, machine).file;
    return (!named.empty() && !IsFolder(named)) ||
           (!file.path.empty() && file.source <= ProfileSource::kUser);
  }

  // Standard output is the program's, if there is one.
  FILE* Out() const { return program_.empty() ? stdout : stderr; }

  std::string search_ = "quick";
  std::string output_;
  std::string device_ = "each";
  std::string direction_ = "both";
  std::string trace_;
  int threads_ = 0;
  std::string pinned_;
  int wait_ = 0;
  bool json_ = false;
  Launch launch_;
  std::vector<std::string> program_;

  std::optional<int> only_device_;
  bool all_at_once_ = false;
  std::optional<Mix> mix_;
  Install install_;
  Tuning tuning_ = {};
  v1::ProfileList tuned_;
};

}  // namespace

std::unique_ptr<Command> TuneCommand() { return std::make_unique<Tune>(); }

}  // namespace cmt

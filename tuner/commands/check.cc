#include "tuner/search/check.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include "libcmt/host/folder.h"
#include "tuner/commands/command.h"
#include "tuner/measure/machine.h"
#include "tuner/measure/rig.h"
#include "tuner/report/check_table.h"
#include "tuner/report/profile_table.h"
#include "tuner/report/terminal.h"
#include "tuner/search/record.h"
#include "tuner/search/tune.h"
#include "tuner/store/files.h"
#include "tuner/store/json.h"
#include "tuner/store/profile_file.h"
#include "tuner/store/profile_words.h"

namespace cmt {
namespace {

using Result = v1::CheckResult;

struct Baseline {
  std::string path;
  v1::Profile profile;
};

// Has the installed shim follow this table to the letter. The shim reads the binary form alone, so
// it gets a copy in memory. It must not have been called yet.
absl::Status FreezeShimOn(const v1::Profile& profile) {
  const std::string bytes = SerializeProfile(profile, ProfileForm::kBinary);
  const int file = memfd_create("baseline", MFD_CLOEXEC);
  if (file < 0 || write(file, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    return absl::UnknownError(
        fmt::format("cannot pass the baseline to the shim: {}", std::strerror(errno)));
  }
  setenv("CMT_PROFILE", fmt::format("/proc/self/fd/{}", file).c_str(), 1);
  setenv("CMT_ADAPT", "0", 1);
  return absl::OkStatus();
}

bool CanBeCompared(const v1::Profile& baseline) {
  return !baseline.measurements().empty() && baseline.gpus_at_once() <= 1 &&
         std::ranges::all_of(baseline.measurements(), [](const auto& one) {
           return one.tuned().gbps() > 0 && one.pinned().gbps() > 0;
         });
}

class Check final : public Command {
 public:
  About Describe() const override {
    return {"check", "Fail if copies have become slower than a baseline",
            "cmt check --baseline baselines/ --junit report.xml"};
  }

  void Declare(Flags& flags) override {
    flags.Text("--baseline", "PATH", path_, "A profile, or a folder with one for this hardware");
    flags.Text("--tolerance", "PERCENT", percent_,
               "How far a ratio may fall, besides noise (default: 20)");
    flags.Switch("--update", update_, "Store today's figures in the baseline, or make one");
    flags.Device(device_);
    flags.Json(json_);
    flags.Text("--junit", "FILE", junit_, "Write JUnit XML too");
    flags.Simulate(simulate_);
  }

  absl::Status Run() override {
    if (path_.empty()) return absl::InvalidArgumentError("name a baseline: --baseline PROFILE");
    CMT_ASSIGN_OR_RETURN(const double tolerance, Tolerance());
    CMT_ASSIGN_OR_RETURN(const std::vector<Baseline> baselines, ReadBaselines());
    CMT_ASSIGN_OR_RETURN(install_, FindInstall());
    CMT_ASSIGN_OR_RETURN(libraries_, OpenLibraries(install_, simulate_));
    CMT_RETURN_IF_ERROR(EnterGpu(libraries_.driver, device_).status());
    CMT_ASSIGN_OR_RETURN(Baseline baseline, Choose(baselines, ThisMachine()));
    return update_ ? Update(std::move(baseline)) : Compare(baseline, tolerance);
  }

 private:
  absl::StatusOr<double> Tolerance() const {
    double percent = 0;
    const bool sign = percent_.ends_with('%');
    const bool number = absl::SimpleAtod(percent_.substr(0, percent_.size() - sign), &percent);
    if (!number || std::isnan(percent) || percent < 0 || percent >= 100) {
      return absl::InvalidArgumentError(
          fmt::format("--tolerance: '{}' is not a percentage below 100, such as 20", percent_));
    }
    if (!sign && percent > 0 && percent < 1) {
      return absl::InvalidArgumentError(fmt::format(
          "--tolerance: '{}' is ambiguous: write {:g}% or {}%", percent_, percent * 100, percent_));
    }
    return percent / 100;
  }

  v1::Machine ThisMachine() const { return DescribeMachine(libraries_, device_); }

  absl::StatusOr<std::vector<Baseline>> ReadBaselines() const {
    std::vector<Baseline> baselines;
    if (update_ && access(path_.c_str(), F_OK) != 0) return baselines;
    for (const std::string& path : IsFolder(path_) ? ProfileFilesIn(path_) : std::vector{path_}) {
      CMT_ASSIGN_OR_RETURN(v1::Profile profile, ReadProfile(path));
      baselines.push_back({path, std::move(profile)});
    }
    return baselines;
  }

  absl::StatusOr<Baseline> Choose(const std::vector<Baseline>& baselines,
                                  const v1::Machine& machine) const {
    const Hardware here = HardwareOf(machine);
    const Baseline* closest = nullptr;
    for (const Baseline& baseline : baselines) {
      const Hardware there = HardwareOf(baseline.profile.machine());
      if (Matches(there, here) &&
          (closest == nullptr || IsCloser(there, HardwareOf(closest->profile.machine()), here))) {
        closest = &baseline;
      }
    }
    if (closest != nullptr) return *closest;
    if (!NamesFolder(path_) && !baselines.empty()) {
      return absl::InvalidArgumentError(
          fmt::format("{} is for other hardware ({}), and this is {}", path_,
                      HardwareWords(baselines[0].profile.machine()), HardwareWords(machine)));
    }
    if (!update_) {
      return absl::NotFoundError(fmt::format("{} has no baseline for {}: make one with --update",
                                             path_, HardwareWords(machine)));
    }
    // A new baseline holds the table that programs get here.
    Baseline fresh = {*ProfilePath(path_, machine), NewProfile(machine)};
    for (const Rule& rule : ProfileInForce(install_, machine).table) {
      *fresh.profile.add_rules() = Stored(rule);
    }
    return fresh;
  }

  absl::StatusOr<std::unique_ptr<Testbed>> OpenTestbed(const v1::Profile& baseline) const {
    CMT_RETURN_IF_ERROR(FreezeShimOn(baseline));
    std::vector<Probe> probes;
    for (const auto& one : baseline.measurements()) probes.push_back(ProbeOf(one));
    GpuTestbedOptions options = {.devices = {device_}, .topology = ThisTopology()};
    SizeBuffers(probes, baseline.machine().simulated(), options);
    return OpenGpuTestbed(libraries_, options);
  }

  absl::Status Update(Baseline baseline) const {
    v1::Profile& profile = baseline.profile;
    CMT_RETURN_IF_ERROR(PrepareToWrite(baseline.path));
    if (profile.measurements().empty()) {
      for (const Band& band : BandsOf(DefaultTable())) {
        *profile.add_measurements() = Stored(band.probe);
      }
    }
    CMT_ASSIGN_OR_RETURN(const auto testbed, OpenTestbed(profile));
    CMT_RETURN_IF_ERROR(MeasureAgain(*testbed, profile.machine().simulated(), profile));
    profile.MergeFrom(NewProfile({}));  // For its versions, and its one GPU at a time.
    *profile.mutable_machine() = ThisMachine();
    CMT_RETURN_IF_ERROR(WriteProfile(baseline.path, profile));
    Print(json_ ? ToJson(profile)
                : fmt::format("{}\nSaved as {}\n", ProfileTable(profile), baseline.path));
    return absl::OkStatus();
  }

  absl::Status Compare(const Baseline& baseline, double tolerance) const {
    if (!CanBeCompared(baseline.profile)) {
      return absl::InvalidArgumentError(fmt::format(
          "{}: measurements: it needs tuned and pinned speeds of one GPU: add them with --update",
          baseline.path));
    }
    if (!junit_.empty()) CMT_RETURN_IF_ERROR(PrepareToWrite(junit_));
    CMT_ASSIGN_OR_RETURN(const auto testbed, OpenTestbed(baseline.profile));
    Result result;
    CMT_RETURN_IF_ERROR(CompareSpeeds(*testbed, baseline.profile, tolerance, result));
    if (std::ranges::count(result.rows(), 0, &Result::Row::ratio) == result.rows_size()) {
      return absl::UnavailableError("there is too little free memory for any of the copies");
    }

    const v1::Machine machine = ThisMachine();  // While the link is awake.
    *result.add_rows() = CompareLinks(baseline.profile.machine().link(), machine.link());
    result.set_kind("check");
    result.set_cmt_version(CMT_VERSION);
    result.set_baseline(baseline.path);
    result.set_tolerance(tolerance);
    result.set_verdict(OverallVerdict(result));
    *result.mutable_machine() = machine;
    *result.mutable_changes() = Diff(baseline.profile, NewProfile(machine)).machine();
    NoteVariables(result);
    return Conclude(result);
  }

  // They override the baseline's table, so they may be the cause of a failure.
  static void NoteVariables(Result& result) {
    for (const char* name :
         {"CMT_DISABLE", "CMT_THREADS", "CMT_PINNED_MIB", "CMT_HUGE_PAGES", "CMT_VERIFY"}) {
      if (ProcessEnvironment(name).empty()) continue;
      v1::Change& change = *result.add_changes();
      change.set_what(name);
      change.set_after(std::string(ProcessEnvironment(name)));
    }
  }

  absl::Status Conclude(const Result& result) const {
    Print(json_ ? ToJson(result) : CheckTable(result));
    if (!junit_.empty()) CMT_RETURN_IF_ERROR(WriteAtomically(junit_, CheckJunit(result)));
    if (result.verdict() == Result::TOO_NOISY) {
      return absl::AbortedError("too noisy to judge: try again when the GPU and the CPUs are idle");
    }
    if (result.verdict() == Result::PASSED) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("{} of {} checks failed against {}: if that is expected, use --update",
                    std::ranges::count(result.rows(), Result::FAILED, &Result::Row::verdict),
                    result.rows_size(), result.baseline()));
  }

  std::string path_;
  std::string percent_ = "20";
  bool update_ = false;
  int device_ = 0;
  bool json_ = false;
  std::string junit_;
  bool simulate_ = false;

  Install install_;
  Libraries libraries_;
};

}  // namespace

std::unique_ptr<Command> CheckCommand() { return std::make_unique<Check>(); }

}  // namespace cmt

#include "tuner/measure/bench.h"

#include <fmt/core.h>

#include "libcmt/base/units.h"
#include "tuner/commands/command.h"
#include "tuner/measure/file_bench.h"
#include "tuner/report/bench_table.h"
#include "tuner/report/terminal.h"
#include "tuner/store/json.h"
#include "tuner/store/sizes.h"

namespace cmt {
namespace {

class Bench final : public Command {
 public:
  About Describe() const override {
    return {"bench", "Time the driver, the shim and pinned memory side by side",
            "cmt bench --cases sizes,threads --json"};
  }

  void Declare(Flags& flags) override {
    std::vector<std::string> parts = BenchParts();
    parts.emplace_back("all");
    flags.List("--cases", "NAMES", parts_, parts, "What to time (default: sizes)");
    flags.List("--sizes", "SIZES", sizes_, {}, "For the cases sizes and idle, such as 1M,64M");
    flags.Text("--file", "PATH", file_, "Time the ways to load this file instead; it is only read");
    flags.Switch("--quick", quick_, "Fewer sizes and rounds");
    flags.Switch("--busy", busy_, "Keep every CPU busy meanwhile, with threads of this process");
    flags.Integer("--rounds", rounds_, 1, 1000, "Turns for each way to copy (default: 7)");
    flags.Device(device_);
    flags.Json(json_);
    flags.Simulate(simulate_);
  }

  absl::Status Run() override {
    CMT_ASSIGN_OR_RETURN(const v1::BenchResult result, Measure());
    Print(json_ ? ToJson(result) : BenchTable(result));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<BenchOptions> Options() const {
    if (!file_.empty() && (busy_ || !parts_.empty() || !sizes_.empty())) {
      return absl::InvalidArgumentError("--file does not go with --cases, --sizes or --busy");
    }
    BenchOptions options = {
        .device = device_, .parts = {parts_.begin(), parts_.end()}, .busy = busy_};
    if (options.parts.contains("all")) {
      for (const std::string& part : BenchParts()) options.parts.insert(part);
    }
    if (options.parts.empty() || options.parts.contains("baseline")) options.parts.insert("sizes");
    for (const std::string& text : sizes_) {
      const size_t bytes = ParseSize(text).value_or(0);
      if (bytes == 0) {
        return absl::InvalidArgumentError(
            fmt::format("--sizes: '{}' is not a size, such as 4096, 4M or 1GiB", text));
      }
      options.sizes.push_back(bytes);
    }
    if (quick_ && sizes_.empty())
      options.sizes = {kMiB, 4 * kMiB, 16 * kMiB, 64 * kMiB, 256 * kMiB};
    if (quick_) options.rounds = 3;
    if (rounds_ != 0) options.rounds = rounds_;
    return options;
  }

  absl::StatusOr<v1::BenchResult> Measure() const {
    CMT_ASSIGN_OR_RETURN(BenchOptions options, Options());
    CMT_ASSIGN_OR_RETURN(const Install install, FindInstall());
    CMT_ASSIGN_OR_RETURN(const Libraries libraries, OpenLibraries(install, simulate_));
    const Progress progress;
    options.progress = [&](std::string_view what) {
      progress.Show(fmt::format("Timing {}", what));
    };
    return file_.empty() ? RunBench(libraries, options) : RunFileBench(libraries, file_, options);
  }

  std::vector<std::string> parts_;
  std::vector<std::string> sizes_;
  std::string file_;
  bool quick_ = false;
  bool busy_ = false;
  int rounds_ = 0;
  int device_ = 0;
  bool json_ = false;
  bool simulate_ = false;
};

}  // namespace

std::unique_ptr<Command> BenchCommand() { return std::make_unique<Bench>(); }

}  // namespace cmt

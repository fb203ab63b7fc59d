#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <optional>
#include <set>

#include "libcmt/host/folder.h"
#include "libcmt/telemetry/trace_file.h"
#include "tuner/commands/command.h"
#include "tuner/report/page/pages.h"
#include "tuner/report/perfetto.h"
#include "tuner/report/terminal.h"
#include "tuner/report/trace_summary.h"
#include "tuner/store/files.h"
#include "tuner/store/json.h"
#include "tuner/store/profile_file.h"
#include "tuner/store/trace_reader.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

absl::StatusOr<v1::TraceSummary> Summarize(Window& input, PerfettoWriter* perfetto) {
  TraceSummarizer summarizer;
  CMT_ASSIGN_OR_RETURN(const TraceEnd end,
                       ReadTrace(input, [&](uint32_t pid, const v1::TraceRecord& record) {
                         summarizer.Add(pid, record);
                         if (perfetto != nullptr) perfetto->Add(pid, record);
                       }));
  v1::TraceSummary summary = summarizer.Finish();
  summary.set_warning(CleanText(end.warning));
  if (!end.warning.empty()) Say(end.warning);
  return summary;
}

// A later release may have added fields.
absl::Status ParseResult(const std::string& json, google::protobuf::Message& result) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &result, options);
  return status.ok() ? absl::OkStatus() : absl::InvalidArgumentError(std::string(status.message()));
}

template <typename Result>
absl::StatusOr<page::Page> ResultPage(const std::string& json, const std::string& name,
                                      page::Page (*make)(const Result&)) {
  Result result;
  const absl::Status parsed = ParseResult(json, result);
  if (parsed.ok()) return make(result);
  return absl::InvalidArgumentError(
      fmt::format("{} is not a valid benchmark result: {}", name, std::string(parsed.message())));
}

// For all but a trace.
absl::StatusOr<page::Page> PageOfFile(Window& input) {
  const std::string contents = input.Rest(kLargestProfile);
  CMT_RETURN_IF_ERROR(input.status());
  if (v1::AnyResult any; ParseResult(contents, any).ok()) {
    if (any.kind() == "bench") return ResultPage(contents, input.name(), page::BenchPage);
    if (any.kind() == "workloads") return ResultPage(contents, input.name(), page::WorkloadsPage);
  }
  const absl::StatusOr<v1::Profile> profile = ParseProfile(contents, input.name());
  if (profile.ok()) return page::ProfilePage(*profile);
  return absl::InvalidArgumentError(
      fmt::format("expected a trace, a profile, a benchmark result or a folder of profiles. Read "
                  "as a profile, {}",
                  std::string(profile.status().message())));
}

// Names come from the machines, so that they are safe in a link whatever the files were called.
std::vector<page::SiteEntry> ReadSite(const std::string& folder) {
  std::vector<page::SiteEntry> entries;
  std::set<std::string> taken;
  for (const std::string& path : ProfileFilesIn(folder)) {
    absl::StatusOr<v1::Profile> profile = ReadProfile(path);
    if (!profile.ok()) {
      Say(fmt::format("leaving out {}", std::string(profile.status().message())));
      continue;
    }
    const std::string name = ProfileName(profile->machine());
    const std::string first = name.substr(0, name.rfind('.'));
    std::string stem = first;
    for (int n = 2; !taken.insert(stem).second; ++n) stem = fmt::format("{}-{}", first, n);
    entries.push_back({stem, *std::move(profile)});
  }
  return entries;
}

class Report final : public Command {
 public:
  About Describe() const override {
    return {"report", "Make a page of plots from a trace, a profile or a benchmark result",
            "cmt report cmt.trace --output report.html"};
  }

  void Declare(Flags& flags) override {
    flags.Text("INPUT", "", input_, "A file, - for standard input, or a folder of profiles");
    flags.Text("--output,-o", "PATH", output_,
               "The page (default: cmt-report.html), or a site's folder (default: cmt-report)");
    flags.Text("--svg", "FOLDER", svg_, "Save each plot there");
    flags.Text("--baseline", "TRACE", baseline_, "Compare a trace with one made with --disable");
    flags.Text("--perfetto", "FILE", perfetto_, "Export a trace as JSON for Perfetto");
    flags.Json(json_, "Print a trace's totals as JSON");
  }

  absl::Status Run() override {
    if (input_.empty()) {
      return absl::InvalidArgumentError(
          "name a trace, a profile, a benchmark result or a folder of profiles");
    }
    const bool site = IsFolder(input_);
    if (output_.empty() && svg_.empty() && perfetto_.empty() && !json_) {
      output_ = site ? "cmt-report" : "cmt-report.html";
    }
    CMT_RETURN_IF_ERROR(ProtectInputs());
    CMT_ASSIGN_OR_RETURN(const page::Page page, site ? MakeSite() : MakePage());
    if (!svg_.empty()) CMT_RETURN_IF_ERROR(SavePlots(page));
    if (output_.empty()) return absl::OkStatus();
    return Save(site ? output_ + "/index.html" : output_, page.Html());
  }

 private:
  static absl::Status Save(const std::string& path, const std::string& contents) {
    CMT_RETURN_IF_ERROR(WriteAtomically(path, contents));
    Say("wrote " + path);
    return absl::OkStatus();
  }

  absl::Status SavePlots(const page::Page& page) const {
    for (const page::Plot& plot : page.plots()) {
      CMT_RETURN_IF_ERROR(
          Save(fmt::format("{}/{}.svg", svg_, plot.file()), plot.AsFile(page.simulated())));
    }
    return absl::OkStatus();
  }

  absl::Status ProtectInputs() const {
    for (const std::string& output : {output_, perfetto_}) {
      const std::string real = RealPath(output);
      if (!real.empty() && (real == RealPath(input_) || real == RealPath(baseline_))) {
        return absl::InvalidArgumentError(
            fmt::format("{} is an input: write the report somewhere else", output));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RefuseTraceFlags() const {
    if (!json_ && perfetto_.empty() && baseline_.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        fmt::format("{} is not a trace, which --json, --perfetto and --baseline expect", input_));
  }

  absl::StatusOr<page::Page> MakePage() const {
    Window input(input_);
    if (StartsLikeTrace(input.Ahead())) return MakeTracePage(input);
    CMT_RETURN_IF_ERROR(input.status());
    CMT_RETURN_IF_ERROR(RefuseTraceFlags());
    return PageOfFile(input);
  }

  absl::StatusOr<page::Page> MakeTracePage(Window& input) const {
    std::optional<v1::TraceSummary> baseline;
    if (!baseline_.empty()) {
      Window other(baseline_);
      CMT_ASSIGN_OR_RETURN(baseline, Summarize(other, nullptr));
    }
    std::optional<PerfettoWriter> perfetto;
    if (!perfetto_.empty()) {
      CMT_ASSIGN_OR_RETURN(perfetto, PerfettoWriter::Open(perfetto_));
    }
    CMT_ASSIGN_OR_RETURN(const v1::TraceSummary summary,
                         Summarize(input, perfetto ? &*perfetto : nullptr));
    if (perfetto) {
      CMT_RETURN_IF_ERROR(perfetto->Finish());
      Say("wrote " + perfetto_);
    }
    if (json_) Print(ToJson(summary));
    return page::TracePage(summary, baseline ? &*baseline : nullptr);
  }

  // Writes all but the index, which it returns.
  absl::StatusOr<page::Page> MakeSite() const {
    CMT_RETURN_IF_ERROR(RefuseTraceFlags());
    const std::vector<page::SiteEntry> entries = ReadSite(input_);
    if (entries.empty()) {
      return absl::InvalidArgumentError(
          fmt::format("{} holds no profile: expected a folder of profiles", input_));
    }
    if (output_.empty()) return page::SiteIndex(entries);
    for (const auto& [stem, profile] : entries) {
      page::Page page = page::ProfilePage(profile);
      page.AddLink({"Download this profile", stem + ".pb"});
      page.AddLink({"All profiles", "index.html"});
      const std::string path = fmt::format("{}/{}", output_, stem);
      CMT_RETURN_IF_ERROR(WriteAtomically(path + ".html", page.Html()));
      CMT_RETURN_IF_ERROR(WriteProfile(path + ".pb", profile));
    }
    return page::SiteIndex(entries);
  }

  std::string input_;
  std::string output_;
  std::string svg_;
  std::string baseline_;
  std::string perfetto_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> ReportCommand() { return std::make_unique<Report>(); }

}  // namespace cmt

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "libcmt/base/settings.h"
#include "libcmt/base/text.h"
#include "tuner/commands/command.h"
#include "tuner/report/closing_lines.h"
#include "tuner/report/terminal.h"
#include "tuner/report/text_table.h"
#include "tuner/store/counters_folder.h"
#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

std::string Nested(const Counters& counters, const char* line_break) {
  return absl::StrReplaceAll(std::string(Trim(ToJson(counters))), {{"\n", line_break}});
}

std::string AsJson(const std::vector<ProcessCounters>& all) {
  std::string processes;
  for (const auto& [page, running] : all) {
    processes += fmt::format(
        R"({}
    {{
      "pid": {},
      "running": {},
      "start_unix_seconds": {},
      "command_line": {},
      "counters": {}
    }})",
        processes.empty() ? "" : ",", page->pid, running, page->start_unix_seconds,
        JsonString(page->command_line.data()), Nested(page->counters, "\n      "));
  }
  const CountersSum sum(all);
  return fmt::format(R"({{
  "kind": "counters",
  "processes": [{}
  ],
  "earlier_processes": {},
  "total": {}
}}
)",
                     processes, sum.processes - all.size(), Nested(sum.counters, "\n  "));
}

std::string AsTable(const std::vector<ProcessCounters>& all) {
  if (all.empty()) return "No process has counters there.\n";
  TextTable table(3);
  table.Add({"pid", "state", "command", "staged", "copies", "forwarded", "pinned"});
  for (const auto& [page, running] : all) {
    const Counters& counters = page->counters;
    table.Add({std::to_string(page->pid), running ? "running" : "ended",
               CleanText(std::string_view(page->command_line.data()).substr(0, 40)),
               FormatSize(counters.staged.bytes.Get()), WithCommas(counters.staged.copies.Get()),
               FormatSize(counters.ForwardedBytes()), FormatSize(counters.pinned_bytes.Get())});
  }
  const CountersSum sum(all);
  return fmt::format("{}\n{} {}\n", table.ToString(),
                     Counted(sum.processes, "process", "processes"),
                     DescribeCounters(sum.counters));
}

class ShowCounters final : public Command {
 public:
  About Describe() const override {
    return {"counters", "Show the counters of running and of killed processes",
            "cmt counters /dev/shm/server --json"};
  }

  void Declare(Flags& flags) override {
    flags.Text("FOLDER", "", folder_, "Default: CMT_COUNTERS, or else those of every cmt run");
    flags.Json(json_);
  }

  absl::Status Run() override {
    if (folder_.empty()) folder_ = ProcessEnvironment("CMT_COUNTERS");
    std::vector<ProcessCounters> all;
    for (const std::string& folder : folder_.empty() ? RunFolder::All() : std::vector{folder_}) {
      auto found = ReadCountersFolder(folder);
      if (found.ok()) std::ranges::move(*found, std::back_inserter(all));
      if (!found.ok() && !folder_.empty()) return found.status();  // A run may just have ended.
    }
    Print(json_ ? AsJson(all) : AsTable(all));
    return absl::OkStatus();
  }

 private:
  std::string folder_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> CountersCommand() { return std::make_unique<ShowCounters>(); }

}  // namespace cmt

#include "tuner/report/bench_table.h"

#include <algorithm>

#include "tuner/report/text_table.h"
#include "tuner/store/profile_words.h"
#include "tuner/store/sizes.h"

namespace cmt {
namespace {

using Row = v1::BenchResult::Row;

std::string CopiesTable(const v1::BenchResult& result) {
  const bool baseline = std::ranges::any_of(result.rows(), &Row::has_baseline);
  TextTable table(2);
  table.Add({"", "", "", "driver", "shim", "pinned", "shim/", "shim/", "", "", "shim CPU",
             baseline ? "baseline" : ""});
  table.Add({"case", "direction", "size", "GB/s", "GB/s", "GB/s", "driver", "pinned", "noise",
             "staged", "s/GB", baseline ? "GB/s" : ""});
  for (const Row& row : result.rows()) {
    table.Add({row.case_(), row.direction(), FormatSize(static_cast<size_t>(row.size_bytes())),
               Rate(row.driver().gbps()), Rate(row.shim().gbps()), Rate(row.pinned().gbps()),
               Ratio(row.shim_to_driver()), Ratio(row.shim_to_pinned()), Percent(row.noise()),
               Percent(row.staged_share()), Ratio(row.shim().cpu_seconds_per_gb()),
               Rate(row.baseline().gbps())});
  }
  return table.ToString() +
         (baseline ? "The baseline is cmt's model of cudamemcpy-tuner's design, not that tool.\n"
                   : "");
}

// A loop's rows come together, from 1 thread up.
std::string LoopsTable(const v1::BenchResult& result) {
  std::vector<std::vector<std::string>> rows = {{"loop alone, GB/s by threads", "direction"}};
  for (const auto& loop : result.loops()) {
    if (loop.threads() == 1) rows.push_back({loop.loop(), loop.direction()});
    if (rows.size() == 2) rows.front().push_back(std::to_string(loop.threads()));
    rows.back().push_back(Rate(loop.gbps()));
  }
  TextTable table(2);
  for (auto& row : rows) table.Add(std::move(row));
  return table.ToString();
}

std::string FileTable(const v1::BenchResult& result) {
  TextTable table(2);
  table.Add({"from", "way", "size", "GB/s", "of limit", "staged", "CPU s/GB"});
  for (const auto& row : result.file_rows()) {
    table.Add({row.source(), row.way(), FormatSize(static_cast<size_t>(row.size_bytes())),
               Rate(row.speed().gbps()), Ratio(row.to_limit()), Percent(row.staged_share()),
               Ratio(row.speed().cpu_seconds_per_gb())});
  }
  return table.ToString();
}

}  // namespace

std::string BenchTable(const v1::BenchResult& result) {
  std::string text = MachineHeading(result.machine());
  if (!result.rows().empty()) text += "\n" + CopiesTable(result);
  if (!result.loops().empty()) text += "\n" + LoopsTable(result);
  if (!result.file_rows().empty()) text += "\n" + FileTable(result);
  for (const std::string& skipped : result.skipped()) text += "Skipped " + skipped + "\n";
  return text;
}

}  // namespace cmt

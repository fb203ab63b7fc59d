#include "tuner/report/check_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "tuner/report/profile_table.h"
#include "tuner/report/text_table.h"
#include "tuner/store/profile_words.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

using Result = v1::CheckResult;

const char* Word(Result::Verdict verdict) {
  switch (verdict) {
    case Result::PASSED:
      return "passed";
    case Result::FAILED:
      return "FAILED";
    case Result::TOO_NOISY:
      return "too noisy";
    default:
      return "skipped";
  }
}

}  // namespace

std::string CheckTable(const Result& result) {
  TextTable table(2);
  table.Add({"", "", "shim", "pinned", "baseline", "shim/", "baseline", "least"});
  table.Add({"copy", "verdict", "GB/s", "GB/s", "pinned", "pinned", "ratio", "ratio", "noise"});
  std::string others;
  for (const Result::Row& row : result.rows()) {
    if (row.ratio() == 0) {
      others += fmt::format("{}: {} ({})\n", row.name(), Word(row.verdict()), row.detail());
      continue;
    }
    table.Add({row.name(), Word(row.verdict()), Rate(row.gbps()), Rate(row.pinned_gbps()),
               Rate(row.baseline_pinned_gbps()), Ratio(row.ratio()), Ratio(row.baseline_ratio()),
               Ratio(row.least_ratio()), Percent(row.noise())});
  }
  return fmt::format(
      "{}\n{}{}\n{}Against {}, with a tolerance of {:g}%: {}\n", MachineHeading(result.machine()),
      table.ToString(), others, ChangeLines("Changed since the baseline", result.changes()),
      CleanText(result.baseline()), result.tolerance() * 100, Word(result.verdict()));
}

std::string CheckJunit(const Result& result) {
  const std::string suite = result.machine().simulated() ? "cmt check (SIMULATED)" : "cmt check";
  const auto count = [&](Result::Verdict verdict) {
    return std::ranges::count(result.rows(), verdict, &Result::Row::verdict);
  };
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
      suite, result.rows_size(), count(Result::FAILED),
      count(Result::SKIPPED) + count(Result::TOO_NOISY));
  for (const Result::Row& row : result.rows()) {
    xml += fmt::format("    <testcase classname=\"{}\" name=\"{}\">", suite, XmlText(row.name()));
    if (row.verdict() != Result::PASSED) {
      xml += fmt::format("<{} message=\"{}: {}\"/>",
                         row.verdict() == Result::FAILED ? "failure" : "skipped",
                         Word(row.verdict()), XmlText(row.detail()));
    }
    xml += fmt::format("<system-out>{}</system-out></testcase>\n", XmlText(row.detail()));
  }
  xml += "    <system-out>";
  for (const v1::Change& change : result.changes()) {
    xml +=
        XmlText(fmt::format("{}: {} -> {}", change.what(), change.before(), change.after())) + "\n";
  }
  return xml + "</system-out>\n  </testsuite>\n</testsuites>\n";
}

}  // namespace cmt

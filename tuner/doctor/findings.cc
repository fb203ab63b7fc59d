#include "tuner/doctor/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "libcmt/base/text.h"
#include "tuner/report/text_table.h"
#include "tuner/store/wording.h"

namespace cmt::doctor {
namespace {

constexpr size_t kIndent = 20;
constexpr size_t kColumns = 100;

std::string Wrapped(std::string_view start, std::string_view text) {
  std::string lines = fmt::format("{:{}}", start, kIndent - 1);
  size_t column = kIndent - 1;
  for (const std::string_view word : Split(text, ' ')) {
    if (column >= kIndent && column + 1 + word.size() > kColumns) {
      lines += fmt::format("\n{:{}}", "", column = kIndent - 1);
    }
    lines += fmt::format(" {}", word);
    column += 1 + word.size();
  }
  return lines + "\n";
}

// A row for each device, and a column for each GPU.
std::string DistanceTable(const v1::Diagnosis& diagnosis) {
  std::vector<std::vector<std::string>> rows = {{"From", ""}};
  for (const v1::Diagnosis::Path& path : diagnosis.paths()) {
    if (std::ranges::count(rows[0], path.gpu()) == 0) rows[0].push_back(path.gpu());
    auto row = std::ranges::find(rows, path.device(), [](const auto& cells) { return cells[1]; });
    if (row == rows.end()) row = rows.insert(row, {path.device_kind(), path.device()});
    row->push_back(path.distance());
  }
  TextTable table(rows[0].size());
  for (auto& row : rows) table.Add(std::move(row));
  return "\nPCIe distance to each GPU, of which switch is the nearest and sockets the farthest:\n" +
         table.ToString();
}

}  // namespace

void Topic::Add(const char* status, std::string_view text, std::string_view advice) const {
  v1::Diagnosis::Finding& finding = *diagnosis_.add_findings();
  finding.set_topic(name_);
  finding.set_status(status);
  finding.set_text(CleanText(text));
  finding.set_advice(CleanText(advice));
}

std::string ToText(const v1::Diagnosis& diagnosis) {
  std::string text = diagnosis.simulated() ? "SIMULATED: this says nothing about any GPU.\n" : "";
  for (const v1::Diagnosis::Finding& one : diagnosis.findings()) {
    text += Wrapped(fmt::format("{:8} {}", one.status(), one.topic()), one.text());
    if (!one.advice().empty()) text += Wrapped("", "-> " + one.advice());
  }
  const auto known = [](const v1::Diagnosis::Path& path) { return path.distance() != "unknown"; };
  return std::ranges::any_of(diagnosis.paths(), known) ? text + DistanceTable(diagnosis) : text;
}

}  // namespace cmt::doctor

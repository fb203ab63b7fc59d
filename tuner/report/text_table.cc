#include "tuner/report/text_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace cmt {

std::string TextTable::ToString() const {
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (i < left_ ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string Rate(double gbps) {
  return gbps == 0 ? "" : fmt::format("{:.{}f}", gbps, gbps < 2 ? 2 : 1);
}

std::string Ratio(double ratio) { return ratio == 0 ? "" : fmt::format("{:.2f}", ratio); }

std::string Percent(double share) { return fmt::format("{:.0f}%", share * 100); }

}  // namespace cmt

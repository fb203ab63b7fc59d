#include "tuner/report/page/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "tuner/report/page/style.h"
#include "tuner/store/profile_words.h"
#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt::page {
namespace {

constexpr size_t kLongCell = 36;  // A longer one may wrap.

std::string Markup(const Cell& cell) {
  if (cell.link.empty()) return XmlText(cell.text);
  return fmt::format(R"(<a href="./{}"{}>{}</a>)", XmlText(cell.link),
                     cell.link.ends_with(".html") ? "" : " download", XmlText(cell.text));
}

}  // namespace

Page::Page(std::string title, bool simulated) : title_(std::move(title)), simulated_(simulated) {
  if (simulated) AddAlert("SIMULATED driver: these figures say nothing about any GPU.");
}

void Page::AddHeading(std::string_view text) {
  body_ += fmt::format("<h2>{}</h2>\n", XmlText(text));
}

void Page::AddText(std::string_view text) { body_ += fmt::format("<p>{}</p>\n", XmlText(text)); }

void Page::AddAlert(std::string_view text) {
  body_ += fmt::format("<p class=\"alert\">{}</p>\n", XmlText(text));
}

void Page::AddLink(const Cell& link) { body_ += fmt::format("<p>{}</p>\n", Markup(link)); }

void Page::AddTiles(const std::vector<Tile>& tiles) {
  body_ += R"(<div class="tiles">)";
  for (const auto& [figure, meaning] : tiles) {
    if (figure.empty()) continue;
    body_ += fmt::format("<div><b>{}</b>{}</div>\n", XmlText(figure), XmlText(meaning));
  }
  body_ += "</div>\n";
}

void Page::AddPlots(const std::vector<Plot>& plots) {
  body_ += R"(<div class="plots">)";
  for (const Plot& plot : plots) {
    if (!plot.empty()) body_ += plots_.emplace_back(plot).Inline(simulated_);
  }
  body_ += "</div>\n";
}

void Page::AddTable(size_t left, const std::vector<Row>& rows) {
  if (rows.size() < 2) return;
  body_ += R"(<div class="table"><table>)";
  for (const Row& row : rows) {
    body_ += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      const char* style = i >= left                         ? ""
                          : row[i].text.size() <= kLongCell ? R"( class="left")"
                                                            : R"( class="left long")";
      body_ += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td", style,
                           Markup(row[i]));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

std::string Page::Html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}{2}</style>
</head>
<body>
<h1>{0}</h1>
{3}<footer>Made by cmt {4}. Sizes are binary, and 1 GB/s is 10⁹ bytes a second.</footer>
</body>
</html>
)",
                     XmlText(title_), kPageStyle, kPlotStyle, body_, CMT_VERSION);
}

std::string Describe(const v1::Machine& machine) {
  std::string text = machine.gpu();
  const auto add = [&](bool known, const std::string& part) {
    if (known) text += (text.empty() ? "" : " · ") + part;
  };
  const v1::Link& link = machine.maximum_link();
  add(link.generation() != 0, LinkWords(link));
  add(!machine.cpu().empty(), machine.cpu());
  add(machine.usable_cpus() != 0, fmt::format("{} usable CPUs", machine.usable_cpus()));
  add(!machine.driver().empty(), "driver " + machine.driver());
  add(!machine.cuda().empty(), "CUDA " + machine.cuda());
  return text;
}

std::string Decimal(double value, int digits, std::string_view unit) {
  return value > 0 && value < 1e12 ? fmt::format("{:.{}f}{}", value, digits, unit) : "";
}

std::string Share(double fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return fraction == 0 ? "0%" : Decimal(fraction * 100, 0, "%");
}

std::string Bytes(double bytes) {
  return bytes >= 0 ? FormatSize(static_cast<size_t>(std::min(bytes, 1e19))) : "";
}

}  // namespace cmt::page

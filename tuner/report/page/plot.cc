#include "tuner/report/page/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tuner/report/page/style.h"
#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt::page {
namespace {

// Narrow, so that the text can still be read on a phone.
constexpr double kWidth = 440;
constexpr double kMargin = 16;
constexpr double kLeft = 50;
constexpr double kRight = kWidth - 34;
constexpr double kChartHeight = 190;
constexpr double kLetter = 7.6;  // The mean width of one, in a wide font.

bool IsDrawable(double value) { return value >= 0 && value < 1e19; }

// A cut in mid-character is mended when the text is escaped.
std::string Shortened(const std::string& text, size_t most) {
  return text.size() <= most ? text : text.substr(0, most - 1) + "…";
}

std::string Text(double x, double y, std::string_view text, std::string_view attributes = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, attributes,
                     XmlText(text));
}

std::string Box(Colour colour, double x, double y, double width, double height) {
  return fmt::format(
      R"(<rect class="mark c{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}" rx="2"/>)",
      static_cast<int>(colour), x, y, width, height);
}

// 1, 2 or 5 times a power of ten, of which at most five cover `most`.
double RoundStep(double most) {
  const double unit = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double step : {unit, 2 * unit, 5 * unit}) {
    if (step * 5 >= most) return step;
  }
  return 10 * unit;
}

// Where the values of a line plot go.
class Frame {
 public:
  Frame(Axis axis, const std::vector<Line>& lines, double top)
      : axis_(axis), bottom_(top + kChartHeight) {
    double most = 1e-6;
    for (const Line& line : lines) {
      first_ = std::min(first_, Scaled(line.points.begin()->first));
      last_ = std::max(last_, Scaled(line.points.rbegin()->first));
      for (const auto& [x, y] : line.points) most = std::max(most, y);
    }
    y_step_ = RoundStep(most);
    y_steps_ = static_cast<int>(std::ceil(most / y_step_));
  }

  double X(double x) const { return Across(Scaled(x)); }
  double Y(double y) const { return bottom_ - y / (y_step_ * y_steps_) * kChartHeight; }
  double bottom() const { return bottom_; }

  std::string Grid() const {
    std::string svg;
    for (int i = 0; i <= y_steps_; ++i) {
      const double y = Y(i * y_step_);
      svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y, kRight);
      svg += Text(kLeft - 8, y + 4, fmt::format("{:.3g}", i * y_step_), R"(text-anchor="end")");
    }
    const bool linear = axis_ == Axis::kSeconds;
    const double step = linear ? RoundStep(std::max(last_ - first_, 1e-9))
                               : std::max(1.0, std::ceil((last_ - first_) / 5));
    const double start = linear ? first_ : std::floor(last_);
    for (int i = 0; i <= 5; ++i) {
      const double at = last_ == first_ ? first_ : start + (linear ? i : -i) * step;
      if (at < first_ || at > last_ || (last_ == first_ && i > 0)) break;
      svg += Text(Across(at), bottom_ + 20, Label(at), R"(text-anchor="middle")");
    }
    return svg;
  }

 private:
  double Scaled(double x) const {
    return axis_ == Axis::kSeconds ? x : std::log2(std::max(x, 1.0));
  }

  double Across(double scaled) const {
    return kLeft + (last_ > first_ ? (scaled - first_) / (last_ - first_) : 0.5) * (kRight - kLeft);
  }

  std::string Label(double scaled) const {
    if (axis_ == Axis::kSeconds) return FormatSeconds(scaled);
    const auto value = static_cast<uint64_t>(std::round(std::exp2(scaled)));
    return axis_ == Axis::kBytes ? FormatSize(value) : std::to_string(value);
  }

  Axis axis_;
  double bottom_;
  double first_ = HUGE_VAL;
  double last_ = 0;
  double y_step_;
  int y_steps_;
};

std::string Draw(const Line& line, const Frame& frame, bool dots) {
  std::string path;
  std::string marks;
  for (const auto& [x, y] : line.points) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', frame.X(x), frame.Y(y));
    if (!dots) continue;
    marks += fmt::format(
        R"(<circle class="mark" cx="{:.1f}" cy="{:.1f}" r="3"><title>{}: {:.3g}</title></circle>)",
        frame.X(x), frame.Y(y), XmlText(line.name), y);
  }
  return fmt::format("<g class=\"c{}\"><path class=\"line\" d=\"{}\"/>{}</g>\n",
                     static_cast<int>(line.colour), path, marks);
}

double Length(const Bar& bar) {
  double sum = 0;
  for (const Segment& segment : bar.segments) sum += IsDrawable(segment.value) ? segment.value : 0;
  return sum;
}

}  // namespace

Plot Plot::OfLines(Caption caption, Axis axis, std::vector<Line> lines) {
  for (Line& line : lines) {
    std::erase_if(line.points, [&](const auto& point) {
      const bool unmeasured = point.second == 0 && axis != Axis::kSeconds;
      return !IsDrawable(point.first) || !IsDrawable(point.second) || unmeasured;
    });
  }
  std::erase_if(lines, [](const Line& line) { return line.points.empty(); });
  Plot plot(std::move(caption));
  if (lines.empty()) return plot;

  plot.AddLegend(lines);
  const Frame frame(axis, lines, plot.height_ + 14);
  plot.body_ += frame.Grid();
  for (const Line& line : lines) {
    plot.body_ += Draw(line, frame, axis != Axis::kSeconds || line.points.size() == 1);
  }
  plot.height_ = frame.bottom() + 22;
  return plot;
}

Plot Plot::OfBars(Caption caption, const std::vector<Bar>& bars, const std::vector<Line>& legend) {
  Plot plot(std::move(caption));
  double longest = 0;
  for (const Bar& bar : bars) longest = std::max(longest, Length(bar));
  if (longest == 0) return plot;

  plot.AddLegend(legend);
  constexpr double kRoom = kWidth - 2 * kMargin;
  for (const Bar& bar : bars) {
    const double y = plot.height_ + 22;
    const double letters = kRoom / kLetter - static_cast<double>(bar.figure.size()) - 1;
    plot.body_ +=
        Text(kMargin, y, Shortened(bar.label, static_cast<size_t>(std::max(letters, 8.0))));
    plot.body_ += Text(kWidth - kMargin, y, bar.figure, R"(class="strong" text-anchor="end")");
    double x = kMargin;
    for (const auto& [colour, value] : bar.segments) {
      if (!IsDrawable(value) || value == 0) continue;
      const double width = std::max(value / longest * kRoom, 1.5);
      plot.body_ += Box(colour, x, y + 5, width, 10);
      x += width;
    }
    plot.height_ = y + 16;
  }
  return plot;
}

void Plot::AddLegend(const std::vector<Line>& lines) {
  double x = kWidth;
  for (const Line& line : lines) {
    const std::string name = Shortened(line.name, 48);
    const double width = 15 + kLetter * static_cast<double>(name.size());
    if (x + width > kWidth - kMargin) {
      x = kMargin;
      height_ += 19;
    }
    body_ += Box(line.colour, x, height_ - 13, 10, 10) + Text(x + 15, height_ - 3.5, name);
    x += width + 14;
  }
}

std::string Plot::AsFile(bool simulated) const {
  return Svg(simulated, fmt::format("<style>{}</style>", kPlotStyle));
}

std::string Plot::Svg(bool simulated, std::string_view style) const {
  const double height = height_ + kMargin;
  const std::string subtitle = (simulated ? "SIMULATED. " : "") + caption_.subtitle;
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" aria-label="{2}">{3}
<rect class="ground" x="0.5" y="0.5" width="{4}" height="{5}" rx="7"/>
{6}{7}
{8}</svg>
)",
      kWidth, height, XmlText(caption_.title), style, kWidth - 1, height - 1,
      Text(kMargin, 28, Shortened(caption_.title, 48), R"(class="title")"),
      Text(kMargin, 47, Shortened(subtitle, 62)), body_);
}

}  // namespace cmt::page

#include <fmt/core.h>

#include <algorithm>

#include "tuner/report/page/pages.h"
#include "tuner/store/wording.h"

namespace cmt::page {
namespace {

using Result = v1::BenchResult;

std::string Subtitle(const char* what, const v1::Machine& machine) {
  return machine.gpu().empty() ? what : fmt::format("{}, on {}", what, machine.gpu());
}

void AddSkipped(const google::protobuf::RepeatedPtrField<std::string>& skipped, Page& page) {
  if (!skipped.empty()) page.AddHeading("Skipped");
  for (const std::string& line : skipped) page.AddText(line);
}

std::vector<Tile> Tiles(const Result& result) {
  std::vector<Tile> tiles;
  for (const char* direction : {"upload", "download"}) {
    const Result::Row* largest = nullptr;
    for (const Result::Row& row : result.rows()) {
      if (row.case_() != "sizes" || row.direction() != direction) continue;
      if (largest == nullptr || row.size_bytes() > largest->size_bytes()) largest = &row;
    }
    if (largest == nullptr) continue;
    tiles.push_back({Decimal(largest->shim().gbps(), 1, " GB/s"),
                     fmt::format("{} of {}", direction, Bytes(largest->size_bytes()))});
    tiles.push_back(
        {Decimal(largest->shim_to_driver(), 1, "×"),
         fmt::format("the driver's speed, and {} of pinned", Share(largest->shim_to_pinned()))});
  }
  return tiles;
}

Plot BandwidthPlot(const Result& result, const std::string& name, const std::string& direction) {
  std::vector<Line> lines = {{"driver", Colour::kDriver},
                             {"shim", Colour::kShim},
                             {"pinned", Colour::kPinned},
                             {"baseline", Colour::kOther}};
  for (const Result::Row& row : result.rows()) {
    if (row.case_() != name || row.direction() != direction || !(row.size_bytes() > 0)) continue;
    const std::array speeds = {&row.driver(), &row.shim(), &row.pinned(), &row.baseline()};
    for (size_t i = 0; i < speeds.size(); ++i)
      lines[i].points[row.size_bytes()] = speeds[i]->gbps();
  }
  const bool idle = name == "idle";
  return Plot::OfLines({fmt::format("{}-{}", idle ? "idle" : "bandwidth", direction),
                        fmt::format("Bandwidth of {}s{}", direction, idle ? " after a pause" : ""),
                        Subtitle("GB/s against size", result.machine())},
                       Axis::kBytes, lines);
}

Plot ThreadsPlot(const Result& result, const std::string& direction) {
  std::vector<Line> lines;
  for (const Result::LoopRow& row : result.loops()) {
    if (row.direction() != direction) continue;
    auto line = std::ranges::find(lines, row.loop(), &Line::name);
    if (line == lines.end()) {
      line = lines.insert(line, {row.loop(), static_cast<Colour>(lines.size() % kColours)});
    }
    line->points[row.threads()] = row.gbps();
  }
  return Plot::OfLines(
      {"threads-" + direction, fmt::format("Scaling by threads, for {}s", direction),
       "GB/s of each copy loop alone, without the GPU"},
      Axis::kThreads, lines);
}

Plot CasesPlot(const Result& result) {
  std::vector<Bar> bars;
  for (const Result::Row& row : result.rows()) {
    if (row.case_() == "sizes" || row.case_() == "idle") continue;
    bars.push_back(
        {fmt::format("{}, {} of {}", row.case_(), row.direction(), Bytes(row.size_bytes())),
         Decimal(row.shim_to_driver(), 2, "×"),
         {{Colour::kShim, row.shim_to_driver()}}});
  }
  return Plot::OfBars({"cases", "Other cases", Subtitle("Speed-up", result.machine())}, bars);
}

void AddFileRows(const Result& result, Page& page) {
  std::vector<Bar> bars;
  std::vector<Row> rows = {{"From", "Way", "Size", "GB/s", "Of the limit", "Staged"}};
  for (const Result::FileRow& row : result.file_rows()) {
    const double gbps = row.speed().gbps();
    const Colour colour = row.staged_share() > 0 ? Colour::kShim : Colour::kPinned;
    bars.push_back(
        {fmt::format("{}, {}", row.source(), row.way()), Decimal(gbps, 1), {{colour, gbps}}});
    rows.push_back({row.source(), row.way(), Bytes(row.size_bytes()), Decimal(gbps, 1),
                    Share(row.to_limit()), Share(row.staged_share())});
  }
  page.AddPlots({Plot::OfBars({"file", "Ways to load a file", Subtitle("GB/s", result.machine())},
                              bars, {{"staged", Colour::kShim}, {"not staged", Colour::kPinned}})});
  page.AddTable(2, rows);
}

}  // namespace

Page BenchPage(const Result& result) {
  Page page("Copy benchmark", result.machine().simulated());
  page.AddText(Describe(result.machine()));
  page.AddTiles(Tiles(result));
  page.AddPlots(
      {BandwidthPlot(result, "sizes", "upload"), BandwidthPlot(result, "sizes", "download"),
       BandwidthPlot(result, "idle", "upload"), BandwidthPlot(result, "idle", "download"),
       ThreadsPlot(result, "upload"), ThreadsPlot(result, "download"), CasesPlot(result)});
  if (std::ranges::any_of(result.rows(), &Result::Row::has_baseline)) {
    page.AddText("The baseline is cmt's model of cudamemcpy-tuner's design, not that tool.");
  }
  std::vector<Row> rows = {{"Case", "Direction", "Size", "Driver", "Shim", "Pinned", "Shim/driver",
                            "Shim/pinned", "Noise", "Staged"}};
  for (const Result::Row& row : result.rows()) {
    rows.push_back({row.case_(), row.direction(), Bytes(row.size_bytes()),
                    Decimal(row.driver().gbps(), 1), Decimal(row.shim().gbps(), 1),
                    Decimal(row.pinned().gbps(), 1), Decimal(row.shim_to_driver(), 2),
                    Decimal(row.shim_to_pinned(), 2), Share(row.noise()),
                    Share(row.staged_share())});
  }
  if (rows.size() > 1) page.AddHeading("Medians, in GB/s");
  page.AddTable(2, rows);
  if (!result.file_rows().empty()) AddFileRows(result, page);
  AddSkipped(result.skipped(), page);
  return page;
}

Page WorkloadsPage(const v1::WorkloadsResult& result) {
  Page page("Applications with and without cmt", result.machine().simulated());
  page.AddText(Describe(result.machine()));
  std::vector<Bar> speedups;
  std::vector<Bar> times;
  std::vector<Row> rows = {
      {"Workload", "Driver", "Shim", "Speed-up", "Range", "Staged", "Outputs"}};
  for (const v1::WorkloadsResult::Row& row : result.rows()) {
    std::string name = row.name();
    for (const std::string& flag : row.flags()) name += flag.empty() ? "" : " " + flag;
    const bool differ = row.has_outputs_equal() && !row.outputs_equal();
    if (differ) page.AddAlert(name + " gave other outputs with the shim than without.");
    const std::string speedup = Decimal(row.speedup(), 2, "×");
    const std::string driver = FormatSeconds(row.driver_seconds());
    const std::string shim = FormatSeconds(row.shim_seconds());
    const double left = row.shim_seconds() / row.driver_seconds();
    speedups.push_back({name, speedup, {{Colour::kShim, row.speedup()}}});
    times.push_back({name,
                     fmt::format("{} to {}", driver, shim),
                     {{Colour::kShim, left}, {Colour::kPinned, 1 - left}}});
    rows.push_back({name, driver, shim, speedup,
                    Decimal(row.speedup_low(), 2) + "–" + Decimal(row.speedup_high(), 2),
                    row.has_staged_share() ? Share(row.staged_share()) : "",
                    differ                    ? "DIFFER"
                    : row.has_outputs_equal() ? "equal"
                                              : "not compared"});
  }
  page.AddPlots(
      {Plot::OfBars({"workloads", "Speed-up of applications",
                     Subtitle("Over the driver alone", result.machine())},
                    speedups),
       Plot::OfBars({"saved", "Time saved", "Of each workload's time under the driver"}, times,
                    {{"with the shim", Colour::kShim}, {"saved", Colour::kPinned}})});
  page.AddTable(1, rows);
  AddSkipped(result.skipped(), page);
  return page;
}

}  // namespace cmt::page

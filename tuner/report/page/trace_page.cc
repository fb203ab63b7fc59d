#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "libcmt/base/reason.h"
#include "tuner/report/page/pages.h"
#include "tuner/store/wording.h"

namespace cmt::page {
namespace {

using Summary = v1::TraceSummary;

constexpr auto kMeanings = std::to_array<std::pair<std::string_view, const char*>>({
    {"disabled", "CMT_DISABLE was set"},
    {"small", "Too small to gain, or like others that gained nothing after a pause"},
    {"forked", "In a child forked after CUDA had started"},
    {"shape", "An array, or pitches that only the driver can judge"},
    {"not_pageable", "Already pinned, or not host memory"},
    {"not_device", "The other end is not plain device memory"},
    {"range", "Not within one accessible allocation"},
    {"context", "The memory or the stream is another context's"},
    {"green_context", "In a green context"},
    {"capture", "A graph was being captured"},
    {"teardown", "A context was being destroyed"},
    {"platform", "This GPU or driver gains nothing from staging"},
    {"profile", "The profile leaves these to the driver"},
    {"slower", "The driver was faster, or was being tried"},
    {"no_pool", "No memory could be pinned"},
    {"busy", "Other copies held all the slots"},
    {"error", "Staging failed, and the driver did the copy"},
});
static_assert(kMeanings.size() == kReasonNames.size(), "a new reason needs its meaning here");

// Empty for a reason that only a later release knows.
const char* Meaning(std::string_view reason) {
  for (const auto& [name, meaning] : kMeanings) {
    if (name == reason) return meaning;
  }
  return "";
}

double AllBytes(const Summary& trace) { return trace.staged().bytes() + trace.forwarded().bytes(); }
std::string Copies(double copies) { return WithCommas(static_cast<uint64_t>(copies)); }

double Gbps(const Summary::Calls& calls) {
  return calls.seconds() > 0 ? calls.bytes() / calls.seconds() / 1e9 : 0;
}

std::string BytesAndShare(double bytes, const Summary& trace) {
  return fmt::format("{} · {}", Bytes(bytes), Share(bytes / std::max(AllBytes(trace), 1.0)));
}

std::vector<Tile> Tiles(const Summary& trace) {
  const Summary::Calls& staged = trace.staged();
  const Summary::Calls& stageable = trace.stageable();
  const Tile forwarded = {
      Bytes(trace.forwarded().bytes()),
      "forwarded, in " +
          Counted(static_cast<uint64_t>(trace.forwarded().copies()), "copy", "copies")};
  if (staged.copies() == 0) {
    return {forwarded,
            {Bytes(stageable.bytes()), "pageable, in copies large enough to stage"},
            {FormatSeconds(stageable.seconds()), "spent in those: the most that cmt could save"}};
  }
  return {{Bytes(staged.bytes()),
           "staged, in " + Counted(static_cast<uint64_t>(staged.copies()), "copy", "copies")},
          forwarded,
          {Decimal(Gbps(staged), 1, " GB/s"), "in staged calls"},
          {FormatSeconds(std::max(trace.estimated_saved_seconds(), 0.0)), "saved, as an estimate"}};
}

Plot SizesPlot(const Summary& trace) {
  std::map<double, std::array<double, 3>> sizes;
  for (const Summary::Size& size : trace.sizes()) {
    auto& [staged, pageable, rest] = sizes[size.min_bytes()];
    staged += size.staged().bytes();
    pageable += size.pageable().bytes();
    rest += size.pinned().bytes() + size.other().bytes();
  }
  std::vector<Bar> bars;
  for (const auto& [least, bytes] : sizes) {
    const auto [staged, pageable, rest] = bytes;
    bars.push_back(
        {least == 0 ? "under 1 KiB" : Bytes(least) + " to " + Bytes(4 * least),
         BytesAndShare(staged + pageable + rest, trace),
         {{Colour::kShim, staged}, {Colour::kDriver, pageable}, {Colour::kPinned, rest}}});
  }
  return Plot::OfBars({"sizes", "Bytes by copy size", "Share of all bytes copied"}, bars,
                      {{"staged", Colour::kShim},
                       {"pageable, forwarded", Colour::kDriver},
                       {"pinned or other", Colour::kPinned}});
}

Plot ReasonsPlot(const Summary& trace) {
  std::vector<Bar> bars;
  for (const Summary::Forwarded& one : trace.reasons()) {
    const double bytes = one.calls().bytes();
    bars.push_back({one.reason(), BytesAndShare(bytes, trace), {{Colour::kDriver, bytes}}});
  }
  std::ranges::sort(bars, std::greater(), [](const Bar& bar) { return bar.segments[0].value; });
  return Plot::OfBars({"reasons", "Bytes forwarded, by reason", "Share of all bytes copied"}, bars);
}

Plot TimelinePlot(const Summary& trace) {
  Line staged = {"staged", Colour::kShim};
  Line forwarded = {"forwarded", Colour::kDriver};
  const double gigabyte_a_second = trace.period_seconds() * 1e9;
  for (const Summary::Period& period : trace.periods()) {
    staged.points[period.start_seconds()] = period.staged_bytes() / gigabyte_a_second;
    forwarded.points[period.start_seconds()] = period.forwarded_bytes() / gigabyte_a_second;
  }
  return Plot::OfLines({"timeline", "Copies over time",
                        "GB/s asked for, in periods of " + FormatSeconds(trace.period_seconds())},
                       Axis::kSeconds, {forwarded, staged});
}

Bar TimeBar(std::string label, Colour colour, double seconds) {
  return {std::move(label), FormatSeconds(seconds), {{colour, seconds}}};
}

Plot SavedPlot(const Summary& trace, const Summary* baseline) {
  if (baseline != nullptr) {
    const double before = baseline->stageable().seconds();
    const double after = trace.stageable().seconds();
    return Plot::OfBars(
        {"saved", "Time saved: " + FormatSeconds(before - after),
         "Measured, in pageable copies large enough to stage"},
        {TimeBar("baseline, " + Bytes(baseline->stageable().bytes()), Colour::kDriver, before),
         TimeBar("this trace, " + Bytes(trace.stageable().bytes()), Colour::kShim, after)});
  }
  return Plot::OfBars({"saved", "Time saved, as an estimate", "For the bytes that were staged"},
                      {TimeBar("on one thread, as the driver copies", Colour::kDriver,
                               trace.staging_seconds() + trace.estimated_saved_seconds()),
                       TimeBar("staged", Colour::kShim, trace.staging_seconds())});
}

Plot BandwidthPlot(const Summary& trace, const Summary* baseline, const std::string& direction) {
  const auto line = [&](const Summary& from, const char* name, Colour colour, auto kind) {
    Line result = {name, colour};
    for (const Summary::Size& size : from.sizes()) {
      const Summary::Calls& calls = (size.*kind)();
      if (size.direction() != direction || calls.copies() == 0) continue;
      result.points[calls.bytes() / calls.copies()] = Gbps(calls);
    }
    return result;
  };
  return Plot::OfLines(
      {"bandwidth-" + direction, fmt::format("Bandwidth of {}s", direction),
       "GB/s against size, waits for the stream included"},
      Axis::kBytes,
      {line(baseline ? *baseline : trace, "driver", Colour::kDriver, &Summary::Size::pageable),
       line(trace, "shim", Colour::kShim, &Summary::Size::staged),
       line(trace, "pinned", Colour::kPinned, &Summary::Size::pinned)});
}

std::vector<Row> RoutesTable(const Summary& trace) {
  std::vector<Row> rows = {{"Route", "Why", "Copies", "Bytes", "Time in calls"}};
  const auto add = [&](const std::string& route, const std::string& why,
                       const Summary::Calls& calls) {
    rows.push_back({route, why, Copies(calls.copies()), Copies(calls.bytes()),
                    FormatSeconds(calls.seconds())});
  };
  add("staged", "", trace.staged());
  for (const auto& one : trace.reasons()) add(one.reason(), Meaning(one.reason()), one.calls());
  return rows;
}

std::vector<Row> ProcessesTable(const Summary& trace) {
  std::vector<Row> rows = {{"Process", "Command", "Staged", "Forwarded"}};
  for (const Summary::Process& one : trace.processes()) {
    rows.push_back({one.pid() == 0 ? "all others" : std::to_string(one.pid()), one.command_line(),
                    Bytes(one.staged().bytes()), Bytes(one.forwarded().bytes())});
  }
  return rows;
}

}  // namespace

Page TracePage(const Summary& trace, const Summary* baseline) {
  Page page("Trace of copies", trace.simulated() || (baseline && baseline->simulated()));
  if (!trace.warning().empty()) page.AddAlert(trace.warning());
  if (baseline && !baseline->warning().empty()) page.AddAlert(baseline->warning());
  if (trace.processes().empty()) {
    page.AddAlert("No process called the shim. If the program used a GPU, try --preload.");
    return page;
  }
  if (trace.failed_copies() > 0) {
    page.AddAlert(fmt::format("Calls that returned an error: {}.", Copies(trace.failed_copies())));
  }
  page.AddText(fmt::format("{} copied {} over {}.",
                           Counted(trace.processes_size(), "process", "processes"),
                           Bytes(AllBytes(trace)), FormatSeconds(trace.seconds())));
  page.AddTiles(Tiles(trace));
  page.AddPlots({SizesPlot(trace), TimelinePlot(trace), BandwidthPlot(trace, baseline, "upload"),
                 BandwidthPlot(trace, baseline, "download"), ReasonsPlot(trace),
                 SavedPlot(trace, baseline)});
  if (baseline == nullptr && trace.staged().copies() > 0) {
    page.AddText(
        "The estimate takes the driver to be as fast as the calling thread was during each staged "
        "copy, and adds up threads that copied at once. To measure instead, trace the program "
        "again with --disable, and give that trace as --baseline.");
  }
  page.AddHeading("Routes");
  page.AddTable(2, RoutesTable(trace));
  page.AddHeading("Processes");
  page.AddTable(2, ProcessesTable(trace));
  return page;
}

}  // namespace cmt::page

#include "tuner/measure/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "libcmt/driver/driver.h"
#include "libcmt/kernels/loops.h"
#include "tuner/measure/baseline.h"
#include "tuner/measure/contest.h"
#include "tuner/measure/first_copy.h"
#include "tuner/measure/loops.h"
#include "tuner/measure/machine.h"
#include "tuner/measure/statistics.h"
#include "tuner/store/sizes.h"

namespace cmt {
namespace {

using Row = v1::BenchResult::Row;

// The order of the copiers in a contest. The later ones may be missing.
enum Contender : uint8_t { kDriver, kDriverAgain, kShim, kPinned, kBaseline };

std::string Label(const Case& what) {
  return fmt::format("{}, {} of {}", what.name, what.DirectionName(), FormatSize(what.bytes));
}

Row RowOf(const Case& what, const std::vector<Series>& series, double staged_share) {
  Row row;
  row.set_case_(std::string(what.name));
  row.set_direction(std::string(what.DirectionName()));
  row.set_size_bytes(static_cast<double>(what.bytes));
  *row.mutable_driver() = SpeedOf(what.TotalBytes(), series[kDriver]);
  *row.mutable_shim() = SpeedOf(what.TotalBytes(), series[kShim]);
  row.set_shim_to_driver(row.shim().gbps() / row.driver().gbps());
  row.set_noise(std::abs(Median(series[kDriverAgain].seconds) / row.driver().seconds() - 1));
  row.set_staged_share(staged_share);
  if (series.size() > kPinned) {
    *row.mutable_pinned() = SpeedOf(what.TotalBytes(), series[kPinned]);
    row.set_shim_to_pinned(row.shim().gbps() / row.pinned().gbps());
  }
  if (series.size() > kBaseline)
    *row.mutable_baseline() = SpeedOf(what.TotalBytes(), series[kBaseline]);
  return row;
}

absl::StatusOr<Row> MeasureCase(Rig& rig, const Case& what, Baseline* baseline, int rounds) {
  const Libraries& libraries = rig.libraries();
  CMT_ASSIGN_OR_RETURN(Trial trial, Trial::SetUp(rig, what));
  std::vector<Copier> copiers = {CopierOf(libraries.driver), CopierOf(libraries.driver),
                                 CopierOf(libraries.shim), CopierOf(libraries.driver, true)};
  if (baseline != nullptr && what.name == "sizes") {
    CMT_ASSIGN_OR_RETURN(copiers.emplace_back(), baseline->BestFor(trial));
    CMT_RETURN_IF_ERROR(trial.CheckBytes(copiers[kBaseline]));
  }
  CMT_RETURN_IF_ERROR(trial.CheckBytes(copiers[kShim]));

  const int64_t staged_before = libraries.counter("staged_copies");
  CMT_ASSIGN_OR_RETURN(const std::vector<Series> series, Contest(trial, copiers, rounds));
  const auto staged = static_cast<double>(libraries.counter("staged_copies") - staged_before);
  return RowOf(what, series, staged / (series[kShim].runs * what.copies * what.callers));
}

absl::StatusOr<Row> MeasureFirstCopy(const Libraries& libraries, const Case& what,
                                     const BenchOptions& options) {
  const int rounds = std::min(options.rounds, 3);  // Each process takes a second to start.
  std::vector<Series> series(kShim + 1);
  double staged_bytes = 0;
  for (int round = 0; round < rounds; ++round) {
    for (const Contender who : {kDriver, kShim, kDriverAgain}) {
      const Cuda& cuda = who == kShim ? libraries.shim : libraries.driver;
      CMT_ASSIGN_OR_RETURN(const FirstCopy first,
                           TimeFirstCopy(libraries, cuda, options.device, what));
      series[who].seconds.push_back(first.seconds);
      series[who].cpu_seconds += first.cpu_seconds;
      staged_bytes += first.staged_bytes;
    }
  }
  return RowOf(what, series, staged_bytes / static_cast<double>(rounds * what.bytes));
}

void MeasureLoops(Rig& rig, v1::BenchResult& result) {
  const Topology topology = ThisTopology();
  Workers workers(topology.cpus, topology.worker_cpus);
  for (const Direction direction : {Direction::kUpload, Direction::kDownload}) {
    for (size_t index = 0; index < kLoopNames.size(); ++index) {
      const auto loop = static_cast<Loop>(index);
      for (int threads = 1; CpuSupports(loop) && threads <= workers.threads(); threads *= 2) {
        v1::BenchResult::LoopRow& row = *result.add_loops();
        row.set_loop(std::string(Name(loop)));
        row.set_direction(std::string(Name(direction)));
        row.set_threads(threads);
        row.set_gbps(LoopRate(workers, threads, loop, direction, rig.pageable()) / 1e9);
      }
    }
  }
}

// A case that this machine cannot run is skipped, and any other failure ends the benchmark.
absl::Status Record(const Case& what, const absl::StatusOr<Row>& row, v1::BenchResult& result) {
  if (row.ok()) *result.add_rows() = *row;
  if (!absl::IsResourceExhausted(row.status())) return row.status();
  result.add_skipped(fmt::format("{}: {}", Label(what), std::string(row.status().message())));
  return absl::OkStatus();
}

}  // namespace

v1::BenchResult::Speed SpeedOf(size_t bytes, const Series& series) {
  const double gigabytes = static_cast<double>(bytes) / 1e9;
  v1::BenchResult::Speed speed;
  speed.set_seconds(Median(series.seconds));
  speed.set_gbps(gigabytes / speed.seconds());
  speed.set_cpu_seconds_per_gb(series.cpu_seconds / gigabytes /
                               static_cast<double>(series.seconds.size()));
  return speed;
}

std::vector<std::string> BenchParts() {
  std::vector<std::string> parts;
  for (const Case& what : AllCases({})) {
    if (parts.empty() || parts.back() != what.name) parts.emplace_back(what.name);
  }
  parts.insert(parts.end(), {"baseline", "first-copy", "loops"});
  return parts;
}

absl::StatusOr<v1::BenchResult> RunBench(const Libraries& libraries, const BenchOptions& options) {
  v1::BenchResult result;
  result.set_kind("bench");
  result.set_busy(options.busy);
  result.set_cmt_version(CMT_VERSION);
  if (options.parts.contains("first-copy")) {
    for (const Direction direction : {Direction::kUpload, Direction::kDownload}) {
      const Case what = {"first-copy", direction, 64 * kMiB};
      options.progress(Label(what));
      CMT_RETURN_IF_ERROR(Record(what, MeasureFirstCopy(libraries, what, options), result));
    }
  }

  std::vector<Case> cases = AllCases(options.sizes);
  std::erase_if(cases, [&](const Case& what) { return !options.parts.contains(what.name); });
  Rig::Options rig_options = {.device = options.device, .largest_copy = 512 * kMiB};
  if (BindDriver(libraries.driver.library).simulated) {  // No cache can spoil these figures.
    rig_options.largest_copy = rig_options.pageable_bytes = 16 * kMiB;
  }
  for (const Case& what : cases) {
    rig_options.largest_copy =
        std::max(rig_options.largest_copy, what.TotalBytes() * (what.row == 0 ? 1 : 2));
  }
  CMT_ASSIGN_OR_RETURN(const auto rig, Rig::Open(libraries, rig_options));
  *result.mutable_machine() = DescribeMachine(libraries, options.device);

  std::unique_ptr<Baseline> baseline;
  if (options.parts.contains("baseline")) {
    CMT_ASSIGN_OR_RETURN(baseline, Baseline::Start(*rig));
  }
  std::vector<std::jthread> spinners(options.busy ? StartingAffinity().count() : 0);
  for (std::jthread& spinner : spinners) {
    spinner = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  for (const Case& what : cases) {
    options.progress(Label(what));
    CMT_RETURN_IF_ERROR(
        Record(what, MeasureCase(*rig, what, baseline.get(), options.rounds), result));
  }
  if (options.parts.contains("loops")) {
    options.progress("the copy loops");
    MeasureLoops(*rig, result);
  }
  return result;
}

}  // namespace cmt

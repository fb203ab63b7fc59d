#include "tuner/search/mix.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "tuner/store/trace_reader.h"

namespace cmt {
namespace {

// Of all the bytes for a band, and of a band's for a guard.
constexpr double kLeastShareOfBand = 0.005;
constexpr double kLeastShareOfGuard = 0.1;

// A shorter pause cannot be slept, and a pause longer than kIdle changes nothing more.
Duration Rounded(Duration pause) {
  Duration step = kIdle;
  while (step > pause && step >= 100us) step /= 2;
  return step > pause ? Duration::zero() : step;
}

bool Covers(const Rule& rule, const Probe& copy) {
  return FindRule({rule}, copy.direction, copy.pages, copy.bytes) != nullptr;
}

}  // namespace

void Mix::Add(const Probe& copy) {
  if (copy.bytes < kSmallestStaged) return;
  const auto size = static_cast<int>(4 * std::log2(static_cast<double>(copy.bytes)));
  const Duration pause = Rounded(copy.pause);
  Group& group = groups_[{copy.direction, copy.pages, size, pause}];
  group.example = {copy.direction, copy.pages, copy.bytes, pause};
  group.bytes += static_cast<double>(copy.bytes);
}

std::vector<Band> Mix::Focus(const std::vector<Band>& bands) const {
  double all_bytes = 0;
  for (const auto& [key, group] : groups_) all_bytes += group.bytes;

  std::vector<Band> focused;
  for (Band band : bands) {
    std::vector<Group> groups;
    double bytes = 0;
    for (const auto& [key, group] : groups_) {
      if (!Covers(band.rule, group.example)) continue;
      groups.push_back(group);
      bytes += group.bytes;
    }
    if (groups.empty() || bytes < kLeastShareOfBand * all_bytes) continue;

    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    band.probe = groups.front().example;
    // The rule will apply to other programs too, so the band's own guards stay.
    for (const Group& group : std::span(groups).subspan(1)) {
      if (group.bytes >= kLeastShareOfGuard * bytes) band.guards.push_back(group.example);
    }
    band.weight *= std::sqrt(bytes / all_bytes);
    focused.push_back(band);
  }
  return focused;
}

absl::StatusOr<Mix> ReadMix(const std::string& path, std::string& warning) {
  using Record = v1::TraceRecord;
  Mix mix;
  const auto add = [&](uint32_t, const Record& record) {
    const Record::Copy& copy = record.copy();
    const bool upload = copy.direction() == Record::UPLOAD;
    if (copy.memory() != Record::PAGEABLE || (!upload && copy.direction() != Record::DOWNLOAD)) {
      return;
    }
    mix.Add({upload ? Direction::kUpload : Direction::kDownload,
             copy.untouched() ? Pages::kUntouched : Pages::kResident, copy.bytes(),
             std::chrono::nanoseconds(std::min<uint64_t>(copy.pause_ns(), 1'000'000'000))});
  };
  CMT_ASSIGN_OR_RETURN(const TraceEnd end, ReadTrace(path, add));
  warning = end.warning;
  return mix;
}

}  // namespace cmt

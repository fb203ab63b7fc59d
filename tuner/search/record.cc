#include "tuner/search/record.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "libcmt/profiles/profile.h"

namespace cmt {
namespace {

// The schema's enums are in our order, some after an "unspecified".
template <typename Message>
void SetKind(Direction direction, Pages pages, Message& message) {
  message.set_direction(static_cast<v1::Profile::Direction>(static_cast<int>(direction) + 1));
  message.set_pages(static_cast<v1::Profile::Pages>(pages));
}

template <typename Message>
Rule RangeOf(const Message& message, size_t min_bytes, size_t end_bytes) {
  return {static_cast<Direction>(message.direction() - 1), static_cast<Pages>(message.pages()),
          min_bytes, end_bytes == 0 ? Rule().end_bytes : end_bytes};
}

double Gbps(const Probe& probe, double seconds) {
  return std::round(static_cast<double>(probe.bytes) / seconds / 1e5) / 1e4;
}

// What is left of `range` once the bands are cut out of it.
Table PartsOutside(std::span<const Band> bands, const Rule& range) {
  Table parts = {range};
  for (const Band& band : bands) {
    const auto part =
        std::ranges::find_if(parts, [&](const Rule& one) { return Overlap(band.rule, one); });
    if (part == parts.end()) continue;
    Rule above = *part;
    above.min_bytes = band.rule.end_bytes;
    part->end_bytes = band.rule.min_bytes;
    parts.push_back(above);
    std::erase_if(parts, [](const Rule& one) { return one.min_bytes >= one.end_bytes; });
  }
  return parts;
}

void SetSizes(const Rule& range, v1::Profile::Rule& stored) {
  stored.set_min_bytes(range.min_bytes);
  stored.set_end_bytes(range.end_bytes == Rule().end_bytes ? 0 : range.end_bytes);
}

}  // namespace

v1::Profile::Rule Stored(const Rule& rule) {
  v1::Profile::Rule stored;
  SetKind(rule.direction, rule.pages, stored);
  SetSizes(rule, stored);
  stored.set_route(rule.plan ? v1::Profile::STAGED : v1::Profile::DRIVER);
  if (!rule.plan) return stored;
  stored.set_threads(rule.plan->threads);
  stored.set_slots(rule.plan->slots);
  stored.set_chunk_bytes(rule.plan->chunk);
  stored.set_piece_bytes(rule.plan->piece);
  stored.set_loop(static_cast<v1::Profile::Loop>(static_cast<int>(rule.plan->loop) + 1));
  stored.set_placement(static_cast<v1::Profile::Placement>(rule.plan->placement));
  return stored;
}

v1::Profile::Speed Stored(const Probe& probe, const Score& score) {
  v1::Profile::Speed speed;
  speed.set_gbps(Gbps(probe, score.Typical()));
  speed.set_spread(std::round(score.Spread() * 1e3) / 1e3);
  speed.set_rounds(score.Rounds());
  return speed;
}

v1::Profile::Measurement Stored(const Probe& probe) {
  v1::Profile::Measurement measurement;
  SetKind(probe.direction, probe.pages, measurement);
  measurement.set_size_bytes(probe.bytes);
  measurement.set_pause_seconds(Seconds(probe.pause));
  return measurement;
}

Probe ProbeOf(const v1::Profile::Measurement& measurement) {
  const Rule kind = RangeOf(measurement, 0, 0);
  return {kind.direction, kind.pages, measurement.size_bytes(),
          std::chrono::round<Duration>(std::chrono::duration<double>(measurement.pause_seconds()))};
}

v1::Profile NewProfile(const v1::Machine& machine) {
  v1::Profile profile;
  profile.set_format_version(kProfileFormat);
  profile.set_cmt_version(CMT_VERSION);
  profile.set_gpus_at_once(1);
  *profile.mutable_machine() = machine;
  return profile;
}

void AddFindings(std::span<const Finding> findings, v1::Profile& profile) {
  for (const Finding& finding : findings) {
    if (finding.rule) *profile.add_rules() = Stored(*finding.rule);
    v1::Profile::Measurement& measurement = *profile.add_measurements() = Stored(finding.probe);
    *measurement.mutable_driver() = Stored(finding.probe, finding.driver);
    *measurement.mutable_defaults() = Stored(finding.probe, finding.defaults);
    *measurement.mutable_tuned() = Stored(finding.probe, finding.tuned);
    *measurement.mutable_pinned() = Stored(finding.probe, finding.pinned);
    for (const auto& [threads, seconds] : finding.seconds_by_threads) {
      v1::Profile::ThreadSpeed& speed = *measurement.add_by_threads();
      speed.set_threads(threads);
      speed.set_gbps(Gbps(finding.probe, seconds));
    }
  }
}

void KeepOutside(std::span<const Band> bands, const v1::Profile& old, v1::Profile& profile) {
  for (const auto& rule : old.rules()) {
    for (const Rule& part :
         PartsOutside(bands, RangeOf(rule, rule.min_bytes(), rule.end_bytes()))) {
      SetSizes(part, *profile.add_rules() = rule);
    }
  }
  for (const auto& one : old.measurements()) {
    if (!PartsOutside(bands, RangeOf(one, one.size_bytes(), one.size_bytes() + 1)).empty()) {
      *profile.add_measurements() = one;
    }
  }
  std::ranges::sort(*profile.mutable_rules(), {}, [](const v1::Profile::Rule& rule) {
    return std::tuple(rule.direction(), rule.pages(), rule.min_bytes());
  });
  std::ranges::sort(*profile.mutable_measurements(), {}, [](const v1::Profile::Measurement& one) {
    return std::tuple(one.direction(), one.pages(), one.size_bytes());
  });
}

}  // namespace cmt

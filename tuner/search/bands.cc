#include "tuner/search/bands.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace cmt {
namespace {

// A band's largest size is at most this many times its smallest, until size stops mattering.
constexpr size_t kWidest = 8;
constexpr size_t kLarge = 128 * kMiB;

Band BandOf(const Rule& rule) {
  const auto probe = [&](size_t bytes) { return Probe{rule.direction, rule.pages, bytes}; };
  const size_t middle = std::midpoint(rule.min_bytes, rule.end_bytes);
  Band band = {rule, probe(std::min(2 * rule.min_bytes, middle)), {probe(rule.min_bytes)}};
  if (rule.end_bytes != Rule().end_bytes) band.guards.push_back(probe(rule.end_bytes - kPage));
  if (band.probe.bytes < 4 * kMiB) {
    band.guards.push_back(band.probe);
    band.guards.back().pause = kIdle;
  }
  // Larger copies, and page faults, make a round longer.
  band.weight = std::max(1.0, std::log2(static_cast<double>(band.probe.bytes) / kMiB) / 2) *
                (rule.pages == Pages::kUntouched ? 1.5 : 1);
  return band;
}

}  // namespace

std::vector<Band> BandsOf(const Table& defaults) {
  std::vector<Band> bands;
  for (Rule rule : defaults) {
    if (rule.direction == Direction::kUpload && rule.pages == Pages::kUntouched) continue;
    rule.min_bytes = std::max(rule.min_bytes, kSmallestStaged);
    while (rule.min_bytes * kWidest < std::min(rule.end_bytes, kLarge)) {
      Rule lower = rule;
      rule.min_bytes = lower.end_bytes = rule.min_bytes * kWidest / 2;
      bands.push_back(BandOf(lower));
    }
    if (rule.min_bytes < rule.end_bytes) bands.push_back(BandOf(rule));
  }
  std::ranges::sort(bands, {}, [](const Band& band) {
    return std::tuple(band.rule.direction, band.rule.pages, band.rule.min_bytes);
  });
  return bands;
}

std::vector<Band> FitBands(std::vector<Band> bands, size_t largest) {
  std::erase_if(bands, [&](const Band& band) { return band.rule.min_bytes > largest; });
  for (Band& band : bands) {
    band.probe.bytes = std::min(band.probe.bytes, largest);
    for (Probe& guard : band.guards) guard.bytes = std::min(guard.bytes, largest);
    std::erase(band.guards, band.probe);
  }
  return bands;
}

}  // namespace cmt

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "tuner/measure/testbed.h"

namespace cmt {

// A machine whose speeds a test dictates, with noise, and with a clock that only copies advance.
class ModelledMachine final : public Testbed {
 public:
  explicit ModelledMachine(unsigned seed = 1) : random_(seed) {}

  std::function<double(const Probe&, const Plan&)> plan_gbps;
  std::function<double(const Probe&)> shim_gbps = [](const Probe&) { return 45; };
  double driver_gbps = 8;
  double pinned_gbps = 50;
  double noise = 0.04;   // Of each turn.
  double stalls = 0.03;  // The share of turns that take three times as long.
  size_t largest = 256 * kMiB;
  bool spoils_bytes = false;

  std::vector<Plan> plans_timed;  // One for each turn.

  absl::StatusOr<std::vector<double>> Round(const Probe& probe,
                                            std::span<const Entrant> entrants) override {
    if (probe.bytes > largest) return absl::ResourceExhaustedError("too large");
    const double drift = Jitter();  // Slows a whole round.
    std::vector<double> turns;
    for (const Entrant& entrant : entrants) {
      const double stall = std::bernoulli_distribution(stalls)(random_) ? 3 : 1;
      const double seconds = static_cast<double>(probe.bytes) / Gbps(probe, entrant) / 1e9;
      turns.push_back(seconds * drift * Jitter() * stall);
      const size_t copies = std::clamp<size_t>(64 * kMiB / probe.bytes, 0, 16) + 1;
      now_ += std::chrono::round<Duration>(std::chrono::duration<double>(turns.back() * copies)) +
              4 * probe.pause;
      if (entrant.kind == Entrant::Kind::kPlan) plans_timed.push_back(entrant.plan);
    }
    return turns;
  }

  absl::Status CheckBytes(const Probe&, const Entrant&) override {
    return spoils_bytes ? absl::DataLossError("wrong bytes") : absl::OkStatus();
  }

  size_t LargestCopy() const override { return largest; }
  Time Now() const override { return now_; }

 private:
  double Jitter() { return std::exp(noise * std::normal_distribution()(random_)); }

  double Gbps(const Probe& probe, const Entrant& entrant) const {
    if (entrant == kByDriver) return driver_gbps;
    if (entrant == kFromPinned) return pinned_gbps;
    return entrant == kByInstalledShim ? shim_gbps(probe) : plan_gbps(probe, entrant.plan);
  }

  std::mt19937 random_;
  Time now_;
};

}  // namespace cmt

#pragma once

#include "proto/profile.pb.h"
#include "proto/tuning.pb.h"
#include "tuner/measure/testbed.h"

namespace cmt {

// Times the installed shim on each of the baseline's measurements, and compares its ratio to pinned
// memory with the baseline's. `tolerance` is the fraction by which that may fall, besides noise.
absl::Status CompareSpeeds(Testbed& testbed, const v1::Profile& baseline, double tolerance,
                           v1::CheckResult& result);

// Fails if the link has fewer lanes or an older generation.
v1::CheckResult::Row CompareLinks(const v1::Link& baseline, const v1::Link& now);

// Any failure fails. Otherwise it takes noise in most rows to leave the matter open.
v1::CheckResult::Verdict OverallVerdict(const v1::CheckResult& result);

// Replaces the figures of the baseline's measurements with the installed shim's. With `noisy_is_ok`
// false, Aborted if they vary too much.
absl::Status MeasureAgain(Testbed& testbed, bool noisy_is_ok, v1::Profile& baseline);

}  // namespace cmt

#pragma once

#include <optional>
#include <variant>

#include "libcmt/base/plan.h"
#include "libcmt/base/reason.h"
#include "libcmt/base/request.h"
#include "libcmt/policy/estimates.h"
#include "libcmt/policy/facts.h"
#include "libcmt/policy/table.h"

namespace cmt {

// The direction if the copy can be staged at all. One that only the driver can tell is an upload.
inline Direction LikelyDirection(const Request& request) {
  return request.source.side == Side::kDevice || request.destination.side == Side::kHost
             ? Direction::kDownload
             : Direction::kUpload;
}

inline bool IsIrregular(const Request& request) {
  return request.source.side == Side::kIrregular || request.destination.side == Side::kIrregular;
}

// What the request alone rules out. Most copies end here, without a question to the driver.
inline std::optional<Reason> Screen(const Request& request) {
  if (IsIrregular(request)) return Reason::kShape;
  if (request.Bytes() < kSmallestStaged) return Reason::kSmall;
  return std::nullopt;
}

// Whether it can be an express download, which needs no plan. A larger one gains more from workers.
inline bool FitsExpress(const Request& request) {
  constexpr size_t kSmallest = 4 * kKiB;
  constexpr size_t kEnd = 48 * kKiB;
  const auto is_plain = [](const Endpoint& end, Side side) {
    return end.side == side && end.range.IsContiguous();
  };
  return is_plain(request.source, Side::kDevice) && is_plain(request.destination, Side::kHost) &&
         request.Bytes() >= kSmallest && request.Bytes() < kEnd;
}

// The first fact that forbids staging, whatever the table says.
std::optional<Reason> Obstacle(const Facts& facts);

// For how much longer the driver's copy holds up its stream after the call than a staged one would.
Duration DriversLag(const Request& request, Direction direction);

struct Decision {
  std::variant<Plan, Reason> action;
  std::optional<Way> way;  // Set if the estimates should hear how long the copy took.
  bool lasting = false;    // Similar copies can be forwarded unasked for a moment.
};

// Without `estimates`, the table is followed to the letter.
Decision Decide(const Request& request, const Facts& facts, const Table& table,
                const Estimates* estimates);

}  // namespace cmt

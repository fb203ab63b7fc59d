#pragma once

// Requests and facts to decide on.

#include <string>

#include "libcmt/policy/decide.h"

namespace cmt {

inline Request CopyOf(Side to, Side from, size_t bytes) {
  return {{to, {kGiB, bytes}}, {from, {64 * kGiB, bytes}}};
}

inline Request UploadOf(size_t bytes) { return CopyOf(Side::kDevice, Side::kHost, bytes); }

inline Facts Favourable(Direction direction = Direction::kUpload, Pages pages = Pages::kResident) {
  return {.direction = direction,
          .host_is_pageable = true,
          .has_context = true,
          .outside_capture = true,
          .outside_green_context = true,
          .all_in_one_context = true,
          .platform_gains = true,
          .device_is_plain = true,
          .range_is_valid = true,
          .pages = pages,
          .alone = true,
          .in_a_run = true};
}

inline std::string Verdict(const Decision& decision) {
  const Reason* reason = std::get_if<Reason>(&decision.action);
  return std::string(reason != nullptr ? Name(*reason) : "staged");
}

}  // namespace cmt

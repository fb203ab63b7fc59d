#pragma once

#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"

namespace cmt {

// What the engine found out about a copy. It asks in this order and stops at the first no, so each
// fact starts out as the answer that forwards.
struct Facts {
  bool driver_failed = false;  // To answer a question, as it does in a host callback.

  Direction direction = Direction::kUpload;
  bool host_is_pageable = false;

  bool has_context = false;
  bool outside_capture = false;
  bool outside_green_context = false;
  bool all_in_one_context = false;  // The current one: the stream, and later the device memory.
  bool platform_gains = false;

  bool device_is_plain = false;  // Device memory that is not managed.
  bool range_is_valid = false;

  Pages pages = Pages::kResident;
  int threads = kMaxThreads;  // That this process may use.
  bool alone = false;         // No other thread is in a staged copy.
  bool cpus_full = false;     // The process kept them all busy, at the last reading.
  bool in_a_run = false;      // The last copy ended so recently that workers would still be awake.
  double link_rate = 0;  // The most that the GPU's link can carry, in bytes a second, if known.
};

}  // namespace cmt

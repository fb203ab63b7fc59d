#include "libcmt/engine/survey.h"

namespace cmt {

bool Survey::Is(MemoryKind wanted, MemoryKind found) {
  if (found == MemoryKind::kUnknown) facts.driver_failed = true;
  return found == wanted && !facts.driver_failed;
}

bool Survey::IsPageable(const Endpoint& endpoint) {
  const auto pageable = [&](uintptr_t address) {
    return Is(MemoryKind::kPageable, KindOfMemory(driver_, address));
  };
  const Range& range = endpoint.range;
  return endpoint.side != Side::kDevice && range.base + range.Extent() > range.base &&
         pageable(endpoint.Pointer()) && (endpoint.lead == 0 || pageable(range.base));
}

bool Survey::LookAtHost() {
  const bool upload = request_.destination.side != Side::kHost && IsPageable(request_.source);
  facts.direction = upload ? Direction::kUpload : Direction::kDownload;
  facts.host_is_pageable =
      upload || (request_.source.side != Side::kHost && IsPageable(request_.destination));
  return facts.host_is_pageable;
}

void Survey::Assume(Direction direction) {
  facts.direction = direction;
  facts.host_is_pageable = true;
}

bool Survey::LookAtContext(CUcontext current, Gpus& gpus) {
  const auto described = DescribeCurrentContext(driver_, current);
  facts.has_context = described.has_value();
  if (!described) return false;
  context = *described;

  const std::optional<bool> capturing = IsCapturing(driver_, request_.stream);
  facts.driver_failed = !capturing.has_value();
  facts.outside_capture = capturing == false;
  if (!facts.outside_capture) return false;
  facts.outside_green_context = !MayBeGreen(driver_, request_.stream);
  if (!facts.outside_green_context) return false;
  facts.all_in_one_context = ContextOf(driver_, request_.stream) == context.handle;
  if (!facts.all_in_one_context) return false;

  gpu = gpus.Find(context.device);
  if (gpu == nullptr) return false;
  facts.link_rate = gpu->link_rate;
  facts.platform_gains = !gpu->device.shares_host_memory;
  return facts.platform_gains;
}

bool Survey::LookAtDevice() {
  const Endpoint& device = request_.Device(facts.direction);
  const Pointer first = DescribePointer(driver_, device.Pointer());
  facts.device_is_plain = Is(MemoryKind::kDevice, first.kind);
  if (!facts.device_is_plain) return false;
  facts.all_in_one_context = first.device == context.device &&
                             (first.context == nullptr || first.context == context.handle);
  if (!facts.all_in_one_context) return false;

  const unsigned access = facts.direction == Direction::kUpload
                              ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                              : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
  facts.range_is_valid =
      IsAccessible(driver_, first, device.Pointer(), device.lead + device.range.Extent(), access);
  return facts.range_is_valid;
}

}  // namespace cmt

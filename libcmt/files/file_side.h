#pragma once

#include "libcmt/files/descriptors.h"
#include "libcmt/kernels/loops.h"
#include "libcmt/staging/host_side.h"

namespace cmt {

// A file from `start` on, which the workers read into the slots or write from them.
class FileSide final : public HostSide {
 public:
  FileSide(const Descriptors& file, Direction direction, Caching caching, uint64_t start,
           const Plan& plan)
      : file_(file),
        direction_(direction),
        caching_(caching),
        start_(start),
        demotes_(Demotes(plan.loop, direction)) {}

  bool Move(size_t offset, std::span<std::byte> slot) override {
    if (file_.Move(direction_, caching_, start_ + offset, slot).bytes < slot.size()) return false;
    if (demotes_) DemoteSlot(slot);
    return true;
  }

 private:
  const Descriptors& file_;
  const Direction direction_;
  const Caching caching_;
  const uint64_t start_;
  const bool demotes_;
};

}  // namespace cmt

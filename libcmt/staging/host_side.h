#pragma once

#include <optional>
#include <span>

#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"
#include "libcmt/kernels/loops.h"
#include "libcmt/staging/page_watch.h"

namespace cmt {

// The end of a copy that is not the GPU. Many threads use it at once, each on a piece of its own.
class HostSide {
 public:
  // About what a thread can fetch while a small chunk is on its way.
  static constexpr size_t kMostExpected = 64 * kKiB;

  // Memory that a download will write, and whose page faults are still to be taken.
  virtual const Range* UntouchedDestination() const { return nullptr; }

  // Call it once these bytes of an upload's source may be read. If they are resident but still have
  // page faults to take, it takes a few itself, and returns the range of many for a scout.
  virtual std::optional<Range> PrepareSource(size_t /*offset*/, size_t /*bytes*/) {
    return std::nullopt;
  }

  // A hint that these bytes of a download are on their way. It must not touch the destination.
  virtual void Expect(size_t /*offset*/, size_t /*bytes*/) {}

  // Comes before the Move calls for a piece.
  virtual void Prepare(size_t /*offset*/, size_t /*bytes*/) {}

  // Fills `slot` with the bytes from `offset` on, or for a download, stores it there. A failure
  // ends the copy.
  virtual bool Move(size_t offset, std::span<std::byte> slot) = 0;

 protected:
  ~HostSide() = default;
};

// The program's pageable memory. Workers read it, so it shares no line with the caller's variables.
class alignas(kLinePair) HostMemory final : public HostSide {
 public:
  // Without a `watch`, PrepareSource does nothing.
  HostMemory(Direction direction, const Range& range, Pages pages, const Plan& plan,
             PageWatch* watch = nullptr);

  const Range* UntouchedDestination() const override;
  std::optional<Range> PrepareSource(size_t offset, size_t bytes) override;
  void Expect(size_t offset, size_t bytes) override;
  void Prepare(size_t offset, size_t bytes) override;
  bool Move(size_t offset, std::span<std::byte> slot) override;

 private:
  // The padding between rows is not ours to touch.
  bool HasFaultsToTake() const { return pages_ == Pages::kUntouched && range_.IsContiguous(); }

  const Direction direction_;
  const Range range_;
  const Pages pages_;
  const bool advises_pieces_;  // Else a scout takes a download's faults, or its own stores do.
  const Loop loop_;
  const CopyFunction copy_;
  PageWatch* const watch_;
};

}  // namespace cmt

#include "libcmt/files/staged_route.h"

#include <cstdlib>
#include <memory>

#include "libcmt/files/device.h"
#include "libcmt/files/file_side.h"
#include "libcmt/files/plans.h"

namespace cmt {
namespace {

// The driver copies less than this as quickly, with no pool to pin and no worker to wake.
constexpr size_t kSmallestStagedFile = 256 * kKiB;

constexpr size_t kBounceBytes = 2 * kMiB;

// After this much without slots, a copy asks for them again.
constexpr size_t kBounceStretch = 32 * kMiB;

// One buffer's worth. The bytes before a failure of the file still arrive.
Result Bounce(const Driver& driver, const Descriptors& file, Caching caching, FileCopy& copy,
              std::span<std::byte> buffer) {
  const auto by_driver = [&](size_t bytes) {
    return DriverResult(CopyByDriver(driver, copy.direction, buffer.data(),
                                     {copy.NextAddress(), bytes}, copy.stream));
  };
  if (copy.direction == Direction::kDownload) {
    if (Result result = by_driver(buffer.size()); !result.ok()) return result;
  }
  const Descriptors::Moved moved = file.Move(copy.direction, caching, copy.NextOffset(), buffer);
  if (copy.direction == Direction::kUpload && moved.bytes > 0) {
    if (Result result = by_driver(moved.bytes); !result.ok()) return result;
  }
  copy.done += moved.bytes;
  if (moved.bytes == buffer.size()) return {};
  return FileFailure(copy.direction, copy.NextOffset(), moved.error_number);
}

Result BounceUpTo(const Driver& driver, const Descriptors& file, Caching caching, FileCopy& copy,
                  size_t end) {
  const size_t room = RoundUp(std::min(end - copy.done, kBounceBytes), kPage);
  const std::unique_ptr<std::byte, decltype(&std::free)> buffer(
      static_cast<std::byte*>(std::aligned_alloc(kPage, room)), std::free);
  if (buffer == nullptr) throw std::bad_alloc();
  Result result;
  while (result.ok() && copy.done < end) {
    result = Bounce(driver, file, caching, copy, {buffer.get(), std::min(room, end - copy.done)});
  }
  return result;
}

}  // namespace

Result StageUpTo(Engine& engine, const Descriptors& file, Caching caching, FileCopy& copy,
                 size_t end) {
  Result result;
  while (result.ok() && copy.done < end) {
    if (const size_t left = end - copy.done; left >= kSmallestStagedFile) {
      const Plan plan = PlanForFile(copy.direction, caching, left);
      FileSide side(file, copy.direction, caching, copy.NextOffset(), plan);
      const Outcome outcome =
          engine.Stage(side, copy.direction, {copy.NextAddress(), left}, copy.stream, plan);
      copy.done += outcome.failure ? RoundDown(outcome.done, kPage) : left;
      if (outcome.failure == Reason::kCapture) return CaptureFailure();
      if (copy.done == end) break;
    }
    // If the file or the driver failed, it fails again here, where the byte and the cause are
    // plain.
    result =
        BounceUpTo(engine.driver(), file, caching, copy, std::min(end, copy.done + kBounceStretch));
  }
  return result;
}

}  // namespace cmt

#include "libcmt/engine/describe.h"

#include "libcmt/host/pages.h"
#include "libcmt/host/threads.h"

namespace cmt {
namespace {

bool IsOnHost(MemoryKind kind) {
  return kind == MemoryKind::kPageable || kind == MemoryKind::kPinned;
}

}  // namespace

void DescribeStaged(const Request& request, const Attempt& attempt, TracedCopy& copy) {
  copy.direction = attempt.facts().direction;
  copy.memory = MemoryKind::kPageable;
  if (request.Bytes() >= kSmallestStaged) copy.pages = attempt.facts().pages;
  copy.plan = attempt.plan();
  copy.time = StagingTime::Of(request.Bytes(), attempt.outcome());
}

void DescribeForwarded(const Driver& driver, const Request& request, TracedCopy& copy) {
  if (request.source.side == Side::kIrregular || request.destination.side == Side::kIrregular) {
    return;
  }
  const BorrowedThread borrowed;
  const auto kind_of = [&](const Endpoint& end) {
    return end.side == Side::kDevice ? MemoryKind::kDevice : KindOfMemory(driver, end.Pointer());
  };
  const MemoryKind source = kind_of(request.source);
  const MemoryKind destination = kind_of(request.destination);
  if (IsOnHost(source) == IsOnHost(destination)) return;
  const Direction direction = IsOnHost(source) ? Direction::kUpload : Direction::kDownload;
  copy.direction = direction;
  copy.memory = IsOnHost(source) ? source : destination;
  if (copy.memory == MemoryKind::kPageable && request.Bytes() >= kSmallestStaged) {
    copy.pages = StateOfPages(request.Host(direction).range);
  }
}

}  // namespace cmt

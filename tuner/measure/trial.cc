#include "tuner/measure/trial.h"

#include <fmt/core.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "tuner/store/sizes.h"

namespace cmt {
namespace {

bool RowsAreEqual(const Order& order, const std::byte* other) {
  const size_t width = order.bytes / order.Rows();
  for (size_t at = 0; at < order.Extent(); at += order.Pitch()) {
    if (std::memcmp(order.host + at, other + at, width) != 0) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Trial> Trial::SetUp(Rig& rig, const Case& what) {
  Trial trial(rig, what);
  if (trial.Extent() > rig.largest_copy()) {
    return absl::ResourceExhaustedError(
        fmt::format("there is memory for {} only", FormatSize(rig.largest_copy())));
  }
  if (what.backing == Backing::kCachedFile || what.backing == Backing::kUncachedFile) {
    CMT_ASSIGN_OR_RETURN(trial.file_,
                         ScratchFile::Holding(rig.pageable().buffer().first(trial.Extent())));
  }
  if (what.backing == Backing::kUncachedFile) CMT_RETURN_IF_ERROR(trial.file_->DropFromCache());
  return trial;
}

Order Trial::OrderAt(int index, std::byte* host) const {
  const int caller = index / case_.copies;
  Order order = {
      .direction = case_.direction.value_or(static_cast<Direction>(caller % 2)),
      .bytes = case_.bytes,
      .stream = rig_->stream(caller),
      .row = case_.row,
  };
  order.host = host + index * order.Extent();
  order.device = rig_->device_memory() + index * order.Extent();
  return order;
}

size_t Trial::Extent() const { return OrderAt(0, nullptr).Extent() * case_.copies * case_.callers; }

absl::StatusOr<Trial::Run> Trial::Prepare(const Copier& copier) {
  Run run;
  std::byte* host = nullptr;
  if (copier.pinned || case_.backing == Backing::kWarm) {
    host = (copier.pinned ? rig_->pinned() : rig_->pageable()).Next(Extent());
  } else {
    if (case_.backing == Backing::kUncachedFile) CMT_RETURN_IF_ERROR(file_->DropFromCache());
    CMT_ASSIGN_OR_RETURN(run.fresh, file_ ? file_->Map() : Mapping::Untouched(Extent()));
    host = run.fresh.bytes().data();
  }
  for (int i = 0; i < case_.copies * case_.callers; ++i) run.orders.push_back(OrderAt(i, host));
  return run;
}

absl::StatusOr<Sample> Trial::Perform(const Copier& copier, std::span<const Order> orders) const {
  const Cuda& driver = rig_->driver();
  std::atomic<CUresult> failure = CUDA_SUCCESS;
  const auto note = [&](CUresult result) {
    if (result != CUDA_SUCCESS) failure = result;
  };
  const auto call = [&](int caller) {
    for (const Order& order : orders.subspan(caller * case_.copies, case_.copies)) {
      note(copier.copy(order));
    }
    note(driver.cuStreamSynchronize(rig_->stream(caller)));
  };

  std::atomic<int> absent = case_.callers;
  std::vector<std::jthread> others;
  for (int caller = 1; caller < case_.callers; ++caller) {
    others.emplace_back([&, caller] {
      note(driver.cuCtxSetCurrent(rig_->context()));
      for (--absent; absent > 0;) std::this_thread::yield();
      call(caller);
    });
  }
  while (absent > 1) std::this_thread::yield();

  const Duration cpu_before = CpuTime();
  std::this_thread::sleep_for(case_.pause);
  --absent;
  const auto start = Now();
  call(0);
  others.clear();
  const Sample sample = {Seconds(Now() - start), Seconds(CpuTime() - cpu_before)};
  CMT_RETURN_IF_ERROR(driver.Check(failure, "copy"));
  return sample;
}

absl::StatusOr<Sample> Trial::Time(const Copier& copier) {
  CMT_ASSIGN_OR_RETURN(const Run run, Prepare(copier));
  return Perform(copier, run.orders);
}

absl::Status Trial::CopyByDriver(Direction direction, const Order& like, std::byte* pinned) const {
  const Cuda& driver = rig_->driver();
  const Order order = {direction, pinned, like.device, like.Extent(), like.stream};
  CMT_RETURN_IF_ERROR(driver.Check(CopyThrough(driver, order), "check a copy"));
  return driver.Check(driver.cuStreamSynchronize(order.stream), "check a copy");
}

absl::Status Trial::CheckBytes(const Copier& copier) {
  static std::atomic<uint64_t> seed = 3;
  CMT_ASSIGN_OR_RETURN(const Run run, Prepare(copier));
  const int threads = ThisTopology().cpus;
  const std::span<std::byte> pinned = rig_->pinned().buffer().first(run.orders[0].Extent());

  // Bytes that the host has never seen: an upload must replace them, a download must bring them.
  for (const Order& order : run.orders) {
    FillWithRandom(pinned, seed++, pinned.size() < 16 * kMiB ? 1 : threads);
    CMT_RETURN_IF_ERROR(CopyByDriver(Direction::kUpload, order, pinned.data()));
  }
  CMT_RETURN_IF_ERROR(Perform(copier, run.orders).status());
  for (const Order& order : run.orders) {
    CMT_RETURN_IF_ERROR(CopyByDriver(Direction::kDownload, order, pinned.data()));
    if (!RowsAreEqual(order, pinned.data())) {
      return absl::DataLossError(fmt::format("wrong bytes after a {} {} ({})",
                                             FormatSize(order.bytes), Name(order.direction),
                                             case_.name));
    }
  }
  return absl::OkStatus();
}

}  // namespace cmt

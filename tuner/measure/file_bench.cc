#include "tuner/measure/file_bench.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <random>
#include <thread>

#include "libcmt/driver/driver.h"
#include "libcmt/files/descriptors.h"
#include "libcmt/files/page_cache.h"
#include "libcmt/host/pages.h"
#include "tuner/measure/contest.h"
#include "tuner/measure/machine.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/statistics.h"

namespace cmt {
namespace {

// The installed libcmt's, which the shim has loaded.
struct FileApi {
  decltype(&cmt_file_open) open = nullptr;
  decltype(&cmt_file_close) close = nullptr;
  decltype(&cmt_file_route) route = nullptr;
  decltype(&cmt_file_read) read = nullptr;
  decltype(&cmt_last_error) last_error = nullptr;

  bool Bind(void* shim) {
    return BindFunction(shim, "cmt_file_open", open) &&
           BindFunction(shim, "cmt_file_close", close) &&
           BindFunction(shim, "cmt_file_route", route) &&
           BindFunction(shim, "cmt_file_read", read) &&
           BindFunction(shim, "cmt_last_error", last_error);
  }
  absl::Status Check(cmt_status status) const {
    return status == CMT_OK ? absl::OkStatus() : absl::UnknownError(last_error());
  }
};

enum class Source : uint8_t { kCache, kDisk };

struct Loader {
  const char* name;
  std::function<absl::Status()> load;
  Series series;
  int64_t staged_bytes = 0;
};

class FileBench {
 public:
  FileBench(Rig& rig, const FileApi& api, const Descriptors& file, size_t bytes)
      : rig_(rig), api_(api), file_(file), bytes_(bytes) {}

  absl::Status Run(const BenchOptions& options, v1::BenchResult& result) {
    CMT_ASSIGN_OR_RETURN(const Handle staged, Open(CMT_ROUTE_STAGED));
    CMT_ASSIGN_OR_RETURN(const Handle chosen, Open(CMT_ROUTE_AUTO));
    std::vector<Loader> loaders = {
        {"pinned", [&] { return Upload(rig_.driver(), rig_.pinned().buffer().data()); }},
        {"read_and_driver", [&] { return ReadAndUpload(); }},
        {"mapped_and_shim", [&] { return MapAndUpload(); }},
        {"staged", [&] { return ReadWith(staged); }},
    };
    if (api_.route(chosen.get()) == CMT_ROUTE_CUFILE) {
      loaders.push_back({"cufile", [&] { return ReadWith(chosen); }});
    } else {
      result.add_skipped("cufile: it has no direct path for this file (CMT_LOG=info says why)");
    }
    CMT_RETURN_IF_ERROR(Compare(Source::kCache, loaders, options, result));

    loaders.front() = {"direct_read", [&] { return ReadDirectly(); }};
    fdatasync(file_.cached());  // Dirty pages cannot be dropped.
    CMT_RETURN_IF_ERROR(Prepare(Source::kDisk));
    if (CacheProbe(file_.cached()).HoldsMostOf(0, bytes_) != false) {
      result.add_skipped("the disk: the file cannot be dropped from the page cache");
      return absl::OkStatus();
    }
    return Compare(Source::kDisk, loaders, options, result);
  }

 private:
  using Handle = std::unique_ptr<cmt_file, decltype(&cmt_file_close)>;

  absl::StatusOr<Handle> Open(cmt_route route) const {
    cmt_file* file = nullptr;
    CMT_RETURN_IF_ERROR(api_.Check(api_.open(file_.cached(), route, &file)));
    return Handle(file, api_.close);
  }

  absl::Status ReadWith(const Handle& file) const {
    return api_.Check(api_.read(file.get(), reinterpret_cast<void*>(rig_.device_memory()), bytes_,
                                0, rig_.stream(0), nullptr));
  }

  absl::Status Upload(const Cuda& cuda, const std::byte* host) const {
    CMT_RETURN_IF_ERROR(cuda.Check(
        cuda.cuMemcpyHtoDAsync(rig_.device_memory(), host, bytes_, rig_.stream(0)), "copy"));
    return cuda.Check(cuda.cuStreamSynchronize(rig_.stream(0)), "copy");
  }

  absl::Status Read(Caching caching, size_t offset, std::span<std::byte> memory) const {
    const auto [bytes, error] = file_.Move(Direction::kUpload, caching, offset, memory);
    if (bytes == memory.size()) return absl::OkStatus();
    return absl::UnknownError(FileFailure(Direction::kUpload, offset + bytes, error).message);
  }

  std::span<std::byte> Buffer() const { return rig_.pageable().buffer().first(bytes_); }

  absl::Status ReadAndUpload() const {
    CMT_RETURN_IF_ERROR(Read(Caching::kCached, 0, Buffer()));
    return Upload(rig_.driver(), Buffer().data());
  }

  absl::Status MapAndUpload() const {
    CMT_ASSIGN_OR_RETURN(const Mapping mapping, Mapping::OfFile(file_.cached(), bytes_));
    return Upload(rig_.libraries().shim, mapping.bytes().data());
  }

  // All that the disk can give: a deep queue of large requests, into huge pages.
  absl::Status ReadDirectly() const {
    constexpr size_t kRequest = 2 * kMiB;
    std::vector<absl::Status> statuses(16);
    std::vector<std::jthread> readers;
    readers.reserve(statuses.size());
    std::atomic<size_t> next = 0;
    for (absl::Status& status : statuses) {
      readers.emplace_back([&] {
        std::byte* const memory = MapHugePages(kRequest, std::nullopt);
        if (memory == nullptr) return status.Update(absl::ResourceExhaustedError("out of memory"));
        for (size_t at = 0; status.ok() && (at = next.fetch_add(kRequest)) < bytes_;) {
          status = Read(Caching::kDirect, at, {memory, std::min(kRequest, bytes_ - at)});
        }
        UnmapPages(memory, kRequest);
      });
    }
    readers.clear();
    for (const absl::Status& status : statuses) CMT_RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  absl::Status Prepare(Source source) const {
    if (source == Source::kCache) return Read(Caching::kCached, 0, Buffer());
    posix_fadvise(file_.cached(), 0, 0, POSIX_FADV_DONTNEED);
    return absl::OkStatus();
  }

  // Also warms the loader up.
  absl::Status CheckBytes(Source source, const Loader& loader) const {
    const Cuda& driver = rig_.driver();
    const std::span<std::byte> pinned = rig_.pinned().buffer();
    std::memset(pinned.data(), 0xa5, bytes_);
    CMT_RETURN_IF_ERROR(Upload(driver, pinned.data()));
    CMT_RETURN_IF_ERROR(Prepare(source));
    CMT_RETURN_IF_ERROR(loader.load());
    CMT_RETURN_IF_ERROR(driver.Check(
        driver.cuMemcpyDtoHAsync(pinned.data(), rig_.device_memory(), bytes_, rig_.stream(0)),
        "copy"));
    CMT_RETURN_IF_ERROR(driver.Check(driver.cuStreamSynchronize(rig_.stream(0)), "copy"));
    // The buffer has held the file since the first Prepare for the cache.
    if (std::memcmp(pinned.data(), Buffer().data(), bytes_) == 0) return absl::OkStatus();
    return absl::DataLossError(
        fmt::format("{} loaded wrong bytes, unless the file has changed meanwhile", loader.name));
  }

  absl::Status Time(Source source, Loader& loader) const {
    if (source == Source::kDisk) CMT_RETURN_IF_ERROR(Prepare(source));
    const int64_t staged_before = rig_.libraries().counter("staged_bytes");
    const Duration cpu_before = CpuTime();
    const auto start = Now();
    CMT_RETURN_IF_ERROR(loader.load());
    loader.series.seconds.push_back(Seconds(Now() - start));
    loader.series.cpu_seconds += Seconds(CpuTime() - cpu_before);
    loader.staged_bytes += rig_.libraries().counter("staged_bytes") - staged_before;
    return absl::OkStatus();
  }

  // The first of `loaders` is the source's limit, and loads nothing.
  absl::Status Compare(Source source, std::vector<Loader> loaders, const BenchOptions& options,
                       v1::BenchResult& result) const {
    const char* const name = source == Source::kCache ? "cache" : "disk";
    options.progress(fmt::format("the file, from the {}", name));
    std::vector<Loader*> order;
    for (Loader& loader : loaders) {
      if (!order.empty()) CMT_RETURN_IF_ERROR(CheckBytes(source, loader));
      order.push_back(&loader);
    }
    std::minstd_rand random(std::random_device{}());
    for (int round = 0; round < options.rounds; ++round) {
      std::ranges::shuffle(order, random);
      for (Loader* loader : order) CMT_RETURN_IF_ERROR(Time(source, *loader));
    }
    for (const Loader& loader : loaders) {
      v1::BenchResult::FileRow& row = *result.add_file_rows();
      row.set_source(name);
      row.set_way(loader.name);
      row.set_size_bytes(static_cast<double>(bytes_));
      *row.mutable_speed() = SpeedOf(bytes_, loader.series);
      row.set_to_limit(Median(loaders.front().series.seconds) / row.speed().seconds());
      row.set_staged_share(static_cast<double>(loader.staged_bytes) / row.size_bytes() /
                           options.rounds);
    }
    return absl::OkStatus();
  }

  Rig& rig_;
  const FileApi& api_;
  const Descriptors& file_;
  const size_t bytes_;
};

// Gives the file's size.
absl::StatusOr<size_t> OpenInput(const std::string& path, Descriptors& file) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(fmt::format(
        "--file: cannot time {} ({}): name an existing file, best of 1 GiB or more", path, why));
  };
  // Without O_NONBLOCK, a FIFO would hang us.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return refuse(std::strerror(errno));
  const Result opened = file.Open(descriptor);
  close(descriptor);
  if (opened.status == CMT_ERROR_FILE_TYPE) return refuse("not a regular file");
  if (!opened.ok()) return refuse(opened.message);
  struct stat status = {};
  if (fstat(file.cached(), &status) != 0 || status.st_size == 0) return refuse("it is empty");
  return status.st_size;
}

}  // namespace

absl::StatusOr<v1::BenchResult> RunFileBench(const Libraries& libraries, const std::string& path,
                                             const BenchOptions& options) {
  Descriptors file;
  CMT_ASSIGN_OR_RETURN(const size_t size, OpenInput(path, file));
  FileApi api;
  if (!api.Bind(libraries.shim.library)) {
    return absl::NotFoundError("the installed libcmt is older than cmt: install one release");
  }
  const size_t wanted = std::min(size, kGiB);
  CMT_ASSIGN_OR_RETURN(const auto rig, Rig::Open(libraries, {options.device, wanted, wanted}));

  v1::BenchResult result;
  result.set_kind("bench");
  result.set_cmt_version(CMT_VERSION);
  *result.mutable_machine() = DescribeMachine(libraries, options.device);
  FileBench bench(*rig, api, file, std::min(wanted, rig->largest_copy()));
  CMT_RETURN_IF_ERROR(bench.Run(options, result));
  return result;
}

}  // namespace cmt

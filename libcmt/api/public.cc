#include "cmt/cmt.h"
#include "libcmt/api/call.h"
#include "libcmt/files/device.h"

namespace cmt {
namespace {

cmt_status CopyMemory(Direction direction, const void* host, const void* device, size_t bytes,
                      CUstream stream) {
  return WithEngine([&](Engine& engine) {
    if (host == nullptr && bytes > 0) return NullArgument("host");
    const Endpoint there = {Side::kDevice, {reinterpret_cast<uintptr_t>(device), bytes}};
    const Endpoint here = {Side::kHost, {reinterpret_cast<uintptr_t>(host), bytes}};
    const Driver& driver = engine.driver();
    if (Result checked = CheckDevice(driver, direction, there.range, stream); !checked.ok()) {
      return checked;
    }
    if (bytes == 0) return DriverResult(WaitForStream(driver, stream));

    const auto by_driver = [&] {
      // An async upload would read the start of the source before the earlier work is done.
      const CUresult waited = WaitForStream(driver, stream);
      if (waited != CUDA_SUCCESS) return waited;
      return CopyByDriver(driver, direction, const_cast<void*>(host), there.range, stream);
    };
    const Request request = direction == Direction::kUpload ? Request{there, here, stream}
                                                            : Request{here, there, stream};
    return DriverResult(engine.Copy(request, Original(by_driver)));
  });
}

}  // namespace
}  // namespace cmt

const char* cmt_version() { return CMT_VERSION; }

int64_t cmt_counter(const char* name) {
  static constinit const cmt::Counters kZeros;
  const cmt::Process* process = cmt::TheProcessIfStarted();
  if (name == nullptr) return -1;
  const auto value = cmt::FindCounter(process != nullptr ? process->counters : kZeros, name);
  return value ? static_cast<int64_t>(*value) : -1;
}

const char* cmt_last_error() { return cmt::LastError(); }

cmt_status cmt_upload(void* device, const void* host, size_t bytes, cmt_stream stream) {
  return cmt::CopyMemory(cmt::Direction::kUpload, host, device, bytes, cmt::StreamOrLegacy(stream));
}

cmt_status cmt_download(void* host, const void* device, size_t bytes, cmt_stream stream) {
  return cmt::CopyMemory(cmt::Direction::kDownload, host, device, bytes,
                         cmt::StreamOrLegacy(stream));
}

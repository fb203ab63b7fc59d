#include "test/stress/copy.h"

#include "test/stress/stress.h"

namespace cmt::stress {

Request Copy::ForEngine(std::byte* host_buffer, CUdeviceptr device_buffer, CUstream stream) const {
  const auto range = [&](uintptr_t buffer, const Layout& end) {
    return Range{buffer + end.offset, width, rows, planes, Pitch(end), Pitch(end) * Height(end)};
  };
  const Endpoint here = {Side::kHost, range(reinterpret_cast<uintptr_t>(host_buffer), host)};
  const Endpoint there = {Side::kDevice, range(device_buffer, device)};
  return direction == Direction::kUpload ? Request{there, here, stream, async}
                                         : Request{here, there, stream, async};
}

CUDA_MEMCPY3D Copy::ForDriver(std::byte* host_buffer, CUdeviceptr device_buffer) const {
  const bool upload = direction == Direction::kUpload;
  const Layout& from = upload ? host : device;
  const Layout& to = upload ? device : host;
  return {
      .srcMemoryType = upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
      .srcHost = host_buffer + host.offset,
      .srcDevice = device_buffer + device.offset,
      .srcPitch = Pitch(from),
      .srcHeight = Height(from),
      .dstMemoryType = upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
      .dstHost = host_buffer + host.offset,
      .dstDevice = device_buffer + device.offset,
      .dstPitch = Pitch(to),
      .dstHeight = Height(to),
      .WidthInBytes = width,
      .Height = rows,
      .Depth = planes,
  };
}

std::string Copy::Description() const {
  const auto layout = [&](const Layout& end) {
    return Text(" at ", end.offset, " with pitch ", Pitch(end), " and height ", Height(end));
  };
  return Text(
      async ? "async " : "", in_a_run ? "run's " : "", Name(direction), " of ", width, " x ", rows,
      " x ", planes, ", host", layout(host), ", device", layout(device),
      plan ? Text(", ", plan->threads, " threads, ", plan->slots, " slots, chunk ", plan->chunk,
                  ", piece ", plan->piece, ", ", Name(plan->loop), plan->woven ? ", woven" : "")
           : "");
}

}  // namespace cmt::stress

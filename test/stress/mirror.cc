#include "test/stress/mirror.h"

#include <cstring>
#include <thread>

#include "libcmt/host/pages.h"
#include "test/conformance/support/driver.h"
#include "test/conformance/support/memory.h"
#include "test/stress/injection.h"
#include "test/stress/rig.h"

namespace cmt::stress {
namespace {

using conformance::ExchangeCaptureMode;

struct Span {
  size_t begin;
  size_t bytes;
};

// One end of a copy and a margin on both sides, in whole pages.
Span Around(const Copy& copy, const Layout& end, size_t buffer_bytes) {
  const size_t begin = RoundDown(end.offset - std::min(end.offset, kPage), kPage);
  return {begin, std::min(RoundUp(copy.End(end) + kPage, kPage), buffer_bytes) - begin};
}

void Compare(const char* what, const std::byte* actual, const std::byte* expected, Span span) {
  if (std::memcmp(actual + span.begin, expected + span.begin, span.bytes) == 0) return;
  size_t offset = span.begin;
  while (offset < span.begin + span.bytes && actual[offset] == expected[offset]) ++offset;
  Stop(Text("byte ", offset, " of the ", what, " is wrong"));
}

}  // namespace

Mirror::Mirror(size_t bytes, uint64_t seed)
    : random_(seed), host_(conformance::Pageable(bytes)), reference_(bytes), scratch_(bytes) {}

void Mirror::Attach() {
  // Our own waits and allocations must not ruin another thread's capture.
  ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED);
  device_ = conformance::Device(bytes());
  stream_ = conformance::NewStream();
  conformance::Pattern().Fill(reference_.data(), bytes());
  MUST(cuMemcpyHtoDAsync(device_, reference_.data(), bytes(), stream_));
  MUST(cuStreamSynchronize(stream_));
}

void Mirror::MoveTo(CUstream stream) {
  MUST(cuStreamSynchronize(stream_));
  stream_ = stream;
}

bool Mirror::Run(Engine& engine, const Copy& copy) {
  PrepareHost(copy);
  const Call call = Submit(engine, copy);
  const Injection* const injection = Injection::OnThisThread();
  if (!call.staged && injection != nullptr && injection->IsFatal()) {
    Check(call.result == kDriversError, "error ", call.result, " is not the driver's own");
    return false;
  }
  const bool overruns = copy.End(copy.device) > bytes();
  Check(call.result == (overruns ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS), "the call gave ",
        call.result);
  if (!overruns) Follow(copy);
  CheckHost(copy);
  if (overruns) CheckDevice(copy);
  return call.staged;
}

void Mirror::RunAsGraph(Engine& engine, const Copy& copy) {
  const auto begin = [&] { return cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL); };
  MUST(engine.BeginCapture(stream_, Original(begin)));
  const Call call = Submit(engine, copy);
  Check(call.result == CUDA_SUCCESS && !call.staged, "a captured copy was not left to the driver");
  std::this_thread::sleep_for(1ms);  // Other threads' copies must not ruin it.
  CUgraph graph = nullptr;
  MUST(cuStreamEndCapture(stream_, &graph));
  Check(conformance::CountNodes(graph) == 1, "the graph has more than the copy");

  PrepareHost(copy);
  conformance::LaunchOnce(graph, stream_);
  Follow(copy);
  CheckHost(copy);
}

void Mirror::Precede(const Copy& copy, Duration busy) {
  const auto wait = [](void* ticks) {
    std::this_thread::sleep_for(Duration(reinterpret_cast<intptr_t>(ticks)));
  };
  MUST(cuLaunchHostFunc(stream_, wait, reinterpret_cast<void*>(busy.count())));
  // The copy's first bytes, which it is likeliest to get to too soon.
  const size_t count = std::min({copy.width, kPage, bytes() - copy.device.offset});
  const auto value = static_cast<unsigned char>(random_.Next());
  MUST(cuMemsetD8Async(device_ + copy.device.offset, value, count, stream_));
  std::memset(&reference_[copy.device.offset], value, count);
}

void Mirror::PrepareHost(const Copy& copy) {
  const auto [begin, count] = Around(copy, copy.host, bytes());
  if (copy.direction == Direction::kUpload) {
    return conformance::Pattern().Fill(host_ + begin, count);
  }
  const bool untouched = copy.pages == Pages::kUntouched;
  const int filler = untouched ? 0 : random_.Between(1, 255);
  std::memset(&scratch_[begin], filler, count);
  if (untouched) return DiscardPages(host_ + begin, count);
  std::memset(host_ + begin, filler, count);
}

Mirror::Call Mirror::Submit(Engine& engine, const Copy& copy) {
  const Injection* const injection = Injection::OnThisThread();
  const CUDA_MEMCPY3D drivers = copy.ForDriver(host_, device_);
  int originals = 0;
  const auto original = [&] {
    ++originals;
    const bool fatal = injection != nullptr && injection->IsFatal();
    return fatal ? kDriversError : cuMemcpy3DAsync(&drivers, stream_);
  };
  const Table table = {
      {.direction = copy.direction, .pages = Pages::kResident, .plan = copy.plan},
      {.direction = copy.direction, .pages = Pages::kUntouched, .plan = copy.plan},
  };

  ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_GLOBAL);
  const Request request = copy.ForEngine(host_, device_, stream_);
  if (copy.in_a_run) {
    engine.shortcut().OpenExpress();
    engine.shortcut().RestExpress(0us);  // Ends a longer one.
    engine.shortcut().NoteEndOf(request);
  }
  const CUresult result = engine.Copy(request, Original(original), copy.plan ? &table : nullptr);
  const CUstreamCaptureMode left = ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED);
  Check(left == CU_STREAM_CAPTURE_MODE_GLOBAL ||
            (injection != nullptr && injection->StillFails("cuThreadExchangeStreamCaptureMode")),
        "the thread's capture mode was not restored");
  Check(originals <= 1, "the program's call was made twice");
  return {result, originals == 0};
}

// The reference: one memcpy for each row.
void Mirror::Follow(const Copy& copy) {
  for (size_t plane = 0; plane < copy.planes; ++plane) {
    for (size_t row = 0; row < copy.rows; ++row) {
      const size_t here = copy.RowStart(copy.host, plane, row);
      std::byte* const there = &reference_[copy.RowStart(copy.device, plane, row)];
      if (copy.direction == Direction::kUpload) {
        std::memcpy(there, host_ + here, copy.width);
      } else {
        std::memcpy(&scratch_[here], there, copy.width);
      }
    }
  }
}

// The buffer is the program's again: a download is complete, and an upload has no more use for it.
void Mirror::CheckHost(const Copy& copy) {
  const Span span = Around(copy, copy.host, bytes());
  if (copy.direction == Direction::kUpload) {
    std::memset(host_ + span.begin, 0, span.bytes);
  } else {
    Compare("host buffer", host_, scratch_.data(), span);
  }
}

void Mirror::CheckDevice(const Copy& copy) {
  const auto [begin, count] = Around(copy, copy.device, bytes());
  CheckDevice(begin, count);
}

void Mirror::CheckDevice() { CheckDevice(0, bytes()); }

void Mirror::CheckDevice(size_t begin, size_t count) {
  MUST(cuMemcpyDtoHAsync(&scratch_[begin], device_ + begin, count, stream_));
  Compare("device buffer", scratch_.data(), reference_.data(), {begin, count});
}

}  // namespace cmt::stress

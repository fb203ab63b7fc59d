// Copies and graph captures.

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

constexpr size_t kSize = 4 * kMiB;

struct Ended {
  CUresult result;
  CUgraph graph = nullptr;
};

Ended EndCapture(CUstream stream) {
  Ended ended{};
  ended.result = cuStreamEndCapture(stream, &ended.graph);
  return ended;
}

void ExpectEmptyCapture(const std::string& label, CUstream stream) {
  const Ended ended = EndCapture(stream);
  Expect(label + ": end of capture", ended.result, CUDA_SUCCESS);
  Expect(label + ": nodes", CountNodes(ended.graph), 0);
}

CASE(Rule16CapturedCopiesBecomeNodes) {
  Start();
  WarmUp();
  const Copy upload = Copy::Fresh(kSize);
  const Copy download{Pageable(kSize), upload.device, kSize, kDownload};
  CUstream blocking = NewStream(CU_STREAM_DEFAULT);
  for (CUstream stream : {blocking, CU_STREAM_PER_THREAD}) {
    const auto on_stream = [&](const Copy& copy) {
      return stream == blocking ? copy.On(stream) : copy.Through(kPerThread).On(nullptr);
    };
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CheckResult("captured", on_stream(upload), CUDA_SUCCESS, "capture");
    CheckResult("captured", on_stream(download), CUDA_SUCCESS, "capture");
    const Ended ended = EndCapture(stream);
    MUST(ended.result);
    Expect("nodes", CountNodes(ended.graph), 2);
    CUgraphExec executable = nullptr;
    MUST(cuGraphInstantiateWithFlags(&executable, ended.graph, 0));
    for (int launch = 0; launch < 2; ++launch) {
      const Pattern pattern;
      pattern.Fill(upload.host, kSize);
      MUST(cuGraphLaunch(executable, stream));
      MUST(cuStreamSynchronize(stream));
      Expect("bytes read at the launch", pattern.Matching(download.host, kSize), kSize);
    }
  }

  // A stream that joins a capture through an event never passes through cuStreamBeginCapture.
  CUstream joined = NewStream();
  CUevent event = NewEvent();
  MUST(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
  MUST(cuEventRecord(event, blocking));
  MUST(cuStreamWaitEvent(joined, event, 0));
  CheckResult("joined", upload.On(joined), CUDA_SUCCESS, "capture");
  MUST(cuEventRecord(event, joined));
  MUST(cuStreamWaitEvent(blocking, event, 0));
  Expect("joined: nodes", CountNodes(EndCapture(blocking).graph), 1);

  MUST(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CheckResult("legacy", upload, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "capture");
  CheckResult("ruined", upload.On(blocking), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "capture");
  Expect("ruined: end", EndCapture(blocking).result, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CheckBothWays("afterwards", upload.On(blocking));
}

CASE(Rule16CaptureBeginsInMidCopy) {
  Start();
  CUstream stream = NewStream(CU_STREAM_DEFAULT);
  const Copy copy = Copy::Fresh(8 * kSize);
  for (CUstream copy_stream : {stream, CU_STREAM_LEGACY}) {
    for (const Direction direction : kDirections) {
      const Copy going = copy.Going(direction).On(copy_stream);
      const std::string name = copy_stream == stream ? "same stream" : "legacy stream";
      const std::string label = Describe(name, going);
      Trial trial(name, going);
      Gate gate(copy_stream);
      std::jthread copying = SpawnAndSettle([&] { trial.Run(); });
      const Tally tally;
      const auto begin = [&] {
        Expect(label + ": begin", cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
               CUDA_SUCCESS);
      };
      Expect(label + ": the capture waited", gate.Holds(begin, kBriefly / 3), true);
      copying.join();
      tally.ExpectRoutes(label, "staged");
      ExpectEmptyCapture(label, stream);
      trial.Verify();
    }
  }
}

CUstreamCaptureMode ThreadMode() {
  const CUstreamCaptureMode mode = ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED);
  ExchangeCaptureMode(mode);
  return mode;
}

CASE(Rule17AnotherThreadsGlobalCapture) {
  Start();
  CUstream captured = NewStream();
  CUevent event = NewEvent();
  const Copy copy = Copy::Fresh(4 * kSize).On(NewStream());
  MUST(cuEventRecord(event, copy.stream));

  // The first of these is the context's first copy, so the pool is made during the capture.
  for (const Direction direction : kDirections) {
    Trial trial("during a capture", copy.Going(direction));
    MUST(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    Spawn([&] {
      trial.Run("staged");
      Expect("the thread's mode", ThreadMode(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    }).join();
    ExpectEmptyCapture("during a capture", captured);
    trial.Verify();
  }

  for (const unsigned form : {kSync, kPerThread, kAsync}) {
    for (const bool own_thread : {false, true}) {
      const Copy other = copy.Going(kDownload).Through(form);
      const std::string label = Describe(own_thread ? "capturing thread" : "other thread", other);
      const auto call = [&] { Ask(label + ": result", other.Issue()); };
      MUST(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
      own_thread ? call() : Spawn(call).join();
      Ask(label + ": end of capture", EndCapture(captured).result);
    }
  }

  MUST(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  Spawn([&] {
    Expect("a query", cuEventQuery(event), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }).join();
  Expect("a query: end", EndCapture(captured).result, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

  ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CheckBothWays("in thread-local mode", copy);
  Expect("the thread's mode", ThreadMode(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

}  // namespace
}  // namespace cmt::conformance

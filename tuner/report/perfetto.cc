#include "tuner/report/perfetto.h"

#include <fmt/core.h>

#include <cerrno>

#include "libcmt/base/plan.h"
#include "tuner/report/trace_summary.h"
#include "tuner/store/files.h"
#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

using Record = v1::TraceRecord;

// Above any id that Linux gives a thread.
constexpr uint64_t kChunkTracks = 10'000'000;

std::string Microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

template <typename Span>
std::string Slice(uint32_t pid, uint64_t track, const Span& span, std::string_view category,
                  std::string_view name, std::string_view arguments) {
  return fmt::format(
      R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":"{}","args":{{"bytes":{},{}}}}})",
      pid, track, Microseconds(span.start_ns()), Microseconds(span.duration_ns()), category, name,
      span.bytes(), arguments);
}

std::string Route(const Record::Copy& copy) {
  if (!copy.has_plan()) return fmt::format(R"("reason":"{}")", ReasonName(copy.reason()));
  const Record::Plan& plan = copy.plan();
  return fmt::format(
      R"("threads":{},"slots":{},"chunk_bytes":{},"piece_bytes":{},"loop":"{}","woven":{})",
      plan.threads(), plan.slots(), plan.chunk_bytes(), plan.piece_bytes(),
      plan.loop() < kLoopNames.size() ? kLoopNames[plan.loop()] : "unknown", plan.woven());
}

std::string CopyEvent(uint32_t pid, const Record::Copy& copy) {
  const char* memory = copy.memory() == Record::PAGEABLE ? "pageable"
                       : copy.memory() == Record::PINNED ? "pinned"
                                                         : "other";
  return Slice(
      pid, copy.thread(), copy, copy.has_plan() ? "staged" : "forwarded",
      fmt::format("{} {}", DirectionName(copy.direction()), FormatSize(copy.bytes())),
      fmt::format(R"("stream":"{:#x}","memory":"{}","untouched":{},"async":{},"result":{},{})",
                  copy.stream(), memory, copy.untouched(), copy.async(), copy.result(),
                  Route(copy)));
}

std::string StepEvent(uint32_t pid, uint64_t track, const Record::Step& step, const char* name) {
  return Slice(pid, track, step, name, name, fmt::format(R"("offset":{})", step.offset()));
}

std::string Label(uint32_t pid, uint64_t track, std::string_view of, std::string_view name) {
  return fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"{}_name","args":{{"name":{}}}}})", pid,
                     track, of, JsonString(name));
}

}  // namespace

absl::StatusOr<PerfettoWriter> PerfettoWriter::Open(const std::string& path) {
  CMT_RETURN_IF_ERROR(PrepareToWrite(path));
  FILE* const file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return CannotWrite(path, errno);
  std::fputs(R"({"displayTimeUnit":"ns","traceEvents":[)", file);
  return PerfettoWriter(path, file);
}

void PerfettoWriter::Add(uint32_t pid, const Record& record) {
  if (record.has_copy()) Write(CopyEvent(pid, record.copy()));
  if (record.has_piece()) Write(StepEvent(pid, record.piece().thread(), record.piece(), "piece"));
  if (record.has_chunk()) AddChunk(pid, record.chunk());
  if (record.has_process()) {
    const Record::Process& process = record.process();
    Write(Label(pid, pid, "process",
                (process.simulated() ? "SIMULATED " : "") + process.command_line()));
  }
}

void PerfettoWriter::AddChunk(uint32_t pid, const Record::Step& chunk) {
  const uint64_t track = kChunkTracks + chunk.thread();
  // Once for each copy, which saves remembering the tracks.
  if (chunk.offset() == 0) {
    Write(Label(pid, track, "thread", fmt::format("DMA for thread {}", chunk.thread())));
  }
  Write(StepEvent(pid, track, chunk, "chunk"));
}

void PerfettoWriter::Write(const std::string& event) {
  std::fprintf(file_.get(), "%s\n%s", separator_, event.c_str());
  separator_ = ",";
}

absl::Status PerfettoWriter::Finish() {
  std::fputs("\n]}\n", file_.get());
  if (std::ferror(file_.get()) != 0 || std::fclose(file_.release()) != 0) {
    return CannotWrite(path_, errno);
  }
  return absl::OkStatus();
}

}  // namespace cmt

#include "libcmt/telemetry/trace.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

#include "libcmt/telemetry/encoder.h"
#include "proto/trace.nanopb.h"

#define CMT_FIELD(message, field) cmt_v1_TraceRecord_##message##_##field##_tag

namespace cmt {
namespace {

constexpr size_t kLongestCommandLine = 1024;

uint64_t Nanoseconds(Duration duration) {
  return std::max<int64_t>(std::chrono::nanoseconds(duration).count(), 0);
}

// The kernel's id for this thread, without a system call: its CPU clock is numbered after it.
uint32_t ThreadId() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return ~(clock >> 3);
}

uint32_t Encoded(std::optional<Direction> direction) {
  if (!direction) return cmt_v1_TraceRecord_Direction_OTHER_DIRECTION;
  return direction == Direction::kUpload ? cmt_v1_TraceRecord_Direction_UPLOAD
                                         : cmt_v1_TraceRecord_Direction_DOWNLOAD;
}

uint32_t Encoded(MemoryKind memory) {
  if (memory == MemoryKind::kPageable) return cmt_v1_TraceRecord_Memory_PAGEABLE;
  return memory == MemoryKind::kPinned ? cmt_v1_TraceRecord_Memory_PINNED
                                       : cmt_v1_TraceRecord_Memory_OTHER_MEMORY;
}

Encoder<64> Encoded(const Plan& plan) {
  Encoder<64> fields;
  fields.Number(CMT_FIELD(Plan, threads), plan.threads);
  fields.Number(CMT_FIELD(Plan, slots), plan.slots);
  fields.Number(CMT_FIELD(Plan, chunk_bytes), plan.chunk);
  fields.Number(CMT_FIELD(Plan, piece_bytes), plan.piece);
  fields.Number(CMT_FIELD(Plan, loop), static_cast<uint32_t>(plan.loop));
  fields.Number(CMT_FIELD(Plan, woven), plan.woven ? 1 : 0);
  return fields;
}

}  // namespace

Trace::Trace(std::string path, std::string_view command_line, Options options)
    : detail_(options.detail), file_(std::move(path)) {
  Encoder<kLongestCommandLine + 128> fields;
  fields.Bytes(CMT_FIELD(Process, command_line), command_line.substr(0, kLongestCommandLine));
  fields.Bytes(CMT_FIELD(Process, cmt_version), CMT_VERSION);
  fields.Number(CMT_FIELD(Process, start_ns), Nanoseconds(Now().time_since_epoch()));
  fields.Number(CMT_FIELD(Process, start_unix_seconds), std::time(nullptr));
  fields.Number(CMT_FIELD(Process, simulated), options.simulated);
  file_.Add(cmt_v1_TraceRecord_process_tag, fields.view());
}

void Trace::AddCopy(const Request& request, const TracedCopy& copy) {
  const Time end = Now();
  Encoder<256> fields;
  fields.Number(CMT_FIELD(Copy, start_ns), Nanoseconds(copy.start.time_since_epoch()));
  fields.Number(CMT_FIELD(Copy, duration_ns), Nanoseconds(end - copy.start));
  fields.Number(CMT_FIELD(Copy, thread), ThreadId());
  fields.Number(CMT_FIELD(Copy, stream), reinterpret_cast<uintptr_t>(request.stream));
  fields.Number(CMT_FIELD(Copy, bytes), request.Bytes());
  fields.Number(CMT_FIELD(Copy, direction), Encoded(copy.direction));
  fields.Number(CMT_FIELD(Copy, memory), Encoded(copy.memory));
  fields.Number(CMT_FIELD(Copy, async), request.async);
  fields.Number(CMT_FIELD(Copy, result), copy.result);
  if (copy.pages) {
    const Time last = last_large_copy_.exchange(end, std::memory_order_relaxed);
    fields.Number(CMT_FIELD(Copy, untouched), copy.pages == Pages::kUntouched);
    fields.Number(CMT_FIELD(Copy, pause_ns), Nanoseconds(copy.start - last));
  }
  if (copy.forwarded) {
    fields.Choice(CMT_FIELD(Copy, reason), static_cast<uint32_t>(*copy.forwarded));
  } else {
    fields.Bytes(CMT_FIELD(Copy, plan), Encoded(copy.plan).view());
    fields.Number(CMT_FIELD(Copy, staging_ns), copy.time.staging_ns);
    fields.Number(CMT_FIELD(Copy, one_thread_ns), copy.time.one_thread_ns);
  }
  file_.Add(cmt_v1_TraceRecord_copy_tag, fields.view());
}

void Trace::AddPiece(Time start, size_t offset, size_t bytes) {
  AddStep(cmt_v1_TraceRecord_piece_tag, start, Now(), offset, bytes);
}

void Trace::AddChunk(Time start, Time end, size_t offset, size_t bytes) {
  AddStep(cmt_v1_TraceRecord_chunk_tag, start, end, offset, bytes);
}

void Trace::AddStep(uint32_t field, Time start, Time end, size_t offset, size_t bytes) {
  Encoder<64> fields;
  fields.Number(CMT_FIELD(Step, start_ns), Nanoseconds(start.time_since_epoch()));
  fields.Number(CMT_FIELD(Step, duration_ns), Nanoseconds(end - start));
  fields.Number(CMT_FIELD(Step, thread), ThreadId());
  fields.Number(CMT_FIELD(Step, offset), offset);
  fields.Number(CMT_FIELD(Step, bytes), bytes);
  file_.Add(field, fields.view());
}

}  // namespace cmt

#include "tuner/report/trace_summary.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "libcmt/policy/table.h"
#include "libcmt/telemetry/counters.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

using Record = v1::TraceRecord;

constexpr size_t kMostProcesses = 256;
constexpr uint64_t kMostPeriods = 96;
constexpr int kFirstSizeBits = 10;  // All that is below 1 KiB is one step.

int StepOf(uint64_t bytes) {
  return std::max(static_cast<int>(std::bit_width(bytes)) - kFirstSizeBits + 1, 0) / 2;
}

double StartOf(int step) { return step == 0 ? 0 : std::ldexp(1, kFirstSizeBits + 2 * (step - 1)); }

double SecondsOf(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

void Count(const Record::Copy& copy, v1::TraceSummary::Calls* calls) {
  calls->set_copies(calls->copies() + 1);
  calls->set_bytes(calls->bytes() + static_cast<double>(copy.bytes()));
  calls->set_seconds(calls->seconds() + SecondsOf(copy.duration_ns()));
}

v1::TraceSummary::Calls* KindOf(const Record::Copy& copy, v1::TraceSummary::Size& size) {
  if (copy.has_plan()) return size.mutable_staged();
  if (copy.memory() == Record::PAGEABLE) return size.mutable_pageable();
  return copy.memory() == Record::PINNED && !copy.async() ? size.mutable_pinned()
                                                          : size.mutable_other();
}

bool IsStageable(const Record::Copy& copy) {
  return copy.memory() == Record::PAGEABLE && copy.bytes() >= kSmallestStaged;
}

void AddBytes(double staged, double forwarded, v1::TraceSummary::Period& period) {
  period.set_staged_bytes(period.staged_bytes() + staged);
  period.set_forwarded_bytes(period.forwarded_bytes() + forwarded);
}

}  // namespace

std::string ReasonName(uint32_t reason) {
  return reason < kReasonNames.size() ? std::string(kReasonNames[reason])
                                      : "reason_" + std::to_string(reason);
}

std::string DirectionName(Record::Direction direction) {
  if (direction == Record::UPLOAD) return "upload";
  return direction == Record::DOWNLOAD ? "download" : "other";
}

void TraceSummarizer::Add(uint32_t pid, const Record& record) {
  if (record.has_copy()) AddCopy(pid, record.copy());
  if (!record.has_process()) return;
  Summary::Process& process = ProcessOf(pid);
  if (process.pid() != 0) process.set_command_line(CleanText(record.process().command_line()));
  totals_.set_cmt_version(CleanText(record.process().cmt_version()));
  if (record.process().simulated()) totals_.set_simulated(true);
}

void TraceSummarizer::AddCopy(uint32_t pid, const Record::Copy& copy) {
  const auto bytes = static_cast<double>(copy.bytes());
  if (copy.has_plan()) {
    Count(copy, totals_.mutable_staged());
    Count(copy, ProcessOf(pid).mutable_staged());
    AddBytes(bytes, 0, PeriodOf(copy.start_ns()));
    totals_.set_staging_seconds(totals_.staging_seconds() + SecondsOf(copy.staging_ns()));
    totals_.set_estimated_saved_seconds(
        totals_.estimated_saved_seconds() +
        StagingTime{copy.staging_ns(), copy.one_thread_ns()}.SavedSeconds());
  } else {
    Count(copy, totals_.mutable_forwarded());
    Count(copy, ProcessOf(pid).mutable_forwarded());
    Count(copy, &reasons_[std::min<uint32_t>(copy.reason(), Counters::kRoomForReasons)]);
    AddBytes(0, bytes, PeriodOf(copy.start_ns()));
  }
  if (IsStageable(copy)) Count(copy, totals_.mutable_stageable());
  if (copy.result() != 0) totals_.set_failed_copies(totals_.failed_copies() + 1);
  const int direction = Record::Direction_IsValid(copy.direction()) ? copy.direction() : 0;
  Count(copy, KindOf(copy, sizes_[{direction, StepOf(copy.bytes())}]));
  first_ns_ = std::min(first_ns_, copy.start_ns());
  last_ns_ = std::max({last_ns_, copy.start_ns(), copy.start_ns() + copy.duration_ns()});
}

v1::TraceSummary::Process& TraceSummarizer::ProcessOf(uint32_t pid) {
  if (processes_.size() >= kMostProcesses && !processes_.contains(pid)) pid = 0;
  Summary::Process& process = processes_[pid];
  process.set_pid(pid);
  return process;
}

// The periods double in length whenever the trace outgrows them.
v1::TraceSummary::Period& TraceSummarizer::PeriodOf(uint64_t time) {
  periods_.try_emplace(time >> period_bits_);
  while (periods_.rbegin()->first - periods_.begin()->first >= kMostPeriods) {
    std::map<uint64_t, Summary::Period> longer;
    for (const auto& [index, period] : periods_) {
      AddBytes(period.staged_bytes(), period.forwarded_bytes(), longer[index / 2]);
    }
    periods_ = std::move(longer);
    ++period_bits_;
  }
  return periods_[time >> period_bits_];
}

v1::TraceSummary TraceSummarizer::Finish() const {
  Summary summary = totals_;
  summary.set_kind("trace");
  // Written out even if they are all zeros.
  summary.mutable_staged();
  summary.mutable_forwarded();
  summary.mutable_stageable();
  for (const auto& [reason, calls] : reasons_) {
    Summary::Forwarded& forwarded = *summary.add_reasons();
    forwarded.set_reason(ReasonName(reason));
    *forwarded.mutable_calls() = calls;
  }
  for (const auto& [key, calls] : sizes_) {
    Summary::Size& size = *summary.add_sizes() = calls;
    size.set_direction(DirectionName(static_cast<Record::Direction>(key.first)));
    size.set_min_bytes(StartOf(key.second));
  }
  for (const auto& [pid, process] : processes_) *summary.add_processes() = process;
  if (periods_.empty()) return summary;

  summary.set_seconds(SecondsOf(last_ns_ - first_ns_));
  summary.set_period_seconds(SecondsOf(uint64_t{1} << period_bits_));
  const uint64_t first = periods_.begin()->first;
  for (uint64_t index = first; index <= periods_.rbegin()->first; ++index) {
    Summary::Period& period = *summary.add_periods();
    if (periods_.contains(index)) period = periods_.at(index);
    period.set_start_seconds(static_cast<double>(index - first) * summary.period_seconds());
  }
  return summary;
}

}  // namespace cmt

#include "tuner/report/closing_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

// Given when a counter has reached `bytes`, unless the variable that it suggests is set.
struct Hint {
  std::string_view counter;
  uint64_t bytes;
  const char* unless;
  std::string_view advice;  // Follows the counter's value.
};

constexpr auto kHints = std::to_array<Hint>({
    {"forwarded.no_pool", 1, nullptr, "found no pinned memory to go through: see cmt doctor"},
    {"forwarded.platform", 1, nullptr, "cannot be staged with this GPU or driver: see cmt doctor"},
    {"driver_pinned_bytes", 256 * kMiB, "CMT_FAST_PINNING",
     "were pinned by the driver, which is slow: --fast-pinning would help"},
});

// Without the preloaded library the memcpy itself cannot be seen, only the copies that follow it.
bool MayGainFromHostCopies(const Counters& counters, const Environment& environment) {
  return counters.Forwarded(Reason::kNotPageable).bytes.Get() >= 256 * kMiB &&
         counters.driver_pinned_bytes.Get() + counters.fast_pinned_bytes.Get() > 0 &&
         environment("LD_PRELOAD").find("libcmt-preload.so") == std::string_view::npos;
}

std::string DescribeStaged(const Counters& counters) {
  if (counters.staged.copies.Get() == 0) return "staged nothing";
  const double saved =
      StagingTime{counters.staging_ns.Get(), counters.one_thread_ns.Get()}.SavedSeconds();
  return fmt::format(
      "staged {} in {}, {}", FormatSize(counters.staged.bytes.Get()),
      Counted(counters.staged.copies.Get(), "copy", "copies"),
      saved > 0 ? "saving an estimated " + FormatSeconds(saved) : "with no estimated saving");
}

std::string DescribeForwarded(const Counters& counters) {
  const uint64_t bytes = counters.ForwardedBytes();
  if (bytes == 0) return "";
  const auto* most =
      std::ranges::max_element(counters.forwarded.begin(), &counters.forwarded[kReasonNames.size()],
                               {}, [](const Tally& tally) { return tally.bytes.Get(); });
  return fmt::format("; forwarded {} ({}: {})", FormatSize(bytes),
                     most->bytes.Get() == bytes ? "reason" : "main reason",
                     kReasonNames[most - counters.forwarded.data()]);
}

}  // namespace

std::string DescribeCounters(const Counters& counters) {
  return DescribeStaged(counters) + DescribeForwarded(counters);
}

std::vector<std::string> ClosingLines(const Counters& counters, uint64_t processes,
                                      const Environment& environment) {
  if (processes == 0) {
    const bool preloaded = environment("LD_PRELOAD").find("libcuda.so.1") != std::string_view::npos;
    return {fmt::format("the program never called the shim. If it used a GPU, it bypassed cmt: {}",
                        preloaded ? "see cmt doctor -- APP" : "try --preload")};
  }
  std::vector<std::string> lines = {DescribeCounters(counters)};
  if (processes > 1) lines[0] += fmt::format("; {} processes", WithCommas(processes));
  for (const Hint& hint : kHints) {
    const uint64_t bytes = FindCounter(counters, hint.counter).value_or(0);
    if (bytes >= hint.bytes && (hint.unless == nullptr || environment(hint.unless).empty())) {
      lines.push_back(fmt::format("{} {}", FormatSize(bytes), hint.advice));
    }
  }
  if (MayGainFromHostCopies(counters, environment)) {
    lines.push_back(
        fmt::format("{} went through the program's own pinned buffers: if it fills them by memcpy, "
                    "as JAX, CuPy and safetensors do, --host-copies would help",
                    FormatSize(counters.Forwarded(Reason::kNotPageable).bytes.Get())));
  }
  return lines;
}

}  // namespace cmt

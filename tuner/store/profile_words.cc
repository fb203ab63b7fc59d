#include "tuner/store/profile_words.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "tuner/store/sizes.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

template <typename Message>
std::string KindWords(const Message& message) {
  return absl::AsciiStrToLower(v1::Profile::Direction_Name(message.direction())) +
         (message.pages() == v1::Profile::UNTOUCHED ? ", untouched" : "");
}

}  // namespace

std::string LinkWords(const v1::Link& link) {
  if (link.generation() == 0 && link.width() == 0) return "unknown link";
  return fmt::format("PCIe {} x{}", link.generation(), link.width());
}

std::string HardwareWords(const v1::Machine& machine) {
  return CleanText(fmt::format("{}, {}, {}{}", machine.gpu(), machine.cpu(),
                               LinkWords(machine.maximum_link()),
                               machine.simulated() ? ", SIMULATED" : ""));
}

std::string MachineHeading(const v1::Machine& machine) {
  return CleanText(fmt::format("{}; {}, {} usable CPUs; driver {} (CUDA {})", machine.gpu(),
                               machine.cpu(), machine.usable_cpus(), machine.driver(),
                               machine.cuda())) +
         (machine.simulated() ? "\nSIMULATED: these figures say nothing about any GPU.\n" : "\n");
}

std::string RangeWords(const v1::Profile::Rule& rule) {
  return fmt::format("{}, {} {}", KindWords(rule), FormatSize(rule.min_bytes()),
                     rule.end_bytes() == 0 ? "and up" : "to " + FormatSize(rule.end_bytes()));
}

std::string PlanWords(const v1::Profile::Rule& rule) {
  if (rule.route() == v1::Profile::DRIVER) return "driver";
  return fmt::format(
      "{}{}, {}, chunk {}, piece {}, {}", Counted(rule.threads(), "thread", "threads"),
      rule.placement() == v1::Profile::NEAR_GPU ? " near the GPU" : "",
      Counted(rule.slots(), "slot", "slots"), FormatSize(rule.chunk_bytes()),
      FormatSize(rule.piece_bytes()), absl::AsciiStrToLower(v1::Profile::Loop_Name(rule.loop())));
}

std::string CopyWords(const v1::Profile::Measurement& measurement) {
  const double pause = measurement.pause_seconds();
  return fmt::format("{}, {}{}", KindWords(measurement), FormatSize(measurement.size_bytes()),
                     pause == 0 ? "" : fmt::format(", after {:.2g} ms", pause * 1e3));
}

}  // namespace cmt

#include "tuner/report/profile_table.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "tuner/report/text_table.h"
#include "tuner/store/profile_words.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

using Speed = v1::Profile::Speed;
using Facts = std::vector<std::pair<std::string, std::string>>;

std::string RatioOf(const Speed& a, const Speed& b) {
  return Ratio(b.gbps() == 0 ? 0 : a.gbps() / b.gbps());
}

std::string SpeedsTable(const v1::Profile& profile) {
  TextTable table(1);
  table.Add({"", "driver", "defaults", "tuned", "pinned", "tuned/", "tuned/", "tuned/"});
  table.Add({"copy", "GB/s", "GB/s", "GB/s", "GB/s", "driver", "defaults", "pinned", "spread"});
  for (const auto& one : profile.measurements()) {
    table.Add({CopyWords(one), Rate(one.driver().gbps()), Rate(one.defaults().gbps()),
               Rate(one.tuned().gbps()), Rate(one.pinned().gbps()),
               RatioOf(one.tuned(), one.driver()), RatioOf(one.tuned(), one.defaults()),
               RatioOf(one.tuned(), one.pinned()), Percent(one.tuned().spread())});
  }
  return table.ToString();
}

Facts MachineFacts(const v1::Profile& profile) {
  const v1::Machine& machine = profile.machine();
  return {{"gpu", machine.gpu()},
          {"cpu", machine.cpu()},
          {"maximum_link", LinkWords(machine.maximum_link())},
          {"link", LinkWords(machine.link())},
          {"usable_cpus", std::to_string(machine.usable_cpus())},
          {"numa_nodes", std::to_string(machine.numa_nodes())},
          {"driver", machine.driver()},
          {"cuda", machine.cuda()},
          {"kernel", machine.kernel()},
          {"simulated", machine.simulated() ? "yes" : "no"},
          {"cmt_version", profile.cmt_version()}};
}

Facts RuleFacts(const v1::Profile& profile) {
  Facts facts;
  for (const auto& rule : profile.rules()) facts.emplace_back(RangeWords(rule), PlanWords(rule));
  return facts;
}

Facts SpeedFacts(const v1::Profile& profile) {
  Facts facts;
  for (const auto& one : profile.measurements()) {
    facts.emplace_back(CopyWords(one),
                       fmt::format("{} GB/s ({} of pinned)", Rate(one.tuned().gbps()),
                                   RatioOf(one.tuned(), one.pinned())));
  }
  return facts;
}

void AddChanges(const Facts& before, const Facts& after,
                google::protobuf::RepeatedPtrField<v1::Change>& changes) {
  const auto value = [](const Facts& facts, const std::string& what) {
    const auto fact = std::ranges::find(facts, what, &Facts::value_type::first);
    return fact == facts.end() ? "" : fact->second;
  };
  for (const Facts* side : {&before, &after}) {
    for (const auto& [what, unused] : *side) {
      if (value(before, what) == value(after, what) ||
          std::ranges::count(changes, what, &v1::Change::what) > 0) {
        continue;
      }
      v1::Change& change = *changes.Add();
      change.set_what(what);
      change.set_before(value(before, what));
      change.set_after(value(after, what));
    }
  }
}

}  // namespace

std::string ProfileTable(const v1::Profile& profile) {
  std::string text = MachineHeading(profile.machine());
  if (!profile.search().empty()) {
    text += CleanText(
        fmt::format("From the {} search of cmt {}", profile.search(), profile.cmt_version()));
    const uint32_t gpus = profile.gpus_at_once();
    text += gpus > 1 ? fmt::format(", with {} GPUs copying at once\n", gpus) : "\n";
  }
  if (!profile.measurements().empty()) text += "\n" + SpeedsTable(profile);
  if (profile.rules().empty()) return text + "\nNo rules: every copy follows the built-in table.\n";

  TextTable rules(2);
  for (const auto& [range, plan] : RuleFacts(profile)) rules.Add({"  " + range, plan});
  return text + "\nRules (other copies follow the built-in table):\n" + rules.ToString();
}

std::string ProfileListTable(const v1::ProfileList& list) {
  if (list.profiles().empty()) {
    return "No profiles: the built-in table applies. cmt tune makes one.\n";
  }
  std::string text;
  for (const auto& entry : list.profiles()) {
    const v1::Profile& profile = entry.profile();
    text += fmt::format("{} ({})\n", CleanText(entry.path()), entry.source());
    if (!entry.has_profile()) {
      text += fmt::format("  refused: {}\n", entry.problem());
      continue;
    }
    text +=
        fmt::format("  {}; rules: {}\n", HardwareWords(profile.machine()), profile.rules_size());
    if (!entry.in_force_for().empty()) {
      text += fmt::format("  in force for GPU {}\n", absl::StrJoin(entry.in_force_for(), ", "));
    }
  }
  return text;
}

v1::ProfileDiff Diff(const v1::Profile& before, const v1::Profile& after) {
  v1::ProfileDiff diff;
  diff.set_kind("profile_diff");
  AddChanges(MachineFacts(before), MachineFacts(after), *diff.mutable_machine());
  AddChanges(RuleFacts(before), RuleFacts(after), *diff.mutable_rules());
  AddChanges(SpeedFacts(before), SpeedFacts(after), *diff.mutable_measurements());
  return diff;
}

std::string DiffTable(const v1::ProfileDiff& diff) {
  const std::string text = ChangeLines("Machine", diff.machine()) +
                           ChangeLines("Rules", diff.rules()) +
                           ChangeLines("Measurements", diff.measurements());
  return text.empty() ? "No differences.\n" : text;
}

std::string ChangeLines(std::string_view title,
                        const google::protobuf::RepeatedPtrField<v1::Change>& changes) {
  const auto shown = [](const std::string& value) {
    return value.empty() ? "none" : CleanText(value);
  };
  std::string text = changes.empty() ? "" : fmt::format("{}:\n", title);
  for (const v1::Change& change : changes) {
    text += fmt::format("  {}: {} -> {}\n", change.what(), shown(change.before()),
                        shown(change.after()));
  }
  return text;
}

}  // namespace cmt

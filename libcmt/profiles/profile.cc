#include "libcmt/profiles/profile.h"

#include <fmt/core.h>
#include <pb_decode.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <span>

#include "proto/profile.nanopb.h"

namespace cmt {
namespace {

using Problem = std::optional<std::string>;

static_assert(_cmt_v1_Profile_Loop_MAX == kLoopNames.size(), "profile.proto must list every loop");

constexpr uint64_t kLargestChunk = kMaxSlots * kSlotBytes;
constexpr uint64_t kLargestSize = uint64_t{1} << 62;

pb_istream_t StreamOver(std::string_view bytes) {
  return pb_istream_from_buffer(reinterpret_cast<const pb_byte_t*>(bytes.data()), bytes.size());
}

// Comes before decoding: a newer format may give the other fields other meanings.
Problem EnvelopeProblem(std::string_view bytes) {
  pb_istream_t stream = StreamOver(bytes);
  uint64_t version = 0;
  bool summed = false;
  while (stream.bytes_left > 0) {
    pb_wire_type_t type = PB_WT_VARINT;
    uint32_t tag = 0;
    bool end = false;
    bool read = pb_decode_tag(&stream, &type, &tag, &end) && tag != 0;
    if (read && tag == cmt_v1_Profile_format_version_tag && type == PB_WT_VARINT) {
      read = pb_decode_varint(&stream, &version);
      if (read && version > kProfileFormat) break;
    } else if (read && tag == cmt_v1_Profile_checksum_tag && type == PB_WT_32BIT && !summed) {
      uint32_t checksum = 0;
      read = pb_decode_fixed32(&stream, &checksum);
      summed = true;
      if (read && checksum != Checksum(bytes.substr(bytes.size() - stream.bytes_left))) {
        return "checksum: does not fit, so the file is cut short or corrupt";
      }
    } else {
      read = read && pb_skip_field(&stream, type);
    }
    if (!read) return "is cut short, corrupt or not a profile";
  }
  return FormatProblem(version);
}

Problem RuleProblem(const cmt_v1_Profile_Rule& rule) {
  Problem problem;
  const auto one_of = [&](const char* field, int32_t value, int32_t least, size_t most,
                          const char* names) {
    if (problem || (value >= least && static_cast<size_t>(value) <= most)) return;
    problem = fmt::format("{}: must be {}", field, names);
  };
  const auto within = [&](const char* field, uint64_t value, uint64_t least, uint64_t most) {
    if (problem || (value >= least && value <= most)) return;
    problem = fmt::format("{}: is {}, and must be from {} to {}", field, value, least, most);
  };

  one_of("direction", rule.direction, 1, 2, "UPLOAD or DOWNLOAD");
  one_of("pages", rule.pages, 0, 1, "RESIDENT or UNTOUCHED");
  one_of("route", rule.route, 1, 2, "STAGED or DRIVER");
  within("min_bytes", rule.min_bytes, 0, kLargestSize);
  if (!problem && rule.end_bytes != 0 && rule.end_bytes <= rule.min_bytes) {
    return fmt::format("end_bytes: is {}, and must be above min_bytes, or 0 for no limit",
                       rule.end_bytes);
  }
  if (rule.route != cmt_v1_Profile_Route_STAGED) return problem;

  within("threads", rule.threads, 1, kMaxThreads);
  within("slots", rule.slots, 1, kMaxSlots);
  within("chunk_bytes", rule.chunk_bytes, kPage, kLargestChunk);
  within("piece_bytes", rule.piece_bytes, kMinPiece, kMaxPiece);
  one_of("loop", rule.loop, 1, kLoopNames.size(), "a copy loop, such as AVX2_STREAMING");
  one_of("placement", rule.placement, 0, 1, "ANYWHERE or NEAR_GPU");
  if (!problem && !std::has_single_bit(rule.piece_bytes)) {
    return fmt::format("piece_bytes: is {}, and must be a power of two", rule.piece_bytes);
  }
  if (!problem && rule.chunk_bytes % kPage != 0) {
    return fmt::format("chunk_bytes: is {}, and must be a multiple of {}", rule.chunk_bytes, kPage);
  }
  return problem;
}

// The schema's enums are in our order, some after an "unspecified".
Rule RuleOf(const cmt_v1_Profile_Rule& stored) {
  Rule rule = {.direction = static_cast<Direction>(stored.direction - 1),
               .pages = static_cast<Pages>(stored.pages),
               .min_bytes = stored.min_bytes};
  if (stored.end_bytes != 0) rule.end_bytes = stored.end_bytes;
  if (stored.route == cmt_v1_Profile_Route_STAGED) {
    rule.plan = Plan{.threads = static_cast<int>(stored.threads),
                     .slots = static_cast<int>(stored.slots),
                     .chunk = stored.chunk_bytes,
                     .piece = stored.piece_bytes,
                     .loop = static_cast<Loop>(stored.loop - 1),
                     .placement = static_cast<Placement>(stored.placement)};
  }
  return rule;
}

Hardware HardwareOf(const cmt_v1_Machine& machine) {
  return {machine.gpu,
          machine.cpu,
          {static_cast<int>(machine.maximum_link.generation),
           static_cast<int>(machine.maximum_link.width)},
          machine.simulated,
          static_cast<int>(machine.usable_cpus)};
}

ProfileOrProblem Refusal(std::string problem) { return {.problem = std::move(problem)}; }

}  // namespace

bool Matches(const Hardware& a, const Hardware& b) {
  const auto agree = [](int x, int y) { return x == y || x == 0 || y == 0; };
  return a.gpu == b.gpu && a.cpu == b.cpu && a.simulated == b.simulated &&
         agree(a.maximum_link.generation, b.maximum_link.generation) &&
         agree(a.maximum_link.width, b.maximum_link.width);
}

ProfileOrProblem DecodeProfile(std::string_view bytes) {
  if (bytes.empty()) return Refusal("is empty");
  if (bytes.size() > kLargestProfile) return Refusal("is over 4 MiB, which no profile is");
  if (LooksLikeText(bytes)) {
    return Refusal("is text, and the shim reads the binary form: see cmt profile import");
  }
  if (Problem problem = EnvelopeProblem(bytes)) return Refusal(*problem);

  const auto stored = std::make_unique<cmt_v1_Profile>();  // Too much for a borrowed stack.
  pb_istream_t stream = StreamOver(bytes);
  if (!pb_decode(&stream, cmt_v1_Profile_fields, stored.get())) {
    const std::string_view error = PB_GET_ERROR(&stream);
    if (error == "array overflow") {
      return Refusal(fmt::format("rules: there are more than {}", std::size(stored->rules)));
    }
    if (error == "string overflow") return Refusal("machine: a name is over 255 bytes long");
    return Refusal(fmt::format("is corrupt or not a profile ({})", error));
  }

  Profile profile = {HardwareOf(stored->machine)};
  if (profile.hardware.gpu.empty()) return Refusal("machine.gpu: is missing");
  for (const cmt_v1_Profile_Rule& each : std::span(stored->rules, stored->rules_count)) {
    const size_t index = profile.table.size();
    if (Problem problem = RuleProblem(each)) {
      return Refusal(fmt::format("rules[{}].{}", index, *problem));
    }
    const Rule rule = RuleOf(each);
    for (size_t other = 0; other < index; ++other) {
      if (!Overlap(rule, profile.table[other])) continue;
      return Refusal(
          fmt::format("rules[{}].min_bytes: the range overlaps that of rules[{}]", index, other));
    }
    profile.table.push_back(rule);
  }
  return {std::move(profile)};
}

std::optional<std::string> FormatProblem(uint64_t version) {
  if (version == 0) return "format_version: is missing, so this is not a profile";
  if (version <= kProfileFormat) return std::nullopt;
  return fmt::format("format_version: is {}, newer than the {} that cmt {} reads: upgrade cmt",
                     version, kProfileFormat, CMT_VERSION);
}

// The binary form always has a control character: the tag of its version.
bool LooksLikeText(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return true;
  return std::ranges::none_of(bytes.substr(0, kKiB), [](unsigned char c) { return c < '\t'; });
}

uint32_t Checksum(std::string_view bytes) {
  uint32_t hash = 0x811c9dc5;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x01000193;
  return hash;
}

}  // namespace cmt

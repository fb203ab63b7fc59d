#include "tuner/store/profile_file.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <google/protobuf/text_format.h>

#include <array>

#include "libcmt/base/text.h"
#include "libcmt/host/folder.h"
#include "tuner/store/files.h"
#include "tuner/store/json.h"
#include "tuner/store/typed_text.h"
#include "tuner/store/window.h"
#include "tuner/store/wording.h"

namespace cmt {
namespace {

using Problem = std::optional<std::string>;

constexpr auto kEndings =
    std::to_array<std::string_view>({".pb", ".binpb", ".txtpb", ".textproto", ".pbtxt", ".json"});

// What the shim skips, and so does not validate.
Problem MeasurementProblem(const v1::Profile::Measurement& one) {
  if (one.direction() != v1::Profile::UPLOAD && one.direction() != v1::Profile::DOWNLOAD) {
    return "direction: must be UPLOAD or DOWNLOAD";
  }
  if (!v1::Profile::Pages_IsValid(one.pages())) return "pages: must be RESIDENT or UNTOUCHED";
  if (one.size_bytes() == 0 || one.size_bytes() > 1024 * kGiB) {
    return "size_bytes: must be from 1 byte to 1 TiB";
  }
  const auto within = [](double value, double most) { return value >= 0 && value <= most; };
  if (!within(one.pause_seconds(), 0.1)) return "pause_seconds: must be from 0 to 0.1";
  for (const auto& [name, speed] :
       {std::pair("driver", &one.driver()), std::pair("defaults", &one.defaults()),
        std::pair("tuned", &one.tuned()), std::pair("pinned", &one.pinned())}) {
    if (!within(speed->gbps(), 1e6)) return fmt::format("{}.gbps: is not a speed", name);
    if (!within(speed->spread(), 1e3)) return fmt::format("{}.spread: is not a spread", name);
  }
  for (const auto& speed : one.by_threads()) {
    if (!within(speed.gbps(), 1e6)) return "by_threads.gbps: is not a speed";
  }
  return std::nullopt;
}

Problem ParseText(std::string_view contents, v1::Profile& profile) {
  const absl::StatusOr<TypedValue> typed = ParseTypedText(contents);
  if (!typed.ok()) return std::string(typed.status().message());

  // A newer format has fields that we do not know, so its version comes first.
  const TypedValue* version = typed->Find("format_version");
  if (const TypedValue* kind = typed->Find("kind"); kind != nullptr && version == nullptr) {
    return fmt::format("is of the kind '{}', and not a profile", kind->scalar);
  }
  const int64_t number = version ? ParseInteger(version->scalar).value_or(1) : 0;
  if (Problem problem = FormatProblem(std::max<int64_t>(number, 0))) return problem;

  const absl::Status filled = Fill(*typed, profile);
  return filled.ok() ? Problem() : std::string(filled.message());
}

Problem Parse(std::string_view contents, v1::Profile& profile) {
  const bool text =
      !contents.empty() && contents.size() <= kLargestProfile && LooksLikeText(contents);
  if (Problem problem = text ? ParseText(contents, profile) : std::nullopt) return problem;

  const std::string binary =
      text ? SerializeProfile(profile, ProfileForm::kBinary) : std::string(contents);
  if (const ProfileOrProblem decoded = DecodeProfile(binary); !decoded.profile) {
    return decoded.problem;
  }
  if (!profile.ParseFromString(binary)) return "is corrupt, or has a name that is not UTF-8";
  profile.clear_checksum();
  profile.DiscardUnknownFields();
  for (int i = 0; i < profile.measurements_size(); ++i) {
    if (Problem problem = MeasurementProblem(profile.measurements(i))) {
      return fmt::format("measurements[{}].{}", i, *problem);
    }
  }
  return std::nullopt;
}

// Joined messages are one message, with the fields of both.
std::string WithChecksum(v1::Profile body) {
  v1::Profile head;
  head.set_format_version(body.format_version());
  body.clear_format_version();
  body.clear_checksum();
  const std::string rest = body.SerializeAsString();
  head.set_checksum(Checksum(rest));
  return head.SerializeAsString() + rest;
}

std::vector<ProfilePlace> Places(const Install& install) {
  return ProfilePlaces({}, std::string(ProcessEnvironment("CMT_PROFILE")), install.prefix);
}

}  // namespace

ProfileForm FormOfName(std::string_view path) {
  const std::string ending = absl::AsciiStrToLower(std::string(Split(path, '.').back()));
  if (ending == "json") return ProfileForm::kJson;
  const bool text =
      ending == "txtpb" || ending == "textproto" || ending == "pbtxt" || ending == "txt";
  return text ? ProfileForm::kText : ProfileForm::kBinary;
}

absl::StatusOr<v1::Profile> ParseProfile(std::string_view contents, std::string_view name) {
  v1::Profile profile;
  if (const Problem problem = Parse(contents, profile)) {
    return absl::InvalidArgumentError(CleanText(fmt::format("{}: {}", name, *problem)));
  }
  return profile;
}

absl::StatusOr<v1::Profile> ReadProfile(const std::string& path) {
  Window input(path);
  const std::string contents = input.Rest(kLargestProfile);
  CMT_RETURN_IF_ERROR(input.status());
  return ParseProfile(contents, input.name());
}

std::string SerializeProfile(const v1::Profile& profile, ProfileForm form) {
  if (form == ProfileForm::kBinary) return WithChecksum(profile);
  if (form == ProfileForm::kJson) return ToJson(profile);
  std::string text;
  static_cast<void>(google::protobuf::TextFormat::PrintToString(profile, &text));
  return "# proto-file: proto/profile.proto\n# proto-message: cmt.v1.Profile\n" + text;
}

absl::Status WriteProfile(const std::string& path, const v1::Profile& profile) {
  return WriteAtomically(path, SerializeProfile(profile, FormOfName(path)));
}

std::vector<std::string> ProfileFilesIn(const std::string& folder) {
  return FilesIn(folder, kEndings);
}

Hardware HardwareOf(const v1::Machine& machine) {
  const v1::Link& link = machine.maximum_link();
  return {machine.gpu(),
          machine.cpu(),
          {static_cast<int>(link.generation()), static_cast<int>(link.width())},
          machine.simulated(),
          static_cast<int>(machine.usable_cpus())};
}

std::string ProfileName(const v1::Machine& machine) {
  std::string name;
  for (const char c : machine.gpu().substr(0, 64)) {
    if (absl::ascii_isalnum(c)) {
      name += absl::ascii_tolower(c);
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (!name.empty() && name.back() != '-') name += '-';
  const v1::Link& link = machine.maximum_link();
  const std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", machine.gpu(), machine.cpu(),
                                      link.generation(), link.width(), machine.simulated());
  return fmt::format("{}{:08x}.pb", name, Checksum(key));
}

absl::StatusOr<std::string> ProfilePath(const std::string& output, const v1::Machine& machine) {
  if (!output.empty() && !NamesFolder(output)) return output;
  const std::string folder = output.empty() ? UserProfileFolder(ProcessEnvironment) : output;
  if (folder.empty()) {
    return absl::NotFoundError(
        "there is no home folder to keep the profile in: set HOME or XDG_CACHE_HOME, or use "
        "--output");
  }
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", ProfileName(machine));
}

std::vector<KnownProfile> KnownProfiles(const Install& install) {
  std::vector<KnownProfile> known;
  for (const ProfilePlace& place : Places(install)) {
    for (const std::string& path : ProfileFiles(place)) {
      const ProfileOrProblem loaded = LoadProfile(path);
      known.push_back({{path, place.source},
                       loaded.profile ? ReadProfile(path)
                                      : absl::InvalidArgumentError(CleanText(
                                            fmt::format("{}: {}", path, loaded.problem)))});
    }
  }
  return known;
}

FoundProfile ProfileInForce(const Install& install, const v1::Machine& machine) {
  return FindProfile(Places(install), HardwareOf(machine));
}

}  // namespace cmt

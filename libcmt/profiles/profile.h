#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libcmt/host/pcie.h"
#include "libcmt/policy/table.h"

namespace cmt {

inline constexpr uint32_t kProfileFormat = 1;
inline constexpr size_t kLargestProfile = 4 * kMiB;

// What a profile was made for, or what is at hand.
struct Hardware {
  std::string gpu;
  std::string cpu;
  PcieLink maximum_link;
  bool simulated = false;
  int cpus = 0;  // Usable. It only chooses among profiles that match.
};

// A link that the kernel does not show matches any.
bool Matches(const Hardware& a, const Hardware& b);

// The part of a profile that the shim needs.
struct Profile {
  Hardware hardware;
  Table table;
};

// A profile, or else what is wrong: the field and the cause, to follow the file's name.
struct ProfileOrProblem {
  std::optional<Profile> profile;
  std::string problem;
};

// Reads and validates the binary form. Any bytes are safe.
ProfileOrProblem DecodeProfile(std::string_view bytes);

// Why this release cannot read that format, if it cannot.
std::optional<std::string> FormatProblem(uint64_t version);

// Whether the bytes are rather the text or the JSON form.
bool LooksLikeText(std::string_view bytes);

// The hash of the schema's `checksum`.
uint32_t Checksum(std::string_view bytes);

}  // namespace cmt

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libcmt/host/system.h"
#include "libcmt/profiles/profile.h"

namespace cmt {

enum class ProfileSource : uint8_t { kNamed, kUser, kSystem, kShipped };

std::string_view Name(ProfileSource source);

// A folder of profiles. One that the user named may be a single file instead.
struct ProfilePlace {
  std::string path;
  ProfileSource source;
};

// In the user's XDG cache. Empty if the environment names no home.
std::string UserProfileFolder(const Environment& environment);

// The install tree that libcmt.so is in. Empty if it is in none, or was linked statically.
std::string LibraryPrefix();

// Where to look, in order. `named` is the value of CMT_PROFILE.
std::vector<ProfilePlace> ProfilePlaces(const System& system, const std::string& named,
                                        const std::string& prefix);

// The files at a place that the shim reads.
std::vector<std::string> ProfileFiles(const ProfilePlace& place);

ProfileOrProblem LoadProfile(const std::string& path);

// Of two profiles that match, whether `a` was made on a machine more like this one.
bool IsCloser(const Hardware& a, const Hardware& b, const Hardware& here);

struct FoundProfile {
  ProfilePlace file;  // Its path is empty if the built-in table applies alone.
  Table table;
  std::vector<std::string> problems;  // One line for each file that was refused.
};

// The closest match in the first place that has one. A named file need not match, and ends the
// search even if it is refused.
FoundProfile FindProfile(std::span<const ProfilePlace> places, const Hardware& here);

}  // namespace cmt

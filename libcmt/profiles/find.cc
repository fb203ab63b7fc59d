#include "libcmt/profiles/find.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "libcmt/host/folder.h"

namespace cmt {
namespace {

bool IsNamedFile(const ProfilePlace& place) {
  return place.source == ProfileSource::kNamed && !IsFolder(place.path);
}

}  // namespace

std::string_view Name(ProfileSource source) {
  constexpr auto kNames = std::to_array<std::string_view>({"named", "user", "system", "shipped"});
  return kNames[static_cast<size_t>(source)];
}

std::string UserProfileFolder(const Environment& environment) {
  // The XDG specification has a relative path ignored.
  const std::string_view cache = environment("XDG_CACHE_HOME");
  if (cache.starts_with('/')) return fmt::format("{}/cmt/profiles", cache);
  const std::string_view home = environment("HOME");
  return home.empty() ? "" : fmt::format("{}/.cache/cmt/profiles", home);
}

std::string LibraryPrefix() {
  Dl_info library = {};
  if (dladdr(reinterpret_cast<void*>(&LibraryPrefix), &library) == 0) return "";
  const std::string path = RealPath(library.dli_fname);
  const size_t end = path.rfind("/" CMT_SHIM_DIR "/libcmt.so");
  return end == std::string::npos ? "" : path.substr(0, std::max<size_t>(end, 1));
}

std::vector<ProfilePlace> ProfilePlaces(const System& system, const std::string& named,
                                        const std::string& prefix) {
  std::vector<ProfilePlace> places = {
      {named, ProfileSource::kNamed},
      {UserProfileFolder(system.environment), ProfileSource::kUser},
      {system.root + "/etc/cmt/profiles", ProfileSource::kSystem},
      {prefix.empty() ? "" : prefix + "/share/cmt/profiles", ProfileSource::kShipped},
  };
  std::erase_if(places, [](const ProfilePlace& place) { return place.path.empty(); });
  return places;
}

std::vector<std::string> ProfileFiles(const ProfilePlace& place) {
  constexpr auto kEndings = std::to_array<std::string_view>({".pb", ".binpb"});
  return IsNamedFile(place) ? std::vector{place.path} : FilesIn(place.path, kEndings);
}

ProfileOrProblem LoadProfile(const std::string& path) {
  const auto bytes = ReadStart(path, kLargestProfile + 1);
  if (!bytes) {
    std::array<char, 128> text;
    return {.problem = strerror_r(errno, text.data(), text.size())};
  }
  return DecodeProfile(*bytes);
}

bool IsCloser(const Hardware& a, const Hardware& b, const Hardware& here) {
  const auto distance = [&](const Hardware& there) {
    return std::pair(there.maximum_link != here.maximum_link,
                     std::abs(int64_t{there.cpus} - here.cpus));
  };
  return distance(a) < distance(b);
}

FoundProfile FindProfile(std::span<const ProfilePlace> places, const Hardware& here) {
  FoundProfile found = {};
  for (const ProfilePlace& place : places) {
    const bool named_file = IsNamedFile(place);
    std::optional<Hardware> closest;
    for (const std::string& path : ProfileFiles(place)) {
      auto [profile, problem] = LoadProfile(path);
      if (profile && named_file && profile->hardware.simulated && !here.simulated) {
        problem = "machine.simulated: it is from the simulated driver, and this GPU is real";
      }
      if (!problem.empty()) {
        found.problems.push_back(fmt::format("{}: {}", path, problem));
      } else if (named_file || (Matches(profile->hardware, here) &&
                                (!closest || IsCloser(profile->hardware, *closest, here)))) {
        closest = profile->hardware;
        found.file = {path, place.source};
        found.table = std::move(profile->table);
      }
    }
    if (closest || named_file) break;
  }
  return found;
}

}  // namespace cmt

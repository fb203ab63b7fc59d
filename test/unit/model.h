#pragma once

#include <ftw.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "libcmt/base/immovable.h"
#include "libcmt/host/system.h"
#include "test/support/catch2.h"

namespace cmt {

using Variables = std::map<std::string, std::string>;

inline Environment EnvironmentOf(const Variables& variables) {
  return [variables](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? std::string_view() : std::string_view(found->second);
  };
}

inline std::string TemporaryFolder() {
  const std::string_view named = ProcessEnvironment("TMPDIR");
  return std::string(named.empty() ? "/tmp" : named);
}

// A machine that is only a tree of files in a temporary folder.
class ModelledTree : Immovable {
 public:
  ModelledTree() { REQUIRE(mkdtemp(root_.data()) != nullptr); }

  ~ModelledTree() {
    const auto erase = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
    nftw(root_.c_str(), erase, 16, FTW_DEPTH | FTW_PHYS);
  }

  void Write(const std::string& path, std::string_view contents) const {
    for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
      mkdir((root_ + path.substr(0, end)).c_str(), S_IRWXU);
    }
    FILE* const file = std::fopen((root_ + path).c_str(), "w");
    REQUIRE(file != nullptr);
    std::fwrite(contents.data(), 1, contents.size(), file);
    std::fclose(file);
  }

  System With(const Variables& variables = {}) const { return {root_, EnvironmentOf(variables)}; }

 private:
  std::string root_ = TemporaryFolder() + "/cmt-model-XXXXXX";
};

}  // namespace cmt

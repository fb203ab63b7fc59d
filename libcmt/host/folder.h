#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cmt {

bool IsFolder(const std::string& path);

// The names in a folder, sorted, without those that start with a dot. Empty if it cannot be read.
std::vector<std::string> ListFolder(const std::string& path);

// The paths of a folder's files with those endings, sorted. Hidden files are left out.
std::vector<std::string> FilesIn(const std::string& folder,
                                 std::span<const std::string_view> endings);

// The path without links, or nothing if it leads nowhere.
std::string RealPath(const std::string& path);

}  // namespace cmt

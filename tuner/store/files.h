#pragma once

#include <string>
#include <string_view>

#include "tuner/store/status.h"

namespace cmt {

// Makes the folders on the way. Whatever happens, the file is the old one or the new one, whole.
absl::Status WriteAtomically(const std::string& path, std::string_view contents);

// Makes the folders on the way, and tells early whether WriteAtomically would be allowed.
absl::Status PrepareToWrite(const std::string& path);

// `error` is an errno.
absl::Status CannotWrite(const std::string& path, int error);

// Whether it is a folder, or by its last slash is meant to become one.
bool NamesFolder(const std::string& path);

bool IsRegularFile(const std::string& path);

}  // namespace cmt

#include "tuner/store/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <random>

namespace cmt {
namespace {

namespace fs = std::filesystem;

// Such as /dev/stdout, which must be written and not replaced.
bool IsSpecial(const std::string& path) {
  std::error_code error;
  return fs::is_other(fs::status(path, error));
}

// A link is followed, so that it stays a link.
fs::path Target(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? fs::absolute(path, error) : real;
}

// Closes the file. Returns errno, or 0.
int WriteAndClose(int file, std::string_view contents) {
  int error = 0;
  while (!contents.empty() && error == 0) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file, contents.data(), contents.size()));
    if (written < 0) error = errno;
    if (written > 0) contents.remove_prefix(written);
  }
  if (error == 0 && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (close(file) != 0 && error == 0) error = errno;  // NFS may report a full disk only now.
  return error;
}

}  // namespace

absl::Status CannotWrite(const std::string& path, int error) {
  return absl::PermissionDeniedError(
      fmt::format("cannot write {}: {}", path, std::strerror(error)));
}

absl::Status PrepareToWrite(const std::string& path) {
  if (IsSpecial(path)) return absl::OkStatus();
  const fs::path target = Target(path);
  std::error_code error;
  if (fs::is_directory(target, error)) return CannotWrite(path, EISDIR);
  fs::create_directories(target.parent_path(), error);
  if (error) return CannotWrite(path, error.value());
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0) return CannotWrite(path, errno);
  return absl::OkStatus();
}

absl::Status WriteAtomically(const std::string& path, std::string_view contents) {
  CMT_RETURN_IF_ERROR(PrepareToWrite(path));
  if (IsSpecial(path)) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = file < 0 ? errno : WriteAndClose(file, contents);
    return error == 0 ? absl::OkStatus() : CannotWrite(path, error);
  }

  // Hidden, so that one left by a killed writer is never read. Random, since hosts share folders.
  const fs::path target = Target(path);
  const fs::path draft = target.parent_path() / fmt::format(".cmt-{:08x}", std::random_device()());
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return CannotWrite(path, errno);
  if (struct stat old = {}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777);
  int error = WriteAndClose(file, contents);
  if (error == 0 && rename(draft.c_str(), target.c_str()) != 0) error = errno;
  if (error == 0) return absl::OkStatus();
  unlink(draft.c_str());
  return CannotWrite(path, error);
}

bool NamesFolder(const std::string& path) {
  std::error_code error;
  return path.ends_with('/') || fs::is_directory(path, error);
}

bool IsRegularFile(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

}  // namespace cmt

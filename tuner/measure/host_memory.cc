#include "tuner/measure/host_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>
#include <vector>

#include "libcmt/host/pages.h"
#include "libcmt/host/system.h"
#include "tuner/store/sizes.h"

namespace cmt {

void Mapping::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

absl::StatusOr<Mapping> Mapping::Map(size_t bytes, int protection, int flags, int descriptor) {
  void* const memory = mmap(nullptr, bytes, protection, flags, descriptor, 0);
  if (memory == MAP_FAILED) {
    return absl::ResourceExhaustedError(
        fmt::format("cannot map {}: {}", FormatSize(bytes), std::strerror(errno)));
  }
  Mapping mapping;
  mapping.memory_ = {static_cast<std::byte*>(memory), Unmap{bytes}};
  return mapping;
}

absl::StatusOr<Mapping> Mapping::Untouched(size_t bytes) {
  return Map(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

absl::StatusOr<Mapping> Mapping::OfFile(int descriptor, size_t bytes) {
  return Map(bytes, PROT_READ, MAP_PRIVATE, descriptor);
}

absl::StatusOr<std::unique_ptr<ScratchFile>> ScratchFile::Holding(
    std::span<const std::byte> contents) {
  const std::string_view named = ProcessEnvironment("TMPDIR");
  const std::string_view folder = named.empty() ? "/var/tmp" : named;
  const auto failure = [&] {
    return absl::ResourceExhaustedError(fmt::format(
        "cannot write a file in {} ({}): set TMPDIR to a disk", folder, std::strerror(errno)));
  };
  std::string path = fmt::format("{}/cmt-XXXXXX", folder);
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return failure();
  unlink(path.c_str());
  std::unique_ptr<ScratchFile> file(new ScratchFile(descriptor, contents.size()));
  // Some kernels would cache a larger write in huge pages, which hides the cost of page faults.
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), std::min(contents.size(), kPage));
    if (written < 0) return failure();
    contents = contents.subspan(written);
  }
  if (fdatasync(descriptor) != 0) return failure();
  return file;
}

ScratchFile::~ScratchFile() { close(descriptor_); }

absl::Status ScratchFile::DropFromCache() const {
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
  CMT_ASSIGN_OR_RETURN(const Mapping mapping, Map());
  if (StateOfPage(reinterpret_cast<uintptr_t>(&mapping.bytes()[bytes_ / 2])) == Pages::kResident) {
    return absl::ResourceExhaustedError("the file stays in memory: set TMPDIR to a disk");
  }
  return absl::OkStatus();
}

std::byte* Rotation::Next(size_t bytes) {
  if (offset_ + bytes > buffer_.size()) offset_ = 0;
  return &buffer_[std::exchange(offset_, RoundUp(offset_ + bytes, kPage))];
}

void FillWithRandom(std::span<std::byte> memory, uint64_t seed, int threads) {
  auto* const words = reinterpret_cast<uint64_t*>(memory.data());
  const size_t count = memory.size() / sizeof(uint64_t);
  std::vector<std::jthread> fillers;
  fillers.reserve(threads);
  for (size_t part = 0; part < static_cast<size_t>(threads); ++part) {
    fillers.emplace_back([=] {
      const size_t end = count * (part + 1) / threads;
      for (size_t i = count * part / threads; i < end; ++i) {
        const uint64_t mixed = (i + (seed << 40)) * 0x9e3779b97f4a7c15;
        words[i] = (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9;
      }
    });
  }
}

}  // namespace cmt

#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "libcmt/base/range.h"
#include "libcmt/base/units.h"

namespace cmt {

enum class Direction : uint8_t { kUpload, kDownload };

constexpr std::string_view Name(Direction direction) {
  return direction == Direction::kUpload ? "upload" : "download";
}

// The driver takes this much of an async upload at once, however busy the stream is, and never
// returns with more still on its way. Programs come to rely on both.
inline constexpr size_t kAsyncWindow = 2 * kMiB;

// How many of a copy's bytes must have arrived when its call returns.
constexpr size_t BytesDue(Direction direction, bool async, size_t bytes) {
  return direction == Direction::kUpload && async ? bytes - std::min(bytes, kAsyncWindow) : bytes;
}

// What the program said of one end of its copy.
enum class Side : uint8_t {
  kHost,
  kDevice,
  kEither,     // The driver is to tell by the address.
  kIrregular,  // An array, or pitches that only the driver can judge.
};

struct Endpoint {
  Side side = Side::kIrregular;
  Range range;
  size_t lead = 0;  // From the pointer that the program gave to the range, in a pitched copy.

  uintptr_t Pointer() const { return range.base - lead; }
};

// A copy as the program asked for it, whichever entry point it came through.
struct Request {
  Endpoint destination;
  Endpoint source;
  CUstream stream = CU_STREAM_LEGACY;  // Never 0, whose meaning depends on the entry point.
  bool async = false;

  size_t Bytes() const { return source.range.Bytes(); }
  const Endpoint& Host(Direction direction) const {
    return direction == Direction::kUpload ? source : destination;
  }
  const Endpoint& Device(Direction direction) const {
    return direction == Direction::kUpload ? destination : source;
  }
};

// The program's own call, for the driver to carry out.
struct OriginalCall {
  CUresult (*function)(const void* arguments);
  const void* arguments;

  CUresult operator()() const { return function(arguments); }
};

// Only refers to `call`, which must outlive the result.
template <typename Call>
OriginalCall Original(const Call& call) {
  return {[](const void* erased) { return (*static_cast<const Call*>(erased))(); }, &call};
}

}  // namespace cmt

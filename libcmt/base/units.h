#pragma once

#include <cstddef>

namespace cmt {

inline constexpr size_t kKiB = size_t{1} << 10;
inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr size_t kGiB = size_t{1} << 30;

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kLinePair = 2 * kCacheLine;  // What a CPU fetches at once.
inline constexpr size_t kPage = 4 * kKiB;
inline constexpr size_t kHugePage = 2 * kMiB;

constexpr size_t DivideUp(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t RoundUp(size_t value, size_t unit) { return DivideUp(value, unit) * unit; }
constexpr size_t RoundDown(size_t value, size_t unit) { return value / unit * unit; }

}  // namespace cmt

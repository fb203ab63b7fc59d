#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace cmt {

// The bytes at one end of a copy: `planes` planes of `rows` rows of `width` bytes. An offset into a
// range counts those bytes alone, in order, as if there were no padding between them.
struct Range {
  uintptr_t base = 0;
  size_t width = 0;
  size_t rows = 1;
  size_t planes = 1;
  size_t row_pitch = 0;
  size_t plane_pitch = 0;

  size_t Bytes() const { return width * rows * planes; }

  // The distance from the first byte to just past the last, padding included.
  size_t Extent() const { return (planes - 1) * plane_pitch + (rows - 1) * row_pitch + width; }

  bool IsContiguous() const { return Extent() == Bytes(); }

  uintptr_t AddressOf(size_t offset) const {
    const size_t row = offset / width;
    return base + row / rows * plane_pitch + row % rows * row_pitch + offset % width;
  }

  // The same bytes in the same order, in as few rows and planes as possible.
  Range Simplified() const {
    Range range = *this;
    if (range.rows == 1) range = {base, width, planes, 1, plane_pitch};
    if (range.plane_pitch == range.rows * range.row_pitch) {
      range = {base, width, range.rows * range.planes, 1, range.row_pitch};
    }
    if (range.row_pitch == range.width) {
      range = {base, width * range.rows, range.planes, 1, range.plane_pitch};
    }
    return range;
  }

  // The longest start of [offset, offset + bytes) that is itself a range: part of a row, whole
  // rows of one plane, or whole planes.
  Range Slice(size_t offset, size_t bytes) const {
    if (rows == 1 && planes == 1) return {base + offset, std::min(bytes, width - offset)};
    const uintptr_t start = AddressOf(offset);
    const size_t column = offset % width;
    const size_t row = offset / width % rows;
    if (column != 0 || bytes < width) return {start, std::min(bytes, width - column)};
    if (row != 0 || bytes < width * rows) {
      return {start, width, std::min(bytes / width, rows - row), 1, row_pitch};
    }
    return {start, width, rows, bytes / (width * rows), row_pitch, plane_pitch};
  }

  // Calls visit(address, bytes) for each unbroken run of [offset, offset + bytes).
  template <typename Visit>
  void ForEachRun(size_t offset, size_t bytes, const Visit& visit) const {
    for (const size_t end = offset + bytes; offset < end;) {
      const Range slice = Slice(offset, end - offset);
      for (size_t plane = 0; plane < slice.planes; ++plane) {
        for (size_t row = 0; row < slice.rows; ++row) {
          visit(slice.base + plane * plane_pitch + row * row_pitch, slice.width);
        }
      }
      offset += slice.Bytes();
    }
  }
};

}  // namespace cmt

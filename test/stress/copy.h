#pragma once

#include <optional>
#include <string>

#include "libcmt/base/plan.h"
#include "libcmt/base/request.h"

namespace cmt::stress {

// Where one end of a copy lies in its buffer.
struct Layout {
  size_t offset = 0;
  size_t row_padding = 0;    // In bytes.
  size_t plane_padding = 0;  // In rows.
};

// A copy between a mirror's host buffer and its device buffer.
struct Copy {
  Direction direction = Direction::kUpload;
  size_t width = 0;
  size_t rows = 1;
  size_t planes = 1;
  Layout host;
  Layout device;
  bool async = false;
  bool in_a_run = false;  // Of its like, unless the thread loses its CPU at the wrong moment.
  Pages pages = Pages::kResident;  // Of a download's destination.
  std::optional<Plan> plan;        // None leaves the choice to the engine.

  size_t Pitch(const Layout& end) const { return width + end.row_padding; }
  size_t Height(const Layout& end) const { return rows + end.plane_padding; }

  size_t RowStart(const Layout& end, size_t plane, size_t row) const {
    return end.offset + (plane * Height(end) + row) * Pitch(end);
  }
  size_t End(const Layout& end) const { return RowStart(end, planes - 1, rows - 1) + width; }

  // The same copy for the engine and for the driver, given where the two buffers begin.
  Request ForEngine(std::byte* host_buffer, CUdeviceptr device_buffer, CUstream stream) const;
  CUDA_MEMCPY3D ForDriver(std::byte* host_buffer, CUdeviceptr device_buffer) const;

  std::string Description() const;
};

}  // namespace cmt::stress

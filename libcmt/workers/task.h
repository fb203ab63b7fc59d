#pragma once

#include <cstddef>

namespace cmt {

// Work that comes in numbered pieces, which any threads may run at once.
class Task {
 public:
  virtual void RunPiece(size_t piece) = 0;

 protected:
  ~Task() = default;
};

}  // namespace cmt

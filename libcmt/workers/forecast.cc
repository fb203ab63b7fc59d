#include "libcmt/workers/forecast.h"

#include <algorithm>
#include <bit>

namespace cmt {
namespace {

constexpr size_t kMostForWorker = 16 * kKiB;
constexpr size_t kMostForCaller = kKiB;  // More prefetches than a core can queue would stall it.

}  // namespace

Range Forecast::Word::PartFor(int worker) const {
  if (worker >= workers) return {};
  const size_t piece = size_t{1} << log_piece;
  return {uintptr_t{first_line} * kCacheLine + worker * piece, std::min(piece, kMostForWorker)};
}

Range Forecast::Announce(uintptr_t source, size_t bytes) {
  const auto log_piece =
      static_cast<unsigned>(std::countr_zero(piece_.load(std::memory_order_relaxed)));
  const size_t workers =
      std::min<size_t>((bytes - 1) >> log_piece, threads_.load(std::memory_order_relaxed) - 1);
  word_.store({source / kCacheLine, log_piece, workers, Latest().serial + 1U},
              std::memory_order_relaxed);
  const size_t own = workers << log_piece;
  return {source + own, std::min(bytes - own, kMostForCaller)};
}

}  // namespace cmt

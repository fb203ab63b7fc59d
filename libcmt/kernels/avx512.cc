#include <immintrin.h>

#include "libcmt/kernels/vector_loops.h"

namespace cmt {
namespace {

template <bool kStreaming>
void CopyLine(std::byte* to, const std::byte* from) {
  for (size_t at = 0; at < kCacheLine; at += sizeof(__m512i)) {
    const __m512i value = _mm512_loadu_si512(reinterpret_cast<const __m512i*>(from + at));
    auto* const target = reinterpret_cast<__m512i*>(to + at);
    kStreaming ? _mm512_stream_si512(target, value) : _mm512_store_si512(target, value);
  }
}

// Says which of a slot's lines are demoted.
using Share = bool (*)(const std::byte* line);

bool All(const std::byte*) { return true; }

bool Half(const std::byte* line) { return (reinterpret_cast<uintptr_t>(line) & (2 * kPage)) != 0; }

// Slow cores cannot demote all that the link delivers. A download's DMA keeps its rate with three
// eighths of a slot left in their own caches, if those are spread by the KiB. With half, it slows.
bool FiveEighths(const std::byte* line) {
  constexpr unsigned kFiveOfEight = 0b1011'0110;
  return ((kFiveOfEight >> (reinterpret_cast<uintptr_t>(line) / kKiB % 8)) & 1) != 0;
}

// A cached store stalls until it has its line. prefetchw would be slower.
template <Share kDemoted>
[[gnu::always_inline]] inline void FetchToFill(std::byte* to, const std::byte* from) {
  if (kDemoted(to)) _mm_prefetch(to, _MM_HINT_T1);
  FetchSource(to, from);
}

template <Share kDemoted>
void FillLine(std::byte* to, const std::byte* from) {
  if (!kDemoted(to)) return CopyLine<true>(to, from);
  CopyLine<false>(to, from);
  Demote(to);
}

template <Share kDemoted>
void DrainLine(std::byte* to, const std::byte* from) {
  CopyLine<true>(to, from);
  if (kDemoted(from)) Demote(from);
}

}  // namespace

void CopyAvx512Cached(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<CopyLine<false>>(to, from, bytes);
}

void CopyAvx512Streaming(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<CopyLine<true>>(to, from, bytes);
}

// Demoting fills the core's queue of requests, and far prefetches would only add to it.
void FillAvx512Demoting(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<FillLine<All>, Prefetch::kNear, FetchToFill<All>>(to, from, bytes);
}

void FillAvx512Mixed(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<FillLine<Half>, Prefetch::kNear, FetchToFill<Half>>(to, from, bytes);
}

// Its slots are in the shared cache, and there one page at a time is fastest.
void DrainAvx512Demoting(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<DrainLine<FiveEighths>, Prefetch::kNone, FetchSource, 1>(to, from, bytes);
}

void DrainAvx512Mixed(std::byte* to, const std::byte* from, size_t bytes) {
  CopyByLines<DrainLine<Half>, Prefetch::kNone>(to, from, bytes);
}

}  // namespace cmt

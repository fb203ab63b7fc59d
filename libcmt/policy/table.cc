#include "libcmt/policy/table.h"

#include <algorithm>
#include <array>
#include <bit>

#include "libcmt/kernels/loops.h"

namespace cmt {
namespace {

struct Default {
  Direction direction;
  Pages pages;
  size_t min_bytes;
  int threads;
  int slots;
  size_t chunk;
  size_t piece;
  std::optional<Stores> stores;  // None for rep movsb, which is quicker over a few pages.
};

using enum Direction;
using enum Pages;
using enum Stores;

constexpr std::optional<Stores> kMovsb;
constexpr size_t kOverMiB = kMiB + kPage;

// For each kind of copy, from the largest down. Rows may be alike: the tuner searches each apart.
// The link gets only whole pieces, so large ones keep it waiting, above all after a pause.
// clang-format off
constexpr auto kDefaults = std::to_array<Default>({
    //                      from        threads slots chunk     piece
    {kUpload,   kResident,  128 * kMiB, 16,     16,   8 * kMiB, 32 * kKiB,  kDemoting},
    {kUpload,   kResident,  32 * kMiB,  16,     8,    4 * kMiB, 32 * kKiB,  kDemoting},
    {kUpload,   kResident,  8 * kMiB,   16,     8,    4 * kMiB, 32 * kKiB,  kDemoting},
    {kUpload,   kResident,  2 * kMiB,   16,     8,    4 * kMiB, 16 * kKiB,  kDemoting},
    {kUpload,   kResident,  1 * kMiB,   16,     2,    2 * kMiB, 16 * kKiB,  kMixed},
    {kUpload,   kResident,  128 * kKiB, 16,     2,    1 * kMiB, 16 * kKiB,  kStreaming},
    {kUpload,   kResident,  40 * kKiB,  16,     2,    1 * kMiB, 8 * kKiB,   kStreaming},
    {kUpload,   kResident,  0,          16,     2,    1 * kMiB, 4 * kKiB,   kMovsb},
    {kUpload,   kUntouched, 32 * kMiB,  4,      32,   4 * kMiB, 2 * kMiB,   kStreaming},
    {kUpload,   kUntouched, 0,          4,      16,   4 * kMiB, 256 * kKiB, kStreaming},
    {kDownload, kResident,  128 * kMiB, 16,     12,   4 * kMiB, 32 * kKiB,  kDemoting},
    {kDownload, kResident,  32 * kMiB,  16,     12,   4 * kMiB, 32 * kKiB,  kDemoting},
    {kDownload, kResident,  16 * kMiB,  16,     8,    2 * kMiB, 32 * kKiB,  kDemoting},
    {kDownload, kResident,  8 * kMiB,   12,     32,   4 * kMiB, 32 * kKiB,  kStreaming},
    {kDownload, kResident,  kOverMiB,   12,     8,    2 * kMiB, 16 * kKiB,  kStreaming},
    {kDownload, kResident,  512 * kKiB, 16,     2,    1 * kMiB, 64 * kKiB,  kMovsb},
    {kDownload, kResident,  256 * kKiB, 16,     2,    1 * kMiB, 32 * kKiB,  kMovsb},
    {kDownload, kResident,  40 * kKiB,  16,     2,    1 * kMiB, 16 * kKiB,  kMovsb},
    {kDownload, kResident,  0,          1,      2,    1 * kMiB, 64 * kKiB,  kMovsb},
    {kDownload, kUntouched, 128 * kMiB, 16,     32,   2 * kMiB, 2 * kMiB,   kStreaming},
    {kDownload, kUntouched, 32 * kMiB,  16,     32,   2 * kMiB, 256 * kKiB, kStreaming},
    {kDownload, kUntouched, 4 * kMiB,   16,     32,   2 * kMiB, 128 * kKiB, kCached},
    {kDownload, kUntouched, 2 * kMiB,   16,     4,    1 * kMiB, 32 * kKiB,  kCached},
    {kDownload, kUntouched, 224 * kKiB, 8,      4,    1 * kMiB, 32 * kKiB,  kCached},
    {kDownload, kUntouched, 0,          1,      4,    1 * kMiB, 32 * kKiB,  kMovsb},
});

// Unless it demotes, a large download needs a ring that its threads' own caches cannot hold. A
// large upload gains from one, and from large pieces, where its workers often lose their CPUs.
constexpr auto kWithoutDemoting = std::to_array<Default>({
    {kUpload,   kResident,  128 * kMiB, 16,     32,   4 * kMiB, 128 * kKiB, kStreaming},
    {kUpload,   kResident,  16 * kMiB,  16,     32,   4 * kMiB, 64 * kKiB,  kStreaming},
    {kDownload, kResident,  128 * kMiB, 10,     32,   8 * kMiB, 128 * kKiB, kStreaming},
    {kDownload, kResident,  32 * kMiB,  10,     32,   4 * kMiB, 64 * kKiB,  kStreaming},
    {kDownload, kResident,  16 * kMiB,  12,     32,   4 * kMiB, 32 * kKiB,  kStreaming},
});
// clang-format on

// Demoting pays only if there are threads enough to feed the link all the same.
Stores Affordable(Stores stores, int threads) {
  if (stores == kDemoting && threads < 14) stores = kMixed;
  return stores == kMixed && threads < 10 ? kStreaming : stores;
}

Plan PlanOf(const Default& row, int threads) {
  const Loop loop = row.stores ? BestLoop(Affordable(*row.stores, threads)) : Loop::kRepMovsb;
  return {row.threads, row.slots, row.chunk, row.piece, loop};
}

// A piece costs its thread about 1 µs besides its bytes, which shows where threads are too few to
// feed the link. Theirs are larger, as long as the row's smallest copy has one for each.
size_t PieceFor(int threads, const Default& row, size_t usual) {
  if (threads >= 8 || row.pages == kUntouched) return usual;
  const size_t for_all = std::min(usual * kUsualThreads, row.min_bytes);
  return std::max(usual, std::min(std::bit_floor(for_all / threads), 256 * kKiB));
}

// A download of 512 KiB or more comes in one chunk only with a thread for each piece. In several,
// it needs the small pieces of a larger one.
bool IsTooWide(const Default& row, int threads) {
  return row.stores == kMovsb && row.min_bytes >= 512 * kKiB && threads < row.threads;
}

}  // namespace

bool Overlap(const Rule& a, const Rule& b) {
  return a.direction == b.direction && a.pages == b.pages && a.min_bytes < b.end_bytes &&
         b.min_bytes < a.end_bytes;
}

const Rule* FindRule(const Table& table, Direction direction, Pages pages, size_t bytes) {
  const auto rule = std::ranges::find_if(table, [&](const Rule& rule) {
    return rule.direction == direction && rule.pages == pages && rule.min_bytes <= bytes &&
           bytes < rule.end_bytes;
  });
  return rule == table.end() ? nullptr : &*rule;
}

std::optional<Plan> PlanWithoutDemoting(Direction direction, Pages pages, size_t bytes) {
  for (const Default& row : kWithoutDemoting) {
    if (row.direction == direction && row.pages == pages && row.min_bytes <= bytes) {
      return PlanOf(row, kMaxThreads);
    }
  }
  return std::nullopt;
}

Table DefaultTable(int threads) {
  Table table;
  for (const Default& row : kDefaults) {
    Plan plan = PlanOf(row, threads);
    if (!Demotes(plan.loop, row.direction)) {
      plan = PlanWithoutDemoting(row.direction, row.pages, row.min_bytes).value_or(plan);
    }
    plan.piece = PieceFor(threads, row, plan.piece);
    Rule rule = {
        .direction = row.direction, .pages = row.pages, .min_bytes = row.min_bytes, .plan = plan};
    if (IsTooWide(row, threads)) rule.plan = table.back().plan;
    if (!table.empty() && table.back().min_bytes > 0) rule.end_bytes = table.back().min_bytes;
    table.push_back(rule);
  }
  return table;
}

}  // namespace cmt

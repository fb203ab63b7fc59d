// Brief and seeded. The sanitizers find what the assertions cannot.

#include <bit>
#include <random>

#include "libcmt/base/settings.h"
#include "libcmt/driver/loader_cache.h"
#include "test/support/catch2.h"
#include "tuner/search/record.h"
#include "tuner/store/profile_file.h"

namespace cmt {
namespace {

// Calls `test` with damaged copies of `seed`, each in an allocation of its own exact size.
void Fuzz(const std::string& seed, int runs, const std::function<void(std::string_view)>& test) {
  std::mt19937 random(20260101);  // NOLINT(bugprone-random-generator-seed)
  for (int run = 0; run < runs; ++run) {
    std::string text = seed;
    for (size_t changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
      const size_t at = random() % text.size();
      const size_t length = 1 + random() % 12;
      switch (random() % 6) {
        case 0:
          text.resize(at);
          break;
        case 1:
          text.erase(at, length);
          break;
        case 2:
          text.insert(at, seed.substr(random() % seed.size(), length));
          break;
        case 3:
          text.replace(at, length, length, '\xff');
          break;
        default:
          text[at] = static_cast<char>(text[at] ^ (1 << random() % 8));
      }
    }
    const std::vector<char> exact(text.begin(), text.end());
    test({exact.data(), exact.size()});
  }
}

v1::Profile Sample() {
  v1::Machine machine;
  machine.set_gpu("GPU");
  v1::Profile profile = NewProfile(machine);
  const Table table = DefaultTable();
  for (const Rule& rule : std::span(table).first(3)) *profile.add_rules() = Stored(rule);
  *profile.add_measurements() = Stored(Probe{.bytes = kMiB});
  return profile;
}

bool IsSafe(const Rule& rule) {
  const Plan plan = rule.plan.value_or(Plan());
  return rule.direction <= Direction::kDownload && rule.pages <= Pages::kUntouched &&
         rule.min_bytes < rule.end_bytes && plan.threads >= 1 && plan.threads <= kMaxThreads &&
         plan.slots >= 1 && plan.slots <= kMaxSlots && plan.chunk >= kPage &&
         std::has_single_bit(plan.piece) && plan.piece >= kMinPiece && plan.piece <= kMaxPiece &&
         static_cast<size_t>(plan.loop) < kLoopNames.size();
}

TEST_CASE("the shim's profile reader gives a safe table or a problem") {
  int accepted = 0;
  // Without a checksum, damage gets as far as the fields.
  Fuzz(Sample().SerializeAsString(), 20000, [&](std::string_view bytes) {
    const auto [profile, problem] = DecodeProfile(bytes);
    accepted += profile.has_value();
    if (profile ? !std::ranges::all_of(profile->table, IsSafe) : problem.empty()) FAIL(bytes);
  });
  CHECK(accepted > 100);
}

TEST_CASE("a profile that is cut anywhere, or has any bit flipped in its body, is refused") {
  const std::string whole = SerializeProfile(Sample(), ProfileForm::kBinary);
  REQUIRE(DecodeProfile(whole).profile);
  constexpr size_t kChecksumStart = 3;
  for (size_t at = 0; at < whole.size(); ++at) {
    CHECK_FALSE(DecodeProfile(whole.substr(0, at)).profile);
    for (int bit = 0; bit < 8 && at >= kChecksumStart; ++bit) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << bit));
      CHECK_FALSE(DecodeProfile(flipped).profile);
    }
  }
}

TEST_CASE("whatever text the tuner accepts, the shim accepts in binary") {
  int accepted = 0;
  const auto form = GENERATE(ProfileForm::kText, ProfileForm::kJson);
  Fuzz(SerializeProfile(Sample(), form), 3000, [&](std::string_view text) {
    const auto profile = ParseProfile(text, "x");
    accepted += profile.ok();
    if (profile.ok() && !DecodeProfile(SerializeProfile(*profile, ProfileForm::kBinary)).profile) {
      FAIL(text);
    }
  });
  CHECK(accepted > 20);
}

TEST_CASE("the settings stay in range whatever the variables hold") {
  size_t complaints = 0;
  const char* seed = GENERATE("16", " 9223372036854775807", "-1", "debug", "true");
  Fuzz(seed, 2000, [&](std::string_view value) {
    const Settings settings = ReadSettings([&](const char*) { return value; });
    complaints += settings.complaints.size();
    if (settings.threads < 1 || settings.threads > kMaxThreads || settings.pinned_mib < 0 ||
        settings.pinned_mib > kMaxSlots || settings.log > LogLevel::kDebug) {
      FAIL(value);
    }
  });
  CHECK(complaints > 0);
}

TEST_CASE("the reader of ld.so.cache stays within the file") {
  // A header, one entry, and its name and path, which share their end as in glibc's files.
  std::string cache = "glibc-ld.so.cache1.1";
  const std::array<uint32_t, 13> words = {1, 0, 0, 0, 0, 0, 0, 0x0303, 77, 72};
  cache.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
  cache += std::string("/lib/libcuda.so.1") + '\0';
  REQUIRE(LookUpInLoaderCache(cache, "libcuda.so.1") ==
          std::vector<std::string>{"/lib/libcuda.so.1"});

  int found = 0;
  Fuzz(cache, 20000, [&](std::string_view bytes) {
    for (const std::string& path : LookUpInLoaderCache(bytes, "libcuda.so.1")) {
      ++found;
      if (path.empty() || bytes.find(path) == std::string_view::npos) FAIL(path);
    }
  });
  CHECK(found > 100);
}

}  // namespace
}  // namespace cmt

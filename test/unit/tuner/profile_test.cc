#include <filesystem>

#include "libcmt/base/text.h"
#include "test/support/catch2.h"
#include "tuner/search/record.h"
#include "tuner/store/profile_file.h"

namespace cmt {
namespace {

v1::Machine Server() {
  v1::Machine machine;
  machine.set_gpu("GPU");
  machine.set_cpu("CPU");
  machine.mutable_maximum_link()->set_generation(5);
  machine.mutable_maximum_link()->set_width(16);
  machine.set_usable_cpus(16);
  return machine;
}

// A file system with a home, /etc and an install tree.
class Disk {
 public:
  Disk() { REQUIRE(mkdtemp(root_.data()) != nullptr); }
  ~Disk() { std::filesystem::remove_all(root_); }

  void Put(const std::string& path, const v1::Machine& machine = Server()) const {
    REQUIRE(WriteProfile(root_ + path, NewProfile(machine)).ok());
  }

  std::string Choice(const std::string& named = "") const {
    const System system = {root_, [&](std::string_view name) {
                             return name == "HOME" ? std::string_view(root_) : "";
                           }};
    const auto places = ProfilePlaces(system, named.empty() ? "" : root_ + named, root_ + "/opt");
    const std::string path = FindProfile(places, HardwareOf(Server())).file.path;
    return path.empty() ? "none" : path.substr(root_.size());
  }

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "cmt-XXXXXX";
};

TEST_CASE("each place comes before the next") {
  const Disk disk;
  CHECK(disk.Choice() == "none");
  for (const char* path : {"/opt/share/cmt/profiles/a.pb", "/etc/cmt/profiles/a.pb",
                           "/.cache/cmt/profiles/a.pb", "/named/a.pb"}) {
    disk.Put(path);
    CHECK(disk.Choice(std::string_view(path) == "/named/a.pb" ? "/named" : "") == path);
  }
}

TEST_CASE("a profile for other hardware is used only if it is named") {
  v1::Machine other = Server();
  SECTION("GPU") { other.set_gpu("another"); }
  SECTION("CPU") { other.set_cpu("another"); }
  SECTION("generation") { other.mutable_maximum_link()->set_generation(4); }
  SECTION("width") { other.mutable_maximum_link()->set_width(8); }
  const Disk disk;
  disk.Put("/etc/cmt/profiles/a.pb", other);
  CHECK(disk.Choice() == "none");
  CHECK(disk.Choice("/etc/cmt/profiles") == "none");
  CHECK(disk.Choice("/etc/cmt/profiles/a.pb") == "/etc/cmt/profiles/a.pb");
  CHECK(ProfileName(other) != ProfileName(Server()));
}

TEST_CASE("a simulated profile never meets a real GPU") {
  v1::Machine simulated = Server();
  simulated.set_simulated(true);
  const Disk disk;
  disk.Put("/etc/cmt/profiles/a.pb", simulated);
  CHECK(disk.Choice() == "none");
  CHECK(disk.Choice("/etc/cmt/profiles/a.pb") == "none");
}

TEST_CASE("among matches, a known link wins, and then the nearest number of CPUs") {
  const Disk disk;
  v1::Machine machine = Server();
  machine.clear_maximum_link();
  disk.Put("/p/a.pb", machine);
  CHECK(disk.Choice("/p") == "/p/a.pb");
  machine = Server();
  for (const int cpus : {64, 12, 2}) {
    machine.set_usable_cpus(cpus);
    disk.Put("/p/b" + std::to_string(cpus) + ".pb", machine);
  }
  CHECK(disk.Choice("/p") == "/p/b12.pb");
}

TEST_CASE("the shim reads back every rule as the tuner stored it, through every form") {
  Table table = DefaultTable();
  table[0].plan.reset();
  table[1].plan->placement = Placement::kNearGpu;
  for (size_t i = 0; i < kLoopNames.size(); ++i) table.at(i + 1).plan->loop = static_cast<Loop>(i);
  v1::Profile profile = NewProfile(Server());
  for (const Rule& rule : table) *profile.add_rules() = Stored(rule);

  const auto form = GENERATE(ProfileForm::kBinary, ProfileForm::kText, ProfileForm::kJson);
  const v1::Profile parsed = ParseProfile(SerializeProfile(profile, form), "x").value();
  const Table read = DecodeProfile(SerializeProfile(parsed, ProfileForm::kBinary)).profile->table;
  const auto fields = [](const Rule& rule) {
    return std::tie(rule.direction, rule.pages, rule.min_bytes, rule.end_bytes, rule.plan);
  };
  CHECK(std::ranges::equal(read, table, {}, fields, fields));
}

TEST_CASE("an old rule keeps the sizes that a search left alone") {
  constexpr size_t kNoEnd = 0;
  v1::Profile old = NewProfile(Server());
  *old.add_rules() = Stored(Rule{.min_bytes = kMiB, .plan = Plan{.threads = 3}});
  *old.add_rules() = Stored(Rule{.direction = Direction::kDownload, .end_bytes = 4 * kMiB});
  const std::vector<Band> bands = {{{.min_bytes = 8 * kMiB, .end_bytes = 16 * kMiB}},
                                   {{.end_bytes = 2 * kMiB}},
                                   {{.min_bytes = 16 * kMiB, .end_bytes = 32 * kMiB}}};
  v1::Profile profile;
  KeepOutside(bands, old, profile);

  using Kept = std::tuple<size_t, size_t, int>;
  std::vector<Kept> kept;
  for (const auto& rule : profile.rules()) {
    kept.emplace_back(rule.min_bytes(), rule.end_bytes(), rule.threads());
  }
  CHECK(kept ==
        std::vector<Kept>{{2 * kMiB, 8 * kMiB, 3}, {32 * kMiB, kNoEnd, 3}, {0, 4 * kMiB, 0}});
}

TEST_CASE("the schema names each loop as the engine does") {
  for (size_t i = 0; i < kLoopNames.size(); ++i) {
    const auto stored = Stored(Rule{.plan = Plan{.loop = static_cast<Loop>(i)}});
    CHECK(EqualsIgnoringCase(v1::Profile::Loop_Name(stored.loop()), kLoopNames[i]));
  }
}

}  // namespace
}  // namespace cmt

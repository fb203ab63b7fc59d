// What a trail learns from the stack that a call leaves behind.

#include "shim/trail.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <span>
#include <vector>

#include "test/support/catch2.h"

namespace cmt::shim {
namespace {

using Lines = std::set<uintptr_t>;

// Nothing is mapped here, so only a test's own words point into it.
constexpr Range kLibrary = {0x7eed'0000'0000'0000, 16 * kMiB};
constexpr uintptr_t kFunction = kLibrary.base + kMiB + 16;

uintptr_t LineOf(uintptr_t address) { return RoundDown(address, kCacheLine); }

Lines LinesOf(const Trail& trail, uintptr_t function = kFunction) {
  Lines lines;
  trail.ForEachLine(function, [&](uintptr_t address) { lines.insert(LineOf(address)); });
  return lines;
}

// Leaves `words` on the stack, one below the other, from `depth` bytes down.
[[gnu::noinline, gnu::no_sanitize_address]] CUresult Leave(const std::vector<uintptr_t>& words,
                                                           size_t depth = kKiB) {
  const uintptr_t* const first = words.data();
  const size_t count = words.size();
  volatile uintptr_t frame[5 * kKiB / sizeof(uintptr_t)];
  for (size_t i = 0; i < count; ++i)
    frame[(sizeof frame - depth) / sizeof(uintptr_t) - i] = first[i];
  return CUDA_SUCCESS;
}

// The words that mark the library's first pages.
std::vector<uintptr_t> Pages(size_t count) {
  std::vector<uintptr_t> words(count);
  for (size_t i = 0; i < count; ++i) words[i] = kLibrary.base + i * kPage;
  return words;
}

// How a new process ends that learns a trail on `stack`.
int StatusOfLearningOn(std::span<char> stack) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
    context.uc_link = nullptr;
    static Trail trail;
    makecontext(
        &context, [] { trail.Learn(kFunction, kLibrary, [] { return CUDA_SUCCESS; }); }, 0);
    setcontext(&context);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

TEST_CASE("A trail holds the lines of the library that a call left on the stack", "[trail]") {
  Trail trail;
  CHECK(LinesOf(trail) == Lines{LineOf(kFunction)});

  const uintptr_t first = kLibrary.base;
  const uintptr_t last = first + kLibrary.Bytes() - 1;
  const std::vector<uintptr_t> words = {first - 1, first, 42, last, last + 1};
  const size_t depth = GENERATE(as<size_t>(), kKiB, 4 * kKiB);
  CHECK(trail.Learn(kFunction, kLibrary, [&] { return Leave(words, depth); }) == CUDA_SUCCESS);
  CHECK(LinesOf(trail) == Lines{LineOf(kFunction), first, LineOf(last)});
}

TEST_CASE("A trail is that of the second call alone", "[trail]") {
  Trail trail;
  const std::vector<uintptr_t> setting_up = Pages(8);
  const std::vector<uintptr_t> usual = {kLibrary.base + 2 * kMiB};
  trail.Learn(kFunction, kLibrary, [&] { return Leave(setting_up, 4 * kKiB); });
  CHECK(!trail.IsLearnt());
  trail.Learn(kFunction, kLibrary, [&] { return Leave(usual); });
  CHECK(trail.IsLearnt());
  CHECK(LinesOf(trail) == Lines{LineOf(kFunction), usual[0]});
}

TEST_CASE("A trail learns nothing from calls that fail", "[trail]") {
  Trail trail;
  const std::vector<uintptr_t> words = Pages(8);
  const auto fail = [&] {
    Leave(words);
    return CUDA_ERROR_INVALID_CONTEXT;
  };
  for (int i = 0; i < 3; ++i)
    CHECK(trail.Learn(kFunction, kLibrary, fail) == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(!trail.IsLearnt());
  CHECK(LinesOf(trail) == Lines{LineOf(kFunction)});
}

TEST_CASE("A driver's image holds its functions, and no others", "[trail]") {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  REQUIRE(driver != nullptr);
  link_map* map = nullptr;
  REQUIRE(dlinfo(driver, RTLD_DI_LINKMAP, &map) == 0);
  const Range image = ImageOf(*map);
  const auto holds = [&](const char* name) {
    return reinterpret_cast<uintptr_t>(dlsym(driver, name)) - image.base < image.Bytes();
  };
  CHECK(holds("cuInit"));
  CHECK(holds("cuMemcpyHtoD_v2"));
  CHECK(!holds("getpid"));
}

TEST_CASE("A full trail keeps the outermost lines, each once", "[trail]") {
  std::vector<uintptr_t> words;
  for (const uintptr_t page : Pages(100)) words.insert(words.end(), {page, page + 8});
  Trail trail;
  trail.Learn(kFunction, kLibrary, [&] { return Leave(words); });

  Lines expected = {LineOf(kFunction)};
  for (const uintptr_t page : Pages(Trail::kLines - 1)) expected.insert(page);
  CHECK(LinesOf(trail) == expected);
}

TEST_CASE("On too small a stack, learning stops at the guard page", "[trail]") {
  auto* const neighbour = static_cast<char*>(
      mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  REQUIRE(neighbour != MAP_FAILED);
  std::fill_n(neighbour, kPage, 'x');
  REQUIRE(mprotect(neighbour + kPage, kPage, PROT_NONE) == 0);

  CHECK(WTERMSIG(StatusOfLearningOn({neighbour + 2 * kPage, kKiB})) == SIGSEGV);
  CHECK(std::count(neighbour, neighbour + kPage, 'x') == kPage);
  munmap(neighbour, 3 * kPage);
}

}  // namespace
}  // namespace cmt::shim

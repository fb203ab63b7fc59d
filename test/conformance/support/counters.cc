#include "test/conformance/support/counters.h"

#include <dlfcn.h>

#include "cmt/cmt.h"
#include "libcmt/base/reason.h"
#include "test/conformance/support/report.h"

namespace cmt::conformance {
namespace {

decltype(&cmt_counter) CounterFunction() {
  static void* const library = dlopen("libcmt.so.1", RTLD_LAZY | RTLD_NOLOAD);
  static void* const function = library != nullptr ? dlsym(library, "cmt_counter") : nullptr;
  return reinterpret_cast<decltype(&cmt_counter)>(function);
}

constexpr size_t kRoutes = kReasonNames.size() + 1;

std::string RouteName(size_t route) {
  return route < kReasonNames.size() ? Text(kReasonNames[route]) : "staged";
}

int64_t Copies(size_t route) {
  return Counter(route < kReasonNames.size() ? "forwarded_copies." + RouteName(route)
                                             : "staged_copies");
}

}  // namespace

bool HasShim() { return CounterFunction() != nullptr; }

int64_t Counter(const std::string& name) { return HasShim() ? CounterFunction()(name.c_str()) : 0; }

void ExpectCounter(const std::string& name, int64_t low, int64_t high) {
  if (HasShim()) ExpectWithin(name, Counter(name), low, high);
}

Tally::Tally() {
  for (size_t route = 0; route < kRoutes; ++route) before_.push_back(Copies(route));
}

void Tally::ExpectRoutes(const std::string& label, const std::string& routes) const {
  if (!HasShim()) return;
  const auto allows = [&](const std::string& name) {
    return routes == "any" || Text("|", routes, "|").find("|" + name + "|") != std::string::npos;
  };
  std::string taken;
  bool good = true;
  for (size_t route = 0; route < kRoutes; ++route) {
    const int64_t copies = Copies(route) - before_[route];
    if (copies == 0) continue;
    taken += Text(" ", RouteName(route), "=", copies);
    good = good && allows(RouteName(route));
  }
  if (taken.empty()) good = allows("none");
  const std::string text = Text(label, ": route:", taken.empty() ? " none" : taken);
  good ? Note(text) : Fail(Text(text, ", expected ", routes));
}

}  // namespace cmt::conformance

// Usage: conformance --list | conformance CASE

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string_view>

#include "test/conformance/case.h"

namespace cmt::conformance {
namespace {

const Case* first_case = nullptr;

void List() {
  for (const Case* entry = first_case; entry != nullptr; entry = entry->next) {
    const Options& options = entry->options;
    std::printf(R"({"name": "%s", "simulated_only": %d, "slow": %d, "variables": "%s", )"
                R"("fatal_signal": %d, "shim_says": "%s"})"
                "\n",
                entry->name, options.simulated_only, options.slow, options.variables,
                options.fatal_signal, options.shim_says);
  }
}

void PrepareToDieOf(int signal) {
  const rlimit no_core = {0, 0};
  MUST(setrlimit(RLIMIT_CORE, &no_core));
  std::signal(signal, SIG_DFL);  // A sanitizer would turn the signal into an exit code.
}

int Main(std::string_view argument) {
  if (argument == "--list") {
    List();
    return 0;
  }
  for (const Case* entry = first_case; entry != nullptr; entry = entry->next) {
    if (entry->name != argument) continue;
    // The simulated driver shares its CPUs with whatever else the machine is doing.
    alarm((Simulated() ? 60 : 20) * (entry->options.slow ? 4 : 1));
    Note(Text("shim: ", HasShim()));
    if (entry->options.fatal_signal != 0) PrepareToDieOf(entry->options.fatal_signal);
    entry->run();
    return ExitStatus();
  }
  std::fputs("usage: conformance --list | conformance CASE\n", stderr);
  return 2;
}

}  // namespace

Case::Case(const char* name, void (*run)(), Options options)
    : name(name), run(run), options(options), next(first_case) {
  first_case = this;
}

}  // namespace cmt::conformance

int main(int argc, char** argv) { return cmt::conformance::Main(argc == 2 ? argv[1] : ""); }

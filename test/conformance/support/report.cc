#include "test/conformance/support/report.h"

#include <unistd.h>

#include <atomic>

namespace cmt::conformance {
namespace {

std::atomic<bool> failed = false;

// Unbuffered, so that a line survives a crash and is not repeated by a forked child.
void Print(std::string line) {
  line += '\n';
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) failed = true;
}

}  // namespace

void Expect(const std::string& label, int64_t actual, int64_t expected) {
  Print(Text("expect ", label, ": ", actual));
  if (actual != expected) Fail(Text(label, ": got ", actual, ", expected ", expected));
}

void Ask(const std::string& label, int64_t answer) { Print(Text("ask ", label, ": ", answer)); }

void ObserveWait(const std::string& label, bool waited) {
  Print(Text("wait ", label, ": ", waited));
}

void ExpectWithin(const std::string& label, int64_t actual, int64_t low, int64_t high) {
  Note(Text(label, ": ", actual));
  if (actual >= low && actual <= high) return;
  Fail(Text(label, ": got ", actual, ", expected ", low, " to ", high));
}

void Note(const std::string& text) { Print("note " + text); }

void Fail(const std::string& text) {
  failed = true;
  Print("FAILED " + text);
}

void FailAndExit(const std::string& text) {
  Fail(text);
  _exit(1);
}

int ExitStatus() { return failed ? 1 : 0; }

void Skip(const std::string& reason) {
  Print("skip " + reason);
  _exit(ExitStatus());
}

void Must(int64_t result, const char* step, const char* file, int line) {
  if (result != 0) FailAndExit(Text(file, ":", line, ": ", step, " gave ", result));
}

void MustHold(bool holds, const char* condition, const char* file, int line) {
  if (!holds) FailAndExit(Text(file, ":", line, ": ", condition, " does not hold"));
}

}  // namespace cmt::conformance

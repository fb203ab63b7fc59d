// A case's output: one "KIND LABEL: VALUE" line for each observation. test_conformance.py compares
// these between runs, so all but notes must come in a fixed order, from one thread at a time.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

namespace cmt::conformance {

// Joins strings and numbers.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  const auto text = []<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part> || std::is_enum_v<Part>) {
      return std::to_string(part);
    } else {
      return std::string(part);
    }
  };
  return (std::string() + ... + text(parts));
}

// The same in all four runs. A wrong value fails the case, which goes on.
void Expect(const std::string& label, int64_t actual, int64_t expected);

// The contract is silent: whatever the driver answers, the shim must answer the same.
void Ask(const std::string& label, int64_t answer);

// The shim may wait only where the driver does.
void ObserveWait(const std::string& label, bool waited);

// These may differ from run to run, and are not compared.
void ExpectWithin(const std::string& label, int64_t actual, int64_t low, int64_t high);
void Note(const std::string& text);

void Fail(const std::string& text);
[[noreturn]] void FailAndExit(const std::string& text);
int ExitStatus();

// Ends a case that this machine cannot run.
[[noreturn]] void Skip(const std::string& reason);

// For what the case cannot go on without: a step that gives 0, or a condition that holds.
#define MUST(step) ::cmt::conformance::Must(step, #step, __FILE__, __LINE__)
#define MUST_HOLD(condition) ::cmt::conformance::MustHold(condition, #condition, __FILE__, __LINE__)

void Must(int64_t result, const char* step, const char* file, int line);
void MustHold(bool holds, const char* condition, const char* file, int line);

// MUST would take a true condition for a failure.
template <std::same_as<bool> Condition>
void Must(Condition, const char*, const char*, int) = delete;

}  // namespace cmt::conformance

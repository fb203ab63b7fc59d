#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tuner/store/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace cmt {

inline constexpr int kLastDevice = 1023;

// The part of CLI11 that the commands use. Only command_line.cc includes the library, which takes
// long to compile. A name without dashes is positional.
class Flags {
 public:
  Flags(CLI::App& app, std::vector<std::string>*& program) : app_(app), program_(program) {}

  void Switch(const char* name, bool& value, const char* help);
  void Text(const char* name, const char* placeholder, std::string& value, const char* help);
  void Integer(const char* name, int& value, int least, int most, const char* help);
  void Choice(const char* name, std::string& value, const std::vector<std::string>& choices,
              const char* help);

  // Values with commas between them: any, or with `choices`, some of those.
  void List(const char* name, const char* placeholder, std::vector<std::string>& values,
            const std::vector<std::string>& choices, const char* help);

  // `-- APP [ARGUMENTS]`.
  void Program(std::vector<std::string>& words);

  // Those that many commands have.
  void Device(int& number, const char* help = "The GPU's number (default: 0)");
  void Json(bool& value, const char* help = "Print JSON instead of a table");
  void Simulate(bool& value);

 private:
  CLI::App& app_;
  std::vector<std::string>*& program_;
};

// Declared, and then run if the user named it.
class Command {
 public:
  struct About {
    const char* name;  // "profile list" is a command within the group "profile".
    const char* summary;
    const char* example;
    const char* group_summary = "";  // Given by the first command of a group.
  };

  virtual ~Command() = default;
  virtual About Describe() const = 0;
  virtual void Declare(Flags& flags) = 0;
  virtual absl::Status Run() = 0;
};

// Returns the exit code.
int RunCommandLine(std::span<const std::unique_ptr<Command>> commands,
                   std::vector<std::string> words);

std::unique_ptr<Command> RunCommand();
std::unique_ptr<Command> EnvCommand();
std::unique_ptr<Command> BenchCommand();
std::unique_ptr<Command> TuneCommand();
std::unique_ptr<Command> CheckCommand();
std::vector<std::unique_ptr<Command>> ProfileCommands();
std::unique_ptr<Command> TraceCommand();
std::unique_ptr<Command> CountersCommand();
std::unique_ptr<Command> ReportCommand();
std::unique_ptr<Command> DoctorCommand();

}  // namespace cmt

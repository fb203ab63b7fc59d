#include <string_view>

#include "tuner/commands/command.h"

int main(int count, char** arguments) {
  std::vector<std::unique_ptr<cmt::Command>> commands;  // In the order of --help.
  commands.push_back(cmt::RunCommand());
  commands.push_back(cmt::EnvCommand());
  commands.push_back(cmt::BenchCommand());
  commands.push_back(cmt::TuneCommand());
  commands.push_back(cmt::CheckCommand());
  for (auto& command : cmt::ProfileCommands()) commands.push_back(std::move(command));
  commands.push_back(cmt::TraceCommand());
  commands.push_back(cmt::CountersCommand());
  commands.push_back(cmt::ReportCommand());
  commands.push_back(cmt::DoctorCommand());

  std::vector<std::string> words(arguments + 1, arguments + count);
  if (std::string_view(arguments[0]).ends_with("cmt-tuner")) words.insert(words.begin(), "tune");
  return cmt::RunCommandLine(commands, std::move(words));
}

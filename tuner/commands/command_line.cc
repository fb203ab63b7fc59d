#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "libcmt/base/text.h"
#include "tuner/commands/command.h"
#include "tuner/report/terminal.h"

namespace cmt {
namespace {

constexpr int kWrongUsage = 2;

int ExitCodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kFailedPrecondition:
      return 1;
    case absl::StatusCode::kUnavailable:
      return 3;
    case absl::StatusCode::kAborted:
      return 4;
    default:
      return kWrongUsage;
  }
}

int Conclude(absl::Status status) {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(absl::UnknownError("cannot write standard output"));
  }
  if (!status.ok()) Say(std::string(status.message()));
  return ExitCodeOf(status);
}

// Makes the groups on the way too.
CLI::App& AddCommand(CLI::App& top, const Command::About& about) {
  const std::string example = fmt::format("Example:\n  {}", about.example);
  CLI::App* app = &top;
  for (const std::string_view word : Split(about.name, ' ')) {
    const auto known = app->get_subcommands([&](CLI::App* one) { return one->get_name() == word; });
    app->require_subcommand(0, 1);
    app = !known.empty()
              ? known.front()
              : app->add_subcommand(std::string(word), about.group_summary)->footer(example);
  }
  return *app->description(about.summary);
}

struct Entry {
  Command* command;
  CLI::App* app;
  std::vector<std::string>* program = nullptr;
};

}  // namespace

void Flags::Switch(const char* name, bool& value, const char* help) {
  app_.add_flag(name, value, std::string(help));
}

void Flags::Text(const char* name, const char* placeholder, std::string& value, const char* help) {
  app_.add_option(name, value, help)->type_name(placeholder);
}

void Flags::Integer(const char* name, int& value, int least, int most, const char* help) {
  app_.add_option(name, value, help)
      ->type_name("N")
      ->check(CLI::Range(least, most).description(""));
}

void Flags::Choice(const char* name, std::string& value, const std::vector<std::string>& choices,
                   const char* help) {
  app_.add_option(name, value, help)
      ->type_name("")
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void Flags::List(const char* name, const char* placeholder, std::vector<std::string>& values,
                 const std::vector<std::string>& choices, const char* help) {
  CLI::Option* option = app_.add_option(name, values, help)->type_name(placeholder)->delimiter(',');
  if (!choices.empty()) option->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void Flags::Program(std::vector<std::string>& words) {
  program_ = &words;
  app_.add_option("APP", words, "The program and its arguments, after --")->type_name("");
}

void Flags::Device(int& number, const char* help) {
  Integer("--device", number, 0, kLastDevice, help);
}

void Flags::Json(bool& value, const char* help) { Switch("--json", value, help); }

void Flags::Simulate(bool& value) {
  Switch("--simulate", value, "Use the simulated driver, which needs no GPU");
}

int RunCommandLine(std::span<const std::unique_ptr<Command>> commands,
                   std::vector<std::string> words) {
  CLI::App top("Copies between ordinary memory and a GPU, at pinned speed.", "cmt");
  top.set_version_flag("--version", "cmt " CMT_VERSION);
  top.footer("Example:\n  cmt run -- python train.py");
  std::vector<Entry> entries;
  for (const auto& command : commands) {
    Entry& entry =
        entries.emplace_back(Entry{command.get(), &AddCommand(top, command->Describe())});
    Flags flags(*entry.app, entry.program);
    command->Declare(flags);
  }

  // What follows "--" is not ours to parse, whatever it looks like.
  const auto dashes = std::ranges::find(words, "--");
  const std::vector<std::string> program(dashes + (dashes == words.end() ? 0 : 1), words.end());
  try {
    top.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words.rend()));
  } catch (const CLI::Success& done) {
    return top.exit(done);
  } catch (const CLI::ParseError& error) {
    return Conclude(absl::InvalidArgumentError(fmt::format("{} (see --help)", error.what())));
  }

  for (const Entry& entry : entries) {
    if (!entry.app->parsed() || !entry.app->get_subcommands().empty()) continue;
    if (entry.program != nullptr) {
      if (!entry.program->empty() && dashes != words.end()) entry.program->emplace_back("--");
      entry.program->insert(entry.program->end(), program.begin(), program.end());
    } else if (!program.empty()) {
      return Conclude(absl::InvalidArgumentError(
          fmt::format("cmt {} runs no program (see --help)", entry.command->Describe().name)));
    }
    return Conclude(entry.command->Run());
  }
  Print(top.help(), stderr);
  return kWrongUsage;
}

}  // namespace cmt

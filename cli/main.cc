// Parses the command line, runs the subcommand, and prints its report or its error.
#include <CLI/CLI.hpp>

#include "base/output_file.h"
#include "command.h"
#include "text.h"

namespace sard::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr int kNotOk = 3;  // The command worked, and its report says "ok": false.

template <class Target>
void add_option(CLI::App& app, const Argument& argument, Target* target) {
  const std::string& spelling = argument.spelling;
  if constexpr (std::is_same_v<Target, bool>) {
    app.add_flag(spelling, *target, argument.help);
  } else if (spelling.starts_with('[')) {
    app.add_option(spelling.substr(1, spelling.size() - 2), *target, argument.help)->type_name("");
  } else if (!spelling.starts_with('-')) {
    app.add_option(spelling, *target, argument.help)->type_name("")->required();
  } else {
    const size_t space = spelling.find(' ');
    CLI::Option* option = app.add_option(spelling.substr(0, space), *target, argument.help);
    // A repeatable option takes one word each time, so that it cannot swallow the model's path.
    option->allow_extra_args(false);
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
    option->type_name(space != std::string::npos ? spelling.substr(space + 1) : "");
  }
}

void print_json(const Json& document) {
  fmt::print("{}\n", document.dump(-1, ' ', true, Json::error_handler_t::replace));
}

Json execute_with_progress(const std::string& name, Command& command) {
  ProgressLine line;
  line.begin("sard " + name);
  command.progress = &line;
  return command.execute();
}

int execute(const std::string& name) {
  Command& command = *commands().at(name).command;
  const auto report_failure = [&](SardStatus status, const char* message) {
    if (command.as_json) print_json({{"error", message}, {"status", status}});
    fmt::print(stderr, "sard: {}\n", printable_lines(message));
    return kFailure;
  };
  bool ok = true;
  try {
    const Json report = execute_with_progress(name, command);
    ok = !report.is_object() || report.value("ok", true);
    command.as_json ? print_json(report) : command.print(report);
  } catch (const Error& error) {
    return report_failure(error.status(), error.what());
  } catch (const CannotWrite& error) {
    return report_failure(SARD_FILE_ERROR, error.what());
  } catch (const WouldOverwrite& error) {
    return report_failure(SARD_INVALID_ARGUMENT, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return report_failure(SARD_FILE_ERROR, error.what());
  } catch (const std::exception& error) {
    return report_failure(SARD_FAILED, error.what());
  }
  if (std::fflush(stdout) == 0) return ok ? 0 : kNotOk;
  std::perror("sard: cannot write the output");
  return kFailure;
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Sard runs ONNX models.", "sard");
  app.set_version_flag("--version", sard_version());
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(36);
  for (const auto& [name, entry] : commands()) {
    CLI::App& subcommand = *app.add_subcommand(name, entry.summary);
    Arguments arguments;
    entry.command->declare(arguments);
    arguments.push_back({"--json", &entry.command->as_json, "Print the report as JSON"});
    for (const Argument& argument : arguments) {
      std::visit([&](auto* target) { add_option(subcommand, argument, target); }, argument.target);
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kUsageError;
  }
  return execute(app.get_subcommands().front()->get_name());
}

}  // namespace
}  // namespace sard::cli

int main(int argc, char** argv) {
  sard::os::use_binary_output();
  return sard::cli::run_command_line(argc, argv);
}

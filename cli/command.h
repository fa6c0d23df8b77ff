// What a subcommand is. Its file ends in a `Registration`, and nothing else needs to name it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>
#include <sard/sard.hpp>

#include "progress.h"

namespace sard::cli {

using Json = nlohmann::ordered_json;

// Described as data, so that only main.cc pays for compiling the parser.
struct Argument {
  // "-t,--threads N" for an option, "--random" for a flag, "MODEL" for a required positional
  // argument and "[NAME]" for an optional one.
  std::string spelling;
  // Holds the default. A bool is a flag, and a vector collects repetitions.
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*> target;
  std::string help;
  std::vector<std::string> choices;
};

using Arguments = std::vector<Argument>;

// Failures are thrown. Every command gets --help and --json.
class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the report, which --json prints as it is.
  virtual Json execute() = 0;
  // Prints the report for a person.
  virtual void print(const Json& report) const = 0;

  bool as_json = false;
  ProgressLine* progress = nullptr;  // during `execute`
};

struct RegisteredCommand {
  std::string summary;
  std::unique_ptr<Command> command;
};

inline std::map<std::string, RegisteredCommand>& commands() {
  static std::map<std::string, RegisteredCommand> all;
  return all;
}

template <class SomeCommand>
struct Registration {
  Registration(const char* name, const char* summary) {
    commands()[name] = {summary, std::make_unique<SomeCommand>()};
  }
};

}  // namespace sard::cli

// Text for a terminal.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "command.h"

namespace sard::cli {

// Escapes control characters: a model's names must not be able to steer the terminal.
std::string printable(std::string_view text);
// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

// A string without its quotes, or anything else as JSON; printable either way.
std::string text_of(const Json& value);

// "[batch, 3, ?]", from a list of numbers, names and nulls.
std::string shape_text(const Json& shape);

using Row = std::vector<std::string>;
void print_columns(const std::vector<Row>& rows, std::string_view indent = "");

// Folds rows whose first cells are numbered names, and whose other cells are the same.
std::vector<Row> folded(const std::vector<Row>& rows);

Json to_json(std::span<const SardEntry> entries);

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(SARD_INVALID_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

std::string duration_text(const Json& milliseconds);

}  // namespace sard::cli

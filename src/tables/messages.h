#pragma once

#include <fmt/format.h>

#include <sard/sard.hpp>
#include <system_error>

#include "base/paths.h"

namespace sard::tables {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(SARD_INVALID_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

// Turns the system's error in `call` into a SARD_FILE_ERROR.
template <class Call>
auto on_file(std::string_view verb, const std::filesystem::path& path, const Call& call) {
  try {
    return call();
  } catch (const std::system_error& error) {
    throw Error(SARD_FILE_ERROR,
                fmt::format("cannot {} {}: {}", verb, utf8_of(path), error.code().message()));
  }
}

// In quotes, and cut short if it is long.
std::string quote(std::string_view text);
std::string quote_all(std::span<const std::string> texts);

}  // namespace sard::tables

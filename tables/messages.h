#pragma once

#include <fmt/format.h>

#include <sard/sard.hpp>

namespace sard::tables {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(SARD_INVALID_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

// Reports errno.
[[noreturn]] void fail_file(std::string_view verb, const std::filesystem::path& path);

// In quotes, and cut short if it is long.
std::string quote(std::string_view text);
std::string quote_all(std::span<const std::string> texts);

}  // namespace sard::tables

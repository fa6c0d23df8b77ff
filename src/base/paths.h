// Paths are UTF-8 wherever they are text. On Windows, std::filesystem would assume a code page.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace sard {

inline std::filesystem::path path_of(std::string_view utf8) {
  return std::u8string(utf8.begin(), utf8.end());
}

inline std::string utf8_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace sard

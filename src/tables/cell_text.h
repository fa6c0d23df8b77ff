#pragma once

#include <string>
#include <string_view>

namespace sard::tables {

// Without the spaces, tabs and no-break spaces around it.
std::string_view trimmed(std::string_view text);

// With each accent joined to its letter (NFC), as most systems store text and macOS may not.
std::string composed(std::string text);

// For an ASCII word.
bool equals_any_case(std::string_view text, std::string_view word);

}  // namespace sard::tables

#include "tables/cell_text.h"

#include <strings.h>

#include <sard/sard.hpp>

#ifdef SARD_HAS_UTF8PROC
#include <utf8proc.h>
#endif

namespace sard::tables {

std::string_view trimmed(std::string_view text) {
  const auto is_visible = [](char byte) { return byte > ' ' && byte <= '~'; };
  for (size_t before = text.npos; text.size() != before && !text.empty();) {
    if (is_visible(text.front()) && is_visible(text.back())) break;
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string composed(std::string text) {
#ifdef SARD_HAS_UTF8PROC
  constexpr uint8_t kFirstAccentByte = 0xCC;
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < kFirstAccentByte; })) return text;
  const detail::Owned<uint8_t, std::free> result(
      utf8proc_NFC(reinterpret_cast<const uint8_t*>(text.c_str())));
  if (result) return reinterpret_cast<const char*>(result.get());
#endif
  return text;
}

bool equals_any_case(std::string_view text, std::string_view word) {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

}  // namespace sard::tables

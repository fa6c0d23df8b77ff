#include "tables/messages.h"

namespace sard::tables {

std::string quote(std::string_view text) {
  size_t shown = 60;
  if (text.size() <= shown) return fmt::format("'{}'", text);
  while (shown > 0 && (text[shown] & 0xC0) == 0x80) --shown;
  return fmt::format("'{}...'", text.substr(0, shown));
}

std::string quote_all(std::span<const std::string> texts) {
  constexpr size_t kMostShown = 20;
  std::string list;
  for (const std::string& text : texts.first(std::min(texts.size(), kMostShown))) {
    list += (list.empty() ? "" : ", ") + quote(text);
  }
  if (texts.size() > kMostShown) list += fmt::format(" and {} more", texts.size() - kMostShown);
  return list.empty() ? "none" : list;
}

}  // namespace sard::tables

#include "tables/column_names.h"

#include <unordered_map>

#include "tables/cell_numbers.h"
#include "tables/messages.h"

#ifdef SARD_HAS_UTF8PROC
#include <utf8proc.h>
#endif

namespace sard::tables {
namespace {

// Any character beyond ASCII counts as a letter.
bool is_alphanumeric(char byte) {
  return is_digit(byte) || (byte & 0x80) != 0 || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

std::string exact_key(const std::string& name) { return name; }

// skl2onnx makes identifiers of names.
std::string converted_key(const std::string& name) {
  std::string key = !name.empty() && is_digit(name[0]) ? "_" : "";
  for (const char byte : name) key += is_alphanumeric(byte) || byte == '+' ? byte : '_';
  return key;
}

std::string loose_key(const std::string& name) {
  std::string key;
#ifdef SARD_HAS_UTF8PROC
  const auto* bytes = reinterpret_cast<const uint8_t*>(name.c_str());
  const detail::Owned<uint8_t, std::free> folded(utf8proc_NFKC_Casefold(bytes));
  int32_t character = 0;
  for (const uint8_t* at = folded.get(); at != nullptr && *at != 0;) {
    const auto length = utf8proc_iterate(at, -1, &character);
    const utf8proc_category_t category = utf8proc_category(character);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO) {
      key.append(reinterpret_cast<const char*>(at), length);
    }
    at += length;
  }
#else
  for (const char byte : name) {
    if (is_alphanumeric(byte)) key += static_cast<char>(byte > 0 ? byte | 0x20 : byte);
  }
#endif
  return key;
}

}  // namespace

std::vector<size_t> find_columns(std::span<const std::string> wanted,
                                 std::span<const std::string> header) {
  std::vector<size_t> found(wanted.size(), kNoColumn);
  std::vector<size_t> claimants(header.size(), kNoColumn);
  for (const auto key_of : {exact_key, converted_key, loose_key}) {
    std::unordered_map<std::string, std::vector<size_t>> unclaimed;
    for (size_t column = 0; column < header.size(); ++column) {
      if (claimants[column] == kNoColumn) unclaimed[key_of(header[column])].push_back(column);
    }
    unclaimed.erase("");
    for (size_t index = 0; index < wanted.size(); ++index) {
      const auto match = unclaimed.find(key_of(wanted[index]));
      if (found[index] != kNoColumn || match == unclaimed.end()) continue;
      const std::vector<size_t>& columns = match->second;
      if (columns.size() > 1) {
        refuse("columns {} ({}) and {} ({}) could both be {}; rename one", columns[0] + 1,
               quote(header[columns[0]]), columns[1] + 1, quote(header[columns[1]]),
               quote(wanted[index]));
      }
      size_t& claimant = claimants[columns[0]];
      if (claimant != kNoColumn && wanted[claimant] != wanted[index]) {
        refuse("column {} ({}) could be {} or {}; rename it", columns[0] + 1,
               quote(header[columns[0]]), quote(wanted[claimant]), quote(wanted[index]));
      }
      claimant = index;
      found[index] = columns[0];
    }
  }
  return found;
}

std::vector<size_t> require_columns(std::span<const std::string> wanted,
                                    std::span<const std::string> header) {
  std::vector<size_t> found = find_columns(wanted, header);
  std::vector<std::string> missing;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (found[index] == kNoColumn) missing.push_back(wanted[index]);
  }
  if (!missing.empty()) {
    refuse("there is no column for {}; the columns are {}", quote_all(missing), quote_all(header));
  }
  return found;
}

}  // namespace sard::tables

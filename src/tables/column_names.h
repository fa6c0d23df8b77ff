// Finds columns by name, though converters and people respell names.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace sard::tables {

inline constexpr size_t kNoColumn = ~size_t{0};

// The position of each wanted name in `header`, or kNoColumn. An exact match comes first, then the
// converters' spelling, and then one that ignores case, spaces and punctuation. Throws if two
// columns match equally well.
std::vector<size_t> find_columns(std::span<const std::string> wanted,
                                 std::span<const std::string> header);

// The same, but throws unless all are found.
std::vector<size_t> require_columns(std::span<const std::string> wanted,
                                    std::span<const std::string> header);

}  // namespace sard::tables

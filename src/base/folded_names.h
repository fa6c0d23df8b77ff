// Long lists of numbered names, such as a decoder's 60 cache inputs, as a few entries.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace sard {

struct FoldedNames {
  std::string label;  // one name, or "past.0.key ... past.29.value (60)"
  std::vector<size_t> members;
};

// Names fold if they are the same up to their first digit, and have the same entry in `kinds`.
inline std::vector<FoldedNames> fold_names(std::span<const std::string> names,
                                           std::span<const std::string> kinds = {}) {
  constexpr size_t kFewestFolded = 6;
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> families;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string stem = names[index].substr(0, names[index].find_first_of("0123456789"));
    families[{stem, kinds.empty() ? "" : kinds[index]}].push_back(index);
  }
  std::vector<FoldedNames> folds;
  for (const auto& [key, members] : families) {
    if (members.size() >= kFewestFolded) {
      folds.push_back({fmt::format("{} ... {} ({})", names[members.front()], names[members.back()],
                                   members.size()),
                       members});
      continue;
    }
    for (const size_t member : members) folds.push_back({names[member], {member}});
  }
  std::ranges::sort(folds, {}, [](const FoldedNames& fold) { return fold.members[0]; });
  return folds;
}

// "'ids' (int64), 'past.0' ... 'past.29' (30) (float)", for messages.
inline std::string folded_list(std::vector<std::string> names,
                               std::span<const std::string> kinds = {}) {
  for (std::string& name : names) name = fmt::format("'{}'", name);
  std::string text;
  for (const FoldedNames& fold : fold_names(names, kinds)) {
    text += (text.empty() ? "" : ", ") + fold.label;
    if (!kinds.empty()) text += fmt::format(" ({})", kinds[fold.members[0]]);
  }
  return text.empty() ? "none" : text;
}

}  // namespace sard

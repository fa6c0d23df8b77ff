#include "vulkan/tuning.h"

#include <fstream>

#include "base/output_file.h"
#include "vulkan/backend.h"

namespace sard::vulkan {

std::filesystem::path Tuning::path_in(const std::filesystem::path& folder, int device) {
  return folder / fmt::format("vulkan-{}.tuning", list_devices().devices.at(device).model);
}

// The two costs, and then a line for each work, with a tab before its winner.
Tuning Tuning::read(const std::filesystem::path& path) {
  Tuning tuning;
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  TransferCosts costs;
  if (!(file >> costs.launch >> costs.byte) || !(costs.launch >= 0 && costs.launch < 1e9) ||
      !(costs.byte >= 0 && costs.byte < 1e3)) {
    return tuning;
  }
  tuning.costs = costs;
  for (std::string work, winner;
       std::getline(file >> std::ws, work, '\t') && std::getline(file, winner);)
    tuning.winners[work] = winner;
  return tuning;
}

void Tuning::write(const std::filesystem::path& path) const {
  std::string text = fmt::format("{} {}\n", costs.launch, costs.byte);
  for (const auto& [work, winner] : winners) text += fmt::format("{}\t{}\n", work, winner);
  OutputFile file(path, OutputFile::Target::kGuardedName);
  file.append(text);
  file.commit();
}

size_t Tuning::choose(const std::string& work, std::span<const std::string> candidates) const {
  if (trial != nullptr) {
    trial->has_more |= trial->number + 1 < candidates.size();
    return trial->number < candidates.size() ? trial->number : 0;
  }
  const auto known = winners.find(work);
  if (known == winners.end()) return 0;
  return (std::ranges::find(candidates, known->second) - candidates.begin()) % candidates.size();
}

}  // namespace sard::vulkan

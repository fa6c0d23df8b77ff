#include "toolbox/cache_report.h"

#include <nlohmann/json.hpp>

#include "base/cpu.h"
#include "base/paths.h"

namespace sard::toolbox {

std::string manage_cache(const cache::Settings& settings, CacheAction action) {
  using Json = nlohmann::ordered_json;
  const cache::Folder folder(settings);
  Json models = Json::array();
  int64_t bytes = 0;
  bool ok = true;
  for (const cache::Folder::Listed& file : folder.list()) {
    const std::optional<cache::Entry> entry =
        file.is_model ? cache::Entry::open(file.path) : std::nullopt;
    const bool verifies = action == CacheAction::kVerify && file.is_model;
    const bool is_sound = entry && (!verifies || entry->has_sound_data(Threads(available_cores())));
    const bool goes = action == CacheAction::kClear || (verifies && !is_sound);
    std::error_code error;
    if (goes) std::filesystem::remove(file.path, error);
    if (error) throw CannotWrite(file.path, error.message());
    if (!goes) bytes += file.size;
    if (!file.is_model) continue;
    ok &= is_sound || !verifies;
    const std::string label = entry ? entry->label() : "\n";
    const size_t end = label.rfind('\n');
    models.push_back({{"model", label.substr(0, end)},
                      {"options", label.substr(end + 1)},
                      {"file", utf8_of(file.path.filename())},
                      {"bytes", file.size},
                      {"last_used", file.last_used / 1'000'000'000},
                      {"damaged", !is_sound},
                      {"removed", goes}});
  }
  return Json{{"ok", ok},
              {"folder", utf8_of(folder.path())},
              {"bytes", bytes},
              {"limit", folder.limit()},
              {"models", models}}
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sard::toolbox

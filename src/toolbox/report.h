// The tools' results, which the C interface hands out as text. docs/toolbox.md describes them.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sard::toolbox {

using Json = nlohmann::ordered_json;

// ASCII, whatever bytes a model's names hold.
inline std::string to_text(const Json& report) {
  return report.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace sard::toolbox

#include "assignments.h"

#include <charconv>

#include "text.h"

namespace sard::cli {

std::pair<std::string, std::string> split_assignment(const std::string& text,
                                                     std::string_view usage) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos) refuse("'{}' does not fit {}", text, usage);
  return {text.substr(0, sign), text.substr(sign + 1)};
}

int64_t parse_size(std::string_view text) {
  int64_t size = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, size).ptr != end || size < 0) {
    refuse("'{}' is not the size of a dimension", text);
  }
  return size;
}

NamedDims parse_dims(const std::vector<std::string>& assignments, std::string_view usage) {
  NamedDims dims;
  for (const std::string& assignment : assignments) {
    const auto [name, size] = split_assignment(assignment, usage);
    dims[name] = parse_size(size);
  }
  return dims;
}

void require_dim_names(const NamedDims& dims, const Session& session) {
  for (const auto& dim : dims) {
    const auto has_it = [&](const Port& port) {
      return port.shape && std::ranges::count(*port.shape, dim.first, &Dimension::name) > 0;
    };
    if (std::ranges::none_of(session.inputs(), has_it)) {
      refuse("no input has a dimension named '{}'; `sard info` shows their shapes", dim.first);
    }
  }
}

}  // namespace sard::cli

// Arguments of the form NAME=VALUE.
#pragma once

#include "command.h"

namespace sard::cli {

using NamedDims = std::map<std::string, int64_t>;

// Splits at the last '=', since a name may hold one. `usage` is for the error.
std::pair<std::string, std::string> split_assignment(const std::string& text,
                                                     std::string_view usage);

int64_t parse_size(std::string_view text);

NamedDims parse_dims(const std::vector<std::string>& assignments, std::string_view usage);

// Refuses a name that no input's dimension has.
void require_dim_names(const NamedDims& dims, const Session& session);

}  // namespace sard::cli

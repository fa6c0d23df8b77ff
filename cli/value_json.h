// Values in reports.
#pragma once

#include "command.h"

namespace sard::cli {

bool is_integer(SardType type);

// A tensor has "shape" and, in row-major order, "values"; a sequence "length" and "items"; a map
// "length", "keys" and "values"; an empty optional nothing. No list goes past `limit` entries.
Json to_json(ValueRef value, size_t limit);

}  // namespace sard::cli

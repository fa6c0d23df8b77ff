// Sard's values as arrays, lists, dicts and None.
#pragma once

#include <string_view>

#include "numpy_api.h"

namespace sard::python {

// Bytes that are not UTF-8 become lone surrogates, which turn back into them as input.
nb::object to_python(std::string_view text);

// Large arrays share the value's elements, so it must own them, and nothing else may use them.
nb::object to_python(ValueRef value);

nb::dict to_python(std::span<const SardEntry> entries);

}  // namespace sard::python

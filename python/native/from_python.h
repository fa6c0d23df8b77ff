// Arrays, lists, dicts and None as Sard's values.
#pragma once

#include <memory_resource>
#include <string>
#include <vector>

#include "numpy_api.h"

namespace sard::python {

// The arrays whose elements some values borrow.
using Lenders = std::pmr::vector<nb::object>;

// Anything but bytes and str goes through str() first.
std::string text_from_python(nb::handle text);

// An array or NumPy scalar keeps its element type. Anything else is converted to `wanted`, unless
// that is SARD_UNDEFINED.
Value tensor_from_python(nb::handle object, SardType wanted, Lenders& lenders);

// The port says what a list or a plain number stands for. The session checks the result.
Value from_python(nb::handle object, const Port& port, Lenders& lenders);

}  // namespace sard::python

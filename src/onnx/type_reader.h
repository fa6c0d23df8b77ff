// Reads TypeProto and ValueInfoProto.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensor/value.h"

namespace sard::onnx {

// Throws kUnsupported for a type that no standard operator takes. The lists may be null.
ValueInfo read_type(std::string_view bytes, std::vector<std::string>* dim_names = nullptr,
                    std::vector<std::string>* denotations = nullptr);

// The same for a type that is only a hint: one that cannot be represented is undefined.
ValueInfo read_type_hint(std::string_view bytes, std::vector<std::string>* dim_names = nullptr);

// A ValueInfoProto, or a function's bare parameter. Both views point into the message.
struct Declaration {
  std::string_view name;
  std::string_view type;  // a TypeProto
};

Declaration read_declaration(std::string_view bytes);

}  // namespace sard::onnx

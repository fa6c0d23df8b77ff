// Writes a node's AttributeProtos.
#pragma once

#include "ir/attributes.h"
#include "onnx/tensor_writer.h"

namespace sard::onnx {

void write_attribute(Writer& node, std::string_view name, const Attribute& value);

// `fill` writes the fields of the GraphProto.
void write_graph_attribute(Writer& node, std::string_view name, FunctionRef<void(Writer&)> fill);

}  // namespace sard::onnx

// Reads AttributeProto.
#pragma once

#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "onnx/tensor_reader.h"

namespace sard::onnx {

// A graph-valued attribute that is still to be read. Both views point into the message.
struct GraphAttribute {
  std::string_view name;
  std::string_view graph;
};

// Adds the attribute to `attributes`, or, if it holds graphs, to `graphs`.
void read_attribute(std::string_view bytes, Source& source, Attributes& attributes,
                    std::vector<GraphAttribute>& graphs);

}  // namespace sard::onnx

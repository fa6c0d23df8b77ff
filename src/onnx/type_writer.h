// Writes TypeProto and ValueInfoProto.
#pragma once

#include <span>
#include <string>

#include "onnx/tensor_writer.h"
#include "tensor/value.h"

namespace sard::onnx {

// `dim_names` name the dimensions that are not numbers; it may be empty.
void write_type(Writer& out, uint32_t field, const ValueInfo& info,
                std::span<const std::string> dim_names = {});

void write_declaration(Writer& out, uint32_t field, std::string_view name, const ValueInfo& info,
                       std::span<const std::string> dim_names = {});

}  // namespace sard::onnx

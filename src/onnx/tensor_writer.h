// Writes TensorProto.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "tensor/tensor.h"

namespace sard::onnx {

using Writer = protozero::pbf_writer;

// Protobuf's parsers take no larger message.
inline constexpr int64_t kMaxMessageBytes = INT32_MAX;

inline void write_text(Writer& out, uint32_t field, std::string_view text) {
  out.add_bytes(field, text.empty() ? "" : text.data(), text.size());
}

// Writes a nested message, even an empty one, which protozero's own nesting would leave out.
void write_message(Writer& out, uint32_t field, FunctionRef<void(Writer&)> fill);

// A StringStringEntryProto.
void write_entry(Writer& out, uint32_t field, std::string_view key, std::string_view value);

// The elements as `raw_data` has them. `storage` holds them if they must be packed. Not for
// strings.
std::string_view raw_data(const Tensor& tensor, std::string& storage);

// The fields of a TensorProto: all but the elements, and all.
void write_tensor_header(Writer& out, const Tensor& tensor, std::string_view name);
void write_tensor(Writer& out, const Tensor& tensor, std::string_view name);

}  // namespace sard::onnx

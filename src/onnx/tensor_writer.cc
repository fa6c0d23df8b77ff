#include "onnx/tensor_writer.h"

#include "onnx/bit_packing.h"
#include "onnx/fields.h"

namespace sard::onnx {
namespace {

void require_fits_message(int64_t bytes) {
  SARD_REQUIRE(bytes <= kMaxMessageBytes, ErrorCode::kUnsupported,
               "{} bytes do not fit in a protobuf message, whose limit is 2 GB", bytes);
}

}  // namespace

void write_message(Writer& out, uint32_t field, FunctionRef<void(Writer&)> fill) {
  std::string bytes;
  Writer nested(bytes);
  fill(nested);
  require_fits_message(std::ssize(bytes));
  out.add_message(field, bytes);
}

void write_entry(Writer& out, uint32_t field, std::string_view key, std::string_view value) {
  write_message(out, field, [&](Writer& entry) {
    write_text(entry, EntryField::kKey, key);
    write_text(entry, EntryField::kValue, value);
  });
}

std::string_view raw_data(const Tensor& tensor, std::string& storage) {
  const int bits = element_bits(tensor.type());
  if (bits >= 8) return {tensor.data<char>(), static_cast<size_t>(tensor.byte_size())};
  storage.resize(packed_bytes(tensor.size(), bits));
  pack_bits(tensor.data<uint8_t>(), tensor.size(), bits,
            reinterpret_cast<uint8_t*>(storage.data()));
  return storage;
}

void write_tensor_header(Writer& out, const Tensor& tensor, std::string_view name) {
  for (const int64_t dim : tensor.shape()) out.add_int64(TensorField::kDims, dim);
  out.add_int32(TensorField::kDataType, static_cast<int>(tensor.type()));
  if (!name.empty()) write_text(out, TensorField::kName, name);
}

void write_tensor(Writer& out, const Tensor& tensor, std::string_view name) {
  write_tensor_header(out, tensor, name);
  if (tensor.type() == DType::kString) {
    for (const std::string& text : tensor.elements<std::string>()) {
      write_text(out, TensorField::kStringData, text);
    }
    return;
  }
  std::string storage;
  const std::string_view bytes = raw_data(tensor, storage);
  require_fits_message(std::ssize(bytes));
  write_text(out, TensorField::kRawData, bytes);
}

}  // namespace sard::onnx

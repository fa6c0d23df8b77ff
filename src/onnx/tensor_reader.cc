#include "onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "onnx/bit_packing.h"
#include "onnx/fields.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

using protozero::pbf_wire_type;

// A TensorProto without its elements.
struct TensorHeader {
  std::string_view name;
  int64_t type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw;
  bool external = false;
  ExternalRange range;
  bool segmented = false;
};

TensorHeader read_tensor_header(std::string_view bytes) {
  TensorHeader header;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case TensorField::kName: header.name = message.bytes(); break;
      case TensorField::kDataType: header.type = message.integer(); break;
      case TensorField::kRawData: header.raw = message.bytes(); break;
      case TensorField::kDims:
        // Alone, so that the list is not given room for all the bytes that follow.
        if (message.holds_bytes()) {
          message.append_to(header.dims);
        } else {
          header.dims.push_back(message.integer());
        }
        break;
      case TensorField::kDataLocation:
        header.external = message.integer() == kExternalLocation;
        break;
      case TensorField::kExternalData: {
        const auto [key, value] = read_entry(message.bytes());
        header.range.set(key, value);
        break;
      }
      case TensorField::kSegment: header.segmented = true; [[fallthrough]];
      default: message.skip();
    }
  }
  return header;
}

void require_stored(int64_t stored, int64_t needed, std::string_view unit, DType type,
                    const Shape& shape) {
  SARD_REQUIRE(stored == needed, "{}{} needs {} {} of data, but has {}", type, shape, needed, unit,
               stored);
}

Tensor read_raw_data(const TensorHeader& header, DType type, const Shape& shape, Source& source) {
  SARD_REQUIRE(type != DType::kString, "strings cannot be stored as raw or external data");
  const int bits = element_bits(type);
  const int64_t bytes = packed_bytes(product(shape), bits);
  const InputFile* file = header.external ? &source.external.open(header.range, bytes) : nullptr;
  if (file == nullptr) require_stored(std::ssize(*header.raw), bytes, "bytes", type, shape);
  Tensor tensor(type, shape);
  if (file != nullptr) {
    file->read(header.range.offset, bytes, tensor.bytes());
  } else {
    source.copy(*header.raw, tensor.bytes());
  }
  if (bits < 8) unpack_bits_in_place(tensor.data<uint8_t>(), tensor.size(), bits);
  if (type == DType::kBool) {
    for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor read_string_data(std::string_view bytes, const Shape& shape) {
  int64_t stored = 0;
  for (Message message(bytes); message.next(TensorField::kStringData); message.skip()) ++stored;
  require_stored(stored, product(shape), "strings", DType::kString, shape);
  Tensor tensor(DType::kString, shape);
  auto* out = tensor.data<std::string>();
  for (Message message(bytes); message.next(TensorField::kStringData);) *out++ = message.bytes();
  return tensor;
}

Tensor read_float_data(std::string_view bytes, DType type, const Shape& shape, Source& source) {
  const bool single = type == DType::kFloat32 || type == DType::kComplex64;
  const uint32_t field = single ? TensorField::kFloatData : TensorField::kDoubleData;
  const pbf_wire_type encoding = single ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64;
  int64_t stored = 0;
  for (Message message(bytes); message.next(field);) {
    stored += std::ssize(message.numbers(encoding));
  }
  require_stored(stored, checked_mul(product(shape), element_size(type)), "bytes", type, shape);
  Tensor tensor(type, shape);
  char* out = tensor.data<char>();
  for (Message message(bytes); message.next(field);) {
    const std::string_view numbers = message.numbers(encoding);
    source.copy(numbers, out);
    out += numbers.size();
  }
  return tensor;
}

template <class T>
void decode_varints(std::string_view bytes, uint32_t field, T* out) {
  for (Message message(bytes); message.next(field);) {
    const std::string_view numbers = message.numbers(pbf_wire_type::varint);
    const char* end = numbers.data() + numbers.size();
    for (const char* at = numbers.data(); at != end;) {
      const auto number = static_cast<T>(protozero::decode_varint(&at, end));
      *out++ = number;
    }
  }
}

// Integers, and the bits of the floats that are narrower than 32 bits.
Tensor read_integer_data(std::string_view bytes, DType type, const Shape& shape) {
  uint32_t field = TensorField::kInt32Data;
  if (type == DType::kInt64) field = TensorField::kInt64Data;
  if (type == DType::kUint32 || type == DType::kUint64) field = TensorField::kUint64Data;
  int64_t stored = 0;
  for (Message message(bytes); message.next(field);) {
    stored += count_varints(message.numbers(pbf_wire_type::varint));
  }
  // An entry holds a byte's worth of 2- or 4-bit elements, but only one of 6 bits.
  const int bits = element_bits(type);
  const bool packed = bits <= 4;
  const int64_t count = product(shape);
  require_stored(stored, packed ? packed_bytes(count, bits) : count, "entries", type, shape);
  Tensor tensor(type, shape);
  if (type == DType::kBool) {
    decode_varints(bytes, field, tensor.data<bool>());
  } else if (bits <= 8) {
    decode_varints(bytes, field, tensor.data<uint8_t>());
  } else if (bits == 16) {
    decode_varints(bytes, field, tensor.data<uint16_t>());
  } else if (bits == 32) {
    decode_varints(bytes, field, tensor.data<uint32_t>());
  } else {
    decode_varints(bytes, field, tensor.data<uint64_t>());
  }
  if (packed) unpack_bits_in_place(tensor.data<uint8_t>(), count, bits);
  return tensor;
}

Tensor read_elements(std::string_view bytes, const TensorHeader& header, Source& source) {
  SARD_REQUIRE(!header.segmented, ErrorCode::kUnsupported, "tensors in segments are not supported");
  const DType type = dtype_from_onnx(header.type);
  const Shape shape(header.dims.begin(), header.dims.end());
  if (header.external || (header.raw && !header.raw->empty())) {
    return read_raw_data(header, type, shape, source);
  }
  if (type == DType::kString) return read_string_data(bytes, shape);
  if ((DType::kFloat32 | DType::kFloat64 | kComplexTypes).contains(type)) {
    return read_float_data(bytes, type, shape, source);
  }
  return read_integer_data(bytes, type, shape);
}

// `indices` has, for each value, either its position or its coordinates.
Tensor make_dense(const Tensor& values, const Tensor& indices, const Shape& shape) {
  SARD_REQUIRE(values.type() != DType::kUndefined && values.rank() == 1,
               "the values must be a tensor of one axis");
  const int64_t count = values.size();
  Tensor dense = Tensor::zeros(values.type(), shape);
  if (count == 0) return dense;
  const Shape extents = indices.rank() == 1 ? Shape{dense.size()} : shape;
  SARD_REQUIRE(indices.shape() == Shape{count} || indices.shape() == (Shape{count, shape.rank()}),
               "{} values in shape {} cannot have indices of shape {}", count, shape,
               indices.shape());
  const std::vector<int64_t> coordinates = to_integers(indices);
  const int64_t* coordinate = coordinates.data();
  const int64_t width = element_size(values.type());
  for (int64_t index = 0; index < count; ++index) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      SARD_REQUIRE(*coordinate >= 0 && *coordinate < extent,
                   "index {} is out of range for shape {}", *coordinate, shape);
      position = position * extent + *coordinate++;
    }
    copy_elements(values.type(), values.bytes() + index * width, dense.bytes() + position * width,
                  1);
  }
  return dense;
}

}  // namespace

void Source::copy(std::string_view part, void* to) const {
  if (file != nullptr) return file->copy(part, to);
  std::memcpy(to, part.data(), part.size());
}

void Source::discard(std::string_view message, std::string_view kept) const {
  if (file == nullptr) return;
  if (kept.empty()) return file->discard(message);
  file->discard({message.begin(), kept.begin()});
  file->discard({kept.end(), message.end()});
}

void Source::read_unchanged(FunctionRef<void()> parse) const {
  const auto require_unchanged = [&] {
    if (file != nullptr) file->file().require_unchanged();
    external.require_unchanged(file != nullptr ? &file->file() : nullptr);
  };
  try {
    parse();
  } catch (const Error&) {
    require_unchanged();
    throw;
  }
  require_unchanged();
}

NamedTensor read_initializer(std::string_view bytes, Source& source) {
  if (source.replacements.empty()) return read_tensor(bytes, source);
  const TensorHeader header = read_tensor_header(bytes);
  const auto found = source.replacements.find(header.name);
  if (found == source.replacements.end()) return read_tensor(bytes, source);
  const Tensor given = source.replacements.extract(found).mapped().tensor;
  SARD_REQUIRE(header.type == static_cast<int64_t>(given.type()) &&
                   std::ranges::equal(header.dims, given.shape()),
               ErrorCode::kInvalidArgument,
               "the initializer '{}' has shape [{}] and element type {}, so {} cannot replace it",
               header.name, fmt::join(header.dims, ", "), header.type, to_string(given));
  return {header.name, given.clone()};
}

NamedTensor read_tensor(std::string_view bytes, Source& source) {
  const TensorHeader header = read_tensor_header(bytes);
  try {
    NamedTensor result = {header.name, read_elements(bytes, header, source)};
    source.discard(bytes, header.name);
    return result;
  } catch (Error& error) {
    error.add_context(header.name.empty() ? "unnamed tensor"
                                          : fmt::format("tensor '{}'", header.name));
    throw;
  }
}

NamedTensor read_sparse_tensor(std::string_view bytes, Source& source) {
  // The last of a repeated field counts, and only that one is read.
  std::optional<std::string_view> value_bytes;
  std::optional<std::string_view> index_bytes;
  std::vector<int64_t> dims;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case SparseTensorField::kValues: value_bytes = message.bytes(); break;
      case SparseTensorField::kIndices: index_bytes = message.bytes(); break;
      case SparseTensorField::kDims: message.append_to(dims); break;
      default: message.skip();
    }
  }
  const NamedTensor values = value_bytes ? read_tensor(*value_bytes, source) : NamedTensor();
  const Tensor indices = index_bytes ? read_tensor(*index_bytes, source).tensor : Tensor();
  try {
    return {values.name, make_dense(values.tensor, indices, Shape(dims.begin(), dims.end()))};
  } catch (Error& error) {
    error.add_context(fmt::format("sparse tensor '{}'", values.name));
    throw;
  }
}

}  // namespace sard::onnx

#include "ort/values.h"

#include "ort/memory.h"
#include "ort/types.h"

struct OrtEnv;
struct OrtSyncStream;

namespace sard::ort {
namespace {

using ElementType = ONNXTensorElementDataType;

ValueRef strings_in(const OrtValue& value) {
  if (tensor_in(value).type() != SARD_STRING)
    refuse("the tensor holds {}, and not strings", sard_type_name(value.value.type()));
  return value.value;
}

std::span<std::byte> bytes_in(const OrtValue& value) {
  if (to_sard(to_ort(tensor_in(value).type())) == SARD_STRING)
    refuse("a tensor of strings has no plain data");
  return value.value.bytes();
}

size_t text_length(ValueRef strings) {
  size_t length = 0;
  for (size_t index = 0; index < strings.size(); ++index) length += strings.string(index).size();
  return length;
}

size_t byte_size(SardType type, std::span<const int64_t> dims) {
  size_t size = sard_type_size(type);
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(size, dim, &size))
      refuse("[{}] is not the shape of a tensor", fmt::join(dims, ", "));
  }
  return size;
}

Value borrow(ElementType type, std::span<const int64_t> dims, void* data, size_t size) {
  const size_t needed = byte_size(to_sard(type), dims);
  if (size < needed)
    refuse("not enough space: the tensor needs {} bytes, but has {}", needed, size);
  return Value::borrow(to_sard(type), dims, data);
}

std::shared_ptr<void> owned_by(OrtAllocator& allocator, void* data) {
  return {data, [&allocator](void* block) { allocator.Free(&allocator, block); }};
}

ValueRef part_of(ValueRef value, int index) {
  const size_t count = value.kind() == SARD_MAP ? 2 : value.item_count();
  if (index < 0 || static_cast<size_t>(index) >= count)
    refuse("the value has {} parts, so there is no part {}", count, index);
  return value.kind() == SARD_SEQUENCE ? value.item(index)
         : index == 0                  ? value.map_keys()
                                       : value.map_values();
}

void add_tensors(Table& table) {
  table.add("CreateTensorAsOrtValue", [](OrtAllocator& allocator, const int64_t* shape, size_t rank,
                                         ElementType type, OrtValue*& out) {
    const std::span dims = list_of(shape, rank);
    const size_t size = byte_size(to_sard(type), dims);
    if (&allocator == &default_allocator() || size == 0) {
      out = new OrtValue{Value::zeros(to_sard(type), dims)};
      return;
    }
    require_cpu(*required(allocator.Info(&allocator)));
    const std::shared_ptr<void> memory = owned_by(allocator, allocate_bytes(allocator, size));
    out = new OrtValue{borrow(type, dims, memory.get(), size), memory};
  });
  table.add("CreateTensorWithDataAsOrtValue",
            [](const OrtMemoryInfo& memory, void* data, size_t size, const int64_t* shape,
               size_t rank, ElementType type, OrtValue*& out) {
              require_cpu(memory);
              out = new OrtValue{borrow(type, list_of(shape, rank), data, size)};
            });
  table.add(
      "CreateTensorWithDataAndDeleterAsOrtValue",
      [](OrtAllocator& deleter, void* data, size_t size, const int64_t* shape, size_t rank,
         ElementType type, OrtValue*& out) {
        out = new OrtValue{borrow(type, list_of(shape, rank), data, size), owned_by(deleter, data)};
      });
  table.add("GetTensorMutableData",
            [](OrtValue& value, void*& out) { out = bytes_in(value).data(); });
  table.add("GetTensorData",
            [](const OrtValue& value, const void*& out) { out = bytes_in(value).data(); });
  table.add("GetTensorSizeInBytes",
            [](const OrtValue& value, size_t& out) { out = bytes_in(value).size(); });
  table.add("GetTensorMemoryInfo", [](const OrtValue& value, const OrtMemoryInfo*& out) {
    tensor_in(value);
    out = &cpu_memory();
  });
  table.add("GetTensorTypeAndShape", [](const OrtValue& value, OrtTensorTypeAndShapeInfo*& out) {
    out = new OrtTensorTypeAndShapeInfo(tensor_info_of(tensor_in(value)));
  });
  table.add("GetTensorElementTypeAndShapeDataReference",
            [](const OrtValue& value, ElementType& type, const int64_t*& dims, size_t& rank) {
              type = to_ort(tensor_in(value).type());
              rank = value.value.dims().size();
              dims = rank > 0 ? value.value.dims().data() : nullptr;
            });
  table.add("TensorAt", [](OrtValue& value, const int64_t* first, size_t count, void*& out) {
    const std::span dims = tensor_in(value).dims();
    const std::span position = list_of(first, count);
    if (!std::ranges::equal(position, dims,
                            [](int64_t at, int64_t dim) { return at >= 0 && at < dim; }))
      refuse("[{}] is no position in a tensor of shape [{}]", fmt::join(position, ", "),
             fmt::join(dims, ", "));
    size_t offset = 0;
    for (size_t axis = 0; axis < count; ++axis) offset = offset * dims[axis] + position[axis];
    out = bytes_in(value).data() + offset * sard_type_size(value.value.type());
  });
  table.add("CopyTensors", [](const OrtEnv&, const OrtValue* const* sources,
                              OrtValue* const* targets, OrtSyncStream*, size_t count) {
    for (size_t index = 0; index < count; ++index) {
      const std::span from = bytes_in(*required(required(sources)[index]));
      const std::span to = bytes_in(*required(required(targets)[index]));
      if (from.size() != to.size())
        refuse("a tensor of {} bytes cannot be copied into one of {}", from.size(), to.size());
      std::ranges::copy(from, to.begin());
    }
  });
}

void add_strings(Table& table) {
  table.add("FillStringTensor", [](OrtValue& value, const char* const* texts, size_t count) {
    if (count != strings_in(value).size())
      refuse("the tensor holds {} strings, but {} are given", value.value.size(), count);
    for (size_t index = 0; index < count; ++index)
      value.value.set_string(index, required(required(texts)[index]));
  });
  table.add("FillStringTensorElement", [](OrtValue& value, std::string text, size_t index) {
    value.value.set_string(index, text);
  });
  table.add("GetResizedStringTensorElementBuffer",
            [](OrtValue& value, size_t index, size_t length, char*& out) {
              std::string text(strings_in(value).string(index));
              text.resize(length);
              value.value.set_string(index, text);
              out = const_cast<char*>(value.value.string(index).data());
            });
  table.add("GetStringTensorDataLength",
            [](const OrtValue& value, size_t& out) { out = text_length(strings_in(value)); });
  table.add("GetStringTensorContent",
            [](const OrtValue& value, void* buffer, size_t size, size_t* offsets, size_t count) {
              const ValueRef strings = strings_in(value);
              const size_t length = text_length(strings);
              if (count != strings.size() || size < length)
                refuse("the tensor has {} strings of {} bytes, but there is room for {} of {}",
                       strings.size(), length, count, size);
              char* const start = list_of(static_cast<char*>(buffer), length).data();
              char* next = start;
              for (size_t index = 0; index < count; ++index) {
                required(offsets)[index] = next - start;
                next = std::ranges::copy(strings.string(index), next).out;
              }
            });
  table.add("GetStringTensorElementLength", [](const OrtValue& value, size_t index, size_t& out) {
    out = strings_in(value).string(index).size();
  });
  table.add("GetStringTensorElement",
            [](const OrtValue& value, size_t room, size_t index, void* buffer) {
              const std::span text = strings_in(value).string(index);
              copy_out(text, list_of(static_cast<char*>(buffer), text.size()).data(), room);
            });
}

void add_containers(Table& table) {
  table.add("CreateValue", [](const OrtValue* const* given, size_t count, ONNXType kind,
                              OrtValue*& out) {
    std::vector<Value> parts;
    for (const OrtValue* part : list_of(given, count))
      parts.push_back(copy_of(required(part)->value));
    if (kind == ONNX_TYPE_MAP ? count != 2 : kind != ONNX_TYPE_SEQUENCE || count == 0)
      refuse("a sequence is made of one value or more, and a map of two tensors");
    if (kind == ONNX_TYPE_MAP && parts[0].type() != SARD_INT64 && parts[0].type() != SARD_STRING)
      refuse("a map's keys must be int64 or strings");
    out = new OrtValue{kind == ONNX_TYPE_MAP ? Value::map(parts[0], parts[1])
                                             : Value::sequence(parts)};
  });
  table.add("GetValueCount", [](const OrtValue& value, size_t& out) {
    if (value.value.kind() != SARD_MAP && value.value.kind() != SARD_SEQUENCE)
      refuse("the value is neither a sequence nor a map");
    out = value.value.kind() == SARD_MAP ? 2 : value.value.item_count();
  });
  table.add("GetValue", [](const OrtValue& value, int index, OrtAllocator*, OrtValue*& out) {
    out = new OrtValue{copy_of(part_of(value.value, index))};
  });
}

}  // namespace

ValueRef tensor_in(const OrtValue& value) {
  if (value.value.kind() != SARD_TENSOR) refuse("the value is not a tensor");
  return value.value;
}

Value copy_of(ValueRef value) {
  if (value.kind() == SARD_MAP)
    return Value::map(copy_of(value.map_keys()), copy_of(value.map_values()));
  if (value.kind() != SARD_TENSOR) refuse("the value is neither a tensor nor a map");
  Value copy = Value::zeros(value.type(), value.dims());
  std::ranges::copy(value.bytes(), copy.bytes().begin());
  for (size_t index = 0; value.type() == SARD_STRING && index < value.size(); ++index)
    copy.set_string(index, value.string(index));
  return copy;
}

void add_values(Table& table) {
  table.add_release<OrtValue>("ReleaseValue");
  table.add("IsTensor", [](const OrtValue& value, int& out) {
    out = value.value.kind() == SARD_TENSOR ? 1 : 0;
  });
  table.add("IsSparseTensor", [](const OrtValue&, int& out) { out = 0; });
  table.add("HasValue",
            [](const OrtValue& value, int& out) { out = value.value.kind() != SARD_NONE ? 1 : 0; });
  table.add("GetValueType", [](const OrtValue& value, ONNXType& out) {
    out = static_cast<ONNXType>(value.value.kind());
  });
  table.add("GetTypeInfo", [](const OrtValue& value, OrtTypeInfo*& out) {
    out = value.value.kind() != SARD_NONE ? new OrtTypeInfo(type_info_of(value.value)) : nullptr;
  });
  add_tensors(table);
  add_strings(table);
  add_containers(table);
}

}  // namespace sard::ort

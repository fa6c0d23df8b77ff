#include "onnx/value_io.h"

#include "base/output_file.h"
#include "base/paths.h"
#include "onnx/document.h"
#include "onnx/fields.h"
#include "onnx/tensor_reader.h"
#include "onnx/tensor_writer.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

// What an optional or a sequence holds.
Type item_type(Type type) {
  (type.optional ? type.optional : type.sequence) = false;
  return type;
}

uint32_t item_field(const Type& item) {
  if (item.sequence) return ContainerField::kSequence;
  return item.is_map() ? ContainerField::kMap : ContainerField::kTensor;
}

Value parse_value(std::string_view bytes, const Type& type, Source& source);

std::vector<Value> parse_items(std::string_view bytes, const Type& item, Source& source) {
  std::vector<Value> items;
  for (Message message(bytes); message.next();) {
    if (message.field() == item_field(item)) {
      items.push_back(parse_value(message.bytes(), item, source));
    } else {
      SARD_REQUIRE(message.field() <= ContainerField::kItemKind, "it holds another kind of value");
      // A TensorProto has numbers in the field that holds a container's name.
      if (message.field() == ContainerField::kName) {
        message.bytes();
      } else {
        message.skip();
      }
    }
  }
  return items;
}

// A MapProto has a tensor for each value.
Tensor join_map_values(std::span<const Value> items, DType type_if_empty) {
  const DType type = items.empty() ? type_if_empty : items[0].tensor().type();
  Tensor values(type, {std::ssize(items)});
  std::byte* out = values.bytes();
  for (const Value& item : items) {
    SARD_REQUIRE(item.tensor().type() == type && item.tensor().size() == 1,
                 "each value of the map must be one {}, but one is {}", type, to_string(item));
    copy_elements(type, item.tensor().bytes(), out, 1);
    out += element_size(type);
  }
  return values;
}

Value parse_map(std::string_view bytes, const Type& type, Source& source) {
  std::vector<int64_t> integer_keys;
  std::vector<std::string> string_keys;
  std::vector<Value> items;
  DType key = type.key;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case MapField::kKeyType: key = dtype_from_onnx(message.integer()); break;
      case MapField::kKeys: message.append_to(integer_keys); break;
      case MapField::kStringKeys: message.append_to(string_keys); break;
      case MapField::kValues: items = parse_items(message.bytes(), {}, source); break;
      default: message.skip();
    }
  }
  return Value::map(key == DType::kString ? Tensor::vector<std::string>(string_keys)
                                          : Tensor::vector<int64_t>(integer_keys),
                    join_map_values(items, type.element));
}

Value parse_value(std::string_view bytes, const Type& type, Source& source) {
  if (type.is_tensor()) return read_tensor(bytes, source).tensor;
  if (!type.optional && !type.sequence) return parse_map(bytes, type, source);
  std::vector<Value> items = parse_items(bytes, item_type(type), source);
  if (!type.optional) return Value::sequence(std::move(items));
  return items.empty() ? Value() : items.back();
}

void write_value_fields(Writer& out, const Value& value, const Type& type, std::string_view name);

void write_items(Writer& out, std::span<const Value> items, const Type& type) {
  const uint32_t field = item_field(type);
  out.add_uint32(ContainerField::kItemKind, field - ContainerField::kItemKind);
  for (const Value& item : items) {
    write_message(out, field, [&](Writer& nested) { write_value_fields(nested, item, type, {}); });
  }
}

void write_map(Writer& out, const Tensor& keys, const Tensor& values) {
  out.add_int32(MapField::kKeyType, static_cast<int>(keys.type()));
  if (keys.type() == DType::kString) {
    for (const std::string& key : keys.elements<std::string>()) {
      write_text(out, MapField::kStringKeys, key);
    }
  } else {
    for (const int64_t key : to_integers(keys)) out.add_int64(MapField::kKeys, key);
  }
  std::vector<Value> items;
  items.reserve(values.size());
  for (int64_t index = 0; index < values.size(); ++index)
    items.emplace_back(values.part(index, {}));
  write_message(out, MapField::kValues, [&](Writer& nested) { write_items(nested, items, {}); });
}

void write_value_fields(Writer& out, const Value& value, const Type& type, std::string_view name) {
  if (!type.optional && value.is_tensor()) {
    write_tensor(out, value.tensor(), name);
    return;
  }
  if (!name.empty()) write_text(out, ContainerField::kName, name);
  if (type.optional || value.is_none()) {
    write_items(out, {&value, value.is_none() ? size_t{0} : size_t{1}}, item_type(type));
  } else if (value.kind() == Value::Kind::kSequence) {
    write_items(out, value.items(), item_type(type));
  } else {
    write_map(out, value.map_keys(), value.map_values());
  }
}

std::string_view message_name(const Type& type) {
  if (type.optional) return "OptionalProto";
  if (type.sequence) return "SequenceProto";
  return type.is_map() ? "MapProto" : "TensorProto";
}

}  // namespace

Value read_value(const std::filesystem::path& path, const Type& type) {
  Source source = {nullptr, {folder_of(path), path}};
  const MessageFile file(path, type.is_tensor() ? MessageKind::kTensor : MessageKind::kOpaque);
  source.file = &file;
  Value value;
  try {
    source.read_unchanged([&] {
      const ParseResult result =
          parse_protobuf([&] { value = parse_value(file.bytes(), type, source); });
      SARD_REQUIRE(result == ParseResult::kParsed, "it is truncated, or holds something else");
    });
  } catch (Error& error) {
    if (error.code() == ErrorCode::kFailed) error.set_code(ErrorCode::kInvalidArgument);
    error.add_context(fmt::format("cannot read '{}' as a {}", utf8_of(path), message_name(type)));
    throw;
  }
  return value;
}

void write_value(const std::filesystem::path& path, const Value& value, const Type& type,
                 std::string_view name) {
  std::string bytes;
  Writer out(bytes);
  write_value_fields(out, value, type, name);
  OutputFile file(path);
  file.append(bytes);
  file.commit();
}

}  // namespace sard::onnx

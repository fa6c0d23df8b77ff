#include "message_tree.h"

#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

#include "onnx/fields.h"

namespace sard::fuzz {
namespace {

using namespace onnx;
using protozero::pbf_wire_type;

constexpr int kMaxDepth = 40;

Kind kind_of_child(Kind parent, uint32_t number) {
  using enum Kind;
  struct Nesting {
    Kind parent;
    uint32_t number;
    Kind child;
  };
  static constexpr Nesting kNestings[] = {
      {kModel, ModelField::kGraph, kGraph},
      {kModel, ModelField::kOpsetImport, kOpset},
      {kModel, ModelField::kFunctions, kFunction},
      {kFunction, FunctionField::kNode, kNode},
      {kGraph, GraphField::kNode, kNode},
      {kGraph, GraphField::kInitializer, kTensor},
      {kGraph, GraphField::kInput, kValueInfo},
      {kGraph, GraphField::kOutput, kValueInfo},
      {kNode, NodeField::kAttribute, kAttribute},
      {kAttribute, AttributeField::kTensor, kTensor},
      {kAttribute, AttributeField::kGraph, kGraph},
      {kValueInfo, ValueInfoField::kType, kType},
      {kType, TypeField::kTensor, kTensorType},
      {kTensorType, TensorTypeField::kShape, kShape},
      {kShape, ShapeField::kDim, kDim},
  };
  for (const Nesting& nesting : kNestings) {
    if (nesting.parent == parent && nesting.number == number) return nesting.child;
  }
  return kBytes;
}

void parse_children(std::string_view bytes, Field& message, int depth) {
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    Field& field = message.children.emplace_back();
    field.number = reader.tag();
    if (reader.wire_type() == pbf_wire_type::varint) {
      field.bits = reader.get_int64();
    } else if (reader.wire_type() == pbf_wire_type::fixed32) {
      field.kind = Kind::kFixed32;
      field.bits = reader.get_fixed32();
    } else if (reader.wire_type() == pbf_wire_type::fixed64) {
      field.kind = Kind::kFixed64;
      field.bits = reader.get_sfixed64();
    } else {
      const protozero::data_view view = reader.get_view();
      field.kind = depth < kMaxDepth ? kind_of_child(message.kind, field.number) : Kind::kBytes;
      if (field.kind == Kind::kBytes) {
        field.bytes.assign(view.data(), view.size());
      } else {
        parse_children({view.data(), view.size()}, field, depth + 1);
      }
    }
  }
}

}  // namespace

std::vector<Field*> Field::all(uint32_t wanted) {
  std::vector<Field*> found;
  for (Field& field : children) {
    if (field.number == wanted) found.push_back(&field);
  }
  return found;
}

Field& Field::child(uint32_t wanted, Kind kind_if_new) {
  const std::vector<Field*> found = all(wanted);
  return found.empty() ? children.emplace_back(Field{wanted, kind_if_new}) : *found[0];
}

void Field::erase(const Field* child) {
  children.erase(children.begin() + (child - children.data()));
}

std::vector<Field*> Field::descendants(Kind wanted) {
  std::vector<Field*> found;
  for (Field& field : children) {
    if (field.kind == wanted) found.push_back(&field);
    if (field.children.empty()) continue;
    for (Field* inner : field.descendants(wanted)) found.push_back(inner);
  }
  return found;
}

std::optional<Field> parse_model(std::string_view bytes) {
  Field model = {0, Kind::kModel};
  try {
    parse_children(bytes, model, 0);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return model;
}

std::string serialize(const Field& message) {
  std::string out;
  for (const Field& field : message.children) {
    const auto add_key = [&](pbf_wire_type type) {
      protozero::add_varint_to_buffer(&out, field.number << 3U | static_cast<uint32_t>(type));
    };
    if (field.kind == Kind::kVarint) {
      add_key(pbf_wire_type::varint);
      protozero::add_varint_to_buffer(&out, field.bits);
    } else if (field.kind == Kind::kFixed32 || field.kind == Kind::kFixed64) {
      const bool is_wide = field.kind == Kind::kFixed64;
      add_key(is_wide ? pbf_wire_type::fixed64 : pbf_wire_type::fixed32);
      out.append(reinterpret_cast<const char*>(&field.bits), is_wide ? 8 : 4);
    } else {
      const std::string content = field.kind == Kind::kBytes ? field.bytes : serialize(field);
      add_key(pbf_wire_type::length_delimited);
      protozero::add_varint_to_buffer(&out, content.size());
      out += content;
    }
  }
  return out;
}

}  // namespace sard::fuzz

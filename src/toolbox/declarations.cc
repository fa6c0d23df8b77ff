#include "toolbox/declarations.h"

#include <charconv>

#include "onnx/type_reader.h"
#include "onnx/type_writer.h"
#include "onnx/wire.h"

namespace sard::toolbox {
namespace {

void edit_type_dims(Proto& type, FunctionRef<void(int, Proto&)> edit, int depth) {
  using onnx::TypeField;
  constexpr int kDeepestContainer = 4;
  if (depth > kDeepestContainer) return;
  for (const uint32_t field : {TypeField::kTensor, TypeField::kSparseTensor}) {
    type.edit_messages(field, [&](Proto& tensor) {
      tensor.edit_messages(onnx::TensorTypeField::kShape, [&](Proto& shape) {
        int axis = 0;
        shape.edit_messages(onnx::ShapeField::kDim, [&](Proto& dim) { edit(axis++, dim); });
      });
    });
  }
  for (const uint32_t field : {TypeField::kSequence, TypeField::kOptional}) {
    type.edit_messages(field, [&](Proto& container) {
      container.edit_messages(onnx::ContainerTypeField::kItem,
                              [&](Proto& item) { edit_type_dims(item, edit, depth + 1); });
    });
  }
}

}  // namespace

Port declared_port(const Proto& declaration) {
  Port port = {std::string(onnx::declared_name(declaration))};
  const std::string type = declaration.message(onnx::ValueInfoField::kType).encoded();
  onnx::parse_protobuf([&] { port.info = onnx::read_type_hint(type, &port.dim_names); });
  return port;
}

Port port_of_tensor(const Proto& tensor) {
  Port port = {std::string(onnx::tensor_name(tensor))};
  const int64_t type = tensor.integer(onnx::TensorField::kDataType);
  if (type > 0 && type < kDTypeCount) port.info.type.element = static_cast<DType>(type);
  const std::vector<int64_t> dims = tensor.integers(onnx::TensorField::kDims);
  if (dims.size() <= kMaxRank && std::ranges::all_of(dims, [](int64_t dim) { return dim >= 0; }))
    port.info.shape.emplace(dims.begin(), dims.end());
  return port;
}

Proto declaration_of(const Port& port) {
  std::string bytes;
  onnx::Writer out(bytes);
  onnx::write_text(out, onnx::ValueInfoField::kName, port.name);
  onnx::write_type(out, onnx::ValueInfoField::kType, port.info, port.dim_names);
  return Proto::owning(std::move(bytes));
}

std::map<std::string, Port, std::less<>> declared_ports(const GraphDocument& graph) {
  std::map<std::string, Port, std::less<>> ports;
  const auto add = [&](const Port& port) {
    if (port.info.type.defined()) ports.emplace(port.name, port);
  };
  for (const Proto& input : graph.inputs) add(declared_port(input));
  for (const Proto& tensor : graph.initializers) add(port_of_tensor(tensor));
  for (const Proto& output : graph.outputs) add(declared_port(output));
  for (const Proto& hint : graph.hints) add(declared_port(hint));
  return ports;
}

std::string type_text(const Port& port) {
  const auto& [type, shape] = port.info;
  if (!type.defined()) return "";
  if (!type.is_tensor()) return to_string(type);
  std::string dims;
  for (int axis = 0; shape && axis < shape->rank(); ++axis) {
    const bool named = axis < std::ssize(port.dim_names) && !port.dim_names[axis].empty();
    if (axis > 0) dims += ", ";
    dims += (*shape)[axis].known() ? to_string((*shape)[axis]) : named ? port.dim_names[axis] : "?";
  }
  return shape ? fmt::format("{}[{}]", type.element, dims) : std::string(to_string(type.element));
}

Port parse_type(std::string name, std::string_view text) {
  const size_t bracket = text.find('[');
  const std::optional<DType> element = dtype_named(text.substr(0, bracket));
  SARD_REQUIRE(element && bracket != std::string_view::npos && text.ends_with(']'),
               ErrorCode::kInvalidArgument, "'{}' is not a type such as float[batch,3,?]", text);
  Port port = {std::move(name), {{*element}, Dims()}};
  std::string dims(text.substr(bracket + 1, text.size() - bracket - 2));
  std::erase(dims, ' ');
  for (std::string_view rest = dims; !rest.empty();) {
    const std::string_view dim = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(dim.size() + 1, rest.size()));
    int64_t size = -1;
    const bool is_number =
        std::from_chars(dim.data(), dim.data() + dim.size(), size).ptr == dim.data() + dim.size();
    port.info.shape->push_back(is_number && size >= 0 ? Dim(size) : Dim());
    port.dim_names.emplace_back(is_number || dim == "?" ? "" : dim);
  }
  return port;
}

void edit_dims(Proto& declaration, FunctionRef<void(int axis, Proto& dim)> edit) {
  declaration.edit_messages(onnx::ValueInfoField::kType,
                            [&](Proto& type) { edit_type_dims(type, edit, 0); });
}

}  // namespace sard::toolbox

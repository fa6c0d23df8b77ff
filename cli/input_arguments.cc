#include "input_arguments.h"

#include <random>

#include "assignments.h"
#include "text.h"
#include "value_json.h"

namespace sard::cli {
namespace {

using Shape = std::vector<int64_t>;

Shape parse_shape(std::string_view text) {
  Shape shape;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("x,"), text.size());
    shape.push_back(parse_size(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shape;
}

// Random inputs must agree with those that were given.
void learn_dims(const Port& port, std::span<const int64_t> shape, NamedDims& dims) {
  if (!port.shape || port.shape->size() != shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& name = (*port.shape)[axis].name;
    if (!name.empty()) dims.emplace(name, shape[axis]);
  }
}

Shape declared_shape(const Port& port, const NamedDims& dims) {
  if (!port.shape) {
    if (port.kind != SARD_TENSOR) return {1};
    refuse("input '{0}' has no declared shape; give one with --shape {0}=1x2x3", port.name);
  }
  Shape shape;
  for (const Dimension& dim : *port.shape) {
    const auto named = dims.find(dim.name);
    shape.push_back(dim.size >= 0 ? dim.size : named != dims.end() ? named->second : 1);
  }
  return shape;
}

// Whole numbers are 0 or 1, which most models accept as indices and as masks.
Value random_tensor(SardType type, const Shape& shape, std::mt19937_64& generator) {
  if (type == SARD_STRING) {
    Value tensor = Value::zeros(type, shape);
    for (size_t i = 0; i < tensor.size(); ++i)
      tensor.set_string(i, std::to_string(generator() % 10));
    return tensor;
  }
  if (type == SARD_COMPLEX64 || type == SARD_COMPLEX128) return Value::zeros(type, shape);
  const Value numbers = Value::zeros(SARD_FLOAT, shape);
  const bool whole = type == SARD_BOOL || is_integer(type);
  for (float& number : numbers.elements<float>()) {
    number = whole ? static_cast<float>(generator() >> 63)
                   : static_cast<float>(generator() >> 40) * 0x1p-24F;
  }
  return Value::converted(numbers, type);
}

Value random_value(const Port& port, const Shape& shape, std::mt19937_64& generator) {
  Value item = port.key_type == SARD_UNDEFINED
                   ? random_tensor(port.element_type, shape, generator)
                   : Value::map(random_tensor(port.key_type, {1}, generator),
                                random_tensor(port.element_type, {1}, generator));
  return port.kind == SARD_SEQUENCE ? Value::sequence({&item, 1}) : std::move(item);
}

}  // namespace

void InputArguments::declare(Arguments& arguments) {
  arguments.insert(
      arguments.end(),
      {{"-i,--input [NAME=]FILE", &files_,
        "A .npy or .pb file; unnamed ones go in the model's order"},
       {"--dim NAME=SIZE", &dims_, "The size of a named dimension in random inputs (default: 1)"},
       {"--shape INPUT=2x3", &shapes_, "The shape of a random input"},
       {"--seed N", &seed_, "The seed of random inputs (default: 0)"}});
}

std::vector<Value> InputArguments::read_files(const Session& session) const {
  const std::vector<Port>& ports = session.inputs();
  std::vector<Value> values(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& file : files_) {
    const size_t sign = file.find('=');
    if (sign == std::string::npos || std::filesystem::exists(file)) {
      unnamed.push_back(file);
      continue;
    }
    const size_t index = session.input_index(file.substr(0, sign));
    if (values[index].handle() != nullptr) refuse("input '{}' is given twice", ports[index].name);
    values[index] = Value::read(file.substr(sign + 1), &ports[index]);
  }
  size_t index = 0;
  for (const std::string& file : unnamed) {
    while (index < ports.size() && (values[index].handle() != nullptr || ports[index].has_default))
      ++index;
    if (index == ports.size()) refuse("the model has no input left for '{}'", file);
    values[index] = Value::read(file, &ports[index]);
  }
  return values;
}

std::vector<Value> InputArguments::values(const Session& session, bool random) const {
  std::vector<Value> values = read_files(session);
  if (!random) {
    if (!dims_.empty() || !shapes_.empty()) refuse("--dim and --shape need --random");
    return values;
  }
  const std::vector<Port>& ports = session.inputs();
  NamedDims dims = parse_dims(dims_, "--dim NAME=SIZE");
  require_dim_names(dims, session);
  std::map<size_t, Shape> shapes;
  for (const std::string& assignment : shapes_) {
    const auto [name, shape] = split_assignment(assignment, "--shape INPUT=2x3");
    const size_t index = session.input_index(name);
    shapes[index] = parse_shape(shape);
    learn_dims(ports[index], shapes[index], dims);
  }
  for (size_t i = 0; i < ports.size(); ++i) learn_dims(ports[i], values[i].dims(), dims);
  std::mt19937_64 generator(seed_);
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool wanted = shapes.contains(i) || !(ports[i].has_default || ports[i].optional);
    if (values[i].handle() != nullptr || !wanted) continue;
    values[i] = random_value(
        ports[i], shapes.contains(i) ? shapes[i] : declared_shape(ports[i], dims), generator);
  }
  return values;
}

}  // namespace sard::cli

#include "input_arguments.h"

#include <random>

#include "assignments.h"
#include "base/output_file.h"
#include "npz_file.h"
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

struct InputFile {
  std::optional<std::string> input;
  std::filesystem::path path;
};

InputFile split_input(const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == std::string::npos || std::filesystem::exists(text)) return {std::nullopt, text};
  return {text.substr(0, sign), text.substr(sign + 1)};
}

// The archive's array of the input's name, or its only one.
Value array_for(const std::string& input, const std::filesystem::path& path) {
  std::vector<std::pair<std::string, Value>> arrays = read_npz(path);
  for (auto& [name, array] : arrays) {
    if (name == input || arrays.size() == 1) return std::move(array);
  }
  refuse("'{}' has no array named '{}'", path.string(), input);
}

}  // namespace

void InputArguments::require_not_read(const std::filesystem::path& path) const {
  for (const std::string& file : files_) require_other_file(path, split_input(file).path);
}

void InputArguments::declare(Arguments& arguments) {
  arguments.insert(
      arguments.end(),
      {{"-i,--input [NAME=]FILE", &files_,
        "A .npy, .npz, .pb or image file; unnamed ones go in the model's order"},
       {"--dim NAME=SIZE", &dims_, "The size of a named dimension in random inputs (default: 1)"},
       {"--shape INPUT=2x3", &shapes_, "The shape of a random input"},
       {"--seed N", &seed_, "The seed of random inputs (default: 0)"}});
  images_.declare(arguments);
}

std::vector<Value> InputArguments::read_files(const Session& session) const {
  const std::vector<Port>& ports = session.inputs();
  std::vector<Value> values(ports.size());
  const auto place = [&](const std::string& name) {
    const size_t index = session.input_index(name);
    if (values[index].handle() != nullptr) refuse("input '{}' is given twice", name);
    return index;
  };
  const auto read = [&](const std::filesystem::path& path, const Port& port) {
    if (path.extension() == ".npz") return array_for(port.name, path);
    return ImageArguments::is_image(path) ? images_.read(path, port) : Value::read(path, &port);
  };
  // An array that np.savez was given without a name has its value already.
  std::vector<std::pair<std::filesystem::path, Value>> unnamed;
  for (const std::string& file : files_) {
    const auto [input, path] = split_input(file);
    if (input) {
      const size_t index = place(*input);
      values[index] = read(path, ports[index]);
    } else if (path.extension() != ".npz") {
      unnamed.emplace_back(path, Value());
    } else {
      for (auto& [name, array] : read_npz(path)) {
        if (name.starts_with("arr_") && std::ranges::count(ports, name, &Port::name) == 0) {
          unnamed.emplace_back(path, std::move(array));
        } else {
          values[place(name)] = std::move(array);
        }
      }
    }
  }
  size_t index = 0;
  for (auto& [path, array] : unnamed) {
    while (index < ports.size() && (values[index].handle() != nullptr || ports[index].has_default))
      ++index;
    if (index == ports.size()) refuse("the model has no input left for '{}'", path.string());
    values[index] = array.handle() != nullptr ? std::move(array) : read(path, ports[index]);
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

#include "input_arguments.h"

#include "base/folded_names.h"
#include "base/output_file.h"
#include "invented_values.h"
#include "npz_file.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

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

// Along the last axis that is free, or else the last of all.
int64_t sequence_length(const Port& port, std::span<const int64_t> dims) {
  for (size_t axis = dims.size(); port.shape && port.shape->size() == dims.size() && axis-- > 1;) {
    if ((*port.shape)[axis].size < 0) return dims[axis];
  }
  return dims.empty() ? 1 : dims.back();
}

// Finding them reads the model again.
Json demands_if_needed(const ModelArguments& model, const std::vector<Port>& ports,
                       const Inputs& given) {
  const auto is_free = [](const Dimension& dim) { return dim.size < 0; };
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    if (given[i].handle() != nullptr || port.has_default || !port.shape) continue;
    if (is_integer(port.element_type) || std::ranges::any_of(*port.shape, is_free))
      return input_demands(model);
  }
  return std::vector(ports.size(), Json{{"shape", Json::array()}, {"index_limit", nullptr}});
}

std::string invented_text(const Json& invented) {
  constexpr size_t kMostSizes = 12;
  std::string text = folded_list(invented["inputs"]);
  size_t count = 0;
  for (const auto& dim : invented["dims"].items()) {
    if (++count > kMostSizes) return text + ", ...";
    text += fmt::format("{} {}={}", count == 1 ? ", with" : ",", dim.key(), text_of(dim.value()));
  }
  return text;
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
       {"--dim NAME=SIZE", &dims_, "The size of a named dimension in inputs that are made up"},
       {"--shape INPUT=2x3", &shapes_, "The shape of such an input"},
       {"--seed N", &seed_, "The seed of random inputs (default: 0)"}});
  images_.declare(arguments);
}

Inputs InputArguments::read_files(const Session& session) const {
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

Inputs InputArguments::from_files(const Session& session) const {
  if (!dims_.empty() || !shapes_.empty()) refuse("--dim and --shape need --random");
  return read_files(session);
}

void InputArguments::invent(const Session& session, const Json& demands, const UsualSizes& usual,
                            Inputs& values) {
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
  InputSizes sizes(ports, demands, std::move(dims), usual);
  std::mt19937_64 generator(seed_);
  Surroundings surroundings = {.length = 1};
  std::vector<std::string> names;
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool wanted = shapes.contains(i) || !(ports[i].has_default || ports[i].optional);
    if (values[i].handle() == nullptr && wanted) {
      const Json& limit = demands[i]["index_limit"];
      surroundings.index_limit = limit.is_number() ? limit.get<int64_t>() : 0;
      surroundings.past_length = sizes.past_length();
      values[i] = invent_value(ports[i], shapes.contains(i) ? shapes[i] : sizes.shape_of(i),
                               surroundings, generator);
      names.push_back(ports[i].name);
    }
    if (i == 0) surroundings.length = sequence_length(ports[0], values[0].dims());
  }
  invented_ = names.empty() ? Json() : Json{{"inputs", names}, {"dims", sizes.chosen()}};
}

Inputs InputArguments::completed(const ModelArguments& model, const Session& session,
                                 const std::function<void(const Inputs&)>& run) {
  const Json demands = demands_if_needed(model, session.inputs(), read_files(session));
  std::optional<Error> first_error;
  Json tried;
  for (const UsualSizes& usual : kUsualSizes) {
    Inputs values = read_files(session);
    invent(session, demands, usual, values);
    if (first_error && invented_ == tried) continue;
    tried = invented_;
    try {
      run(values);
      return values;
    } catch (const Error& error) {
      if (invented_.is_null() ||
          (error.status() != SARD_FAILED && error.status() != SARD_INVALID_ARGUMENT))
        throw;
      if (first_error) continue;
      first_error.emplace(error.status(),
                          fmt::format("{}\nThese inputs were invented: {}. Choose sizes with --dim "
                                      "NAME=SIZE or --shape, or give files with -i.",
                                      error.what(), invented_text(invented_)));
    }
  }
  throw Error(first_error->status(), first_error->what());
}

void InputArguments::print_invented(const Json& report) {
  if (const Json invented = report.value("invented", Json()); !invented.is_null())
    fmt::print(stderr, "sard: note: invented {}\n", printable(invented_text(invented)));
}

}  // namespace sard::cli

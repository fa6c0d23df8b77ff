#include "model_mutator.h"

#include <sard/sard.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <random>

#include "message_tree.h"
#include "onnx/fields.h"

namespace sard::fuzz {
namespace {

using namespace onnx;

constexpr int64_t kMaxElements = 20000;
constexpr int64_t kSmallSizes[] = {0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 64, 65, 129};

// Around the sizes at which an int32, an int64, or a product of two sizes overflows.
constexpr int kExtremePowers[] = {8, 16, 20, 31, 32, 40, 61, 62, 63};
constexpr float kExtremeFloats[] = {0,     -0.0F, 1e-40F, 1e-9F,    1e4F,      3e9F, -3e9F,
                                    1e19F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};

int bits_of(int64_t type) {
  if (type >= SARD_UINT4 && type <= SARD_FLOAT4E2M1) return 4;
  if (type == SARD_UINT2 || type == SARD_INT2) return 2;
  return 8 * static_cast<int>(sard_type_size(static_cast<SardType>(type)));
}

int64_t& type_of(Field& tensor) { return tensor.child(TensorField::kDataType, Kind::kVarint).bits; }

std::string& data_of(Field& tensor) {
  return tensor.child(TensorField::kRawData, Kind::kBytes).bytes;
}

// Repeats or cuts the elements to fit the shape. False if there would be too many.
bool fit_data(Field& tensor) {
  double count = 1;
  for (const Field* dim : tensor.all(TensorField::kDims)) count *= static_cast<double>(dim->bits);
  if (!(count >= 0 && count <= kMaxElements)) return false;
  const auto elements = static_cast<size_t>(count);
  if (type_of(tensor) == SARD_STRING) {
    std::vector<Field> texts;
    for (const Field* text : tensor.all(TensorField::kStringData)) texts.push_back(*text);
    if (texts.empty()) texts.push_back({TensorField::kStringData, Kind::kBytes, 0, "a b"});
    std::erase_if(tensor.children, [](const Field& field) {
      return field.number == TensorField::kStringData || field.number == TensorField::kRawData;
    });
    for (size_t at = 0; at < elements; ++at) tensor.children.push_back(texts[at % texts.size()]);
    return true;
  }
  const size_t bytes = (elements * bits_of(type_of(tensor)) + 7) / 8;
  std::string& data = data_of(tensor);
  while (!data.empty() && data.size() < bytes) data += data;
  data.resize(bytes);
  return true;
}

std::string convert_floats(std::string_view data, int64_t type) {
  std::string converted;
  for (size_t at = 0; at + sizeof(float) <= data.size(); at += sizeof(float)) {
    float number = 0;
    std::memcpy(&number, &data[at], sizeof(float));
    const int64_t bits =
        type == SARD_DOUBLE ? std::bit_cast<int64_t>(double{number}) : std::lround(number);
    converted.append(reinterpret_cast<const char*>(&bits), bits_of(type) / 8);
  }
  return converted;
}

class Mutator {
 public:
  Mutator(Field& model, unsigned seed, Numbers numbers)
      : model_(model), random_(seed), extreme_(numbers == Numbers::kExtreme) {}

  // False if the result is of no use.
  bool mutate() {
    do {
      mutate_once();
    } while (one_in(2));
    return std::ranges::all_of(model_.descendants(Kind::kTensor),
                               [](Field* tensor) { return fit_data(*tensor); });
  }

 private:
  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <class List>
  auto pick(const List& list) {
    return list[below(std::size(list))];
  }

  int64_t integer() {
    if (extreme_ && one_in(3)) {
      const uint64_t near = (uint64_t{1} << pick(kExtremePowers)) + below(3) - 1;
      return static_cast<int64_t>(one_in(4) ? -near : near);
    }
    return one_in(3) ? pick(kSmallSizes) : static_cast<int64_t>(below(9)) - 3;
  }

  float real() {
    if (extreme_ && one_in(2)) return pick(kExtremeFloats);
    return static_cast<float>(static_cast<int>(below(17)) - 8) / 4;
  }

  int64_t size() { return extreme_ && one_in(6) ? integer() : pick(kSmallSizes); }

  void mutate_once() {
    struct Mutation {
      Kind target;
      void (Mutator::*apply)(Field&);
    };
    static constexpr Mutation kMutations[] = {
        {Kind::kAttribute, &Mutator::change_attribute},
        {Kind::kAttribute, &Mutator::change_attribute},
        {Kind::kAttribute, &Mutator::change_attribute},
        {Kind::kAttribute, &Mutator::change_text},
        {Kind::kTensor, &Mutator::change_elements},
        {Kind::kTensor, &Mutator::change_elements},
        {Kind::kTensor, &Mutator::change_shape},
        {Kind::kTensor, &Mutator::change_shape},
        {Kind::kTensor, &Mutator::change_size_everywhere},
        {Kind::kTensor, &Mutator::change_size_everywhere},
        {Kind::kTensor, &Mutator::make_empty_and_long},
        {Kind::kTensor, &Mutator::change_type_everywhere},
        {Kind::kNode, &Mutator::exchange_operator},
        {Kind::kNode, &Mutator::exchange_attributes},
        {Kind::kNode, &Mutator::rewire},
        {Kind::kGraph, &Mutator::insert_node},
        {Kind::kGraph, &Mutator::change_ports},
        {Kind::kOpset, &Mutator::change_opset},
    };
    const Mutation mutation = pick(kMutations);
    const std::vector<Field*> targets = model_.descendants(mutation.target);
    if (!targets.empty()) (this->*mutation.apply)(*pick(targets));
  }

  void change_attribute(Field& attribute) {
    std::vector<Field*> values;
    for (const uint32_t number :
         {AttributeField::kInt, AttributeField::kInts, AttributeField::kFloat,
          AttributeField::kFloats, AttributeField::kStrings}) {
      for (Field* value : attribute.all(number)) values.push_back(value);
    }
    if (values.empty()) return;
    Field& value = *pick(values);
    if (value.number >= AttributeField::kFloats && one_in(4)) {
      one_in(2) ? attribute.erase(&value) : attribute.children.push_back(Field(value));
    } else if (value.kind == Kind::kBytes) {
      value.bytes = pick(values)->bytes;
    } else {
      value.bits = value.kind == Kind::kVarint ? integer() : std::bit_cast<uint32_t>(real());
      if (!one_in(4)) return;
      for (Field* other : values) other->bits = value.bits;
    }
  }

  // Such as an equation or a pattern, whose own characters are the likeliest to mean something.
  void change_text(Field& attribute) {
    for (Field* value : attribute.all(AttributeField::kString)) {
      std::string& text = value->bytes;
      if (text.empty()) continue;
      const char letter = one_in(4) ? static_cast<char>(random_()) : pick(text);
      const size_t at = below(text.size());
      text.replace(at, below(2), below(3), letter);
    }
  }

  uint64_t element_of(int64_t type) {
    if (type == SARD_DOUBLE) return std::bit_cast<uint64_t>(double{real()});
    if (type == SARD_FLOAT) return std::bit_cast<uint32_t>(real());
    if (type == SARD_BFLOAT16) return std::bit_cast<uint32_t>(real()) >> 16U;
    return integer();
  }

  void change_elements(Field& tensor) {
    const int64_t type = type_of(tensor);
    if (const std::vector<Field*> texts = tensor.all(TensorField::kStringData); !texts.empty()) {
      std::string& text = pick(texts)->bytes;
      text.insert(below(text.size() + 1), pick(kSmallSizes), static_cast<char>(random_()));
      if (one_in(3)) text.resize(below(text.size() + 1));
      return;
    }
    std::string& data = data_of(tensor);
    const size_t width = std::clamp(bits_of(type) / 8, 1, 8);
    if (data.size() < width) return;
    const size_t count = data.size() / width;
    const bool fills = one_in(4);
    for (size_t done = 0; done < (fills ? count : 1); ++done) {
      const uint64_t element = element_of(type);
      std::memcpy(&data[(fills ? done : below(count)) * width], &element, width);
    }
  }

  void change_shape(Field& tensor) {
    const std::vector<Field*> dims = tensor.all(TensorField::kDims);
    if (dims.empty() || one_in(6)) {
      tensor.children.push_back({TensorField::kDims, Kind::kVarint, size()});
    } else if (one_in(6)) {
      tensor.erase(pick(dims));
    } else {
      Field& dim = *pick(dims);
      dim.bits = size();
      if (dim.bits > kMaxElements) pick(dims)->bits = 0;
    }
  }

  // Keeps the operands' shapes in step, so that the shape rule lets them through to the kernel.
  void change_size_everywhere(Field& tensor) {
    const std::vector<Field*> dims = tensor.all(TensorField::kDims);
    if (dims.empty()) return;
    replace_size(pick(dims)->bits, size());
  }

  // An empty tensor takes no memory, so nothing else bounds its other axes.
  void make_empty_and_long(Field& tensor) {
    const std::vector<Field*> dims = tensor.all(TensorField::kDims);
    if (dims.empty() || !extreme_) return;
    replace_size(pick(dims)->bits, 0);
    do {
      const int64_t from = pick(dims)->bits;
      if (from != 0) replace_size(from, int64_t{1} << pick(kExtremePowers) % 63);
    } while (one_in(2));
  }

  void replace_size(int64_t from, int64_t to) {
    const auto replace_in = [&](Kind kind, uint32_t number) {
      for (Field* message : model_.descendants(kind)) {
        for (Field* field : message->all(number))
          field->bits = field->bits == from ? to : field->bits;
      }
    };
    replace_in(Kind::kTensor, TensorField::kDims);
    replace_in(Kind::kDim, DimField::kValue);
    if (one_in(2))
      replace_in(Kind::kAttribute, one_in(2) ? AttributeField::kInt : AttributeField::kInts);
  }

  void change_type_everywhere(Field& tensor) {
    constexpr int64_t kConvertibleTypes[] = {SARD_DOUBLE, SARD_INT32, SARD_INT64};
    // Bytes that are taken for another type make extreme numbers.
    const bool converts = !extreme_;
    const int64_t from = converts ? SARD_FLOAT : type_of(tensor);
    const auto any = static_cast<int64_t>(1 + below(one_in(3) ? SARD_INT2 : SARD_DOUBLE));
    const int64_t to = converts ? pick(kConvertibleTypes) : any;
    for (Field* other : model_.descendants(Kind::kTensor)) {
      if (type_of(*other) != from) continue;
      type_of(*other) = to;
      if (converts) data_of(*other) = convert_floats(data_of(*other), to);
    }
    for (Field* declared : model_.descendants(Kind::kTensorType)) {
      int64_t& type = declared->child(TensorTypeField::kElement, Kind::kVarint).bits;
      if (type == from) type = to;
    }
  }

  // Takes an attribute away, or sets one that another node of this operator had.
  void exchange_attributes(Field& node) {
    static std::map<std::string, std::vector<Field>> seen;
    constexpr size_t kRemembered = 64;
    std::vector<Field>& known = seen[node.child(NodeField::kOpType, Kind::kBytes).bytes];
    const std::vector<Field*> own = node.all(NodeField::kAttribute);
    for (const Field* attribute : own) {
      (known.size() < kRemembered ? known.emplace_back() : known[below(kRemembered)]) = *attribute;
    }
    if (!own.empty() && one_in(3)) return node.erase(pick(own));
    if (known.empty()) return;
    const auto name_of = [](Field& attribute) {
      return attribute.child(AttributeField::kName, Kind::kBytes).bytes;
    };
    Field added = pick(known);
    const auto same =
        std::ranges::find_if(own, [&](Field* other) { return name_of(*other) == name_of(added); });
    (same != own.end() ? **same : node.children.emplace_back()) = std::move(added);
  }

  // Gives the node the operator and attributes of one that had as many inputs.
  void exchange_operator(Field& node) {
    static std::map<size_t, std::map<std::string, Field>> seen;
    const auto is_wiring = [](const Field& field) {
      return field.number == NodeField::kInput || field.number == NodeField::kOutput;
    };
    std::map<std::string, Field>& known = seen[node.all(NodeField::kInput).size()];
    Field& own = known[node.child(NodeField::kOpType, Kind::kBytes).bytes] = node;
    std::erase_if(own.children, is_wiring);
    const Field& other =
        std::next(known.begin(), static_cast<int64_t>(below(known.size())))->second;
    std::erase_if(node.children, std::not_fn(is_wiring));
    node.children.insert(node.children.end(), other.children.begin(), other.children.end());
  }

  // Puts another operator in front of one of a node's inputs, so that graphs grow.
  void insert_node(Field& graph) {
    const std::vector<Field*> nodes = graph.all(GraphField::kNode);
    const std::vector<Field*> inputs = nodes.empty() ? nodes : pick(nodes)->all(NodeField::kInput);
    if (inputs.empty()) return;
    Field& input = *pick(inputs);
    Field added = *pick(nodes);
    added.child(NodeField::kInput, Kind::kBytes).bytes = input.bytes;
    for (Field* output : added.all(NodeField::kOutput)) {
      output->bytes = "inserted" + std::to_string(below(1000));
    }
    input.bytes = added.child(NodeField::kOutput, Kind::kBytes).bytes;
    if (one_in(2)) exchange_operator(added);
    graph.children.push_back(std::move(added));
  }

  std::string some_name(uint32_t side) {
    const std::vector<Field*> nodes = model_.descendants(Kind::kNode);
    const std::vector<Field*> names = nodes.empty() ? nodes : pick(nodes)->all(side);
    return names.empty() ? "" : pick(names)->bytes;
  }

  void rewire(Field& node) {
    const std::vector<Field*> inputs = node.all(NodeField::kInput);
    if (one_in(5)) {
      const std::string name = "added" + std::to_string(below(100));
      node.children.push_back({NodeField::kOutput, Kind::kBytes, 0, name});
    } else if (inputs.empty() || one_in(4)) {
      node.children.push_back({NodeField::kInput, Kind::kBytes, 0, some_name(NodeField::kInput)});
    } else if (one_in(3)) {
      std::swap(pick(inputs)->bytes, pick(inputs)->bytes);
    } else {
      pick(inputs)->bytes = one_in(2) ? "" : some_name(NodeField::kInput);
    }
  }

  // Exposes an intermediate value, turns an input into a constant, or hides an input's rank.
  void change_ports(Field& graph) {
    const std::vector<Field*> inputs = graph.all(GraphField::kInput);
    if (inputs.empty() || one_in(3)) {
      const Field name = {ValueInfoField::kName, Kind::kBytes, 0, some_name(NodeField::kOutput)};
      graph.children.push_back({GraphField::kOutput, Kind::kValueInfo, 0, "", {name}});
    } else if (one_in(2)) {
      graph.erase(pick(inputs));
    } else {
      for (Field* type : pick(inputs)->descendants(Kind::kTensorType)) {
        type->erase(&type->child(TensorTypeField::kShape, Kind::kShape));
      }
    }
  }

  void change_opset(Field& opset) {
    opset.child(OpsetField::kVersion, Kind::kVarint).bits = static_cast<int64_t>(1 + below(28));
  }

  Field& model_;
  std::mt19937_64 random_;
  bool extreme_;
};

}  // namespace

size_t mutate_model(uint8_t* data, size_t size, size_t max_size, unsigned seed, Numbers numbers) {
  constexpr unsigned kAttempts = 8;
  const std::string_view before(reinterpret_cast<const char*>(data), size);
  for (unsigned attempt = 0; attempt < kAttempts; ++attempt) {
    std::optional<Field> model = parse_model(before);
    if (!model || !Mutator(*model, seed + attempt, numbers).mutate()) continue;
    const std::string after = serialize(*model);
    if (after.size() > max_size || after == before) continue;
    std::ranges::copy(after, data);
    return after.size();
  }
  return size;
}

}  // namespace sard::fuzz

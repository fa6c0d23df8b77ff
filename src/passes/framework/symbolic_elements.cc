#include "passes/framework/symbolic_elements.h"

#include <algorithm>

namespace sard {
namespace {

// The number of elements, if the value is of the kind that is followed.
std::optional<int> followed_size(const ValueInfo& info) {
  if (info.type != Type{DType::kInt64} && info.type != Type{DType::kBool}) return std::nullopt;
  if (!info.shape || info.shape->rank() > 1 || !all_known(*info.shape)) return std::nullopt;
  const int64_t size = product(*info.shape).value();
  return size <= kMaxRank ? std::optional(static_cast<int>(size)) : std::nullopt;
}

int64_t clamp_position(int64_t position, int size) {
  return std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
}

Dim are_equal(Dim left, Dim right) {
  if (left.is(right)) return 1;
  const auto is_negative = [](Dim dim) { return dim.known() && dim.value() < 0; };
  const bool differ = !left.may_be(right) || (left.is_symbol() && is_negative(right)) ||
                      (right.is_symbol() && is_negative(left));
  return differ ? Dim(0) : Dim();
}

class Propagator {
 public:
  Propagator(const Graph& graph, const Node& node, int size)
      : graph_(graph), node_(node), size_(size) {}

  Dims elements() const {
    const std::string& op = node_.op_type;
    if (op == "Shape") return shape();
    if (op == "Gather") return gather();
    if (op == "Slice") return slice();
    if (op == "Concat") return concat();
    if (op == "Squeeze" || op == "Unsqueeze" || op == "Reshape" || op == "Identity")
      return input(0);
    if (op == "Cast" && type(node_.input(0)) == type(node_.outputs[0])) return input(0);
    if (op == "Add") return combine([](Dim left, Dim right) { return left + right; });
    if (op == "Sub") return combine([](Dim left, Dim right) { return left - right; });
    if (op == "Mul") return combine([](Dim left, Dim right) { return left * right; });
    if (op == "Equal") return combine(are_equal);
    if (op == "Where") return where();
    return {};
  }

 private:
  Type type(ValueId id) const { return graph_.value(id).info.type; }

  Dims input(size_t index) const {
    std::optional<Dims> elements = symbolic_elements(graph_, node_.input(index));
    if (!elements) throw Undetermined{};
    return *elements;
  }

  // The input, broadcast to the output's size.
  Dims spread(size_t index) const {
    const Dims elements = input(index);
    return elements.rank() == 1 ? Dims::filled(size_, elements[0]) : elements;
  }

  Dims run_from(const Dims& source, int64_t start) const {
    const auto first = static_cast<int>(clamp_position(start, source.rank()));
    return source.slice(first, std::min(first + size_, source.rank()));
  }

  Dims shape() const {
    const std::optional<Dims>& source = graph_.value(node_.input(0)).info.shape;
    return source ? run_from(*source, node_.attributes.get_int("start", 0)) : Dims();
  }

  Dims gather() const {
    const Dims source = input(0);
    Dims picked;
    for (const Dim index : input(1))
      picked.push_back(source[normalize_axis(index.value(), source.rank())]);
    return picked;
  }

  Dims slice() const {
    if (node_.input(1) == kAbsent || input(1).rank() != 1) return {};
    if (node_.input(4) != kAbsent && !provably_equal(input(4), {1})) return {};
    return run_from(input(0), input(1)[0].value());
  }

  Dims concat() const {
    Dims joined;
    for (size_t index = 0; index < node_.inputs.size(); ++index) joined.append(input(index));
    return joined;
  }

  Dims combine(Dim (*operation)(Dim, Dim)) const {
    Dims result = spread(0);
    const Dims right = spread(1);
    for (int index = 0; index < size_; ++index)
      result[index] = operation(result[index], right[index]);
    return result;
  }

  Dims where() const {
    Dims result = spread(0);
    const Dims if_true = spread(1);
    const Dims if_false = spread(2);
    for (int index = 0; index < size_; ++index) {
      const Dim condition = result[index];
      result[index] = condition.is(1) ? if_true[index] : condition.is(0) ? if_false[index] : Dim();
    }
    return result;
  }

  const Graph& graph_;
  const Node& node_;
  int size_;
};

}  // namespace

std::optional<Dims> symbolic_elements(const Graph& graph, ValueId id) {
  if (id == kAbsent) return std::nullopt;
  const GraphValue& value = graph.value(id);
  const std::optional<int> size = followed_size(value.info);
  if (!size) return std::nullopt;
  if (value.constant) {
    const std::vector<int64_t> numbers = to_integers(*value.constant);
    return Dims(numbers.begin(), numbers.end());
  }
  return value.symbolic_elements ? *value.symbolic_elements : Dims::filled(*size, Dim());
}

void propagate_symbolic_elements(Graph& graph, const Node& node) {
  if (!node.domain.empty() || node.outputs.size() != 1 || node.outputs[0] == kAbsent) return;
  GraphValue& output = graph.value(node.outputs[0]);
  output.symbolic_elements.reset();
  const std::optional<int> size = followed_size(output.info);
  if (!size || *size == 0) return;
  try {
    const Dims elements = Propagator(graph, node, *size).elements();
    if (elements.rank() == *size) output.symbolic_elements = std::make_shared<Dims>(elements);
  } catch (const Undetermined&) {
    return;
  } catch (const Error&) {
    return;  // An index out of range, or an overflow, is the operator's own business.
  }
}

}  // namespace sard

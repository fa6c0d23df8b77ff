#include "ops/control/bodies.h"

#include "ir/graph.h"

namespace sard::ops {
namespace {

// Each guess costs an analysis of the body, so in nested loops their cost multiplies. Only the two
// innermost levels guess.
constexpr int kMaxGuesses = 3;
constexpr int kGuessingLevels = 2;

// Whether loops lie this deep within each other in the graph.
bool has_nested_loops(const Graph& graph, int levels) {
  if (levels == 0) return true;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    for (const Subgraph& subgraph : node.subgraphs) {
      if (has_nested_loops(*subgraph.graph, node.is("If") ? levels : levels - 1)) return true;
    }
  }
  return false;
}

// Keeps of `assumed` what `found` confirms, and returns whether that was all of it.
bool confirm(std::optional<Dims>& assumed, const std::optional<Dims>& found) {
  if (!assumed) return true;
  const Dims before = *assumed;
  assumed = common_shape(assumed, found);
  const auto is_kept = [](Dim old, Dim now) { return old.is(now) || !old.is(old); };
  return assumed && std::ranges::equal(before, *assumed, is_kept);
}

void require_carried_type(const Type& initial, const Type& next, size_t output) {
  Type comparable = next;
  comparable.optional |= initial.optional;
  SARD_REQUIRE(comparable == initial,
               "output {} of the body is {}, but continues a value that is {}", output, next,
               initial);
}

}  // namespace

void set_info(ShapeContext& context, size_t output, const ValueInfo& info) {
  context.set_type(output, info.type);
  if (info.shape && info.type.is_tensor()) context.set_shape(output, *info.shape);
}

std::optional<Dims> common_shape(const std::optional<Dims>& left,
                                 const std::optional<Dims>& right) {
  if (!left || !right || left->rank() != right->rank()) return std::nullopt;
  Dims common = *left;
  for (int axis = 0; axis < common.rank(); ++axis) {
    if (!common[axis].is((*right)[axis])) common[axis] = Dim();
  }
  return common;
}

std::vector<ValueInfo> infer_repeated_body(ShapeContext& context, size_t body,
                                           std::span<ValueInfo> inputs, CarriedValues carried) {
  const std::span<ValueInfo> states = inputs.subspan(carried.first_input, carried.count);
  const Graph& graph = context.subgraph(body);
  SARD_REQUIRE(graph.outputs().size() >= carried.first_output + carried.count,
               "the body must have at least {} outputs, but has {}",
               carried.first_output + carried.count, graph.outputs().size());
  // Guesses that shapes stay as they are, and weakens the guess until the body bears it out.
  for (int guesses = has_nested_loops(graph, kGuessingLevels) ? 0 : kMaxGuesses;; --guesses) {
    if (guesses == 0) {
      for (ValueInfo& state : states) state.shape.reset();
    }
    std::vector<ValueInfo> results = context.infer_subgraph(body, inputs);
    bool confirmed = true;
    for (size_t index = 0; index < states.size(); ++index) {
      const size_t output = carried.first_output + index;
      require_carried_type(states[index].type, results[output].type, output);
      confirmed &= confirm(states[index].shape, results[output].shape);
    }
    if (confirmed) return results;
  }
}

std::optional<SliceShape::Source> SliceShape::find_source(const ShapeContext& context, Dim dim) {
  if (dim.known()) return Source{.axis_or_number = dim.value()};
  for (size_t input = 0; input < context.input_count(); ++input) {
    if (!context.has_shape(input) || !context.type(input).is_tensor()) continue;
    const Dims shape = context.shape(input);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis].is(dim)) return Source{static_cast<int>(input), axis};
    }
  }
  return std::nullopt;
}

std::optional<Dims> SliceShape::learn(const ShapeContext& context, size_t body, size_t output,
                                      const ValueInfo& found) {
  SARD_REQUIRE(found.type.is_tensor(),
               "output {} of the body is {}, but a scan output must be a tensor", output,
               found.type);
  type_ = found.type.element;
  // Passes may replace the output by a value that declares nothing.
  const Graph& graph = context.subgraph(body);
  if (!declared_) declared_ = graph.value(graph.outputs()[output]).declared.shape;

  Dims proven = found.shape.value_or(Dims::filled(declared_ ? declared_->rank() : 0, Dim()));
  const bool has_hints = declared_ && declared_->rank() == proven.rank();
  sources_ = {};
  for (int axis = 0; axis < proven.rank(); ++axis) {
    std::optional<Source> source = find_source(context, proven[axis]);
    if (!source) proven[axis] = Dim();
    if (!source && has_hints) source = find_source(context, (*declared_)[axis]);
    sources_.push_back(source.value_or(Source()));
  }
  return found.shape && proven.rank() < kMaxRank ? std::optional(proven) : std::nullopt;
}

Shape SliceShape::without_iterations(const RunContext& context) const {
  Shape shape;
  for (const Source source : sources_) {
    shape.push_back(source.input < 0 ? source.axis_or_number
                                     : context.input(source.input).shape()[source.axis_or_number]);
  }
  return shape;
}

void require_same_slice(const Tensor& slice, const Shape& first, size_t output) {
  SARD_REQUIRE(slice.shape() == first,
               "scan output {} must have one shape on every iteration, but has {} after {}", output,
               slice.shape(), first);
}

Iterations::Iterations(SubgraphRunner& body, size_t input_count, size_t result_count,
                       CarriedValues carried)
    : body_(body), carried_(carried), inputs_(input_count) {
  for (std::vector<Value>& results : results_) results.resize(result_count);
}

}  // namespace sard::ops

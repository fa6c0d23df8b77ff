#include "base/run_limits.h"
#include "ops/control/bodies.h"
#include "ops/control/scan_slices.h"

namespace sard::ops::scan_op {

// The body takes (states..., slices...) and gives (states..., slices...).
struct Learnt {
  std::vector<SliceShape> slice_shapes;

  void transfer(Archive& archive) { archive(slice_shapes); }
};

class ScanBase : public Operator {
 public:
  void remember(Attributes& attributes) const override {
    attributes.set_parameters(Learnt{slice_shapes_});
  }

 protected:
  ScanBase(const NodeInfo& node, size_t first_input, std::string_view directions)
      : body_(node.subgraph("body")),
        first_state_(first_input),
        slice_shapes_(node.attributes.parameters<Learnt>().slice_shapes) {
    const int64_t available = std::ssize(node.input_types) - static_cast<int64_t>(first_input);
    const int64_t scanned = node.attributes.get_int("num_scan_inputs");
    SARD_REQUIRE(scanned >= 1 && scanned <= available,
                 "num_scan_inputs is {}, but must be between 1 and {}", scanned, available);
    for (const Type& type : node.input_types) {
      SARD_REQUIRE(type.is_tensor(), "its inputs must be tensors, but one is {}", type);
    }
    state_count_ = available - scanned;
    input_directions_ = list_for(node, directions, scanned, true);
    slice_shapes_.resize(std::max(node.output_count, state_count_) - state_count_);
  }

  // An attribute with an entry for each scan input or output; zeros by default.
  static Ints list_for(const NodeInfo& node, std::string_view name, size_t count, bool flags) {
    if (!node.attributes.has(name)) return Ints(count);
    const Ints& list = node.attributes.get_ints(name);
    SARD_REQUIRE(list.size() >= count, "attribute '{}' has {} entries, but needs {}", name,
                 list.size(), count);
    for (const int64_t entry : list) {
      SARD_REQUIRE(!flags || entry == 0 || entry == 1,
                   "attribute '{}' holds {}, but a direction is 0 or 1", name, entry);
    }
    return {list.begin(), list.begin() + static_cast<int64_t>(count)};
  }

  // The shape of an input that has at least `rank` axes. Runs report one that has fewer.
  static std::optional<Dims> shape_of(const ShapeContext& context, size_t input, int rank) {
    std::optional<Dims> shape = context.info(input).shape;
    return shape && shape->rank() >= rank ? shape : std::nullopt;
  }

  static int64_t position(int64_t direction, int64_t iteration, int64_t length) {
    return direction == 0 ? iteration : length - 1 - iteration;
  }

  size_t scan_input_count() const { return input_directions_.size(); }
  size_t scan_input(size_t index) const { return first_state_ + state_count_ + index; }
  size_t result_count() const { return state_count_ + slice_shapes_.size(); }

  // The states' and slices' types and shapes, as the body has them.
  std::vector<ValueInfo> infer_body(ShapeContext& context, std::vector<ValueInfo> inputs) const {
    std::vector<ValueInfo> results =
        infer_repeated_body(context, body_, inputs, {0, 0, state_count_});
    SARD_REQUIRE(results.size() >= result_count(), "it has {} outputs, but its body has {}",
                 result_count(), results.size());
    std::copy_n(inputs.begin(), state_count_, results.begin());
    for (size_t index = state_count_; index < result_count(); ++index) {
      results[index].shape =
          slice_shapes_[index - state_count_].learn(context, body_, index, results[index]);
    }
    return results;
  }

  Iterations make_iterations(const RunContext& context) const {
    return {context.subgraph(body_),
            state_count_ + scan_input_count(),
            result_count(),
            {0, 0, state_count_}};
  }

  std::span<const Value> run_iteration(Iterations& iterations, std::span<SliceReader> readers,
                                       int64_t iteration, int64_t length) const {
    for (size_t index = 0; index < readers.size(); ++index) {
      iterations.set_input(state_count_ + index, readers[index].read(position(
                                                     input_directions_[index], iteration, length)));
    }
    return iterations.run();
  }

  size_t body_;
  size_t first_state_;
  size_t state_count_;
  Ints input_directions_;
  mutable std::vector<SliceShape> slice_shapes_;  // learnt by the shape rule, at load
};

class Scan final : public ScanBase {
 public:
  explicit Scan(const NodeInfo& node)
      : ScanBase(node, 0, "scan_input_directions"),
        input_axes_(list_for(node, "scan_input_axes", scan_input_count(), false)),
        output_axes_(list_for(node, "scan_output_axes", slice_shapes_.size(), false)),
        output_directions_(list_for(node, "scan_output_directions", slice_shapes_.size(), true)) {}

  void infer(ShapeContext& context) const override {
    std::vector<ValueInfo> inputs;
    for (size_t index = 0; index < context.input_count(); ++index) {
      inputs.push_back(context.info(index));
    }
    Dim length;
    for (size_t index = 0; index < scan_input_count(); ++index) {
      std::optional<Dims>& shape = inputs[scan_input(index)].shape;
      if (shape && !is_axis(input_axes_[index], shape->rank())) shape.reset();
      if (!shape) continue;
      const int axis = normalize_axis(input_axes_[index], shape->rank());
      if (!length.known()) length = (*shape)[axis];
      shape->erase(axis);
    }
    std::vector<ValueInfo> results = infer_body(context, std::move(inputs));
    for (size_t index = 0; index < slice_shapes_.size(); ++index) {
      std::optional<Dims>& shape = results[state_count_ + index].shape;
      if (shape && !is_axis(output_axes_[index], shape->rank() + 1)) shape.reset();
      if (shape) shape->insert(normalize_axis(output_axes_[index], shape->rank() + 1), length);
    }
    for (size_t index = 0; index < result_count(); ++index)
      set_info(context, index, results[index]);
  }

  void run(RunContext& context) const override {
    std::vector<SliceReader> readers;
    int64_t length = 0;
    for (size_t index = 0; index < scan_input_count(); ++index) {
      const Tensor& input = context.input(scan_input(index));
      const int axis = normalize_axis(input_axes_[index], input.rank());
      SARD_REQUIRE(index == 0 || input.dim(axis) == length,
                   "the scan inputs must have one length, but have {} and {}", length,
                   input.dim(axis));
      length = input.dim(axis);
      readers.emplace_back(input, axis);
    }
    Iterations iterations = make_iterations(context);
    for (size_t index = 0; index < state_count_; ++index) {
      iterations.set_input(index, context.input_value(index));
    }
    std::vector<Output> outputs(slice_shapes_.size());
    for (int64_t iteration = 0; iteration < length; ++iteration) {
      const std::span<const Value> results = run_iteration(iterations, readers, iteration, length);
      for (size_t index = 0; index < outputs.size(); ++index) {
        const Tensor& slice = results[state_count_ + index].tensor();
        Output& output = outputs[index];
        if (iteration == 0) output = make_output(index, slice.shape(), length);
        require_same_slice(slice, output.slice_shape, index);
        write_slice(slice, output.whole, output.axis,
                    position(output_directions_[index], iteration, length));
      }
    }
    for (size_t index = 0; index < state_count_; ++index) {
      context.set_output(index, iterations.input(index));
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (length == 0) {
        outputs[index] = make_output(index, slice_shapes_[index].without_iterations(context), 0);
      }
      context.set_output(state_count_ + index, outputs[index].whole);
    }
  }

 private:
  struct Output {
    Shape slice_shape;
    int axis = 0;
    Tensor whole;
  };

  static bool is_axis(int64_t axis, int rank) { return axis >= -rank && axis < rank; }

  Output make_output(size_t index, const Shape& slice_shape, int64_t length) const {
    const int axis = normalize_axis(output_axes_[index], slice_shape.rank() + 1);
    Shape shape = slice_shape;
    shape.insert(axis, length);
    return {slice_shape, axis, Tensor(slice_shapes_[index].type(), shape)};
  }

  Ints input_axes_;
  Ints output_axes_;
  Ints output_directions_;
};

// Opset 8: every input and output has a batch axis, and each entry has a length of its own.
class BatchedScan final : public ScanBase {
 public:
  explicit BatchedScan(const NodeInfo& node) : ScanBase(node, 1, "directions") {}

  void infer(ShapeContext& context) const override {
    std::vector<ValueInfo> inputs;
    for (size_t index = first_state_; index < context.input_count(); ++index) {
      const int outer_axes = index < scan_input(0) ? 1 : 2;
      std::optional<Dims> shape = shape_of(context, index, outer_axes);
      if (shape) shape = shape->from(outer_axes);
      inputs.push_back({context.type(index), shape});
    }
    const std::vector<ValueInfo> results = infer_body(context, std::move(inputs));
    std::optional<Dims> outer = shape_of(context, scan_input(0), 2);
    for (size_t index = 0; index < result_count(); ++index) {
      std::optional<Dims> shape;
      if (index < state_count_) {
        shape = context.info(first_state_ + index).shape;
      } else if (outer && results[index].shape && results[index].shape->rank() + 2 <= kMaxRank) {
        shape = outer->slice(0, 2);
        shape->append(*results[index].shape);
      }
      set_info(context, index, {results[index].type, shape});
    }
  }

  void run(RunContext& context) const override {
    const Shape outer = batch_and_length(context);
    std::vector<SliceReader> entries;
    std::vector<Tensor> outputs(result_count());
    for (size_t index = first_state_; index < context.input_count(); ++index) {
      const Tensor& input = context.input(index);
      entries.emplace_back(input, 0);
      if (index < scan_input(0))
        outputs[index - first_state_] = Tensor(input.type(), input.shape());
    }
    for (int64_t entry = 0; entry < outer[0]; ++entry) {
      check_run_limits();  // An entry without iterations runs no node.
      const int64_t length =
          context.has_input(0) ? context.input(0).data<int64_t>()[entry] : outer[1];
      SARD_REQUIRE(length >= 0 && length <= outer[1],
                   "sequence_lens holds {}, but lengths must be between 0 and {}", length,
                   outer[1]);
      run_entry(context, entries, entry, length, outer, outputs);
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!outputs[index].owns_data()) {
        const SliceShape& slice = slice_shapes_[index - state_count_];
        outputs[index] = padded_output(slice.type(), outer, slice.without_iterations(context));
      }
      context.set_output(index, outputs[index]);
    }
  }

 private:
  Shape batch_and_length(const RunContext& context) const {
    const Shape& first = context.input(scan_input(0)).shape();
    SARD_REQUIRE(first.rank() >= 2, "a scan input needs a batch axis and a sequence axis");
    for (size_t index = first_state_; index < context.input_count(); ++index) {
      const Shape outer = first.slice(0, index < scan_input(0) ? 1 : 2);
      const Shape& shape = context.input(index).shape();
      SARD_REQUIRE(shape.rank() >= outer.rank() && shape.slice(0, outer.rank()) == outer,
                   "the shape of input {} must begin with {}", index, outer);
    }
    SARD_REQUIRE(!context.has_input(0) || context.input(0).size() == first[0],
                 "sequence_lens must have one length for each of the {} batch entries", first[0]);
    return first.slice(0, 2);
  }

  static Tensor padded_output(DType type, Shape outer, const Shape& slice_shape) {
    outer.append(slice_shape);
    return Tensor::zeros(type, outer);
  }

  void run_entry(const RunContext& context, std::span<SliceReader> entries, int64_t entry,
                 int64_t length, const Shape& outer, std::span<Tensor> outputs) const {
    Iterations iterations = make_iterations(context);
    std::vector<SliceReader> readers;
    for (size_t index = 0; index < entries.size(); ++index) {
      const Value& value = entries[index].read(entry);
      if (index < state_count_) {
        iterations.set_input(index, value);
      } else {
        readers.emplace_back(value.tensor(), 0);
      }
    }
    for (int64_t iteration = 0; iteration < length; ++iteration) {
      const std::span<const Value> results = run_iteration(iterations, readers, iteration, length);
      for (size_t index = state_count_; index < outputs.size(); ++index) {
        const Tensor& slice = results[index].tensor();
        Tensor& output = outputs[index];
        if (!output.owns_data()) output = padded_output(slice.type(), outer, slice.shape());
        require_same_slice(slice, output.shape().from(2), index - state_count_);
        write_slice(slice, output, 0, entry * outer[1] + iteration);
      }
    }
    for (size_t index = 0; index < state_count_; ++index) {
      const Tensor& state = iterations.input(index).tensor();
      SARD_REQUIRE(state.shape() == outputs[index].shape().from(1),
                   "state {} must keep its shape {}, but ends with {}", index,
                   outputs[index].shape().from(1), state.shape());
      write_slice(state, outputs[index], 0, entry);
    }
  }
};

SARD_OPERATORS(
    {.name = "Scan",
     .since = 8,
     .signature = "sequence_lens?:int64, initial_state_and_scan_inputs...:any -> "
                  "final_state_and_scan_outputs...:any",
     .attributes = "body:graph, num_scan_inputs:int, directions:ints",
     .traits = kDynamicOutputs,
     .create = make<BatchedScan>},
    {.name = "Scan",
     .since = 9,
     .signature = "initial_state_and_scan_inputs...:any -> final_state_and_scan_outputs...:any",
     .attributes = "body:graph, num_scan_inputs:int, scan_input_axes:ints, "
                   "scan_input_directions:ints, scan_output_axes:ints, "
                   "scan_output_directions:ints",
     .traits = kDynamicOutputs,
     .create = make<Scan>})

}  // namespace sard::ops::scan_op

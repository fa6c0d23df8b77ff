#include <limits>

#include "ir/graph.h"
#include "ops/control/bodies.h"

namespace sard::ops::loop_op {

// The body takes (iteration, condition, states...) and gives (condition, states..., slices...).
constexpr size_t kIterationInput = 0;
constexpr size_t kConditionInput = 1;
constexpr size_t kFirstStateInput = 2;

// By the shape rule, which runs only at load.
struct Learnt {
  Shape iteration_shape;
  std::vector<Type> state_types;
  std::vector<SliceShape> slice_shapes;

  void transfer(Archive& archive) { archive(iteration_shape, state_types, slice_shapes); }
};

// A scan output, whose length is not known until the loop ends.
class SliceStack {
 public:
  void push(const Tensor& slice, int64_t max_count, size_t output) {
    if (count_ == 0) slice_shape_ = slice.shape();
    require_same_slice(slice, slice_shape_, output);
    if (count_ == capacity_) grow(slice, max_count);
    copy_elements(slice.type(), slice.bytes(), slices_.bytes() + count_ * slice_bytes_,
                  slice.size());
    ++count_;
  }

  Tensor finish() const {
    return count_ == capacity_ ? slices_ : slices_.part(0, shape_for(count_)).clone();
  }

 private:
  static constexpr int64_t kFirstBytes = 4096;

  Shape shape_for(int64_t count) const {
    Shape shape = slice_shape_;
    shape.insert(0, count);
    return shape;
  }

  void grow(const Tensor& slice, int64_t max_count) {
    slice_bytes_ = slice.byte_size();
    const int64_t first_capacity = ceil_div(kFirstBytes, std::max<int64_t>(slice_bytes_, 1));
    capacity_ = std::min(max_count, std::max(first_capacity, checked_mul(count_, 2)));
    Tensor larger(slice.type(), shape_for(capacity_));
    copy_elements(slice.type(), slices_.bytes(), larger.bytes(), slices_.size());
    slices_ = std::move(larger);
  }

  Tensor slices_;
  Shape slice_shape_;
  int64_t slice_bytes_ = 0;
  int64_t count_ = 0;
  int64_t capacity_ = 0;
};

class Loop final : public Operator {
 public:
  explicit Loop(const NodeInfo& node)
      : body_(node.subgraph("body")),
        state_count_(std::max(node.input_types.size(), kFirstStateInput) - kFirstStateInput),
        learnt_(node.attributes.parameters<Learnt>()) {}

  void remember(Attributes& attributes) const override { attributes.set_parameters(learnt_); }

  void infer(ShapeContext& context) const override {
    // Some exporters declare the iteration number as a list of one, and use it so.
    const Graph& body = context.subgraph(body_);
    if (!body.inputs().empty()) {
      const std::optional<Dims>& declared =
          body.value(body.inputs()[kIterationInput]).declared.shape;
      learnt_.iteration_shape = declared && declared->rank() == 1 ? Shape{1} : Shape();
    }
    std::vector<ValueInfo> inputs = {{{DType::kInt64}, to_dims(learnt_.iteration_shape)},
                                     {{DType::kBool}, Dims()}};
    if (context.has_input(kConditionInput)) inputs.back() = context.info(kConditionInput);
    for (size_t index = 0; index < state_count_; ++index) {
      inputs.push_back(context.info(kFirstStateInput + index));
    }
    const std::vector<ValueInfo> results = infer_repeated_body(context, body_, inputs, carried());
    SARD_REQUIRE(context.output_count() < results.size(),
                 "it has {} outputs, but its body gives only {} besides the condition",
                 context.output_count(), results.size() - 1);

    learnt_.state_types.resize(state_count_);
    for (size_t index = 0; index < state_count_; ++index) {
      learnt_.state_types[index] = results[1 + index].type;
      set_info(context, index,
               {learnt_.state_types[index], inputs[kFirstStateInput + index].shape});
    }
    learnt_.slice_shapes.resize(std::max(context.output_count(), state_count_) - state_count_);
    for (size_t index = 0; index < learnt_.slice_shapes.size(); ++index) {
      const size_t output = state_count_ + index;
      const ValueInfo& slice = results[1 + output];
      std::optional<Dims> shape =
          learnt_.slice_shapes[index].learn(context, body_, 1 + output, slice);
      if (shape) shape->insert(0, Dim());
      set_info(context, output, {slice.type, shape});
    }
  }

  void run(RunContext& context) const override {
    const int64_t max_iterations = context.has_input(0)
                                       ? to_integer(context.input(0), "the trip count")
                                       : std::numeric_limits<int64_t>::max();
    const size_t first_slice = 1 + state_count_;
    Iterations iterations(context.subgraph(body_), kFirstStateInput + state_count_,
                          first_slice + learnt_.slice_shapes.size(), carried());
    Value number = Tensor(DType::kInt64, learnt_.iteration_shape);
    // Owned, so that a body that hands it on shares it instead of copying it.
    const Value first_condition = context.has_input(kConditionInput)
                                      ? context.input(kConditionInput).retained()
                                      : Tensor::scalar(true);
    iterations.set_input(kIterationInput, number);
    iterations.set_input(kConditionInput, first_condition);
    for (size_t index = kFirstStateInput; index < context.input_count(); ++index) {
      iterations.set_input(index, context.input_value(index));
    }

    // The body's condition counts even if the node has none. The standard ignores it then, but
    // onnxscript writes `break` in a `for` loop this way, and other engines stop too.
    std::vector<SliceStack> stacks(learnt_.slice_shapes.size());
    int64_t iteration = 0;
    for (; iteration < max_iterations && holds(iterations.input(kConditionInput).tensor());
         ++iteration) {
      if (!number.tensor().is_sole_owner()) number.tensor().allocate();  // The body kept it.
      *number.tensor().data<int64_t>() = iteration;
      const std::span<const Value> results = iterations.run();
      for (size_t index = 0; index < stacks.size(); ++index) {
        stacks[index].push(results[first_slice + index].tensor(), max_iterations, index);
      }
    }

    for (size_t index = 0; index < state_count_; ++index) {
      const Value& state = iterations.input(kFirstStateInput + index);
      SARD_REQUIRE(
          !state.is_none() || learnt_.state_types[index].optional || !context.has_output(index),
          "it made no iteration, so output {} would be an empty optional instead of {}", index,
          learnt_.state_types[index]);
      context.set_output(index, state);
    }
    for (size_t index = 0; index < stacks.size(); ++index) {
      context.set_output(
          state_count_ + index,
          iteration > 0 ? stacks[index].finish() : no_slices(context, learnt_.slice_shapes[index]));
    }
  }

 private:
  CarriedValues carried() const { return {kConditionInput, 0, 1 + state_count_}; }

  static bool holds(const Tensor& condition) {
    SARD_REQUIRE(condition.size() == 1, "the condition must have one element, but has shape {}",
                 condition.shape());
    return *condition.data<bool>();
  }

  static Tensor no_slices(const RunContext& context, const SliceShape& slice) {
    Shape shape = slice.without_iterations(context);
    shape.insert(0, 0);
    return {slice.type(), shape};
  }

  size_t body_;
  size_t state_count_;
  mutable Learnt learnt_;
};

SARD_OPERATORS(
    {.name = "Loop",
     .signature = "M?:int64, cond?:bool, v_initial?...:any -> v_final_and_scan_outputs...:any",
     .attributes = "body:graph",
     .traits = kDynamicOutputs,
     .create = make<Loop>})

}  // namespace sard::ops::loop_op

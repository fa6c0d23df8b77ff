// The Reduce family.
#include <cmath>
#include <limits>

#include "ops/common/arithmetic.h"
#include "ops/reduce/reduce_attributes.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::reduce_op {

using kernels::Fold;

// What is done to each folded value.
enum class Finish { kNothing, kAverage, kSqrt, kLog };

template <class T>
void finish_values(Finish finish, std::span<T> values, int64_t folded) {
  // The mean of nothing is 0, which PyTorch's export of EmbeddingBag relies on.
  if (finish == Finish::kAverage && folded > 0) {
    for (T& value : values) value /= static_cast<T>(folded);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (finish == Finish::kSqrt) {
      for (T& value : values) value = std::sqrt(value);
    } else if (finish == Finish::kLog) {
      for (T& value : values) value = std::log(value);
    }
  }
}

DType working_type(DType type, Fold fold, Finish finish) {
  if (kFloatTypes.contains(type)) return type;
  if (fold == Fold::kLogSumExp || finish == Finish::kSqrt || finish == Finish::kLog)
    return DType::kFloat64;
  return type == DType::kUint64 ? type : DType::kInt64;
}

constexpr TypeSet kTypes = kFloatTypes | kIndexTypes | DType::kUint32 | DType::kUint64;
constexpr TypeSet kExtremeTypes = kTypes | DType::kInt8 | DType::kUint8 | DType::kBool;

class Reduce final : public Operator {
 public:
  Reduce(const NodeInfo& node, Fold fold, Finish finish)
      : fold_(fold),
        finish_(finish),
        working_type_(working_type(node.input_type(0), fold, finish)),
        axes_(node),
        keeps_axes_(node.attributes.get_flag("keepdims", true)) {}

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    if (keeps_axes_) context.set_shape(0, Dims::filled(input.rank(), Dim()));
    const AxisSet axes =
        axes_.chosen(context.has_input(1) ? &context.value(1) : nullptr, input.rank());
    Dims shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (!axes[axis] || keeps_axes_) shape.push_back(axes[axis] ? 1 : input[axis]);
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    auto& state = context.state<State>();
    const Tensor& input = context.input(0);
    state.plan.prepare(context, working_type_, input.shape(),
                       axes_.chosen(context.optional_input(1), input.rank()));
    if (input.type() == working_type_) return;
    state.input = context.reserve<uint64_t>(input.size());
    state.output = context.reserve<uint64_t>(context.output(0).size());
  }

  void run(RunContext& context) const override {
    const auto& state = context.state<State>();
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    if (input.type() == working_type_) return reduce(context, input.bytes(), output.bytes());
    if (input.size() == 0 && (fold_ == Fold::kMinimum || fold_ == Fold::kMaximum))
      return fill_with_limit(output);
    void* wide_input = context.scratch(state.input);
    void* wide_output = context.scratch(state.output);
    convert_elements(input.type(), input.bytes(), working_type_, wide_input, input.size());
    reduce(context, wide_input, wide_output);
    convert_elements(working_type_, wide_output, output.type(), output.bytes(), output.size());
  }

 private:
  struct State {
    ReductionPlan plan;
    Scratch<uint64_t> input;  // in the working type, if that is another
    Scratch<uint64_t> output;
  };

  void reduce(RunContext& context, const void* input, void* output) const {
    context.state<State>().plan.run(context, fold_, input, output);
    if (finish_ == Finish::kNothing) return;
    const int64_t count = context.output(0).size();
    dispatch<float, double, int64_t, uint64_t>(working_type_, [&]<class T>() {
      finish_values(finish_, std::span(static_cast<T*>(output), count),
                    context.input(0).size() / count);
    });
  }

  // The extreme of no elements is a limit of their own type, which the working type would miss.
  void fill_with_limit(Tensor& output) const {
    dispatch<bool, int8_t, uint8_t, int32_t, uint32_t>(output.type(), [&]<class T>() {
      using Limits = std::numeric_limits<T>;
      std::fill_n(output.data<T>(), output.size(),
                  fold_ == Fold::kMinimum ? Limits::max() : Limits::lowest());
    });
  }

  Fold fold_;
  Finish finish_;
  DType working_type_;
  ReducedAxes axes_;
  bool keeps_axes_;
};

// The first row of each operator takes the axes as an attribute, and the second as an input.
template <Fold kFold, Finish kFinish = Finish::kNothing>
constexpr OperatorDef definition(std::string_view name, int since) {
  const bool first = since == 1;
  return {
      .name = name,
      .since = since,
      .signature = first ? "data:T -> reduced:T" : "data:T, axes?:int64 -> reduced:T",
      .types = {{{"T",
                  kFold == Fold::kMinimum || kFold == Fold::kMaximum ? kExtremeTypes : kTypes}}},
      .attributes = first ? "axes:ints, keepdims:int" : "keepdims:int, noop_with_empty_axes:int",
      .shape_inputs = first ? 0 : inputs_at(1),
      .traits = kWidensHalves,
      .create = [](const NodeInfo& node) -> std::unique_ptr<Operator> {
        return std::make_unique<Reduce>(node, kFold, kFinish);
      }};
}

SARD_OPERATORS(definition<Fold::kSum>("ReduceSum", 1), definition<Fold::kSum>("ReduceSum", 13),
               definition<Fold::kSum, Finish::kAverage>("ReduceMean", 1),
               definition<Fold::kSum, Finish::kAverage>("ReduceMean", 18),
               definition<Fold::kSum, Finish::kLog>("ReduceLogSum", 1),
               definition<Fold::kSum, Finish::kLog>("ReduceLogSum", 18),
               definition<Fold::kSumOfMagnitudes>("ReduceL1", 1),
               definition<Fold::kSumOfMagnitudes>("ReduceL1", 18),
               definition<Fold::kSumOfSquares, Finish::kSqrt>("ReduceL2", 1),
               definition<Fold::kSumOfSquares, Finish::kSqrt>("ReduceL2", 18),
               definition<Fold::kSumOfSquares>("ReduceSumSquare", 1),
               definition<Fold::kSumOfSquares>("ReduceSumSquare", 18),
               definition<Fold::kProduct>("ReduceProd", 1),
               definition<Fold::kProduct>("ReduceProd", 18),
               definition<Fold::kMinimum>("ReduceMin", 1),
               definition<Fold::kMinimum>("ReduceMin", 18),
               definition<Fold::kMaximum>("ReduceMax", 1),
               definition<Fold::kMaximum>("ReduceMax", 18),
               definition<Fold::kLogSumExp>("ReduceLogSumExp", 1),
               definition<Fold::kLogSumExp>("ReduceLogSumExp", 18))

}  // namespace sard::ops::reduce_op

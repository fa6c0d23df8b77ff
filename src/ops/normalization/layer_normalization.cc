// LayerNormalization and RMSNormalization, and the forms of them that ONNX Runtime puts in the
// default domain: LayerNormalization before opset 17, and SimplifiedLayerNormalization.
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/reduce/normalize.h"
#include "ops/common/binary_operator.h"
#include "ops/common/lines.h"
#include "ops/normalization/normalization_attributes.h"
#include "tensor/convert.h"

namespace sard::ops::layer_normalization_op {

// The plain form of the kernels, without scale and bias.
void normalize_doubles(const kernels::RowNormalization& normalization, bool centered,
                       const double* x, double* y, int64_t rows, int64_t columns) {
  const auto count = static_cast<double>(columns);
  for (int64_t row = 0; row < rows; ++row, x += columns, y += columns) {
    const double mean = centered ? std::accumulate(x, x + columns, 0.0) / count : 0;
    const double squares = std::accumulate(x, x + columns, 0.0, [=](double sum, double value) {
      return sum + (value - mean) * (value - mean);
    });
    const double factor = 1 / std::sqrt(squares / count + normalization.epsilon);
    std::transform(x, x + columns, y, [=](double value) { return (value - mean) * factor; });
    if (normalization.means != nullptr) normalization.means[row] = static_cast<float>(mean);
    if (normalization.inverse_deviations != nullptr) {
      normalization.inverse_deviations[row] = static_cast<float>(factor);
    }
  }
}

class Normalization final : public Operator {
 public:
  explicit Normalization(const NodeInfo& node)
      : attributes_(node), stash_type_(node.attributes.get_dtype("stash_type", DType::kFloat32)) {}

  void infer(ShapeContext& context) const override {
    context.set_type(1, {stash_type_});
    context.set_type(2, {stash_type_});
    Dims shape = context.shape(0);
    context.set_shape(0, shape);
    for (const size_t index : {1, 2}) {
      if (!context.has_input(index) || !context.has_shape(index)) continue;
      require_broadcastable(context.shape(index), shape, index == 1 ? "the scale" : "the bias");
    }
    std::fill(shape.begin() + normalize_axis(attributes_.axis, shape.rank()), shape.end(), Dim(1));
    context.set_shape(1, shape);
    context.set_shape(2, shape);
  }

  void prepare(PrepareContext& context) const override {
    auto& state = context.state<State>();
    const Tensor& x = context.input(0);
    const int axis = normalize_axis(attributes_.axis, x.rank());
    state.lines = Lines::along(x.shape(), axis, x.rank());
    state.affine_in_kernel = x.type() == DType::kFloat32;
    for (const size_t index : {1, 2}) {
      if (context.has_output(index))
        state.statistics[index - 1] = context.reserve<float>(state.lines.outer);
      if (!context.has_input(index)) continue;
      const Tensor& operand = context.input(index);
      const int leading_axes = std::max(0, operand.rank() - (x.rank() - axis));
      state.affine_in_kernel &= operand.type() == DType::kFloat32 &&
                                operand.size() == state.lines.length &&
                                product(operand.shape(), 0, leading_axes) == 1;
    }
  }

  void run(RunContext& context) const override {
    const auto& state = context.state<State>();
    const Tensor& x = context.input(0);
    Tensor& y = context.output(0);
    if (x.type() == y.type()) {
      normalize(context, x, y);
    } else {
      Tensor normalized(x.type(), x.shape());
      normalize(context, x, normalized);
      convert_elements(x.type(), normalized.bytes(), y.type(), y.bytes(), y.size());
    }
    if (!state.affine_in_kernel) apply_affine(context, y);
    for (const size_t index : {1, 2}) {
      if (!context.has_output(index)) continue;
      convert_elements(DType::kFloat32, context.scratch(state.statistics[index - 1]), stash_type_,
                       context.output(index).bytes(), state.lines.outer);
    }
  }

 private:
  struct State {
    Lines lines;
    bool affine_in_kernel = false;  // Scale and bias are floats, one for each column.
    std::array<Scratch<float>, 2> statistics;
  };

  void normalize(RunContext& context, const Tensor& x, Tensor& y) const {
    const auto& state = context.state<State>();
    const int64_t columns = state.lines.length;
    const auto operand = [&](size_t index) {
      return state.affine_in_kernel && context.has_input(index) ? context.input(index).data<float>()
                                                                : nullptr;
    };
    const auto statistic = [&](size_t index, int64_t row) {
      return context.has_output(index) ? context.scratch(state.statistics[index - 1]) + row
                                       : nullptr;
    };
    // Without a mean, the one statistic is the first.
    const size_t deviations = attributes_.centered ? 2 : 1;
    const auto kernel =
        attributes_.centered ? kernels::layer_normalize_rows : kernels::rms_normalize_rows;
    context.threads().for_range(
        state.lines.outer, rows_per_task(2 * columns), [&](int64_t first, int64_t last) {
          const kernels::RowNormalization normalization = {
              attributes_.epsilon, operand(1), operand(2),
              attributes_.centered ? statistic(1, first) : nullptr, statistic(deviations, first)};
          const int64_t start = first * columns;
          if (x.type() == DType::kFloat32) {
            kernel(normalization, x.data<float>() + start, y.data<float>() + start, last - first,
                   columns);
          } else {
            normalize_doubles(normalization, attributes_.centered, x.data<double>() + start,
                              y.data<double>() + start, last - first, columns);
          }
        });
  }

  static void apply_affine(RunContext& context, Tensor& y) {
    const auto apply = [&](size_t index, kernels::Binary for_floats,
                           kernels::BlockLoop for_doubles) {
      BroadcastPlan plan;
      plan.prepare(y, {y, context.input(index)});
      plan.run(y.type() == DType::kFloat32 ? kernels::binary_loop(for_floats) : for_doubles,
               {y.bytes(), context.input(index).bytes()}, y.bytes(), context.threads());
    };
    apply(1, kernels::Binary::kMultiply, binary_loop<std::multiplies<>, double>);
    if (context.has_input(2)) apply(2, kernels::Binary::kAdd, binary_loop<std::plus<>, double>);
  }

  LayerNormalizationAttributes attributes_;
  DType stash_type_;
};

constexpr OperatorDef runtime_definition(std::string_view name, std::string_view signature) {
  return {
      .name = name,
      .signature = signature,
      .types = {{{"T", kFloatTypes}, {"V", kFloatTypes}, {"U", DType::kFloat32 | DType::kFloat64}}},
      .attributes = "axis:int, epsilon:float, stash_type:int",
      .traits = kWidensHalves,
      .create = make<Normalization>};
}

SARD_OPERATORS(runtime_definition("LayerNormalization",
                                  "X:T, Scale:V, B?:V -> Y:V, Mean?:U, InvStdDev?:U"),
               runtime_definition("SimplifiedLayerNormalization",
                                  "X:T, scale:V -> Y:V, inv_std_var?:U"),
               {.name = "LayerNormalization",
                .since = 17,
                .signature = "X:T, Scale:T, B?:T -> Y:T, Mean?:U, InvStdDev?:U",
                .types = {{{"T", kFloatTypes}, {"U", DType::kFloat32 | DType::kBfloat16}}},
                .attributes = "axis:int, epsilon:float, stash_type:int",
                .traits = kWidensHalves,
                .create = make<Normalization>},
               {.name = "RMSNormalization",
                .since = 23,
                .signature = "X:T, scale:V -> Y:V",
                .types = {{{"T", kFloatTypes}, {"V", kFloatTypes}}},
                .attributes = "axis:int, epsilon:float, stash_type:int",
                .traits = kWidensHalves,
                .create = make<Normalization>})

}  // namespace sard::ops::layer_normalization_op

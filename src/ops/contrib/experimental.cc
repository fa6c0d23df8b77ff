// The experimental operators that ONNX dropped with opset 10. Converted models still have them.
#include <algorithm>

#include "ops/contrib/formula.h"

namespace sard::ops::experimental_op {

ValueId times(Formula& formula, ValueId x, std::string_view attribute,
              std::optional<float> fallback = {}) {
  return formula.apply("Mul",
                       {x, formula.number(formula.attributes().get_float(attribute, fallback))});
}

void affine(Formula& formula) {
  const ValueId beta = formula.number(formula.attributes().get_float("beta", 0.0F));
  formula.set_output(0, formula.plus(times(formula, formula.input(0), "alpha", 1.0F), beta));
}

void scale(Formula& formula) {
  formula.set_output(0, times(formula, formula.input(0), "scale", 1.0F));
}

// alpha * function(beta * x)
void scale_around(Formula& formula, std::string function) {
  const ValueId inner = times(formula, formula.input(0), "beta");
  formula.set_output(0, times(formula, formula.apply(std::move(function), {inner}), "alpha"));
}

void scaled_tanh(Formula& formula) { scale_around(formula, "Tanh"); }

void parametric_softplus(Formula& formula) { scale_around(formula, "Softplus"); }

void thresholded_relu(Formula& formula) {
  formula.set_output(
      0, formula.apply("ThresholdedRelu", {formula.input(0)}, formula.attributes({"alpha"})));
}

void require_images(const Formula& formula) {
  const std::optional<Dims>& shape = formula.info(0).shape;
  SARD_REQUIRE(!shape || shape->rank() == 4,
               "input must have shape [batch, channels, height, width], but has {}", *shape);
}

void image_scaler(Formula& formula) {
  require_images(formula);
  const Floats& bias = formula.attributes().get_floats("bias");
  ValueId result = times(formula, formula.input(0), "scale", 1.0F);
  if (!bias.empty()) {
    const ValueId list = formula.apply(
        "CastLike", {formula.constant(Tensor::vector<float>(bias)), formula.input(0)});
    result = formula.plus(result, formula.apply("Unsqueeze", {list, formula.integers({1, 2})}));
  }
  formula.set_output(0, result);
}

// `border` is left, top, right and bottom. `scale`, a height and a width, overrides the last two.
void crop(Formula& formula) {
  require_images(formula);
  const Ints& border = formula.attributes().get_ints("border");
  const Ints& size = formula.attributes().get_ints("scale");
  const auto has_lengths = [](const Ints& list, size_t count) {
    return list.size() == count && std::ranges::min(list) >= 0;
  };
  SARD_REQUIRE(has_lengths(border, 4), "border must have 4 entries, none of them negative");
  SARD_REQUIRE(size.empty() || (has_lengths(size, 2) && std::ranges::min(size) > 0),
               "scale must have 2 positive entries");
  // Slice would pass over a region that exceeds the image. Pad and Reshape refuse it.
  if (size.empty()) {
    const Ints pads = {0, 0, -border[1], -border[0], 0, 0, -border[3], -border[2]};
    return formula.set_output(0, formula.apply("Pad", {formula.input(0), formula.integers(pads)}));
  }
  const Ints ends = {checked_add(border[1], size[0]), checked_add(border[0], size[1])};
  const ValueId region =
      formula.apply("Slice", {formula.input(0), formula.integers({border[1], border[0]}),
                              formula.integers(ends), formula.integers({2, 3})});
  formula.set_output(
      0, formula.apply("Reshape", {region, formula.integers({0, 0, size[0], size[1]})}));
}

void dynamic_slice(Formula& formula) {
  formula.set_output(0, formula.apply("Slice", {formula.input(0), formula.input(1),
                                                formula.input(2), formula.input(3)}));
}

// As in ONNX Runtime, the statistics are those of the whole batch.
void mean_variance_normalization(Formula& formula) {
  require_images(formula);
  const Ints axes =
      formula.attributes().get_flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  const ValueId x = formula.input(0);
  formula.set_output(
      0, formula.attributes().get_flag("normalize_variance", true)
             ? formula.apply("MeanVarianceNormalization", {x}, {{"axes", axes}})
             : formula.apply("Sub", {x, formula.apply("ReduceMean", {x, formula.integers(axes)})}));
}

template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef experimental(std::string_view name, std::string_view attributes) {
  OperatorDef definition = float_formula<kDefinition>(name, "X:T -> Y:T", attributes);
  definition.domain = "";
  return definition;
}

SARD_OPERATORS(experimental<affine>("Affine", "alpha:float, beta:float"),
               experimental<crop>("Crop", "border:ints, scale:ints"),
               experimental<image_scaler>("ImageScaler", "bias:floats, scale:float"),
               experimental<mean_variance_normalization>(
                   "MeanVarianceNormalization", "across_channels:int, normalize_variance:int"),
               experimental<parametric_softplus>("ParametricSoftplus", "alpha:float, beta:float"),
               experimental<scale>("Scale", "scale:float"),
               experimental<scaled_tanh>("ScaledTanh", "alpha:float, beta:float"),
               experimental<thresholded_relu>("ThresholdedRelu", "alpha:float"),
               {.name = "DynamicSlice",
                .signature = "data:T, starts:Tind, ends:Tind, axes?:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .create = make_formula<dynamic_slice>})

}  // namespace sard::ops::experimental_op

// The products and convolutions into which ONNX Runtime has merged their neighbours.
#include <algorithm>
#include <numeric>

#include "ops/contrib/formula.h"

namespace sard::ops::fused_products_op {

// The operators that may be an activation, and their attributes in the order of FusedConv's list.
struct NamedActivation {
  std::string_view name;
  std::array<std::string_view, 2> parameters = {};
};

constexpr NamedActivation kActivations[] = {{"Relu"},
                                            {"Sigmoid"},
                                            {"Tanh"},
                                            {"Softplus"},
                                            {"Softsign"},
                                            {"HardSwish"},
                                            {"Elu", {"alpha"}},
                                            {"LeakyRelu", {"alpha"}},
                                            {"ThresholdedRelu", {"alpha"}},
                                            {"HardSigmoid", {"alpha", "beta"}},
                                            {"Selu", {"alpha", "gamma"}}};

ValueId activate(Formula& formula, ValueId x) {
  const Attributes& given = formula.attributes();
  const std::string_view name = given.get_string("activation", "");
  const Floats& listed = given.get_floats("activation_params");
  if (name.empty()) return x;
  if (name == "Clip") {
    SARD_REQUIRE(listed.size() == 2, "Clip needs 2 activation_params, but there are {}",
                 listed.size());
    return formula.apply("Clip", {x, formula.number(listed[0]), formula.number(listed[1])});
  }
  const auto activation = std::ranges::find(kActivations, name, &NamedActivation::name);
  SARD_REQUIRE(activation != std::end(kActivations), ErrorCode::kUnsupported,
               "there is no activation '{}'", name);
  Attributes attributes;
  for (size_t index = 0; index < activation->parameters.size(); ++index) {
    const std::string_view parameter = activation->parameters[index];
    if (parameter.empty()) break;
    const std::string key = fmt::format("activation_{}", parameter);
    if (index < listed.size()) attributes.set(parameter, listed[index]);
    if (given.has(key)) attributes.set(parameter, given.get_float(key));
  }
  return formula.apply(std::string(name), {x}, std::move(attributes));
}

ValueId convolve(Formula& formula, ValueId x, ValueId weights) {
  return formula.apply(
      "Conv", {x, weights, formula.input(2)},
      formula.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
}

void fused_conv(Formula& formula) {
  const ValueId sums = convolve(formula, formula.input(0), formula.input(1));
  formula.set_output(0, activate(formula, formula.plus(sums, formula.input(3))));
}

void nhwc_conv(Formula& formula) {
  const Attributes to_planes = {{"perm", Ints{0, 3, 1, 2}}};
  const ValueId x = formula.apply("Transpose", {formula.input(0)}, to_planes);
  const ValueId weights = formula.apply("Transpose", {formula.input(1)}, to_planes);
  formula.set_output(
      0, formula.apply("Transpose", {convolve(formula, x, weights)}, {{"perm", Ints{0, 2, 3, 1}}}));
}

void fused_gemm(Formula& formula) {
  const ValueId product =
      formula.apply("Gemm", {formula.input(0), formula.input(1), formula.input(2)},
                    formula.attributes({"alpha", "beta", "transA", "transB"}));
  formula.set_output(0, activate(formula, product));
}

// With `rows_first`, the operand's rows come before its batch axes.
ValueId matrix_operand(Formula& formula, size_t index, bool transposed, bool rows_first) {
  const ValueId operand = formula.input(index);
  const std::optional<Dims>& shape = formula.info(index).shape;
  if ((!transposed && !rows_first) || (shape && shape->rank() < 2)) return operand;
  if (!shape) {
    const std::string equation =
        fmt::format("{}->...{}", rows_first ? "i...j" : "...ij", transposed ? "ji" : "ij");
    return formula.apply("Einsum", {operand}, {{"equation", equation}});
  }
  Ints perm(shape->rank());
  std::iota(perm.begin(), perm.end(), 0);
  if (rows_first) std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
  if (transposed) std::iter_swap(perm.end() - 2, perm.end() - 1);
  return formula.apply("Transpose", {operand}, {{"perm", perm}});
}

void fused_matmul(Formula& formula) {
  const Attributes& given = formula.attributes();
  const ValueId left =
      matrix_operand(formula, 0, given.get_flag("transA"), given.get_flag("transBatchA"));
  const ValueId right =
      matrix_operand(formula, 1, given.get_flag("transB"), given.get_flag("transBatchB"));
  ValueId product = formula.apply("MatMul", {left, right});
  if (const float alpha = given.get_float("alpha", 1.0F); alpha != 1)
    product = formula.apply("Mul", {product, formula.number(alpha)});
  formula.set_output(0, product);
}

SARD_OPERATORS(
    float_formula<fused_conv>("FusedConv", "X:T, W:T, B?:T, Z?:T -> Y:T",
                              "activation:string, activation_params:floats, auto_pad:string, "
                              "dilations:ints, group:int, kernel_shape:ints, pads:ints, "
                              "strides:ints"),
    float_formula<nhwc_conv>("NhwcConv", "X:T, W:T, B?:T -> Y:T",
                             "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, "
                             "pads:ints, strides:ints"),
    float_formula<fused_gemm>("FusedGemm", "A:T, B:T, C?:T -> Y:T",
                              "activation:string, activation_alpha:float, activation_beta:float, "
                              "activation_gamma:float, alpha:float, beta:float, transA:int, "
                              "transB:int"),
    float_formula<fused_matmul>(
        "FusedMatMul", "A:T, B:T -> Y:T",
        "alpha:float, transA:int, transB:int, transBatchA:int, transBatchB:int"),
    float_formula<fused_matmul>("TransposeMatMul", "A:T, B:T -> Y:T",
                                "alpha:float, transA:int, transB:int"))

}  // namespace sard::ops::fused_products_op

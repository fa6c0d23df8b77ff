// The operators of com.microsoft that are a float one between DequantizeLinear and QuantizeLinear.
// The passes fuse them back into operators on bytes.
#include "ops/common/byte_coding.h"
#include "ops/common/layout_perms.h"
#include "ops/contrib/formula.h"

namespace sard::ops::qlinear_family_op {

// Its scale and its zero point follow the input.
ValueId dequantized(Formula& formula, size_t input) {
  return formula.apply("DequantizeLinear",
                       {formula.input(input), formula.input(input + 1), formula.input(input + 2)});
}

// The zero point follows the scale. Without one, the result has the first input's type.
ValueId quantized(Formula& formula, ValueId value, size_t scale) {
  const ValueId zero_point =
      formula.has_input(scale + 1)
          ? formula.input(scale + 1)
          : formula.constant(Tensor::zeros(formula.info(0).type.element, {}));
  return formula.apply("QuantizeLinear", {value, formula.input(scale), zero_point});
}

void set_quantized(Formula& formula, ValueId value, size_t scale) {
  formula.set_output(0, quantized(formula, value, scale));
}

ValueId apply_at(Formula& formula, int opset, std::string op_type, ValueId input,
                 Attributes attributes) {
  return formula.apply({.op_type = std::move(op_type),
                        .opset = opset,
                        .attributes = std::move(attributes),
                        .inputs = {input}},
                       1)[0];
}

// Sets the output to what `body` makes of the first input, in ONNX's order of axes, and of the
// other attributes.
void define_on_image(Formula& formula, FunctionRef<ValueId(ValueId, const Attributes&)> body,
                     bool always_channels_last = false) {
  Attributes attributes = formula.attributes();
  attributes.erase("channels_last");
  if (!formula.attributes().get_flag("channels_last", always_channels_last))
    return formula.set_output(0, body(formula.input(0), attributes));
  // Where nothing tells, the image is taken to have two spatial axes, and the run checks that.
  const size_t listed = attributes.get_ints("kernel_shape").size();
  const int rank = formula.info(0).shape ? formula.info(0).shape->rank()
                   : listed > 0          ? static_cast<int>(std::min<size_t>(listed, kMaxRank)) + 2
                                         : 4;
  SARD_REQUIRE(rank >= 3, "X must have a batch, a spatial and a channel axis");
  const ValueId image =
      formula.apply("Transpose", {formula.input(0)}, {{"perm", channels_first_perm(rank)}});
  formula.set_output(0, formula.apply("Transpose", {body(image, attributes)},
                                      {{"perm", channels_last_perm(rank)}}));
}

template <bool kGlobal>
void average_pool(Formula& formula) {
  define_on_image(formula, [&](ValueId image, const Attributes& attributes) {
    const ValueId x =
        formula.apply("DequantizeLinear", {image, formula.input(1), formula.input(2)});
    return quantized(
        formula, formula.apply(kGlobal ? "GlobalAveragePool" : "AveragePool", {x}, attributes), 3);
  });
}

void max_pool(Formula& formula) {
  const auto body = [&](ValueId image, const Attributes& attributes) {
    return formula.apply("MaxPool", {image}, attributes);
  };
  define_on_image(formula, body, true);
}

void conv(Formula& formula) {
  define_on_image(formula, [&](ValueId image, const Attributes& attributes) {
    std::vector<ValueId> inputs = {image};
    for (size_t index = 1; index <= 8; ++index) inputs.push_back(formula.input(index));
    return formula.apply("QLinearConv", inputs, attributes);
  });
}

void add(Formula& formula) {
  set_quantized(formula, formula.apply("Add", {dequantized(formula, 0), dequantized(formula, 3)}),
                6);
}

void mul(Formula& formula) {
  set_quantized(formula, formula.apply("Mul", {dequantized(formula, 0), dequantized(formula, 3)}),
                6);
}

void sigmoid(Formula& formula) {
  set_quantized(formula, formula.apply("Sigmoid", {dequantized(formula, 0)}), 3);
}

void leaky_relu(Formula& formula) {
  set_quantized(formula,
                formula.apply("LeakyRelu", {dequantized(formula, 0)}, formula.attributes()), 3);
}

void softmax(Formula& formula) {
  const int opset = formula.attributes().get_int("opset") < 13 ? 11 : 13;
  set_quantized(formula,
                apply_at(formula, opset, "Softmax", dequantized(formula, 0),
                         {{"axis", formula.attributes().get_int("axis", -1)}}),
                3);
}

void reduce_mean(Formula& formula) {
  set_quantized(formula,
                apply_at(formula, 13, "ReduceMean", dequantized(formula, 0), formula.attributes()),
                3);
}

void where(Formula& formula) {
  set_quantized(
      formula,
      formula.apply("Where", {formula.input(0), dequantized(formula, 1), dequantized(formula, 4)}),
      7);
}

void concat(Formula& formula) {
  std::vector<ValueId> parts;
  for (size_t input = 2; formula.has_input(input); input += 3) {
    SARD_REQUIRE(formula.has_input(input + 2), "each tensor needs a scale and a zero point");
    parts.push_back(dequantized(formula, input));
  }
  set_quantized(formula, formula.apply("Concat", parts, formula.attributes()), 0);
}

template <bool kQuantizes>
void convert(Formula& formula) {
  formula.set_output(0, formula.apply(kQuantizes ? "QuantizeLinear" : "DequantizeLinear",
                                      {formula.input(0), formula.input(1), formula.input(2)},
                                      formula.attributes()));
}

template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef definition(std::string_view name, std::string_view signature,
                                 std::string_view attributes = {}, TypeSet first = kByteTypes,
                                 TypeSet second = kByteTypes) {
  return {.name = name,
          .domain = kMicrosoftDomain,
          .signature = signature,
          .types = {{{"T", kByteTypes}, {"T1", first}, {"T2", second}}},
          .attributes = attributes,
          .create = make_formula<kDefinition>};
}

constexpr std::string_view kUnary =
    "X:T, X_scale:float, X_zero_point?:T, Y_scale:float, Y_zero_point?:T -> Y:T";
constexpr std::string_view kBinary =
    "A:T, A_scale:float, A_zero_point?:T, B:T, B_scale:float, B_zero_point?:T, C_scale:float, "
    "C_zero_point?:T -> C:T";
constexpr TypeSet kCodes =
    kByteTypes | DType::kInt16 | DType::kUint16 | DType::kInt4 | DType::kUint4;
constexpr TypeSet kReals = DType::kFloat16 | DType::kFloat32;

#define SARD_QLINEAR_WINDOW "auto_pad:string, kernel_shape:ints, pads:ints, strides:ints, "

SARD_OPERATORS(
    definition<add>("QLinearAdd", kBinary), definition<mul>("QLinearMul", kBinary),
    definition<sigmoid>("QLinearSigmoid", kUnary),
    definition<leaky_relu>("QLinearLeakyRelu", kUnary, "alpha:float"),
    definition<softmax>("QLinearSoftmax", kUnary, "axis:int, opset:int"),
    definition<reduce_mean>("QLinearReduceMean", kUnary, "axes:ints, keepdims:int"),
    definition<average_pool<false>>("QLinearAveragePool", kUnary,
                                    SARD_QLINEAR_WINDOW
                                    "ceil_mode:int, channels_last:int, count_include_pad:int"),
    definition<average_pool<true>>("QLinearGlobalAveragePool", kUnary, "channels_last:int"),
    definition<max_pool>("NhwcMaxPool", "x:T -> y:T",
                         SARD_QLINEAR_WINDOW "ceil_mode:int, dilations:ints"),
    definition<conv>("QLinearConv",
                     "x:T1, x_scale:float, x_zero_point:T1, w:T2, w_scale:float, w_zero_point:T2, "
                     "y_scale:float, y_zero_point:T, B?:int32 -> y:T",
                     SARD_QLINEAR_WINDOW "channels_last:int, dilations:ints, group:int"),
    definition<where>("QLinearWhere",
                      "condition:bool, X:T, x_scale:float, x_zero_point:T, Y:T, y_scale:float, "
                      "y_zero_point:T, z_scale:float, z_zero_point:T -> Z:T"),
    definition<concat>("QLinearConcat", "Y_scale:float, Y_zero_point:T, inputs...:any -> Y:T",
                       "axis:int"),
    definition<convert<true>>("QuantizeLinear", "x:T1, y_scale:T1, y_zero_point?:T2 -> y:T2",
                              "axis:int", kReals, kCodes),
    definition<convert<false>>("DequantizeLinear", "x:T1, x_scale:T2, x_zero_point?:T1 -> y:T2",
                               "axis:int", kCodes | DType::kInt32, kReals))

}  // namespace sard::ops::qlinear_family_op

// The operators of com.microsoft that the standard has taken up since, with small changes.
#include "ops/contrib/formula.h"

namespace sard::ops::namesakes_op {

void gather_nd(Formula& formula) {
  formula.set_output(0, formula.apply("GatherND", {formula.input(0), formula.input(1)}));
}

void trilu(Formula& formula) {
  formula.set_output(
      0, formula.apply("Trilu", {formula.input(0), formula.input(1)}, formula.attributes()));
}

void grid_sample(Formula& formula) {
  // This version has the same names for the modes.
  formula.set_output(0, formula.apply({.op_type = "GridSample",
                                       .opset = 16,
                                       .attributes = formula.attributes(),
                                       .inputs = {formula.input(0), formula.input(1)}},
                                      1)[0]);
}

ValueId flattened(Formula& formula, ValueId value) {
  return formula.apply("Reshape", {value, formula.integers({-1})});
}

void pad(Formula& formula) {
  const ValueId pads = flattened(formula, formula.input(1));
  formula.set_output(
      0, formula.apply("Pad", {formula.input(0), pads, formula.input(2)}, formula.attributes()));
}

void expand_dims(Formula& formula) {
  const ValueId axis =
      formula.apply("Cast", {formula.input(1)}, {{"to", static_cast<int64_t>(DType::kInt64)}});
  formula.set_output(0, formula.apply("Unsqueeze", {formula.input(0), flattened(formula, axis)}));
}

void range(Formula& formula) {
  const ValueId delta = formula.has_input(2) ? formula.input(2) : formula.number(1);
  formula.set_output(0, formula.apply("Range", {formula.input(0), formula.input(1), delta}));
}

void unique(Formula& formula) {
  const std::vector<ValueId> results = formula.apply({.op_type = "Unique",
                                                      .opset = Formula::kOpset,
                                                      .attributes = {{"sorted", int64_t{0}}},
                                                      .inputs = {formula.input(0)}},
                                                     4);
  formula.set_output(0, results[0]);
  formula.set_output(1, results[2]);
  formula.set_output(2, results[3]);
}

// `round_activation` asks for a rounding between two nodes, which Sard leaves out everywhere.
void swi_glu(Formula& formula) {
  const Attributes& given = formula.attributes();
  const std::vector<ValueId> halves = formula.has_input(1)
                                          ? std::vector{formula.input(0), formula.input(1)}
                                          : formula.split(formula.input(0), -1, 2);
  ValueId gate = halves[0];
  ValueId up = halves[1];
  if (const float limit = given.get_float("limit", 0.0F); limit > 0) {
    gate = formula.apply("Clip", {gate, kAbsent, formula.number(limit)});
    up = formula.apply("Clip", {up, formula.number(-limit), formula.number(limit)});
  }
  if (const float beta = given.get_float("activation_beta", 0.0F); beta != 0)
    up = formula.plus(up, formula.number(beta));
  gate = formula.apply("Swish", {gate}, {{"alpha", given.get_float("activation_alpha", 1.0F)}});
  formula.set_output(0, formula.apply("Mul", {gate, up}));
}

// Between [batch, length, channels...] and the standard's [batch, channels, length].
class ChannelsLast {
 public:
  ChannelsLast(Formula& formula, ValueId input, ValueId weights)
      : formula_(formula),
        channel_axes_(formula.apply("Shape", {input}, {{"start", int64_t{2}}})),
        channels_(formula.apply("Shape", {weights}, {{"end", int64_t{1}}})) {}

  ValueId enter(ValueId value) const {
    return value == kAbsent ? value : transposed(with_last_axes(value, channels_));
  }
  ValueId leave(ValueId value) const { return with_last_axes(transposed(value), channel_axes_); }

 private:
  ValueId transposed(ValueId value) const {
    return formula_.apply("Transpose", {value}, {{"perm", Ints{0, 2, 1}}});
  }

  ValueId with_last_axes(ValueId value, ValueId axes) const {
    const ValueId shape =
        formula_.apply("Concat", {formula_.integers({0, 0}), axes}, {{"axis", int64_t{0}}});
    return formula_.apply("Reshape", {value, shape});
  }

  Formula& formula_;
  ValueId channel_axes_;
  ValueId channels_;
};

void causal_conv_with_state(Formula& formula) {
  const Attributes& given = formula.attributes();
  const std::pair<std::string_view, int64_t> defaults[] = {
      {"ndim", 1},         {"input_channel_offset", 0}, {"input_channels", 0},
      {"state_length", 0}, {"state_channels_last", -1}, {"state_update_capacity", 0},
      {"state_window", 0}};
  for (const auto& [name, value] : defaults) {
    SARD_REQUIRE(given.get_int(name, value) == value, ErrorCode::kUnsupported,
                 "attribute '{}' is supported only at its default, {}", name, value);
  }
  SARD_REQUIRE(!formula.has_output(2), ErrorCode::kUnsupported,
               "the output state_update is not supported");
  ValueId x = formula.input(0);
  ValueId past = formula.input(3);
  std::optional<ChannelsLast> layout;
  if (given.get_flag("channels_last")) {
    layout.emplace(formula, x, formula.input(1));
    x = layout->enter(x);
    past = layout->enter(past);
  }
  const std::vector<ValueId> results =
      formula.apply({.op_type = "CausalConvWithState",
                     .opset = 29,
                     .attributes = formula.attributes({"activation", "dilation"}),
                     .inputs = {x, formula.input(1), formula.input(2), past}},
                    2);
  for (size_t index = 0; index < results.size(); ++index)
    formula.set_output(index, layout ? layout->leave(results[index]) : results[index]);
}

// The standard operator checks the types.
template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef of_any_type(std::string_view name, std::string_view signature,
                                  std::string_view attributes = {}) {
  return {.name = name,
          .domain = kMicrosoftDomain,
          .signature = signature,
          .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
          .attributes = attributes,
          .create = make_formula<kDefinition>};
}

SARD_OPERATORS(
    float_formula<causal_conv_with_state>(
        "CausalConvWithState",
        "input:T, weight:T, bias?:T, past_state?:T -> output:T, present_state:T, state_update?:T",
        "activation:string, channels_last:int, dilation:int, input_channel_offset:int, "
        "input_channels:int, ndim:int, state_channels_last:int, state_length:int, "
        "state_update_capacity:int, state_window:int"),
    of_any_type<expand_dims>("ExpandDims", "X:T, axis:int32 -> Y:T"),
    of_any_type<gather_nd>("GatherND", "data:T, indices:Tind -> output:T"),
    float_formula<grid_sample>("GridSample", "X:T, Grid:T -> Y:T",
                               "align_corners:int, mode:string, padding_mode:string"),
    of_any_type<pad>("Pad", "data:T, pads:int64, value?:T -> output:T", "mode:string"),
    {.name = "Range",
     .domain = kMicrosoftDomain,
     .signature = "start:T, limit:T, delta?:T -> Y:T",
     .types = {{{"T", kIndexTypes | DType::kInt16 | DType::kFloat32 | DType::kFloat64}}},
     .create = make_formula<range>},
    float_formula<swi_glu>(
        "SwiGLU", "gate:T, up?:T -> output:T",
        "activation_alpha:float, activation_beta:float, limit:float, round_activation:int"),
    of_any_type<trilu>("Trilu", "X:T, k?:int64 -> Y:T", "upper:int"),
    of_any_type<unique>("Unique", "x:T -> y:T, idx:int64, counts:int64"))

}  // namespace sard::ops::namesakes_op

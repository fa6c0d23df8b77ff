#include "passes/resolve/derivatives.h"

#include "passes/framework/patterns.h"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace sard {
namespace {

constexpr int kFirstOpsetWithSoftmaxAlongAxis = 13;

// One application of the chain rule: `g` is the gradient of output `y`, and that of input `x` is
// wanted.
class Chain {
 public:
  Chain(NodeEmitter& emitter, const Node& node, size_t input, ValueId gradient)
      : e_(emitter),
        node_(node),
        input_(input),
        x_(node.inputs[input]),
        y_(node.outputs[0]),
        g_(gradient) {}

  ValueId none() { return kAbsent; }
  ValueId reshape() { return e_.reshape_like(g_, x_); }
  ValueId cast() { return input_ == 0 ? e_.cast_like(g_, x_) : kAbsent; }
  ValueId add() { return e_.sum_like(g_, x_); }
  ValueId sub() { return input_ == 0 ? add() : op("Neg", add()); }
  ValueId mul() { return e_.sum_like(times(other()), x_); }
  ValueId div() {
    const ValueId quotient = op("Div", g_, node_.input(1));
    return e_.sum_like(input_ == 0 ? quotient : op("Neg", op("Mul", quotient, y_)), x_);
  }
  ValueId pow() {
    if (input_ == 1) {
      return e_.cast_like(e_.sum_like(times(op("Mul", y_, op("Log", other()))), x_), x_);
    }
    const ValueId exponent = e_.cast_like(other(), x_);
    const ValueId lower = op("Pow", x_, op("Sub", exponent, number(1)));
    return e_.sum_like(times(op("Mul", exponent, lower)), x_);
  }
  ValueId where() {
    const ValueId zero = number(0);
    return e_.sum_like(
        e_.apply("Where", {node_.input(0), input_ == 1 ? g_ : zero, input_ == 1 ? zero : g_}), x_);
  }

  ValueId neg() { return op("Neg", g_); }
  ValueId abs() { return times(op("Sign", x_)); }
  ValueId exp() { return times(y_); }
  ValueId log() { return op("Div", g_, x_); }
  ValueId sqrt() { return op("Div", g_, op("Add", y_, y_)); }
  ValueId reciprocal() { return op("Neg", times(square(y_))); }
  ValueId sin() { return times(op("Cos", x_)); }
  ValueId cos() { return op("Neg", times(op("Sin", x_))); }
  ValueId tanh() { return times(op("Sub", number(1), square(y_))); }
  ValueId sigmoid() { return times(op("Mul", y_, op("Sub", number(1), y_))); }
  ValueId softplus() { return times(op("Sigmoid", x_)); }
  ValueId erf() {
    return times(op("Mul", number(2 * std::numbers::inv_sqrtpi), op("Exp", op("Neg", square(x_)))));
  }
  ValueId relu() { return rectifier(number(0)); }
  ValueId leaky_relu() {
    return rectifier(times(number(node_.attributes.get_float("alpha", 0.01F))));
  }

  ValueId softmax() {
    return along_rows([&](ValueId g, ValueId y, ValueId axis) {
      return op("Mul", y, op("Sub", g, op("ReduceSum", op("Mul", g, y), axis)));
    });
  }
  ValueId log_softmax() {
    return along_rows([&](ValueId g, ValueId y, ValueId axis) {
      return op("Sub", g, op("Mul", op("Exp", y), op("ReduceSum", g, axis)));
    });
  }

  ValueId reduce_sum() {
    ValueId g = g_;
    if (!node_.attributes.get_flag("keepdims", true)) {
      Node kept = {.op_type = node_.op_type,
                   .opset = node_.opset,
                   .attributes = node_.attributes,
                   .inputs = node_.inputs};
      kept.attributes.erase("keepdims");
      g = e_.reshape_like(g, e_.apply(std::move(kept)));
    }
    return op("Expand", g, e_.shape(x_));
  }
  ValueId reduce_mean() {
    const ValueId means = op("Size", y_);
    const ValueId count = op("Div", op("Size", x_), op("Max", means, e_.number_like(1, means)));
    return op("Div", reduce_sum(), e_.cast_like(count, x_));
  }

  ValueId transpose() {
    const Ints& order = node_.attributes.get_ints("perm");
    if (order.empty()) return op("Transpose", g_);
    Ints inverse(order.size());
    for (size_t axis = 0; axis < order.size(); ++axis) {
      inverse[normalize_axis(order[axis], static_cast<int>(order.size()))] =
          static_cast<int64_t>(axis);
    }
    return e_.apply("Transpose", {g_}, {{"perm", inverse}});
  }
  ValueId concat() {
    const ValueId axis = e_.integers({node_.attributes.get_int("axis")});
    const auto length = [&](size_t index) {
      return op("Gather", e_.shape(node_.inputs[index]), axis);
    };
    ValueId first = e_.integers({0});
    for (size_t index = 0; index < input_; ++index) first = op("Add", first, length(index));
    return e_.apply("Slice", {g_, first, op("Add", first, length(input_)), axis});
  }

  ValueId matmul() {
    ValueId a = node_.input(0);
    ValueId b = node_.input(1);
    ValueId g = g_;
    if (rank_of(b) == 1) {
      b = unsqueeze(b, -1);
      g = unsqueeze(g, -1);
    }
    if (rank_of(a) == 1) {
      a = unsqueeze(a, 0);
      g = unsqueeze(g, -2);
    }
    const ValueId product =
        input_ == 0 ? op("MatMul", g, swap(b, -2)) : op("MatMul", swap(a, -2), g);
    return e_.reshape_like(e_.sum_like(product, input_ == 0 ? a : b), x_);
  }
  ValueId gemm() {
    const Attributes& given = node_.attributes;
    if (input_ == 2) return op("Mul", add(), number(given.get_float("beta", 1)));
    const auto flip = [&](ValueId id, bool wanted) { return wanted ? op("Transpose", id) : id; };
    const bool flips_x = given.get_flag(input_ == 0 ? "transA" : "transB");
    const ValueId partner = flip(other(), !given.get_flag(input_ == 0 ? "transB" : "transA"));
    const ValueId product = input_ == 0 ? op("MatMul", g_, partner) : op("MatMul", partner, g_);
    return op("Mul", flip(product, flips_x), number(given.get_float("alpha", 1)));
  }

  ValueId conv() {
    Ints spatial(std::max(rank_of(node_.input(1)) - 2, 0));
    std::iota(spatial.begin(), spatial.end(), 2);
    if (input_ == 2) {
      spatial.push_back(0);
      return e_.reshape_like(op("ReduceSum", g_, e_.integers(spatial)), x_);
    }
    SARD_REQUIRE(!node_.attributes.get_string("auto_pad", "").starts_with("SAME"),
                 ErrorCode::kUnsupported, "Conv can be differentiated only with explicit pads");
    return input_ == 0 ? conv_data(spatial) : conv_weights(spatial);
  }

 private:
  ValueId op(const char* type, ValueId first) { return e_.apply(type, {first}); }
  ValueId op(const char* type, ValueId first, ValueId second) {
    return e_.apply(type, {first, second});
  }
  ValueId other() const { return node_.input(1 - input_); }
  ValueId number(double value) { return e_.number_like(value, y_); }
  ValueId times(ValueId factor) { return op("Mul", g_, factor); }
  ValueId square(ValueId id) { return op("Mul", id, id); }
  ValueId unsqueeze(ValueId id, int64_t axis) { return op("Unsqueeze", id, e_.integers({axis})); }
  ValueId rectifier(ValueId below_zero) {
    return e_.apply("Where", {op("Greater", x_, number(0)), g_, below_zero});
  }

  int rank_of(ValueId id) const {
    SARD_REQUIRE(e_.info(id).shape, ErrorCode::kUnsupported,
                 "{} can be differentiated only if its inputs' ranks are known", node_.op_type);
    return e_.info(id).shape->rank();
  }

  // Exchanges an axis and the next.
  ValueId swap(ValueId id, int axis) {
    Ints order(rank_of(id));
    std::iota(order.begin(), order.end(), 0);
    SARD_REQUIRE(order.size() >= 2, "an input of {} has too few axes", node_.op_type);
    const int first = normalize_axis(axis, rank_of(id));
    std::swap(order[first], order[first + 1]);
    return e_.apply("Transpose", {id}, {{"perm", order}});
  }

  template <class Formula>
  ValueId along_rows(const Formula& formula) {
    if (node_.opset >= kFirstOpsetWithSoftmaxAlongAxis) {
      return formula(g_, y_, e_.integers({node_.attributes.get_int("axis", -1)}));
    }
    const Attributes flat = {{"axis", node_.attributes.get_int("axis", 1)}};
    const ValueId g = e_.apply("Flatten", {g_}, flat);
    return e_.reshape_like(formula(g, e_.apply("Flatten", {y_}, flat), e_.integers({1})), x_);
  }

  Ints window_list(std::string_view name, size_t count, int64_t fallback) const {
    Ints list = node_.attributes.get_ints(name);
    list.resize(count, fallback);
    return list;
  }

  ValueId slice_like(ValueId from, const Ints& starts, const Ints& spatial) {
    const ValueId axes = e_.integers(spatial);
    const ValueId first = e_.integers(starts);
    return e_.apply("Slice",
                    {from, first, op("Add", first, op("Gather", e_.shape(x_), axes)), axes});
  }

  ValueId conv_data(const Ints& spatial) {
    const Ints strides = window_list("strides", spatial.size(), 1);
    const ValueId padded = e_.apply("ConvTranspose", {g_, other()},
                                    {{"strides", strides},
                                     {"dilations", window_list("dilations", spatial.size(), 1)},
                                     {"group", node_.attributes.get_int("group", 1)}});
    // Less than a stride at the end lies beyond the last window, and has no gradient.
    Ints margins(spatial.size() + 4);
    margins.insert(margins.end(), strides.begin(), strides.end());
    return slice_like(op("Pad", padded, e_.integers(margins)),
                      window_list("pads", spatial.size(), 0), spatial);
  }

  // The batch takes the place of the channels, and the output's gradient that of the weights.
  ValueId conv_weights(const Ints& spatial) {
    SARD_REQUIRE(node_.attributes.get_int("group", 1) == 1, ErrorCode::kUnsupported,
                 "the weights of a Conv with groups cannot be differentiated");
    const ValueId sums = e_.apply("Conv", {swap(other(), 0), swap(g_, 0)},
                                  {{"strides", window_list("dilations", spatial.size(), 1)},
                                   {"dilations", window_list("strides", spatial.size(), 1)},
                                   {"pads", window_list("pads", 2 * spatial.size(), 0)}});
    return slice_like(swap(sums, 0), Ints(spatial.size()), spatial);
  }

  NodeEmitter& e_;
  const Node& node_;
  size_t input_;
  ValueId x_;
  ValueId y_;
  ValueId g_;
};

struct Rule {
  std::string_view op_type;
  ValueId (Chain::*apply)();
};

constexpr Rule kRules[] = {
    {"Abs", &Chain::abs},
    {"Add", &Chain::add},
    {"Cast", &Chain::cast},
    {"CastLike", &Chain::cast},
    {"Ceil", &Chain::none},
    {"Concat", &Chain::concat},
    {"Conv", &Chain::conv},
    {"Cos", &Chain::cos},
    {"Div", &Chain::div},
    {"Erf", &Chain::erf},
    {"Exp", &Chain::exp},
    {"Expand", &Chain::add},
    {"Flatten", &Chain::reshape},
    {"Floor", &Chain::none},
    {"Gemm", &Chain::gemm},
    {"GlobalAveragePool", &Chain::reduce_mean},
    {"Identity", &Chain::reshape},
    {"LeakyRelu", &Chain::leaky_relu},
    {"Log", &Chain::log},
    {"LogSoftmax", &Chain::log_softmax},
    {"MatMul", &Chain::matmul},
    {"Mul", &Chain::mul},
    {"Neg", &Chain::neg},
    {"Pow", &Chain::pow},
    {"Reciprocal", &Chain::reciprocal},
    {"ReduceMean", &Chain::reduce_mean},
    {"ReduceSum", &Chain::reduce_sum},
    {"Relu", &Chain::relu},
    {"Reshape", &Chain::reshape},
    {"Round", &Chain::none},
    {"Sigmoid", &Chain::sigmoid},
    {"Sign", &Chain::none},
    {"Sin", &Chain::sin},
    {"Softmax", &Chain::softmax},
    {"Softplus", &Chain::softplus},
    {"Sqrt", &Chain::sqrt},
    {"Squeeze", &Chain::reshape},
    {"Sub", &Chain::sub},
    {"Sum", &Chain::add},
    {"Tanh", &Chain::tanh},
    {"Transpose", &Chain::transpose},
    {"Unsqueeze", &Chain::reshape},
    {"Where", &Chain::where},
};

}  // namespace

ValueId derivative(NodeEmitter& emitter, const Node& node, size_t input, size_t output,
                   ValueId gradient) {
  const Rule* rule = std::ranges::find(kRules, node.op_type, &Rule::op_type);
  if (rule == std::end(kRules) || !node.domain.empty() || output != 0) {
    std::string known;
    for (const Rule& entry : kRules) known += fmt::format(" {}", entry.op_type);
    fail(ErrorCode::kUnsupported, "Sard cannot differentiate {}; it can differentiate:{}",
         node.op_type, known);
  }
  SARD_REQUIRE(node.opset >= kFirstOpsetWithNumpyBroadcast, ErrorCode::kUnsupported,
               "Sard cannot differentiate {} of opset {}; convert the model to opset {} or later",
               node.op_type, node.opset, kFirstOpsetWithNumpyBroadcast);
  return (Chain(emitter, node, input, gradient).*rule->apply)();
}

}  // namespace sard

// MoE and QMoE: each token goes through a few of many feed-forward networks. All the tokens of an
// expert go through it together.
#include <bit>
#include <numeric>

#include "kernels/elementwise/elementwise.h"
#include "ops/experts/expert_weights.h"
#include "ops/experts/routing.h"
#include "registry/operator.h"

namespace sard::ops::mixture_of_experts_op {

using kernels::Activation;
using Experts = std::vector<kernels::PackedMatrix>;

constexpr size_t kX = 0;
constexpr size_t kScores = 1;
constexpr size_t kNone = SIZE_MAX;

// A third layer's results multiply the activated ones of the first.
enum Layer : uint8_t { kUp, kDown, kFactor };
enum class Function : uint8_t { kRelu, kGelu, kSilu, kIdentity, kRelu2, kSwiglu, kGeglu };

struct LayerInputs {
  size_t weights;
  size_t bias;
  size_t scales = kNone;
  size_t zero_points = kNone;
};

class MixtureOfExperts final : public Operator {
 public:
  explicit MixtureOfExperts(const NodeInfo& node)
      : router_(node.attributes),
        function_(node.attributes.get_choice<Function>(
            "activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"})),
        alpha_(node.attributes.get_float("activation_alpha", 1.0F)),
        beta_(node.attributes.get_float("activation_beta", 0.0F)),
        limit_(node.attributes.get_float("swiglu_limit", INFINITY)),
        limits_late_(node.attributes.get_flag("swiglu_limit_after_activation")),
        interleaves_(node.attributes.get_int("swiglu_fusion", 0) != 2) {
    if (node.definition.name == "QMoE") read_quantization(node);
    layers_ = node.has_input(inputs_[kFactor].weights) ? 3 : 2;
    for (size_t layer = 0; layer < layers_; ++layer)
      has_zero_points_[layer] = node.has_input(inputs_[layer].zero_points);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX);
    SARD_REQUIRE(x.rank() == 2 || x.rank() == 3, "input must have rank 2 or 3");
    context.set_shape(0, x);
    const Dims down = context.shape(inputs_[kDown].weights, 3, "fc2_experts_weights");
    const Dims routed = {product(x.slice(0, x.rank() - 1)), down[0]};
    for (const size_t input : {kScores, router_weights_}) {
      SARD_REQUIRE(!context.has_input(input) || may_be_equal(context.shape(input), routed),
                   "the router's inputs must have shape {}", routed);
    }
    SARD_REQUIRE(router_.choices() <= down[0].value(), "k is {}, but there are {} experts",
                 router_.choices(), down[0]);
    if (x.back().value() == 0) return;
    for (size_t index = 0; index < layers_; ++index) {
      const ExpertLayer layer = describe(index, to_shape(down), x.back().value());
      SARD_REQUIRE(layer.depth > 0 && layer.columns > 0, "the experts have no weights");
      const Dims bias = {layer.experts, layer.columns};
      SARD_REQUIRE(!context.has_input(inputs_[index].bias) ||
                       may_be_equal(context.shape(inputs_[index].bias), bias),
                   "fc{}_experts_bias must have shape {}", index + 1, bias);
    }
  }

  void pack(PackContext& context) override {
    const std::optional<Dims> x = context.shape(kX);
    const Tensor* down = context.constant(inputs_[kDown].weights);
    if (down == nullptr || down->rank() != 3 || down->size() == 0) return;
    const int64_t hidden = x && !x->empty() && x->back().known() ? x->back().value() : down->dim(1);
    for (size_t index = 0; index < layers_ && hidden > 0; ++index) {
      const LayerInputs& at = inputs_[index];
      const ExpertLayer layer = describe(index, down->shape(), hidden);
      const Tensor* zero_points = context.constant(at.zero_points);
      if (context.constant(at.weights) == nullptr || layer.depth == 0 || layer.columns == 0 ||
          (layer.bits > 0 && context.constant(at.scales) == nullptr) ||
          (has_zero_points_[index] && zero_points == nullptr)) {
        continue;
      }
      const Precision precision = layer.bits > 0 ? low_bit_precision_ : context.precision();
      const std::string layout =
          fmt::format("experts of {} by {}, {} bits in blocks of {}, precision {}", layer.depth,
                      layer.columns, layer.bits, layer.block_size, static_cast<int>(precision));
      packed_[index] = context.prepack({at.weights, at.scales, at.zero_points}, layout, [&] {
        return pack_experts(layer, *context.constant(at.weights), context.constant(at.scales),
                            zero_points, precision);
      });
    }
    hidden_ = hidden;
  }

  void run(RunContext& context) const override {
    const Tensor& scores = context.input(kScores);
    const int64_t hidden = context.input(kX).shape().back();
    const int64_t choices = router_.choices();
    SARD_REQUIRE(hidden_ == 0 || hidden == hidden_, "input has {} columns, but the experts take {}",
                 hidden, hidden_);
    const Array<Route> routes(checked_mul(scores.dim(0), choices));
    const Tensor* weights = context.optional_input(router_weights_);
    for (int64_t token = 0; token < scores.dim(0); ++token) {
      const int64_t first = token * scores.dim(1);
      router_.route(scores.elements<float>().subspan(first, scores.dim(1)),
                    weights != nullptr ? weights->data<float>() + first : nullptr,
                    &routes[token * choices]);
    }
    const Array<int64_t> order(routes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t at) { return std::pair(routes[at].expert, at); });
    std::array<Experts, 3> fresh;
    std::array<const Experts*, 3> layers = {};
    for (size_t index = 0; index < layers_; ++index)
      layers[index] =
          !packed_[index].empty() ? &packed_[index] : &(fresh[index] = pack_now(context, index));
    std::ranges::fill(context.output(0).elements<float>(), 0.0F);
    for (const int64_t* first = order.begin(); first != order.end();) {
      const int64_t* last = first;
      while (last != order.end() && routes[*last].expert == routes[*first].expert) ++last;
      consult(context, layers, routes.data(), {first, last});
      first = last;
    }
  }

 private:
  void read_quantization(const NodeInfo& node) {
    const Attributes& given = node.attributes;
    inputs_ = {{{2, 4, 3, 11}, {5, 7, 6, 12}, {8, 10, 9, 13}}};
    router_weights_ = 14;
    bool has_float_scales = false;  // of the formats fp4 and fp8
    for (size_t input = 15; input <= 20; ++input) has_float_scales |= node.has_input(input);
    SARD_REQUIRE(given.get_string("quant_type", "int") == "int" && !has_float_scales &&
                     given.get_int("weights_prepacked", -1) != 1,
                 ErrorCode::kUnsupported,
                 "the experts are quantized for a GPU; export them for the CPU");
    for (size_t layer = 0; layer < bits_.size(); ++layer) {
      const int64_t bits = bits_[layer] =
          given.get_int(fmt::format("fc{}_expert_weight_bits", layer + 1),
                        given.get_int("expert_weight_bits", 4));
      SARD_REQUIRE((bits >= 2 && bits <= 4) || bits == 8,
                   "the weights must have 2, 3, 4 or 8 bits, but have {}", bits);
    }
    block_size_ = given.get_int("block_size", 0);
    SARD_REQUIRE(block_size_ == 0 ||
                     (block_size_ >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size_))),
                 "block_size must be a power of two from 16, but is {}", block_size_);
    if (given.get_int("accuracy_level", 0) == 4) low_bit_precision_ = Precision::kInt8;
  }

  // Whether the first layer gives the factors too.
  bool is_fused() const { return function_ >= Function::kSwiglu && layers_ == 2; }

  // By sizes alone, since older files name the weights' last two axes the other way round.
  ExpertLayer describe(size_t layer, const Shape& down, int64_t hidden) const {
    const int64_t stored = checked_mul(down[1], down[2]) / hidden;
    const int64_t inner = bits_[kDown] > 0 ? checked_mul(stored, 8) / bits_[kDown] : stored;
    if (layer == kDown) return {down[0], inner, hidden, bits_[layer], block_size_};
    return {down[0], hidden, checked_mul(inner, is_fused() ? 2 : 1), bits_[layer], block_size_};
  }

  Experts pack_now(const RunContext& context, size_t layer) const {
    const LayerInputs& at = inputs_[layer];
    return pack_experts(describe(layer, context.input(inputs_[kDown].weights).shape(),
                                 context.input(kX).shape().back()),
                        context.input(at.weights), context.optional_input(at.scales),
                        context.optional_input(at.zero_points), low_bit_precision_);
  }

  // Adds one expert's part to the output. `selected` are positions among the routes.
  void consult(RunContext& context, const std::array<const Experts*, 3>& layers,
               const Route* routes, std::span<const int64_t> selected) const {
    const int64_t expert = routes[selected[0]].expert;
    const int64_t rows = std::ssize(selected);
    const int64_t hidden = context.input(kX).shape().back();
    const auto multiply = [&](Layer layer, const Array<float>& x) {
      const kernels::PackedMatrix& weights = (*layers[layer])[expert];
      const Tensor* bias = context.optional_input(inputs_[layer].bias);
      const Array<float> y(checked_mul(rows, weights.columns));
      gemm(x.data(), weights.depth, rows, weights, y.data(), weights.columns,
           {.bias = bias != nullptr ? bias->data<float>() + expert * weights.columns : nullptr},
           context.threads());
      return y;
    };
    const Array<float> x(rows * hidden);
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(context.input(kX).data<float>() + selected[row] / router_.choices() * hidden,
                  hidden, &x[row * hidden]);
    Array<float> inner = multiply(kUp, x);
    Array<float> factors = layers_ == 3 ? multiply(kFactor, x) : Array<float>();
    if (is_fused()) std::tie(inner, factors) = separate(inner, rows);
    activate(inner, factors);
    const Array<float> y = multiply(kDown, inner);
    for (int64_t row = 0; row < rows; ++row) {
      float* sums = context.output(0).data<float>() + selected[row] / router_.choices() * hidden;
      const float weight = routes[selected[row]].weight;
      for (int64_t at = 0; at < hidden; ++at) sums[at] += weight * y[row * hidden + at];
    }
  }

  std::pair<Array<float>, Array<float>> separate(const Array<float>& both, int64_t rows) const {
    const Array<float> gates(both.size() / 2);
    const Array<float> factors(gates.size());
    if (interleaves_) {
      for (int64_t at = 0; at < gates.size(); ++at) {
        gates[at] = both[2 * at];
        factors[at] = both[2 * at + 1];
      }
    }
    for (int64_t at = 0, width = gates.size() / rows; !interleaves_ && at < gates.size();
         at += width) {
      std::copy_n(&both[2 * at], width, &gates[at]);
      std::copy_n(&both[2 * at + width], width, &factors[at]);
    }
    return {gates, factors};
  }

  void activate(const Array<float>& x, const Array<float>& factors) const {
    using enum Activation::Kind;
    const auto apply = [](const Activation& activation, const Array<float>& values) {
      kernels::activate(activation, values.data(), values.data(), values.size());
    };
    const auto multiply = [&](const Array<float>& by) {
      kernels::apply_binary(kernels::Binary::kMultiply, x.data(), by.data(), x.data(), by.size());
    };
    if (function_ == Function::kRelu || function_ == Function::kRelu2)
      apply({kClamp, 0, INFINITY}, x);
    if (function_ == Function::kRelu2) multiply(x);
    if (function_ == Function::kGelu || function_ == Function::kGeglu) apply({kGeluTanh}, x);
    if (function_ == Function::kSilu) apply({kSwish, 1}, x);
    if (function_ == Function::kSwiglu) {
      if (!limits_late_) apply({kClamp, -INFINITY, limit_}, x);
      apply({kSwish, alpha_}, x);
      if (limits_late_) apply({kClamp, -INFINITY, limit_}, x);
      apply({kClamp, -limit_, limit_}, factors);
      for (float& factor : factors) factor += beta_;
    }
    multiply(factors);
  }

  Router router_;
  Function function_;
  float alpha_;
  float beta_;
  float limit_;
  bool limits_late_;
  bool interleaves_;
  size_t layers_;
  std::array<LayerInputs, 3> inputs_ = {{{2, 3}, {4, 5}, {6, 7}}};
  size_t router_weights_ = kNone;
  std::array<int64_t, 3> bits_ = {};
  std::array<bool, 3> has_zero_points_ = {};
  int64_t block_size_ = 0;
  Precision low_bit_precision_ = Precision::kFloat;
  int64_t hidden_ = 0;  // that the weights were packed for
  std::array<Experts, 3> packed_;
};

SARD_OPERATORS(
    {.name = "MoE",
     .domain = kMicrosoftDomain,
     .signature = "input:T, router_probs:T, fc1_experts_weights:T, fc1_experts_bias?:T, "
                  "fc2_experts_weights:T, fc2_experts_bias?:T, fc3_experts_weights?:T, "
                  "fc3_experts_bias?:T -> output:T",
     .types = {{{"T", kHalfTypes | DType::kFloat32}}},
     .attributes = "activation_alpha:float, activation_beta:float, activation_type:string, k:int, "
                   "normalize_routing_weights:int, swiglu_fusion:int, swiglu_limit:float, "
                   "swiglu_limit_after_activation:int, use_sparse_mixer:int",
     .traits = kWidensHalves,
     .create = make<MixtureOfExperts>},
    {.name = "QMoE",
     .domain = kMicrosoftDomain,
     .signature = "input:T, router_probs:T, fc1_experts_weights:uint8, fc1_scales?:S, "
                  "fc1_experts_bias?:T, fc2_experts_weights:uint8, fc2_scales?:S, "
                  "fc2_experts_bias?:T, fc3_experts_weights?:uint8, fc3_scales?:S, "
                  "fc3_experts_bias?:T, fc1_zero_points?:uint8, fc2_zero_points?:uint8, "
                  "fc3_zero_points?:uint8, router_weights?:T, fc1_global_scale?:float, "
                  "fc2_global_scale?:float, fc1_act_scale?:float, fc2_act_scale?:float, "
                  "fc1_act_block_scale?:S, fc2_act_block_scale?:S -> output:T",
     .types = {{{"T", kHalfTypes | DType::kFloat32}, {"S", kHalfTypes | DType::kFloat32}}},
     .attributes = "accuracy_level:int, activation_alpha:float, activation_beta:float, "
                   "activation_type:string, block_size:int, expert_weight_bits:int, "
                   "fc1_expert_weight_bits:int, fc2_expert_weight_bits:int, "
                   "fc3_expert_weight_bits:int, k:int, normalize_routing_weights:int, "
                   "quant_type:string, swiglu_fusion:int, swiglu_limit:float, "
                   "swiglu_limit_after_activation:int, use_sparse_mixer:int, weights_prepacked:int",
     .traits = kWidensHalves,
     .create = make<MixtureOfExperts>})

}  // namespace sard::ops::mixture_of_experts_op

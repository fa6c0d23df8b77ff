// MatMulNBits of com.microsoft, and the fused operator LowBitLinear, which adds an epilogue to it.
#include <algorithm>
#include <bit>

#include "ops/fused/fused_epilogue.h"
#include "ops/low_bit/low_bit_weights.h"
#include "ops/low_bit/packed_levels.h"

namespace sard::ops::matmul_n_bits_op {

constexpr int64_t kRoundingAccuracy = 4;

class LowBitProduct final : public Operator {
 public:
  explicit LowBitProduct(const NodeInfo& node)
      : is_fused_(node.definition.domain == kFusedDomain),
        inputs_(is_fused_ ? WeightParts<size_t>{1, 4, 5, 6} : WeightParts<size_t>{1, 2, 3, 4}),
        bias_(is_fused_ ? kBiasInput : 5),
        packs_zero_points_(node.input_type(inputs_.zero_points) == DType::kUint8),
        precision_(node.attributes.get_int("accuracy_level", 0) == kRoundingAccuracy
                       ? Precision::kInt8
                       : Precision::kFloat),
        shape_{node.attributes.get_int("K"), node.attributes.get_int("N"),
               node.attributes.get_int("block_size")},
        epilogue_(node.attributes) {
    for (size_t index = 0; index < is_given_.size(); ++index)
      is_given_[index] = node.has_input(index);
    const int64_t bits = node.attributes.get_int("bits", 4);
    SARD_REQUIRE(is_level_width(bits), ErrorCode::kUnsupported, "bits must be 2, 4 or 8, but is {}",
                 bits);
    shape_.bits = static_cast<int>(bits);
    SARD_REQUIRE(shape_.depth >= 0 && shape_.columns >= 0,
                 "K and N must not be negative, but are {} and {}", shape_.depth, shape_.columns);
    SARD_REQUIRE(
        shape_.block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(shape_.block_size)),
        "block_size must be a power of two from 16, but is {}", shape_.block_size);
    SARD_REQUIRE(!node.attributes.get_flag("weight_prepacked"), ErrorCode::kUnsupported,
                 "the weights are packed for a CUDA kernel; quantize without weight_prepacked");
  }

  void infer(ShapeContext& context) const override {
    Dims product = context.shape(0);
    SARD_REQUIRE(!product.empty() && product.back().may_be(shape_.depth),
                 "A's last dimension must be K, which is {}", shape_.depth);
    product.back() = shape_.columns;
    if (is_fused_) {
      FusedEpilogue::infer(context, product);
    } else {
      context.set_shape(0, product);
    }
    if (context.has_input(bias_)) {
      unify(sard::product(context.shape(bias_)), shape_.columns, "the size of bias and N");
    }
    if (sard::product(context.shape(inputs_.levels)).value() == 0) return;
    require_weight_shapes(shape_, each_part([&](size_t index) {
                            return context.has_input(index) ? std::optional(context.shape(index))
                                                            : std::nullopt;
                          }),
                          packs_zero_points_);
  }

  void pack(PackContext& context) override {
    const auto parts = each_part([&](size_t index) { return context.constant(index); });
    const auto indices = {inputs_.levels, inputs_.scales, inputs_.zero_points, inputs_.groups};
    const auto is_missing = [&](size_t index) {
      return is_given_[index] && context.constant(index) == nullptr;
    };
    if (std::ranges::any_of(indices, is_missing) || parts.levels->size() == 0) return;
    try {
      require_weight_shapes(shape_, parts);
      const std::string layout =
          fmt::format("{} by {} in blocks of {}, {} bits, precision {}", shape_.depth,
                      shape_.columns, shape_.block_size, shape_.bits, static_cast<int>(precision_));
      packed_ = context.prepack(indices, layout,
                                [&] { return LowBitWeights(shape_, parts, precision_); });
    } catch (const Error& error) {
      // The node may never run; if it does, it reports this.
      if (error.code() != ErrorCode::kFailed) throw;
    }
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    Shape product = context.input(0).shape();
    product.back() = shape_.columns;
    plan.rows = sard::product(product, 0, product.rank() - 1);
    if (is_fused_) FusedEpilogue::prepare(context, product, plan.epilogue);
    if (packed_)
      plan.scratch = context.reserve<std::byte>(
          gemm_scratch_size(plan.rows, packed_->matrix(), context.threads()));
  }

  void run(RunContext& context) const override {
    const auto compute = [&](float* product, const kernels::Epilogue& epilogue) {
      multiply(context, product, epilogue);
    };
    if (is_fused_) return epilogue_.run(context, context.state<Plan>().epilogue, compute);
    const Tensor* bias = context.optional_input(bias_);
    compute(context.output(0).data<float>(),
            {.bias = bias != nullptr ? bias->data<float>() : nullptr});
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) * static_cast<double>(shape_.depth);
  }

 private:
  struct Plan {
    int64_t rows = 0;
    FusedEpilogue::Plan epilogue;
    Scratch<std::byte> scratch;
  };

  template <class Read>
  auto each_part(const Read& read) const -> WeightParts<decltype(read(size_t()))> {
    return {read(inputs_.levels), read(inputs_.scales), read(inputs_.zero_points),
            read(inputs_.groups)};
  }

  void multiply(RunContext& context, float* product, const kernels::Epilogue& epilogue) const {
    const Plan& plan = context.state<Plan>();
    const auto* a = context.input(0).data<float>();
    if (context.input(inputs_.levels).size() == 0) {
      // Empty weights stand for a projection that is left out.
      return gemm(a, 0, plan.rows, kernels::view_float_panels(nullptr, 0, shape_.columns), product,
                  shape_.columns, epilogue);
    }
    if (packed_)
      return packed_->multiply(a, plan.rows, product, epilogue, context.threads(),
                               context.scratch(plan.scratch));
    LowBitWeights(shape_, each_part([&](size_t index) { return context.optional_input(index); }),
                  precision_)
        .multiply(a, plan.rows, product, epilogue, context.threads(), nullptr);
  }

  bool is_fused_;
  WeightParts<size_t> inputs_;
  size_t bias_;
  bool packs_zero_points_;
  Precision precision_;
  kernels::LowBitShape shape_;
  FusedEpilogue epilogue_;
  std::array<bool, 7> is_given_ = {};
  std::optional<LowBitWeights> packed_;
};

SARD_OPERATORS(
    {.name = "MatMulNBits",
     .domain = kMicrosoftDomain,
     .signature = "A:T1, B:uint8, scales:T1, zero_points?:T3, g_idx?:int32, bias?:T1 -> Y:T1",
     .types = {{{"T1", kHalfTypes | DType::kFloat32},
                {"T3", kHalfTypes | DType::kFloat32 | DType::kUint8}}},
     .attributes =
         "K:int, N:int, accuracy_level:int, bits:int, block_size:int, weight_prepacked:int",
     .traits = kWidensHalves,
     .create = make<LowBitProduct>})

}  // namespace sard::ops::matmul_n_bits_op

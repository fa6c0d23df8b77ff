// MatMulBnb4 of com.microsoft: a product with the 4-bit floats of bitsandbytes.
#include <array>
#include <bit>

#include "ops/common/matrix_product.h"
#include "ops/common/strided_copy.h"
#include "registry/operator.h"

namespace sard::ops::matmul_bnb4_op {

using Codebook = std::array<float, 16>;

// A sign, two bits of exponent and one of mantissa, scaled so that the largest is 1.
constexpr Codebook kFp4 = {0.0F,      1.0F / 192, 2.0F / 3,  1.0F,        1.0F / 3,  0.5F,
                           1.0F / 6,  0.25F,      -0.0F,     -1.0F / 192, -2.0F / 3, -1.0F,
                           -1.0F / 3, -0.5F,      -1.0F / 6, -0.25F};

// NormalFloat: quantiles of the normal distribution, from the QLoRA paper.
constexpr Codebook kNf4 = {-1.0F,        -0.6961928F,  -0.52507305F,  -0.3949175F,
                           -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
                           0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
                           0.44070983F,  0.562617F,    0.72295684F,   1.0F};

// The weights stay packed. A task decodes those of this many output columns.
constexpr int64_t kBandColumns = 64;

enum Input : uint8_t { kA, kCodes, kScales };

class MatMulBnb4 final : public Operator {
 public:
  explicit MatMulBnb4(const NodeInfo& node)
      : depth_(node.attributes.get_int("K")),
        columns_(node.attributes.get_int("N")),
        column_stride_(depth_) {
    SARD_REQUIRE(depth_ >= 0 && columns_ >= 0, "K and N must not be negative, but are {} and {}",
                 depth_, columns_);
    const int64_t block_size = node.attributes.get_int("block_size");
    SARD_REQUIRE(block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size)),
                 "block_size must be a power of two from 16, but is {}", block_size);
    block_shift_ = std::countr_zero(static_cast<uint64_t>(block_size));
    const int64_t type = node.attributes.get_int("quant_type");
    SARD_REQUIRE(type == 0 || type == 1, "quant_type must be 0 (FP4) or 1 (NF4), but is {}", type);
    codebook_ = type == 0 ? kFp4 : kNf4;
    if (!node.attributes.get_flag("transB", true)) {
      std::swap(depth_, columns_);
      std::swap(depth_stride_, column_stride_);
    }
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(kA);
    SARD_REQUIRE(!shape.empty() && shape.back().may_be(depth_), "A's last dimension must be {}",
                 depth_);
    shape.back() = columns_;
    context.set_shape(0, shape);
    const int64_t weights = checked_mul(depth_, columns_);
    unify(product(context.shape(kCodes)), ceil_div(weights, 2), "the size of B and half of K * N");
    unify(product(context.shape(kScales)), ceil_div(weights, int64_t{1} << block_shift_),
          "the size of absmax and the number of blocks");
  }

  void run(RunContext& context) const override {
    Tensor& y = context.output(0);
    const int64_t rows = y.size() / columns_;
    context.threads().for_each(ceil_div(columns_, kBandColumns), [&](int64_t band, int) {
      const int64_t first = band * kBandColumns;
      const int64_t count = std::min(kBandColumns, columns_ - first);
      const Array<float> weights = decode(context, first, count);
      const Array<float> sums(rows * count);
      multiply<float>({context.input(kA).data<float>(), depth_}, {weights.data(), 1, depth_},
                      sums.data(), rows, depth_, count);
      copy_rows(y.type(), sums.data(), count, y.data<float>() + first, columns_, rows, count);
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) * static_cast<double>(depth_);
  }

 private:
  // One column after another. Blocks run through the stored matrix without regard to its rows.
  Array<float> decode(const RunContext& context, int64_t first_column, int64_t count) const {
    const auto* codes = context.input(kCodes).data<uint8_t>();
    const auto* scales = context.input(kScales).data<float>();
    Array<float> weights(count * depth_);
    float* weight = weights.data();
    for (int64_t column = first_column; column < first_column + count; ++column) {
      for (int64_t row = 0, at = column * column_stride_; row < depth_;
           ++row, at += depth_stride_) {
        const int code = (at & 1) == 0 ? codes[at >> 1] >> 4 : codes[at >> 1] & 15;
        *weight++ = codebook_[code] * scales[at >> block_shift_];
      }
    }
    return weights;
  }

  int64_t depth_;
  int64_t columns_;
  int64_t column_stride_;  // in the stored matrix, which is N by K
  int64_t depth_stride_ = 1;
  int block_shift_;
  Codebook codebook_;
};

SARD_OPERATORS(
    {.name = "MatMulBnb4",
     .domain = kMicrosoftDomain,
     .signature = "A:T1, B:uint8, absmax:T1 -> Y:T1",
     .types = {{{"T1", kHalfTypes | DType::kFloat32}}},
     .attributes = "K:int, N:int, block_size:int, quant_type:int, training_mode:int, transB:int",
     .traits = kWidensHalves,
     .create = make<MatMulBnb4>})

}  // namespace sard::ops::matmul_bnb4_op

// GatherBlockQuantized of com.microsoft, and the fused operator LowBitGather, which stands for a
// DequantizeLinear and a Gather. That one takes bytes as they are, and refuses a wrong index.
#include <algorithm>
#include <numeric>

#include "ops/indexing/indices.h"
#include "ops/low_bit/packed_levels.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::gather_block_quantized_op {

enum Input : uint8_t { kData, kIndices, kScales, kZeroPoints };

constexpr int64_t kTile = 256;

class QuantizedGather final : public Operator {
 public:
  explicit QuantizedGather(const NodeInfo& node)
      : is_fused_(node.definition.domain == kFusedDomain),
        gather_axis_(node.attributes.get_int("gather_axis", 0)),
        quantize_axis_(node.attributes.get_int("quantize_axis", 1)),
        block_size_(node.attributes.get_int("block_size", 128)) {
    SARD_REQUIRE(block_size_ >= 0, "block_size must not be negative, but is {}", block_size_);
    const DType type = node.input_type(kData);
    std::array<uint8_t, 256> codes = {};
    std::iota(codes.begin(), codes.end(), 0);
    convert_elements(type, codes.data(), DType::kFloat32, numbers_.data(), std::ssize(codes));
    if (type != DType::kUint8 || is_fused_) return;
    const int64_t bits = node.attributes.get_int("bits", 4);
    SARD_REQUIRE(is_level_width(bits), "bits must be 2, 4 or 8, but is {}", bits);
    given_bits_ = static_cast<int>(bits);
    default_zero_ = static_cast<float>(1 << (bits - 1));
  }

  void infer(ShapeContext& context) const override {
    const Dims data = unpacked(context.shape(kData));
    const int axis = normalize_axis(gather_axis_, data.rank());
    Dims output = data.slice(0, axis);
    output.append(context.shape(kIndices));
    output.append(data.from(axis + 1));
    context.set_shape(0, output);
    Dims blocks = data;
    const int quantized = normalize_axis(quantize_axis_, data.rank());
    blocks[quantized] = block_size_ > 0 ? ceil_div(data[quantized].value(), block_size_) : 1;
    Dims scales = context.shape(kScales, data.rank(), "scales");
    require_broadcastable(scales, blocks, "scales");
    unify(scales[quantized], blocks[quantized], "the numbers of scales and of blocks");
    if (!context.has_input(kZeroPoints)) return;
    scales.back() = ceil_div(scales.back().value(), 8 / given_bits_);
    SARD_REQUIRE(may_be_equal(context.shape(kZeroPoints), scales), "zero_points must have shape {}",
                 scales);
  }

  // In a tensor, a narrow element takes a whole byte.
  void pack(PackContext& context) override {
    const Tensor* data = context.constant(kData);
    if (data == nullptr || data->size() == 0 || element_bits(data->type()) == 8) return;
    packed_bits_ = element_bits(data->type());
    packed_ = context.prepack({kData}, "packed levels", [&] {
      const Array<uint8_t> levels(ceil_div(data->size(), 8 / packed_bits_), 0);
      for (int64_t at = 0; at < data->size(); ++at)
        write_level(levels.data(), at, packed_bits_, data->data<uint8_t>()[at]);
      return levels;
    });
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    plan.data = to_shape(unpacked(to_dims(context.input(kData).shape())));
    const int axis = normalize_axis(gather_axis_, plan.data.rank());
    plan.split = Lines::along(plan.data, axis);
    plan.run_length = axis == plan.data.rank() - 1 ? 1 : plan.data.back();
    // Along each axis, so many elements share a scale.
    const Shape& scales = context.input(kScales).shape();
    plan.sharing = plan.data;
    for (int at = 0; at < scales.rank(); ++at) {
      if (scales[at] > 1)
        plan.sharing[at] = at == normalize_axis(quantize_axis_, scales.rank()) ? block_size_ : 1;
    }
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Lines& split = plan.split;
    const Tensor& indices = context.input(kIndices);
    Tensor& output = context.output(0);
    const int64_t size = element_size(output.type());
    const auto gather_run = [&](int64_t first) {
      const int64_t slice = first / split.inner;
      const int64_t index = indices.type() == DType::kInt32
                                ? indices.data<int32_t>()[slice % indices.size()]
                                : indices.data<int64_t>()[slice % indices.size()];
      std::byte* to = output.bytes() + first * size;
      if (!is_fused_ && (index < -split.length || index >= split.length)) {
        std::fill_n(to, plan.run_length * size, std::byte{0});
        return;
      }
      const int64_t row =
          slice / indices.size() * split.length + checked_index(index, split.length);
      dequantize_run(context, row * split.inner + first % split.inner, to);
    };
    context.threads().for_range(output.size() / plan.run_length, rows_per_task(4 * plan.run_length),
                                [&](int64_t run, int64_t end) {
                                  for (; run < end; ++run) gather_run(run * plan.run_length);
                                });
  }

 private:
  struct Plan {
    Shape data;  // in levels
    Shape sharing;
    Lines split;
    int64_t run_length = 0;  // neighbours in both the data and the output, along the last axis
  };

  Dims unpacked(Dims data) const {
    SARD_REQUIRE(!data.empty(), "data must not be a scalar");
    data.back() = data.back() * (8 / given_bits_);
    return data;
  }

  // The row of the scales that serves a row of the data.
  static int64_t scale_row(const Plan& plan, const Shape& scales, int64_t data_row) {
    int64_t row = 0;
    int64_t step = 1;
    for (int axis = scales.rank() - 2; axis >= 0; --axis) {
      row += data_row % plan.data[axis] / plan.sharing[axis] * step;
      data_row /= plan.data[axis];
      step *= scales[axis];
    }
    return row;
  }

  void dequantize_run(const RunContext& context, int64_t first, std::byte* to) const {
    const Plan& plan = context.state<Plan>();
    const Tensor& scales = context.input(kScales);
    const Tensor* zeros = context.optional_input(kZeroPoints);
    const uint8_t* levels = packed_.empty() ? context.input(kData).data<uint8_t>() : packed_.data();
    const int bits = packed_.empty() ? given_bits_ : packed_bits_;
    const int64_t width = plan.data.back();
    const int64_t row = scale_row(plan, scales.shape(), first / width);
    const int64_t sharing = plan.sharing.back();
    const DType type = scales.type();
    for (int64_t at = first, end = first + plan.run_length; at < end;) {
      const int64_t block = at % width / sharing;
      const int64_t count = std::min({kTile, end - at, sharing - at % width % sharing});
      float scale = 0;
      convert_elements(type,
                       scales.bytes() + (row * scales.shape().back() + block) * element_size(type),
                       DType::kFloat32, &scale, 1);
      const float zero =
          zeros == nullptr
              ? default_zero_
              : numbers_[read_level(zeros->data<uint8_t>() + row * zeros->shape().back(), block,
                                    given_bits_)];
      std::array<float, kTile> tile;
      for (int64_t next = 0; next < count; ++next)
        tile[next] = (numbers_[read_level(levels, at + next, bits)] - zero) * scale;
      convert_elements(DType::kFloat32, tile.data(), type, to, count);
      at += count;
      to += count * element_size(type);
    }
  }

  bool is_fused_;
  int64_t gather_axis_;
  int64_t quantize_axis_;
  int64_t block_size_;  // 0 for the whole axis
  int given_bits_ = 8;  // that a level takes in the inputs
  float default_zero_ = 0;
  std::array<float, 256> numbers_ = {};  // that the levels stand for
  Array<uint8_t> packed_;
  int packed_bits_ = 8;
};

SARD_OPERATORS({.name = "GatherBlockQuantized",
                .domain = kMicrosoftDomain,
                .signature = "data:T1, indices:Tind, scales:T2, zero_points?:T1 -> output:T2",
                .types = {{{"T1", kFloat8Types | DType::kFloat4E2M1 | DType::kInt4 | DType::kUint4 |
                                      DType::kUint8},
                           {"Tind", kIndexTypes},
                           {"T2", kHalfTypes | DType::kFloat32}}},
                .attributes = "bits:int, block_size:int, gather_axis:int, quantize_axis:int",
                .create = make<QuantizedGather>})

}  // namespace sard::ops::gather_block_quantized_op

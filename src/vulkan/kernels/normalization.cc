// Layer, RMS, group, instance and batch normalization.
#include "ops/normalization/normalization_attributes.h"
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"
#include "vulkan/encoding/line_work.h"

namespace sard::vulkan::normalization_kernel {

class LayerNormalization final : public Kernel {
 public:
  explicit LayerNormalization(const KernelInfo& node) : attributes_(node) {}

  void encode(Encoder& encoder) const override {
    const Tensor& x = encoder.input(0);
    const int axis = normalize_axis(attributes_.axis, x.rank());
    const ops::Lines lines = ops::Lines::along(x.shape(), axis, x.rank());
    const uint32_t kind = attributes_.centered ? codes::kCentered : codes::kRootMeanSquare;
    const auto fills_a_line = [&](const Tensor* operand) {
      return operand == nullptr ||
             (operand->size() == lines.length &&
              product(operand->shape(), 0, std::max(0, operand->rank() - x.rank() + axis)) == 1);
    };
    if (fills_a_line(encoder.optional_input(1)) && fills_a_line(encoder.optional_input(2))) {
      return encode_normalization(encoder, lines,
                                  {kind, attributes_.epsilon, encoder.source(1), encoder.source(2)},
                                  encoder.target());
    }
    const Span plain = encoder.temporary(x.size());
    encode_normalization(encoder, lines, {kind, attributes_.epsilon}, plain);
    Expression expression(encoder);
    Expression::Term result = expression.operand(plain, x.shape());
    result = expression.apply({codes::kMultiply}, result, expression.input(1));
    if (encoder.has_input(2)) result = expression.apply({codes::kAdd}, result, expression.input(2));
    expression.write(result);
  }

 private:
  ops::LayerNormalizationAttributes attributes_;
};

class GroupNormalization final : public Kernel {
 public:
  explicit GroupNormalization(const KernelInfo& node) : attributes_(node) {}

  void encode(Encoder& encoder) const override {
    const Tensor& x = encoder.input(0);
    const int64_t groups = attributes_.groups > 0 ? attributes_.groups : x.dim(1);
    const int64_t image = x.size() / x.dim(0);
    encode_normalization(encoder, {x.dim(0) * groups, image / groups, 1},
                         {codes::kCentered, attributes_.epsilon, encoder.source(1),
                          encoder.source(2), groups, image / encoder.input(1).size()},
                         encoder.target());
  }

 private:
  ops::GroupNormalizationAttributes attributes_;
};

class BatchNormalization final : public Kernel {
 public:
  explicit BatchNormalization(const KernelInfo& node) : attributes_(node) {
    if (attributes_.trains) throw Unfit{"the GPU does not train"};
  }

  void encode(Encoder& encoder) const override {
    Shape shape = encoder.input(1).shape();
    while (shape.rank() < encoder.input(0).rank() - 1) shape.push_back(1);
    Expression e(encoder);
    const auto statistic = [&](size_t index) { return e.operand(encoder.source(index), shape); };
    const auto variance = e.apply({codes::kAffine, 1, attributes_.epsilon}, statistic(4));
    const auto factor = e.apply({codes::kDivide}, statistic(1), e.apply({codes::kSqrt}, variance));
    const auto centered = e.apply({codes::kSubtract}, e.input(0), statistic(3));
    e.write(e.apply({codes::kAdd}, e.apply({codes::kMultiply}, centered, factor), statistic(2)));
  }

 private:
  ops::BatchNormalizationAttributes attributes_;
};

template <class K>
KernelDef row(std::string_view name, std::string_view attributes, size_t inputs) {
  return {.name = name, .attributes = attributes, .inputs = inputs, .create = make<K>};
}

std::vector<KernelDef> definitions() {
  return {row<LayerNormalization>("LayerNormalization", "axis epsilon stash_type", 3),
          row<LayerNormalization>("RMSNormalization", "axis epsilon stash_type", 2),
          row<LayerNormalization>("SimplifiedLayerNormalization", "axis epsilon stash_type", 2),
          row<GroupNormalization>("GroupNormalization", "epsilon num_groups stash_type", 3),
          row<GroupNormalization>("InstanceNormalization", "epsilon", 3),
          row<BatchNormalization>("BatchNormalization",
                                  "epsilon momentum is_test spatial training_mode", 5)};
}

}  // namespace sard::vulkan::normalization_kernel

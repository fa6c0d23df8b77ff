#include "ops/common/image_layout.h"
#include "ops/common/strided_copy.h"

namespace sard::ops::depth_to_space_op {

// DepthToSpace, and its inverse.
template <bool kToSpace>
class BlockShuffle final : public StridedCopyOperator {
 public:
  explicit BlockShuffle(const NodeInfo& node)
      : block_(node.attributes.get_int("blocksize")),
        order_(node.attributes.get_choice<Order>("mode", {"DCR", "CRD"})),
        channels_last_((node.definition.traits & kChannelsLast) != 0) {
    SARD_REQUIRE(block_ > 0, "blocksize is {}, but must be positive", block_);
  }

  void infer(ShapeContext& context) const override {
    const Dims input = image_dims(context.shape(0, 4, "input"), channels_last_);
    const auto divided = [&](int axis, int64_t divisor) {
      SARD_REQUIRE(!input[axis].known() || input[axis].value() % divisor == 0,
                   "axis {} of shape {} must be a multiple of {}", axis, input, divisor);
      return input[axis] / divisor;
    };
    const int64_t area = checked_mul(block_, block_);
    const Dims output =
        kToSpace ? Dims{input[0], divided(1, area), input[2] * block_, input[3] * block_}
                 : Dims{input[0], input[1] * area, divided(2, block_), divided(3, block_)};
    context.set_shape(0, channels_last_ ? to_channels_last(output) : output);
  }

  void prepare(PrepareContext& context) const override {
    const Shape& deep = (kToSpace ? context.input(0) : context.output(0)).shape();
    const int64_t channels = deep[channels_last_ ? 3 : 1] / (block_ * block_);
    const bool blocks_first = order_ == Order::kDcr;
    const DType type = context.input(0).type();
    auto& copy = context.state<StridedCopy>();
    if (channels_last_ && blocks_first) {
      copy.plan_transpose(type, {deep[0] * deep[1], deep[2], block_, block_ * channels},
                          Shape{0, 2, 1, 3});
    } else if (channels_last_) {
      copy.plan_transpose(type, {deep[0] * deep[1], deep[2], channels, block_, block_},
                          Shape{0, 3, 1, 4, 2});
    } else if (!kToSpace) {
      copy.plan_transpose(type, {deep[0], channels, deep[2], block_, deep[3], block_},
                          blocks_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4});
    } else if (blocks_first) {
      copy.plan_transpose(type, {deep[0], block_, block_, channels, deep[2], deep[3]},
                          Shape{0, 3, 4, 1, 5, 2});
    } else {
      copy.plan_transpose(type, {deep[0], channels, block_, block_, deep[2], deep[3]},
                          Shape{0, 1, 4, 2, 5, 3});
    }
  }

 private:
  enum class Order { kDcr, kCrd };

  int64_t block_;
  Order order_;
  bool channels_last_;  // only for DepthToSpace
};

SARD_OPERATORS({.name = "DepthToSpace",
                .signature = "input:T -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "blocksize:int, mode:string",
                .create = make<BlockShuffle<true>>},
               {.name = "SpaceToDepth",
                .signature = "input:T -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "blocksize:int, mode:string",
                .create = make<BlockShuffle<false>>})

}  // namespace sard::ops::depth_to_space_op

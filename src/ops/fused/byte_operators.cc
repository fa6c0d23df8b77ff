// The fused operators that stand for a float operator between DequantizeLinear and QuantizeLinear.
#include "ops/common/byte_coding.h"
#include "ops/common/image_layout.h"
#include "ops/common/window.h"
#include "ops/fused/byte_broadcast.h"
#include "ops/fused/parameters.h"
#include "registry/operator.h"

namespace sard::ops::byte_operators_op {

using kernels::ByteCoding;
using kernels::Pooling;

// Any function of one byte. The table is indexed by the byte's bits.
class ByteLookup final : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    const auto* table = context.input(1).data<uint8_t>();
    const auto* x = context.input(0).data<uint8_t>();
    auto* y = context.output(0).data<uint8_t>();
    context.threads().for_range(context.input(0).size(), kStreamingGrain,
                                [=](int64_t first, int64_t last) {
                                  kernels::look_up_bytes(table, x + first, y + first, last - first);
                                });
  }
};

class ByteArithmetic final : public Operator {
 public:
  explicit ByteArithmetic(const NodeInfo& node) {
    const auto [left, right, result] = node.attributes.parameters<ByteParameters>();
    arithmetic_ = {node.definition.name == "ByteMul", left, right, result};
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_of(arithmetic_.result)});
    context.set_shape(0, broadcast(context.shape(0), context.shape(1)));
  }

  void prepare(PrepareContext& context) const override {
    context.state<ByteBroadcast>() = {context.output(0).shape(), context.input(0).shape(),
                                      context.input(1).shape()};
  }

  void run(RunContext& context) const override {
    context.state<ByteBroadcast>().run(arithmetic_, context.input(0).data<uint8_t>(),
                                       context.input(1).data<uint8_t>(),
                                       context.output(0).data<uint8_t>(), context.threads());
  }

 private:
  kernels::ByteArithmetic arithmetic_;
};

// Channels-last. Without a kernel's shape, the window is the whole image.
class BytePool final : public Operator {
 public:
  explicit BytePool(const NodeInfo& node)
      : window_(node.attributes),
        x_(node.attributes.parameters<ByteParameters>().left),
        y_(node.attributes.parameters<ByteParameters>().result) {
    if (node.definition.name == "ByteMaxPool") return;
    pooling_ =
        node.attributes.get_flag("count_include_pad") ? Pooling::kPaddedAverage : Pooling::kAverage;
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_of(y_)});
    const Dims x = image_dims(context.shape(0), true);
    Dims y = x.slice(0, 2);
    y.append(is_global() ? Dims::filled(x.rank() - 2, 1)
                         : window_.output_dims(x.from(2), to_dims(window_.kernel_shape())));
    context.set_shape(0, to_channels_last(y));
  }

  void prepare(PrepareContext& context) const override {
    const Shape image = to_channels_first(context.input(0).shape()).from(2);
    auto& window = context.state<kernels::Window>() = {};
    if (!is_global()) window = window_.resolve(image, window_.kernel_shape());
    for (int axis = 0; is_global() && axis < image.rank(); ++axis)
      window.push_back({.input = image[axis], .kernel = image[axis]});
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(0);
    kernels::pool_bytes(
        {pooling_, context.state<kernels::Window>(), x.dim(0), x.shape().back(), x_, y_},
        x.data<uint8_t>(), context.output(0).data<uint8_t>(), context.threads());
  }

 private:
  bool is_global() const { return window_.kernel_shape().empty(); }

  WindowAttributes window_;
  ByteCoding x_;
  ByteCoding y_;
  Pooling pooling_ = Pooling::kMaximum;
};

template <class Op>
constexpr OperatorDef definition(std::string_view name, std::string_view signature,
                                 std::string_view attributes, uint32_t traits) {
  return {.name = name,
          .domain = kFusedDomain,
          .signature = signature,
          .types = {{{"TA", kByteTypes}, {"TB", kByteTypes}, {"TY", kByteTypes}}},
          .attributes = attributes,
          .traits = traits,
          .create = make<Op>};
}

constexpr std::string_view kBinary = "A:TA, B:TB -> Y:TY";
constexpr std::string_view kPoolAttributes =
    "auto_pad:string, ceil_mode:int, count_include_pad:int, dilations:ints, kernel_shape:ints, "
    "pads:ints, storage_order:int, strides:ints";

SARD_OPERATORS(definition<ByteLookup>("ByteLookup", "X:TA, table:TY -> Y:TY", "",
                                      kInPlace | kUnary),
               definition<ByteArithmetic>("ByteAdd", kBinary, "", kInPlace | kBroadcasts),
               definition<ByteArithmetic>("ByteMul", kBinary, "", kInPlace | kBroadcasts),
               definition<BytePool>("ByteMaxPool", "X:TA -> Y:TY", kPoolAttributes, kChannelsLast),
               definition<BytePool>("ByteAveragePool", "X:TA -> Y:TY", kPoolAttributes,
                                    kChannelsLast))

}  // namespace sard::ops::byte_operators_op

// MaxPool, AveragePool and LpPool, and the channels-last fused operators of the first two names.
#include "ops/common/image_layout.h"
#include "ops/common/window.h"
#include "ops/pooling/plane_pool.h"

namespace sard::ops::pool_op {

using kernels::Pooling;

class Pool final : public Operator {
 public:
  explicit Pool(const NodeInfo& node)
      : window_(node.attributes),
        channels_last_((node.definition.traits & kChannelsLast) != 0),
        column_major_(node.attributes.get_flag("storage_order")) {
    SARD_REQUIRE(!window_.kernel_shape().empty(), "attribute 'kernel_shape' is required");
    if (node.definition.name == "AveragePool") {
      pooling_ = node.attributes.get_flag("count_include_pad") ? Pooling::kPaddedAverage
                                                               : Pooling::kAverage;
    } else if (node.definition.name == "LpPool") {
      power_ = node.opset == 1 ? node.attributes.get_float("p", 2.0F)
                               : static_cast<double>(node.attributes.get_int("p", 2));
      SARD_REQUIRE(power_ > 0, "attribute 'p' is {}, but must be positive", power_);
    }
  }

  void infer(ShapeContext& context) const override {
    const Dims x = image_dims(context.shape(0), channels_last_);
    Dims y = x.slice(0, 2);
    y.append(window_.output_dims(x.from(2), to_dims(window_.kernel_shape())));
    context.set_shape(0, channels_last_ ? to_channels_last(y) : y);
    context.set_shape(1, y);
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    const Shape& x = context.input(0).shape();
    state.window = window_.resolve((channels_last_ ? to_channels_first(x) : x).from(2),
                                   window_.kernel_shape());
    if (!channels_last_) state.planes.prepare(context, state.window);
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    const Tensor& x = context.input(0);
    if (channels_last_) {
      kernels::pool(pooling_, state.window, x.dim(0), x.shape().back(), x.data<float>(),
                    context.output(0).data<float>(), context.threads());
    } else if (power_ > 0) {
      state.planes.norm(context, power_);
    } else if (pooling_ != Pooling::kMaximum) {
      state.planes.average(context, pooling_);
    } else if (context.has_output(1)) {
      max_pool_with_indices(context, state.window, column_major_);
    } else {
      state.planes.maximum(context);
    }
  }

 private:
  struct State {
    kernels::Window window;
    PlanePool planes;
  };

  WindowAttributes window_;
  bool channels_last_;
  bool column_major_;
  Pooling pooling_ = Pooling::kMaximum;
  double power_ = 0;  // LpPool's
};

#define SARD_POOL_ATTRIBUTES \
  "auto_pad:string, ceil_mode:int, dilations:ints, kernel_shape:ints, pads:ints, strides:ints, "
constexpr std::string_view kMaxAttributes = SARD_POOL_ATTRIBUTES "storage_order:int";
constexpr std::string_view kAverageAttributes = SARD_POOL_ATTRIBUTES "count_include_pad:int";

constexpr OperatorDef definition(std::string_view name, int since, std::string_view attributes,
                                 TypeSet types = kFloatTypes,
                                 std::string_view signature = "X:T -> Y:T") {
  return {.name = name,
          .since = since,
          .signature = signature,
          .types = {{{"T", types}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make<Pool>};
}

SARD_OPERATORS(definition("MaxPool", 1, kMaxAttributes),
               definition("MaxPool", 8, kMaxAttributes, kFloatTypes | DType::kInt8 | DType::kUint8,
                          "X:T -> Y:T, Indices?:int64"),
               definition("AveragePool", 1, kAverageAttributes),
               definition("LpPool", 1, SARD_POOL_ATTRIBUTES "p:float"),
               definition("LpPool", 2, SARD_POOL_ATTRIBUTES "p:int"))

}  // namespace sard::ops::pool_op

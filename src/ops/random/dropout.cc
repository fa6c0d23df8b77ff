#include <algorithm>
#include <array>

#include "ops/random/random_source.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::dropout_op {

class Dropout final : public Operator {
 public:
  explicit Dropout(const NodeInfo& node)
      : source_(node.attributes),
        trains_(node.opset < 7 && !node.attributes.get_flag("is_test")),
        ratio_(node.attributes.get_float("ratio", 0.5F)) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    context.set_shape(1, context.shape(0));
  }

  void run(RunContext& context) const override {
    const bool trains =
        context.has_input(2) ? to_double(context.input(2), "training_mode") != 0 : trains_;
    double ratio = 0;
    if (trains) ratio = context.has_input(1) ? to_double(context.input(1), "ratio") : ratio_;
    SARD_REQUIRE(ratio >= 0 && ratio < 1, "ratio must be in [0, 1), not {}", ratio);
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    if (ratio == 0 && output.bytes() != input.bytes()) {
      copy_elements(input.type(), input.bytes(), output.bytes(), input.size());
    }
    if (ratio != 0 || context.has_output(1)) drop(context, ratio);
  }

 private:
  static constexpr int64_t kTile = 1024;

  void drop(RunContext& context, double ratio) const {
    const Draws draws = source_.next_run();
    const Tensor& input = context.input(0);
    const DType type = input.type();
    const double scale = 1 / (1 - ratio);
    std::array<bool, kTile> kept;
    std::array<double, kTile> values;
    kept.fill(true);
    for (int64_t first = 0; first < input.size(); first += kTile) {
      const int64_t count = std::min(kTile, input.size() - first);
      if (ratio != 0) {
        const int64_t offset = first * element_size(type);
        convert_elements(type, input.bytes() + offset, DType::kFloat64, values.data(), count);
        for (int64_t index = 0; index < count; ++index) {
          kept[index] = draws.uniform(first + index) >= ratio;
          values[index] *= scale * static_cast<double>(kept[index]);
        }
        convert_elements(DType::kFloat64, values.data(), type, context.output(0).bytes() + offset,
                         count);
      }
      if (Tensor* mask = context.optional_output(1)) {
        convert_elements(DType::kBool, kept.data(), mask->type(),
                         mask->bytes() + first * element_size(mask->type()), count);
      }
    }
  }

  RandomSource source_;
  bool trains_;  // unless an input says otherwise
  float ratio_;
};

constexpr TypeSet kTypes = kFloatTypes | kFloat8Types;

// Opsets 7 to 11 have no way to ask for training.
SARD_OPERATORS({.name = "Dropout",
                .signature = "data:T -> output:T, mask?:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "is_test:int, ratio:float",
                .traits = kImpure | kInPlace,
                .create = make<Dropout>},
               {.name = "Dropout",
                .since = 7,
                .signature = "data:T -> output:T, mask?:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "ratio:float",
                .traits = kView | kInPlace,
                .create = make<Dropout>},
               {.name = "Dropout",
                .since = 10,
                .signature = "data:T -> output:T, mask?:bool",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "ratio:float",
                .traits = kView | kInPlace,
                .create = make<Dropout>},
               {.name = "Dropout",
                .since = 12,
                .signature = "data:T, ratio?:T1, training_mode?:bool -> output:T, mask?:bool",
                .types = {{{"T", kTypes}, {"T1", kTypes}}},
                .attributes = "seed:int",
                .traits = kImpure | kInPlace,
                .create = make<Dropout>})

}  // namespace sard::ops::dropout_op

#include <algorithm>
#include <array>

#include "ops/random/random_source.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::bernoulli_op {

class Bernoulli final : public Operator {
 public:
  explicit Bernoulli(const NodeInfo& node)
      : source_(node.attributes), type_(node.attributes.get_dtype("dtype", node.input_type(0))) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    constexpr int64_t kTile = 1024;
    const Draws draws = source_.next_run();
    const Tensor& input = context.input(0);
    std::array<double, kTile> chances;
    std::array<bool, kTile> outcomes;
    for (int64_t first = 0; first < input.size(); first += kTile) {
      const int64_t count = std::min(kTile, input.size() - first);
      convert_elements(input.type(), input.bytes() + first * element_size(input.type()),
                       DType::kFloat64, chances.data(), count);
      for (int64_t index = 0; index < count; ++index) {
        outcomes[index] = draws.uniform(first + index) < chances[index];
      }
      convert_elements(DType::kBool, outcomes.data(), type_,
                       context.output(0).bytes() + first * element_size(type_), count);
    }
  }

 private:
  RandomSource source_;
  DType type_;
};

SARD_OPERATORS({.name = "Bernoulli",
                .since = 15,
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kFloatTypes}, {"T2", kNumberTypes | DType::kBool}}},
                .attributes = "dtype:int, seed:float",
                .traits = kImpure,
                .create = make<Bernoulli>})

}  // namespace sard::ops::bernoulli_op

#include <algorithm>
#include <array>

#include "kernels/elementwise/elementwise.h"
#include "ops/activation/smooth_gates.h"
#include "registry/operator.h"

namespace sard::ops::gated_units_op {

// gate(A) * B
template <class Gate>
class GatedUnit final : public Operator {
 public:
  explicit GatedUnit(const NodeInfo& node) : gate_(node) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    SARD_REQUIRE(!context.has_shape(1) || may_be_equal(shape, context.shape(1)),
                 "A and B must have the same shape, but have {} and {}", shape, context.shape(1));
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    Tensor& y = context.output(0);
    context.threads().for_range(y.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
      dispatch<float, double>(y.type(), [&]<class T>() {
        apply(context.input(0).data<T>() + first, context.input(1).data<T>() + first,
              y.data<T>() + first, last - first);
      });
    });
  }

 private:
  void apply(const float* a, const float* b, float* y, int64_t count) const {
    constexpr int64_t kTile = 1024;
    alignas(kBufferAlignment) std::array<float, kTile> gates;
    for (int64_t first = 0; first < count; first += kTile) {
      const int64_t size = std::min(kTile, count - first);
      kernels::activate(gate_.activation(), a + first, gates.data(), size);
      kernels::apply_binary(kernels::Binary::kMultiply, gates.data(), b + first, y + first, size);
    }
  }

  void apply(const double* a, const double* b, double* y, int64_t count) const {
    for (int64_t index = 0; index < count; ++index) y[index] = gate_(a[index]) * b[index];
  }

  Gate gate_;
};

SARD_OPERATORS({.name = "SwiGLU",
                .since = 28,
                .signature = "A:T, B:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "alpha:float",
                .traits = kInPlace | kWidensHalves,
                .create = make<GatedUnit<SwishFunction>>},
               {.name = "GeGLU",
                .since = 29,
                .signature = "A:T, B:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "approximate:string",
                .traits = kInPlace | kWidensHalves,
                .create = make<GatedUnit<GeluFunction>>})

}  // namespace sard::ops::gated_units_op

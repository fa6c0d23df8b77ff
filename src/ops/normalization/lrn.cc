#include <cmath>

#include "base/work_meter.h"
#include "registry/operator.h"

namespace sard::ops::lrn_op {

class Lrn final : public Operator {
 public:
  explicit Lrn(const NodeInfo& node)
      : size_(node.attributes.get_int("size")),
        alpha_(node.attributes.get_float("alpha", 1e-4F)),
        beta_(node.attributes.get_float("beta", 0.75F)),
        bias_(node.attributes.get_float("bias", 1.0F)) {
    SARD_REQUIRE(size_ > 0, "size must be positive, but is {}", size_);
  }

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    SARD_REQUIRE(context.shape(0).rank() >= 2, "X must have a batch axis and a channel axis");
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t channels = input.dim(1);
    const int64_t planes = input.dim(0) * channels;
    const int64_t plane = input.size() / planes;
    dispatch<float, double>(input.type(), [&]<class T>() {
      context.threads().for_range(
          planes, rows_per_task(4 * plane), [&](int64_t first, int64_t last) {
            WorkMeter meter;
            for (int64_t index = first; index < last; ++index) {
              const int64_t before = std::min(index % channels, (size_ - 1) / 2);
              const int64_t after = std::min(channels - 1 - index % channels, size_ / 2);
              meter.add((before + after) * plane);
              normalize_plane(input.data<T>() + index * plane, before, after, plane,
                              context.output(0).data<T>() + index * plane);
            }
          });
    });
  }

 private:
  template <class T>
  void normalize_plane(const T* x, int64_t before, int64_t after, int64_t plane, T* y) const {
    std::fill_n(y, plane, T{0});
    for (int64_t neighbour = -before; neighbour <= after; ++neighbour) {
      const T* other = x + neighbour * plane;
      for (int64_t at = 0; at < plane; ++at) y[at] += other[at] * other[at];
    }
    const T weight = alpha_ / static_cast<T>(size_);
    const T bias = bias_;
    if (beta_ == 0.75F) {  // Nearly every model's exponent, and far cheaper as two roots.
      for (int64_t at = 0; at < plane; ++at) {
        const T root = std::sqrt(bias + weight * y[at]);
        y[at] = x[at] / (root * std::sqrt(root));
      }
    } else {
      const T power = -beta_;
      for (int64_t at = 0; at < plane; ++at) y[at] = x[at] * std::pow(bias + weight * y[at], power);
    }
  }

  int64_t size_;
  float alpha_;
  float beta_;
  float bias_;
};

SARD_OPERATORS({.name = "LRN",
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "alpha:float, beta:float, bias:float, size:int",
                .traits = kWidensHalves,
                .create = make<Lrn>})

}  // namespace sard::ops::lrn_op

// RandomUniform, RandomNormal and their Like forms.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/elementwise/elementwise.h"
#include "ops/random/random_source.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::distributions_op {

constexpr int64_t kTile = 512;

// The largest float16 or bfloat16 that is less than the bound.
float half_below(float bound, DType type) {
  constexpr uint16_t kSign = 0x8000;
  uint16_t bits = 0;
  float value = 0;
  convert_elements(DType::kFloat32, &bound, type, &bits, 1);
  convert_elements(type, &bits, DType::kFloat32, &value, 1);
  if (value < bound) return value;
  bits = value > 0 ? bits - 1 : (bits | kSign) + 1;
  convert_elements(type, &bits, DType::kFloat32, &value, 1);
  return value;
}

// The number of this type that is next to `high`, on the side of `low`.
double last_before(float high, float low, DType type) {
  if (type == DType::kFloat64) return std::nextafter(double{high}, double{low});
  return low < high && kHalfTypes.contains(type) ? half_below(high, type)
                                                 : std::nextafter(high, low);
}

// A distribution fills the `count` (at most kTile) places that begin at a multiple of kTile.
class Uniform {
 public:
  Uniform(const Attributes& attributes, DType type)
      : low_(attributes.get_float("low", 0)),
        high_(attributes.get_float("high", 1)),
        last_(last_before(high_, low_, type)) {}

  template <class T>
  void fill(Draws draws, int64_t first, int64_t count, T* output) const {
    const double width = double{high_} - low_;
    const auto last = static_cast<T>(last_);
    for (int64_t index = 0; index < count; ++index) {
      const auto value = static_cast<T>(low_ + width * draws.uniform(first + index));
      // Rounding must not reach the open end.
      output[index] = width > 0 ? std::min(value, last) : std::max(value, last);
    }
  }

 private:
  float low_;
  float high_;
  double last_;
};

// By the Box-Muller transform.
class Normal {
 public:
  Normal(const Attributes& attributes, DType /*type*/)
      : mean_(attributes.get_float("mean", 0)), scale_(attributes.get_float("scale", 1)) {}

  void fill(Draws draws, int64_t first, int64_t count, float* output) const {
    std::array<float, kTile> angles;
    for (int64_t index = 0; index < count; ++index) {
      const uint64_t bits = draws.bits(first + index);
      output[index] = static_cast<float>(static_cast<int64_t>(bits >> 24) + 1) * 0x1p-40F;
      angles[index] = static_cast<float>(static_cast<int32_t>(bits & 0xFFFFFF)) *
                      (0x1p-23F * std::numbers::pi_v<float>);
    }
    kernels::apply_unary(kernels::Unary::kLog, output, output, count);
    kernels::apply_unary(kernels::Unary::kCos, angles.data(), angles.data(), count);
    for (int64_t index = 0; index < count; ++index) {
      output[index] = mean_ + scale_ * std::sqrt(-2 * output[index]) * angles[index];
    }
  }

  void fill(Draws draws, int64_t first, int64_t count, double* output) const {
    for (int64_t index = 0; index < count; ++index) {
      const double radius = std::sqrt(-2 * std::log(1 - draws.uniform(2 * (first + index))));
      const double angle = 2 * std::numbers::pi * draws.uniform(2 * (first + index) + 1);
      output[index] = mean_ + scale_ * radius * std::cos(angle);
    }
  }

 private:
  float mean_;
  float scale_;
};

template <class Distribution>
class Random final : public Operator {
 public:
  explicit Random(const NodeInfo& node)
      : source_(node.attributes),
        type_(node.attributes.get_dtype("dtype",
                                        node.has_input(0) ? node.input_type(0) : DType::kFloat32)),
        distribution_(node.attributes, type_),
        shape_(node.attributes.get_ints("shape")) {
    SARD_REQUIRE(node.has_input(0) || node.attributes.has("shape"),
                 "attribute 'shape' is required");
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, context.has_input(0) ? context.shape(0) : to_dims(shape_));
  }

  void run(RunContext& context) const override {
    const Draws draws = source_.next_run();
    Tensor& output = context.output(0);
    context.threads().for_range(output.size(), 16 * kTile, [&](int64_t first, int64_t last) {
      for (; first < last; first += kTile) {
        const int64_t count = std::min(kTile, last - first);
        if (type_ == DType::kFloat64) {
          distribution_.fill(draws, first, count, output.data<double>() + first);
          continue;
        }
        std::array<float, kTile> floats;
        distribution_.fill(draws, first, count, floats.data());
        convert_elements(DType::kFloat32, floats.data(), type_,
                         output.bytes() + first * element_size(type_), count);
      }
    });
  }

 private:
  RandomSource source_;
  DType type_;
  Distribution distribution_;
  Shape shape_;
};

template <class Distribution>
constexpr OperatorDef definition(std::string_view name, std::string_view attributes) {
  return {.name = name,
          .signature = "-> output:T",
          .types = {{{"T", kFloatTypes}}},
          .attributes = attributes,
          .traits = kImpure | kReadsRoundedHalves,
          .create = make<Random<Distribution>>};
}

template <class Distribution>
constexpr OperatorDef like_definition(std::string_view name, std::string_view attributes) {
  OperatorDef like = definition<Distribution>(name, attributes);
  like.signature = "input:T1 -> output:T2";
  like.types = {
      {{"T1", kNumberTypes | kComplexTypes | DType::kBool | DType::kString}, {"T2", kFloatTypes}}};
  return like;
}

SARD_OPERATORS(definition<Uniform>("RandomUniform",
                                   "dtype:int, high:float, low:float, seed:float, shape:ints"),
               definition<Normal>("RandomNormal",
                                  "dtype:int, mean:float, scale:float, seed:float, shape:ints"),
               like_definition<Uniform>("RandomUniformLike",
                                        "dtype:int, high:float, low:float, seed:float"),
               like_definition<Normal>("RandomNormalLike",
                                       "dtype:int, mean:float, scale:float, seed:float"))

}  // namespace sard::ops::distributions_op

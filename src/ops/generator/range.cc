#include <cmath>

#include "ops/common/arithmetic.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::range_op {

int64_t count_integers(int64_t start, int64_t limit, int64_t delta) {
  SARD_REQUIRE(delta != 0, "delta must not be 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  // Unsigned, these cannot overflow.
  const auto distance = static_cast<uint64_t>(delta > 0 ? wrapping_subtract(limit, start)
                                                        : wrapping_subtract(start, limit));
  const uint64_t count = (distance - 1) / static_cast<uint64_t>(wrapping_abs(delta)) + 1;
  SARD_REQUIRE(count <= INT64_MAX, "a range of {} elements is too long", count);
  return static_cast<int64_t>(count);
}

// In a wider type, the floats from 0 to 0.3 by 0.1 would have a fourth that is not below the limit.
template <class T>
int64_t count_floats(T start, T limit, T delta) {
  SARD_REQUIRE(delta != 0, "delta must not be 0");
  const T count = std::ceil((limit - start) / delta);
  SARD_REQUIRE(count < 0x1p63, "the range from {} to {} by {} has no usable length", start, limit,
               delta);
  return count > 0 ? static_cast<int64_t>(count) : 0;
}

class Range final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(0, {Dim()});
    const auto read = [&](auto reader) {
      return std::array{reader(context.value(0), "start"), reader(context.value(1), "limit"),
                        reader(context.value(2), "delta")};
    };
    if (kFloatTypes.contains(context.element_type(0))) {
      const auto numbers = read(to_double);
      return dispatch<float, double>(context.element_type(0), [&]<class T>() {
        context.set_shape(0, {count_floats<T>(numbers[0], numbers[1], numbers[2])});
      });
    }
    // Counting the positions of an axis gives that axis's symbol.
    if (to_integer(context.value(0), "start") == 0 && to_integer(context.value(2), "delta") == 1 &&
        product(context.shape(1)).is(1) && context.dims(1)[0].is_symbol()) {
      return context.set_shape(0, context.dims(1));
    }
    const auto numbers = read(to_integer);
    context.set_shape(0, {count_integers(numbers[0], numbers[1], numbers[2])});
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    dispatch<int64_t, float, int32_t, double, int16_t>(output.type(), [&]<class T>() {
      using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
      const Wide start = *context.input(0).data<T>();
      const Wide delta = *context.input(2).data<T>();
      const std::span<T> y = output.elements<T>();
      for (int64_t index = 0; index < std::ssize(y); ++index) {
        y[index] =
            static_cast<T>(wrapping_add(start, wrapping_multiply(static_cast<Wide>(index), delta)));
      }
    });
  }
};

// stash_type asks for a precision that the elements, worked out as doubles, always meet.
SARD_OPERATORS({.name = "Range",
                .since = 11,
                .signature = "start:T, limit:T, delta:T -> output:T",
                .types = {{{"T", kFloatTypes | kIndexTypes | DType::kInt16}}},
                .attributes = "stash_type:int",
                .shape_inputs = inputs_at(0, 1, 2),
                .traits = kWidensHalves,
                .create = make<Range>})

}  // namespace sard::ops::range_op

#include "kernels/elementwise/cast.h"

#include "kernels/elementwise/map_testing.h"
#include "tensor/convert.h"

namespace sard::kernels {
namespace {

// Each of `odd_values` in turn stands among ordinary ones.
template <class From, class To>
void check_conversion(std::initializer_list<From> odd_values) {
  constexpr int64_t kCount = 1100;
  constexpr int64_t kPlace = 600;
  std::vector<From> x;
  for (const float value : random_floats(kCount, 1, -300, 300))
    x.push_back(convert_number<From>(value));
  for (const From odd : odd_values) {
    x[kPlace] = odd;
    for_each_isa([&] {
      const Array<To> y(kCount);
      const int64_t done =
          convert_leading(kDTypeOf<From>, x.data(), kDTypeOf<To>, y.data(), kCount);
      ASSERT_TRUE(done > kPlace / 2 && done <= kCount) << done;
      for (int64_t index = 0; index < done; ++index) {
        ASSERT_EQ(y[index], convert_number<To>(x[index])) << index;
      }
    });
  }
}

TEST(Cast, FromFloats) {
  const auto odd_values = {0.0F, -0.0F, 1e-45F, 0x1p31F, -0x1p31F, 2e9F, -1e12F, kInfinity, kNan};
  check_conversion<float, bool>(odd_values);
  check_conversion<float, int32_t>(odd_values);
  check_conversion<float, int64_t>(odd_values);
}

TEST(Cast, ToFloats) {
  check_conversion<uint8_t, float>({0, 255});
  check_conversion<int32_t, float>({INT32_MIN, INT32_MAX, 16777217});
  check_conversion<int64_t, float>({INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX,
                                    int64_t{INT32_MIN} - 1, int64_t{INT32_MAX} + 1,
                                    int64_t{1} << 32});
}

}  // namespace
}  // namespace sard::kernels

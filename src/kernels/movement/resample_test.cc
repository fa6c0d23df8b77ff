#include "kernels/movement/resample.h"

#include "base/checked.h"
#include "kernels/testing.h"

namespace sard::kernels {
namespace {

constexpr float kUntouched = 77;

void check_columns(int64_t input, int64_t output, int64_t count, int64_t channels, bool mirrored) {
  const int64_t length = output * channels;
  const int64_t padded = round_up(length, kColumnPadding);
  std::vector<int32_t> starts(padded);
  for (int64_t column = 0; column < padded; ++column) {
    const int64_t pixel = std::min(column / channels, output - 1);
    const int64_t first = (mirrored ? output - 1 - pixel : pixel) * (input - count + 1) / output;
    starts[column] = static_cast<int32_t>(first * channels + column % channels);
  }
  const std::vector<float> row = random_floats(input * channels, 1);
  const std::vector<float> weights = random_floats(count * padded, 2);
  std::vector<float> blended(length + 1, kUntouched);
  std::vector<float> picked = blended;
  for (int64_t column = 0; column < length; ++column) {
    picked[column] = row[starts[column]];
    blended[column] = 0;
    for (int64_t tap = 0; tap < count; ++tap) {
      blended[column] += weights[tap * padded + column] * row[starts[column] + tap * channels];
    }
  }
  const ColumnTaps<float> taps = {starts.data(), weights.data(),   padded, count,
                                  channels,      input * channels, length};
  std::vector<float> actual(length + 1, kUntouched);
  blend_columns(taps, row.data(), actual.data());
  EXPECT_TRUE(all_close(actual, blended, 1e-6F)) << input << " to " << output;
  pick_columns(taps, row.data(), actual.data());
  EXPECT_EQ(actual, picked) << input << " to " << output;
}

TEST(Resample, ColumnsMatchAPlainLoop) {
  for_each_isa([] {
    for (const int64_t input : {4, 7, 16, 45}) {
      for (const int64_t output : {1, 3, 16, 17, 90}) {
        for (const int64_t count : {1, 2, 4}) {
          check_columns(input, output, count, 1, false);
          check_columns(input, output, count, 3, false);
          check_columns(input, output, count, 1, true);
        }
      }
    }
  });
}

TEST(Resample, RowsMatchAPlainLoop) {
  for_each_isa([] {
    for (const int64_t length : {1, 3, 8, 16, 17, 70}) {
      for (const int64_t count : {1, 2, 5}) {
        const std::vector<float> image = random_floats(count * length, 3);
        const std::vector<float> weights = random_floats(count, 4);
        std::vector<const float*> rows;
        std::vector<float> expected(length, 0);
        for (int64_t row = 0; row < count; ++row) {
          rows.push_back(&image[row * length]);
          for (int64_t at = 0; at < length; ++at) expected[at] += weights[row] * rows[row][at];
        }
        expected.push_back(kUntouched);
        std::vector<float> actual(length + 1, kUntouched);
        blend_rows(rows.data(), weights.data(), count, actual.data(), length);
        EXPECT_TRUE(all_close(actual, expected, 1e-6F)) << count << " rows of " << length;
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels

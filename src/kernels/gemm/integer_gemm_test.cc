#include "kernels/gemm/integer_gemm.h"

#include <algorithm>

#include "kernels/conv/integer_methods.h"
#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/gemm_testing.h"
#include "kernels/gemm/integer_microkernel.h"
#include "kernels/integer_testing.h"

namespace sard::kernels {
namespace {

std::vector<int32_t> random_numbers(int64_t count, uint32_t seed, bool is_signed) {
  std::vector<int32_t> numbers;
  for (const uint8_t byte : random_bytes(count, seed)) numbers.push_back(number(byte, is_signed));
  return numbers;
}

// Checks each kind of output against the plain sums. Each row has a spare column that must stay.
// The factors are powers of two, so that fused multiply-adds round as separate ones do.
template <class Multiply>
void check_outputs(const std::vector<int32_t>& sums, int64_t rows, int64_t columns, bool is_signed,
                   const Multiply& multiply) {
  using Kind = IntegerOutput::Kind;
  const int64_t stride = columns + 1;
  const std::vector<int32_t> bias = random_numbers(columns, 7, true);
  const std::vector<float> shifts = random_floats(columns, 8, -9, 9);
  const std::vector<float> addend = random_floats(rows * stride, 9);
  const std::vector<uint8_t> byte_addend = random_bytes(rows * stride, 10);
  std::vector<float> scales(std::max(rows, columns));
  for (size_t at = 0; at < scales.size(); ++at) scales[at] = 1.0F / static_cast<float>(1 << at % 5);
  IntegerOutput output = {.row_stride = stride,
                          .bias = bias.data(),
                          .scale = 0x1p-10F,
                          .scales = scales.data(),
                          .row_scales = rows % 3 == 0 ? scales.data() : nullptr,
                          .shifts = shifts.data(),
                          .addend = addend.data(),
                          .activation = {Activation::Kind::kClamp, -30, 40},
                          .coding = {0.25, 31, is_signed, -5.1F},
                          .addend_coding = {0.125, 77, !is_signed},
                          .sum_coding = {0.5, 100, is_signed, -9, 20}};
  const auto check = [&]<class T>(Kind kind, T spare, const auto& finish) {
    std::vector<T> results(rows * stride, spare);
    std::vector<T> expected = results;
    for (int64_t at = 0; at < rows * columns; ++at) {
      const int64_t row = at / columns;
      const int64_t column = at % columns;
      const int32_t sum = sums[at] + bias[column];
      const float value = static_cast<float>(sum) * output.scale * scales[column] *
                              (output.row_scales != nullptr ? scales[row] : 1) +
                          shifts[column];
      expected[row * stride + column] = finish(sum, value, row * stride + column);
    }
    output.kind = kind;
    output.data = results.data();
    multiply(output);
    EXPECT_EQ(results, expected);
  };
  check(Kind::kSums, 5, [](int32_t sum, float, int64_t) { return sum; });
  check(Kind::kFloats, 5.0F, [&](int32_t, float value, int64_t at) {
    return std::clamp(value + addend[at], -30.F, 40.F);
  });
  check(Kind::kBytes, uint8_t{5},
        [&](int32_t, float value, int64_t) { return encode(output.coding, value); });
  output.byte_addend = byte_addend.data();
  check(Kind::kBytes, uint8_t{5}, [&](int32_t, float value, int64_t at) {
    return encode(output.sum_coding, decode(output.coding, encode(output.coding, value)) +
                                         decode(output.addend_coding, byte_addend[at]));
  });
}

void check_product(int64_t rows, int64_t depth, int64_t columns, bool a_signed, bool b_signed,
                   bool transposed, TileMethod method) {
  const bool limits = method == TileMethod::kQuads || method == TileMethod::kOctets;
  const int spread = method == TileMethod::kQuads ? 128 : 64;
  SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns);
  std::vector<uint8_t> a = random_bytes(rows * depth, 1);
  std::vector<uint8_t> b = random_bytes(depth * columns, 2);
  // Small weights, but for a band of rows in a few columns.
  for (int64_t at = 0; limits && at < depth * columns; ++at) {
    const int64_t row = transposed ? at % depth : at / columns;
    const int64_t column = transposed ? at / depth : at % columns;
    if (row < depth - (method == TileMethod::kQuads ? 6 : 14) || column % 40 != 10)
      b[at] = b[at] % spread - spread / 2 + (b_signed ? 0 : 128);
  }
  const std::vector<int32_t> a_zeros = random_numbers(rows, 3 + depth + columns, a_signed);
  for (int64_t at = 0; method == TileMethod::kCentered && at < rows * depth; ++at) {
    const int32_t least = a_signed ? -128 : 0;
    if (at % 53 > 1) a[at] = std::clamp(a_zeros[0] + a[at] % 41 - 20, least, least + 255);
  }
  std::vector<int32_t> b_zeros = random_numbers(columns, 4, b_signed);
  std::fill_n(b_zeros.begin(), columns / 2, b_signed ? 0 : 128);  // which take a shorter way
  const ByteMatrix right = {
      b.data(), b_signed, depth, columns, transposed ? 1 : columns, transposed ? depth : 1};
  std::vector<int32_t> sums(rows * columns);
  for (int64_t at = 0; at < rows * columns; ++at) {
    const int64_t row = at / columns;
    const int64_t column = at % columns;
    for (int64_t index = 0; index < depth; ++index) {
      sums[at] += (number(a[row * depth + index], a_signed) - a_zeros[row * (rows % 2)]) *
                  (number(b[index * right.row_stride + column * right.column_stride], b_signed) -
                   b_zeros[column]);
    }
  }
  const PackedMatrix packed = limits ? prepack_limited_bytes(right) : prepack_quads(right, method);
#if defined(HWY_COMPILE_ONLY_STATIC) && defined(__SSE4_2__)
  const bool has_octets = true;  // In a sanitized build, "portable" is the machine's best.
#else
  const bool has_octets = active_isa() >= Isa::kSse4 && active_isa() <= Isa::kAvx512;
#endif
  if (limits && depth > 50 && columns > 100 && (has_octets || has_cpu_features(kByteMultiplyAdd))) {
    EXPECT_EQ(packed.kernel, &integer_microkernel(has_octets ? method : TileMethod::kQuads));
    EXPECT_GT(packed.parameters.size(),
              prepack_quads(right, TileMethod::kWidened).parameters.size());
  }
  const Threads threads(rows % 4 == 1 ? 3 : 1);
  check_outputs(sums, rows, columns, a_signed, [&](const IntegerOutput& output) {
    with_scratch(rows, packed, threads, [&](void* scratch) {
      integer_gemm({a.data(), a_signed, rows, depth, depth}, packed,
                   {a_zeros.data(), rows % 2, b_zeros.data()}, output, threads, scratch);
    });
  });
}

void check_method(TileMethod method) {
  int variant = 0;
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 14, 17, 22, 91, 101}) {
    for (const int64_t depth : {0, 3, 70, 76}) {
      for (const int64_t columns : {1, 40, 131}) {
        ++variant;
        check_product(rows, depth, columns, variant % 5 > 2, variant % 7 > 2, variant % 11 < 3,
                      method);
      }
    }
  }
  check_product(405, 30, 50, true, false, false, method);   // in several blocks of rows
  check_product(29, 30, 1100, true, false, false, method);  // and of columns
  check_product(9, 777, 20, false, true, false, method);
}

TEST(IntegerGemm, MatchesPlainSums) {
  using enum TileMethod;
  for (const TileMethod method : {kWidened, kQuads, kOctets, kCentered})
    for_each_isa([=] { check_method(method); });
}

TEST(IntegerGemm, DotProductsMatchPlainSums) {
  using enum TileMethod;
  if ((cpu_features() & (kByteDot | kSignedByteDot)) == 0)
    GTEST_SKIP() << "this CPU cannot take dot products of bytes";
  for (const auto& [method, feature] :
       {std::pair(kVnni, kByteDot), {kSignedDot, kSignedByteDot}, {kMatrix, kByteMatrix}}) {
    for_each_isa([method = method, feature = feature] {
      if (!has_cpu_features(feature)) return;
      EXPECT_NE(&integer_microkernel(method), &integer_microkernel(kWidened));
      check_method(method);
    });
  }
}

TEST(IntegerGemm, TheExtremeBytesGiveExactSums) {
  constexpr int64_t kSide = 36;
  const std::vector<int32_t> zeros(kSide, 0);
  for (const int left : {-128, 127, 255}) {
    for (const int right : {-128, 127, 255}) {
      const std::vector<uint8_t> a(kSide * kSide, static_cast<uint8_t>(left));
      const std::vector<uint8_t> b(kSide * kSide, static_cast<uint8_t>(right));
      for_each_isa([&] {
        const PackedMatrix packed =
            prepack(ByteMatrix{b.data(), right < 128, kSide, kSide, kSide}, true);
        std::vector<int32_t> sums(kSide * kSide);
        with_scratch(kSide, packed, Threads(), [&](void* scratch) {
          integer_gemm({a.data(), left < 128, kSide, kSide, kSide}, packed,
                       {zeros.data(), 0, zeros.data()}, {.data = sums.data(), .row_stride = kSide},
                       Threads(), scratch);
        });
        EXPECT_EQ(sums, std::vector<int32_t>(kSide * kSide, kSide * left * right));
      });
    }
  }
}

// One octet of a row has four equal bytes that share a 16-bit sum, or one that stands alone.
TEST(IntegerGemm, BytesAtAnyDistanceFromTheZeroPointGiveExactSums) {
  constexpr int64_t kDepth = 48;
  const std::vector<int32_t> zeros(2, 0);
  std::vector<uint8_t> b(kDepth * 2, 127);
  for (int64_t row = 0; row < kDepth; ++row) b[2 * row] = 128;
  for_each_isa([&] {
    const PackedMatrix packed = prepack(ByteMatrix{b.data(), true, kDepth, 2, 2}, true);
    for (const int32_t zero : {0, 37, 128, 255}) {
      for (int32_t byte = 0; byte < 256; ++byte) {
        std::vector<uint8_t> a(2 * kDepth, zero);
        for (const int64_t at : {10, 11, 14, 15, 85}) a[at] = byte;
        std::vector<int32_t> sums(4);
        integer_gemm({a.data(), false, 2, kDepth, kDepth}, packed, {&zero, 0, zeros.data()},
                     {.data = sums.data(), .row_stride = 2});
        const int32_t level = byte - zero;
        ASSERT_EQ(sums, (std::vector{-512 * level, 508 * level, -128 * level, 127 * level}));
      }
    }
  });
}

TEST(IntegerGemm, SumsWrapAround) {
  constexpr int64_t kDepth = 70'000;
  const std::vector<uint8_t> bytes(kDepth, 255);
  for_each_isa([&] {
    const int32_t zero = 0;
    uint32_t sum = 0;
    integer_gemm({bytes.data(), false, 1, kDepth, kDepth},
                 prepack(ByteMatrix{bytes.data(), false, kDepth, 1, 1}, false), {&zero, 0, &zero},
                 {.data = &sum, .row_stride = 1});
    EXPECT_EQ(sum, static_cast<uint32_t>(kDepth * 255 * 255));
  });
}

TEST(IntegerGemm, DepthwiseSumsMatchPlainSums) {
  constexpr int64_t kRows = 2 * 37;
  constexpr int64_t kTaps = 5;
  for_each_isa([] {
    for (const int64_t channels : {1, 16, 77}) {
      const bool is_signed = channels != 16;
      const int64_t width = kTaps * channels;
      const std::vector<uint8_t> a = random_bytes(kRows * width + SlidingFilter::kSlack, 1);
      std::vector<int32_t> weights = random_numbers(width + SlidingFilter::kSlack, 2, true);
      for (int32_t& weight : weights) weight -= 127;
      std::vector<int64_t> offsets(kTaps);
      for (int64_t tap = 0; tap < kTaps; ++tap) offsets[tap] = tap * channels;
      std::vector<int32_t> sums(kRows * channels);
      for (int64_t at = 0; at < kRows * width; ++at) {
        sums[at / width * channels + at % channels] += (a[at] - 100) * weights[at % width];
      }
      const int64_t lines[] = {0, kRows / 2 * width};
      check_outputs(sums, kRows, channels, is_signed, [&](const IntegerOutput& output) {
        slide_depthwise({a.data(), 100, lines, kRows / 2, width, channels, offsets, weights.data()},
                        output);
        output.activate(kRows, channels);
      });
    }
  });
}

}  // namespace
}  // namespace sard::kernels

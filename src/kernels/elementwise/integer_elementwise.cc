#include "kernels/elementwise/integer_elementwise.h"

#include <span>

#include "base/memory.h"
#include "base/work_meter.h"

#define SARD_KERNEL_FILE "kernels/elementwise/integer_elementwise.cc"
#include "kernels/simd/simd.h"

#include "kernels/elementwise/integer_codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

template <class Combine>
HWY_INLINE void combine_levels(const ByteArithmetic& arithmetic, ByteRows left, ByteRows right,
                               uint8_t* output, int64_t rows, int64_t count,
                               const Combine& combine) {
  const CodeReader left_reader(arithmetic.left);
  const CodeReader right_reader(arithmetic.right);
  const CodeWriter writer(arithmetic.result);
  const auto write = [&](int64_t at, int64_t available) HWY_ATTR {
    writer.store(output + at, available, [&](int64_t lane) HWY_ATTR {
      const auto read = [&](const CodeReader& reader, ByteRows row) HWY_ATTR {
        return row.repeats ? reader.levels(hn::Set(kInts, *row.data))
                           : reader.load(row.data + at + lane, available - lane);
      };
      return combine(read(left_reader, left), read(right_reader, right));
    });
  };
  for (; rows > 0; --rows, left.data += left.stride, right.data += right.stride, output += count) {
    int64_t at = 0;
    for (; at + kPanelWidth <= count; at += kPanelWidth) write(at, kPanelWidth);
    if (at < count) write(at, count - at);
  }
}

// What one output pixel reads: `taps` pixels, `step` bytes apart, in each of some lines.
struct PooledPixels {
  const uint8_t* first;
  std::span<const int64_t> line_offsets;
  int64_t taps;
  int64_t step;
};

HWY_INLINE void write_maximum(const BytePooling& pooling, PooledPixels pixels, uint8_t* output) {
  constexpr hn::ScalableTag<uint8_t> kTag;
  const auto flip = hn::Set(kTag, static_cast<uint8_t>(sign_offset(pooling.input)));
  for (int64_t at = 0, end = pooling.channels; at < end; at += hn::MaxLanes(kTag)) {
    auto largest = hn::Zero(kTag);
    for (const int64_t line : pixels.line_offsets) {
      for (int64_t tap = 0; tap < pixels.taps; ++tap) {
        const auto codes =
            load_available(kTag, pixels.first + line + tap * pixels.step + at, end - at);
        largest = hn::Max(largest, hn::Xor(codes, flip));
      }
    }
    store_available(hn::Xor(largest, flip), kTag, output + at, end - at);
  }
}

HWY_INLINE void write_average(const BytePooling& pooling, PooledPixels pixels, float divisor,
                              uint8_t* output) {
  const CodeReader reader(pooling.input);
  const CodeWriter writer(pooling.output);
  const FloatVector factor = splat(pooling.input.scale / pooling.output.scale);
  for (int64_t at = 0, end = pooling.channels; at < end; at += kPanelWidth) {
    writer.store(output + at, end - at, [&](int64_t lane) HWY_ATTR {
      FloatVector total = splat(0);
      for (const int64_t line : pixels.line_offsets) {
        const uint8_t* codes = pixels.first + line + at + lane;
        FloatVector sum = splat(0);  // Exact, up to 65,000 taps.
        for (int64_t tap = 0; tap < pixels.taps; ++tap)
          sum = hn::Add(sum, reader.load(codes + tap * pixels.step, end - at - lane));
        total = hn::Add(total, sum);
      }
      return hn::Div(hn::Mul(total, factor), splat(divisor));
    });
  }
}

// `offsets` has room for every line that the window can touch.
HWY_FLATTEN void pool_line(const BytePooling& pooling, int64_t line, const uint8_t* input,
                           uint8_t* output, int64_t* offsets, WorkMeter& meter) {
  const Window& window = pooling.window;
  const WindowAxis across = window.back();
  const int64_t channels = pooling.channels;
  size_t lines = 0;
  for_each_source_line(window, line, [&](int64_t, int64_t source) {
    offsets[lines++] = source * across.input * channels;
  });
  float lines_averaged = 1;
  for (int64_t axis = window.rank() - 2, rest = line; axis >= 0; rest /= window[axis--].output) {
    lines_averaged *= static_cast<float>(
        averaged_taps(pooling.pooling, window[axis], rest % window[axis].output));
  }
  output += line * across.output * channels;
  for (int64_t position = 0; position < across.output; ++position, output += channels) {
    const int64_t first = across.taps_below(position, 0);
    const int64_t taps = across.taps_below(position, across.input) - first;
    meter.add(static_cast<int64_t>(lines) * taps + 1);
    const PooledPixels pixels = {input + (taps > 0 ? across.source(position, first) * channels : 0),
                                 {offsets, lines},
                                 taps,
                                 taps > 1 ? across.dilation * channels : 0};
    if (pooling.pooling == Pooling::kMaximum) {
      write_maximum(pooling, pixels, output);
    } else {
      const auto averaged = static_cast<float>(averaged_taps(pooling.pooling, across, position));
      write_average(pooling, pixels, std::max(1.0F, lines_averaged * averaged), output);
    }
  }
}

}  // namespace

HWY_FLATTEN void combine_bytes(const ByteArithmetic& arithmetic, ByteRows left, ByteRows right,
                               uint8_t* output, int64_t rows, int64_t count) {
  if (!arithmetic.multiplies) {
    return combine_levels(arithmetic, left, right, output, rows, count,
                          LevelAdder(arithmetic.left, arithmetic.right, arithmetic.result));
  }
  const FloatVector factor =
      splat(arithmetic.left.scale * arithmetic.right.scale / arithmetic.result.scale);
  combine_levels(arithmetic, left, right, output, rows, count,
                 [=](FloatVector a, FloatVector b)
                     HWY_ATTR { return hn::Mul(hn::Mul(a, b), factor); });
}

void look_up_bytes(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count) {
  int64_t at = 0;
#if HWY_TARGET == HWY_AVX3
  // Four vectors hold the table, as 128 pairs. A code's last bit chooses within its pair.
  const __m512i parts[] = {_mm512_loadu_si512(table), _mm512_loadu_si512(table + 64),
                           _mm512_loadu_si512(table + 128), _mm512_loadu_si512(table + 192)};
  const auto pairs_for = [&](__m512i halved) HWY_ATTR {
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(halved, _mm512_set1_epi16(64)),
                                   _mm512_permutex2var_epi16(parts[0], halved, parts[1]),
                                   _mm512_permutex2var_epi16(parts[2], halved, parts[3]));
  };
  constexpr __mmask64 kOddBytes = 0xAAAAAAAAAAAAAAAA;
  for (; at + 64 <= count; at += 64) {
    const __m512i codes = _mm512_loadu_si512(input + at);
    const __m512i even = pairs_for(_mm512_srli_epi16(codes, 1));
    const __m512i odd = pairs_for(_mm512_srli_epi16(codes, 9));
    const __m512i firsts = _mm512_mask_blend_epi8(kOddBytes, even, _mm512_slli_epi16(odd, 8));
    const __m512i seconds = _mm512_mask_blend_epi8(kOddBytes, _mm512_srli_epi16(even, 8), odd);
    _mm512_storeu_si512(
        output + at,
        _mm512_mask_blend_epi8(_mm512_test_epi8_mask(codes, _mm512_set1_epi8(1)), firsts, seconds));
  }
#endif
#pragma GCC unroll 8
  for (; at < count; ++at) output[at] = table[input[at]];
}

void pool_bytes(const BytePooling& pooling, const uint8_t* input, uint8_t* output,
                Threads threads) {
  const Window& window = pooling.window;
  int64_t most_lines = 1;
  for (int axis = 0; axis < window.rank() - 1; ++axis)
    most_lines = checked_mul(most_lines, std::min(window[axis].kernel, window[axis].input));
  const int64_t width = window.back().output;
  threads.for_range(pooling.batch * output_pixels(window) / width,
                    rows_per_task(width * pooling.channels),
                    [&](int64_t first, int64_t last) HWY_ATTR {
                      const Array<int64_t> offsets(most_lines);
                      WorkMeter meter;
                      for (int64_t line = first; line < last; ++line)
                        pool_line(pooling, line, input, output, offsets.data(), meter);
                    });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void combine_bytes(const ByteArithmetic& arithmetic, ByteRows left, ByteRows right, uint8_t* output,
                   int64_t rows, int64_t count) {
  if (count > 0) SARD_DISPATCH(combine_bytes)(arithmetic, left, right, output, rows, count);
}

void look_up_bytes(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count) {
  SARD_DISPATCH(look_up_bytes)(table, input, output, count);
}

void pool_bytes(const BytePooling& pooling, const uint8_t* input, uint8_t* output,
                Threads threads) {
  SARD_DISPATCH(pool_bytes)(pooling, input, output, threads);
}

}  // namespace sard::kernels
#endif

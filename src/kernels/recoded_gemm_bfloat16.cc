// Products of bfloat16. Each 32-bit lane holds two neighbours along the depth.
#include "kernels/recoded_gemm_tile.h"

#if defined(__x86_64__)

#define SARD_AVX512_BF16 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")))

namespace sard::kernels {
namespace {

constexpr int64_t kChunkDepth = 2 * kLineFloats;

struct Bfloat16Code {
  static constexpr int kLines = 1;
  static constexpr int64_t kStepsPerRun = INT64_MAX;

  SARD_AVX512_INLINE static Vector512 step(Vector512 sum, const float* a,
                                           const Vector512* weights) {
    asm volatile("vdpbf16ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(weights[0]), "m"(*a));
    return sum;
  }
  SARD_AVX512_INLINE static Vector512 finish(Vector512 sum, const float* /*row*/,
                                             const float* /*columns*/) {
    return sum;
  }
};

SARD_AVX512_BF16 inline __m512i round_both(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

SARD_AVX512_BF16 void round_row(const float* a, int64_t depth, float* line, int64_t line_stride) {
  for (; depth >= kChunkDepth; depth -= kChunkDepth, a += kChunkDepth, line += line_stride)
    _mm512_store_si512(line, round_both(_mm512_loadu_ps(a), _mm512_loadu_ps(a + kLineFloats)));
  if (depth == 0) return;
  _mm512_store_si512(
      line, round_both(_mm512_maskz_loadu_ps(first_lanes(depth), a),
                       _mm512_maskz_loadu_ps(first_lanes(depth - kLineFloats), a + kLineFloats)));
}

SARD_AVX512_BF16 void round_panel(const float* rows, int64_t steps, float* panel) {
  alignas(kBufferAlignment) uint16_t order[kChunkDepth];
  for (int lane = 0; lane < kChunkDepth; ++lane)
    order[lane] = static_cast<uint16_t>(lane / 2 + lane % 2 * kLineFloats);
  const __m512i interleave = _mm512_load_si512(order);
  for (; steps > 0; --steps, rows += 2 * kRecodedWidth, panel += kRecodedWidth) {
    for (int64_t column = 0; column < kRecodedWidth; column += kLineFloats) {
      const __m512i both =
          round_both(_mm512_load_ps(rows + column), _mm512_load_ps(rows + kRecodedWidth + column));
      _mm512_store_si512(panel + column, _mm512_permutexvar_epi16(interleave, both));
    }
  }
}

class Bfloat16Matrix final : public RecodedMatrix {
 public:
  Bfloat16Matrix(std::span<const MatrixView> parts, int64_t steps)
      : RecodedMatrix(parts, round_up(steps, kLineFloats), checked_mul(steps, kRecodedWidth)),
        steps_(steps) {
    const Array<float> rows(checked_mul(2 * steps, kRecodedWidth), 0.0F);
    for (int64_t panel = 0; panel < panel_count(); ++panel) {
      gather(parts, panel, rows.data());
      round_panel(rows.data(), steps, panel_data(panel));
    }
  }

 private:
  void recode_strip(const float* a, int64_t a_stride, int64_t rows, float* strip) const override {
    for (int64_t row = 0; row < rows; ++row)
      round_row(a + row * a_stride, depth(), strip + row * kLineFloats, rows * kLineFloats);
  }

  void multiply_tile(const RecodedTile& tile, int64_t rows) const override {
    multiply_recoded_tile<Bfloat16Code>(tile, rows, steps_);
  }

  int64_t steps_;
};

}  // namespace

std::unique_ptr<RecodedMatrix> make_bfloat16_matrix(std::span<const MatrixView> parts) {
  return std::make_unique<Bfloat16Matrix>(parts, ceil_div(parts[0].rows, 2));
}

}  // namespace sard::kernels

#endif

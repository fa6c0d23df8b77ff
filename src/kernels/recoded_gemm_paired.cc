// Winograd's inner product (1968), for two terms in three:
//
//   a0 b0 + a1 b1 + a2 b2 = (a0 + b1) (a1 + b0) + a2 b2 - a0 a1 - b0 b1
//
// The last two products are summed once for each row and column, which leaves two additions and two
// multiply-adds. Where additions have pipes of their own, three terms take the time of two.
//
// The additions lose the low bits of the smaller side. So B's rows, B's columns and A's rows are
// all scaled to about 1 by powers of two, and the error is then in proportion to the norms of the
// row and the column. That is as good as a plain sum's only if B has few tiny elements, so any
// other B is refused.
#include <bit>
#include <cmath>

#include "kernels/recoded_gemm_tile.h"

#if defined(__x86_64__)

namespace sard::kernels {
namespace {

constexpr int kTerms = 3;
constexpr int64_t kChunkDepth = kTerms * kLineFloats;

// An element is faint if it is below this after scaling, as 0.3% of a normal distribution are.
constexpr float kFaint = 1.0F / 256;
// At most one in this many of each row and column may be.
constexpr int64_t kElementsPerFaint = 8;

// What follows a panel's steps and a strip's chunks, for each column and row.
enum Trailer : uint8_t { kPairSum, kScale, kTrailerSize };

// The operands are broadcast as they are loaded: a separate broadcast would take an adder's turn.
struct PairedCode {
  static constexpr int kLines = kTerms;
  static constexpr int64_t kStepsPerRun = 8 * kLineFloats;

  SARD_AVX512_INLINE static Vector512 step(Vector512 sum, const float* a, const Vector512* b) {
    Vector512 left;
    Vector512 right;
    asm volatile(
        "vaddps %[a0]%{1to16%}, %[b1], %[left]\n\t"
        "vfmadd231ps %[a2]%{1to16%}, %[b2], %[sum]\n\t"
        "vaddps %[a1]%{1to16%}, %[b0], %[right]\n\t"
        "vfmadd231ps %[left], %[right], %[sum]"
        : [sum] "+v"(sum), [left] "=&v"(left), [right] "=&v"(right)
        : [a0] "m"(a[0]), [a1] "m"(a[kLineFloats]), [a2] "m"(a[2 * kLineFloats]), [b0] "v"(b[0]),
          [b1] "v"(b[1]), [b2] "v"(b[2]));
    return sum;
  }

  SARD_AVX512_INLINE static Vector512 finish(Vector512 sum, const float* row,
                                             const float* columns) {
    const Vector512 pairs = _mm512_load_ps(columns + kPairSum * kRecodedWidth) + row[kPairSum];
    return (sum - pairs) * _mm512_load_ps(columns + kScale * kRecodedWidth) * row[kScale];
  }
};

// The nearest power of two between 2^-limit and 2^limit.
float power_near(float value, int limit) {
  constexpr int kFractionBits = 23;
  constexpr int kBias = 127;
  constexpr uint32_t kRootTwoToTwo = 0x4AFB0D;
  const auto field =
      static_cast<int>((std::bit_cast<uint32_t>(value) + kRootTwoToTwo) >> kFractionBits);
  return std::bit_cast<float>(std::clamp(field, kBias - limit, kBias + limit) << kFractionBits);
}

SARD_AVX512_INLINE float sum_lanes(Vector512 x) {
  const __m256 half = _mm512_extractf32x8_ps(x, 0) + _mm512_extractf32x8_ps(x, 1);
  __m128 quarter = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
  quarter += _mm_movehl_ps(quarter, quarter);
  return quarter[0] + quarter[1];
}

// A chunk's part of the depth is cut into three runs, which give each step's three terms.
class DepthLayout {
 public:
  explicit DepthLayout(int64_t depth)
      : depth_(depth), whole_chunks_(depth / kChunkDepth), last_run_(steps() % kLineFloats) {
    if (last_run_ == 0 && whole_chunks_ < chunks()) last_run_ = kLineFloats;
  }

  int64_t steps() const { return ceil_div(depth_, kTerms); }
  int64_t chunks() const { return ceil_div(depth_, kChunkDepth); }

  // At or past the depth for a term that is padding.
  int64_t index(int64_t step, int term) const {
    const int64_t chunk = step / kLineFloats;
    return chunk * kChunkDepth + term * (chunk < whole_chunks_ ? kLineFloats : last_run_) +
           step % kLineFloats;
  }

  // Calls visit(terms) with each chunk of the row, times `scales`.
  template <class Visit>
  SARD_AVX512_INLINE void for_each_chunk(const float* row, const float* scales,
                                         const Visit& visit) const {
    Vector512 terms[kTerms];
    for (int64_t at = 0; at < whole_chunks_ * kChunkDepth;) {
      SARD_UNROLL
      for (int term = 0; term < kTerms; ++term, at += kLineFloats)
        terms[term] = _mm512_loadu_ps(row + at) * _mm512_load_ps(scales + at);
      visit(terms);
    }
    if (last_run_ == 0) return;
    SARD_UNROLL
    for (int term = 0; term < kTerms; ++term) {
      const int64_t at = whole_chunks_ * kChunkDepth + term * last_run_;
      const __mmask16 lanes = first_lanes(std::min(last_run_, depth_ - at));
      terms[term] =
          _mm512_maskz_loadu_ps(lanes, row + at) * _mm512_maskz_loadu_ps(lanes, scales + at);
    }
    visit(terms);
  }

 private:
  int64_t depth_;
  int64_t whole_chunks_;
  int64_t last_run_;
};

class PairedMatrix final : public RecodedMatrix {
 public:
  PairedMatrix(std::span<const MatrixView> parts, const DepthLayout& layout)
      : RecodedMatrix(parts, layout.chunks() * kChunkDepth + kLineFloats,
                      checked_mul(layout.steps() * kTerms + kTrailerSize, kRecodedWidth)),
        layout_(layout),
        depth_scales_(depth()) {}

  // Returns whether the weights suit the method.
  bool pack(std::span<const MatrixView> parts) {
    int64_t columns = 0;
    for (const MatrixView& part : parts) columns += part.columns;
    if (!measure_rows(parts, columns)) return false;
    const Array<float> rows((depth() + 1) * kRecodedWidth, 0.0F);  // The last one is for padding.
    const Array<int64_t> faint_in_row(depth(), 0);
    for (int64_t panel = 0; panel < panel_count(); ++panel) {
      if (!scale_panel(panel, rows.data(), faint_in_row.data())) return false;
      arrange_panel(rows.data(), panel_data(panel));
    }
    return std::ranges::max(faint_in_row) <= columns / kElementsPerFaint;
  }

 private:
  // Leaves the panels holding plain rows.
  SARD_AVX512 bool measure_rows(std::span<const MatrixView> parts, int64_t columns) {
    const Array<float> totals(depth() * kLineFloats, 0.0F);
    for (int64_t panel = 0; panel < panel_count(); ++panel) {
      const float* row = panel_data(panel);
      gather(parts, panel, panel_data(panel));
      for (float* total = totals.begin(); total != totals.end();
           total += kLineFloats, row += kRecodedWidth) {
        _mm512_store_ps(total, _mm512_load_ps(total) + _mm512_abs_ps(_mm512_load_ps(row)) +
                                   _mm512_abs_ps(_mm512_load_ps(row + kLineFloats)));
      }
    }
    for (int64_t row = 0; row < depth(); ++row) {
      const float total = sum_lanes(_mm512_load_ps(&totals[row * kLineFloats]));
      if (!(total < 0x1p60F)) return false;
      depth_scales_[row] = total == 0 ? 0 : power_near(total / static_cast<float>(columns), 60);
    }
    // Where A has a mean, a0 * a1 would add up and swamp the sum. With changing signs it cancels.
    for (int64_t step = 1; step < layout_.steps(); step += 2)
      depth_scales_[layout_.index(step, 0)] *= -1;
    return true;
  }

  // Copies a panel's plain rows out, scaled both ways, and counts their faint elements.
  SARD_AVX512 bool scale_panel(int64_t panel, float* rows, int64_t* faint_in_row) const {
    float* scales = panel_data(panel) + (layout_.steps() * kTerms + kScale) * kRecodedWidth;
    for (int64_t column = 0; column < kRecodedWidth; column += kLineFloats) {
      Vector512 squares = _mm512_setzero_ps();
      __mmask16 live = 0;
      for (int64_t row = 0, at = column; row < depth(); ++row, at += kRecodedWidth) {
        const Vector512 given = _mm512_load_ps(panel_data(panel) + at);
        const Vector512 scaled = depth_scales_[row] == 0 ? given : given * (1 / depth_scales_[row]);
        live |= _mm512_cmpneq_ps_mask(given, _mm512_setzero_ps());
        squares += scaled * scaled;
        _mm512_store_ps(rows + at, scaled);
      }
      Vector512 factors = _mm512_setzero_ps();
      for (int lane = 0; lane < kLineFloats; ++lane) {
        const float scale = power_near(std::sqrt(squares[lane] / static_cast<float>(depth())), 40);
        factors[lane] = 1 / scale;
        scales[column + lane] = (live >> lane & 1) != 0 ? scale : 0;
      }
      __m512i faint_counts = _mm512_setzero_si512();
      for (int64_t row = 0, at = column; row < depth(); ++row, at += kRecodedWidth) {
        if (depth_scales_[row] == 0) continue;
        const Vector512 scaled = _mm512_load_ps(rows + at) * factors;
        _mm512_store_ps(rows + at, scaled);
        const __mmask16 faint =
            _mm512_mask_cmplt_ps_mask(live, _mm512_abs_ps(scaled), _mm512_set1_ps(kFaint));
        faint_in_row[row] += std::popcount(faint);
        faint_counts = _mm512_sub_epi32(faint_counts, _mm512_movm_epi32(faint));
      }
      const auto most = static_cast<int>(std::min<int64_t>(depth() / kElementsPerFaint, INT32_MAX));
      if (_mm512_cmpgt_epi32_mask(faint_counts, _mm512_set1_epi32(most)) != 0) return false;
    }
    return true;
  }

  SARD_AVX512 void arrange_panel(const float* rows, float* panel) const {
    Vector512 pair_sums[kRecodedVectors] = {};
    for (int64_t step = 0; step < layout_.steps(); ++step, panel += kTerms * kRecodedWidth) {
      for (int vector = 0; vector < kRecodedVectors; ++vector) {
        Vector512 terms[kTerms];
        SARD_UNROLL
        for (int term = 0; term < kTerms; ++term) {
          const int64_t row = std::min(layout_.index(step, term), depth());
          terms[term] = _mm512_load_ps(rows + row * kRecodedWidth + vector * kLineFloats);
          _mm512_store_ps(panel + term * kRecodedWidth + vector * kLineFloats, terms[term]);
        }
        pair_sums[vector] = _mm512_fmadd_ps(terms[0], terms[1], pair_sums[vector]);
      }
    }
    for (int vector = 0; vector < kRecodedVectors; ++vector)
      _mm512_store_ps(panel + kPairSum * kRecodedWidth + vector * kLineFloats, pair_sums[vector]);
  }

  // A power of two near the root of the row's mean square; 0 for a row of zeros, and infinity
  // for one that is not finite.
  SARD_AVX512_INLINE float scale_of(const float* row) const {
    Vector512 squares[kTerms] = {};
    layout_.for_each_chunk(row, depth_scales_.data(), [&](const Vector512* terms) SARD_AVX512 {
      SARD_UNROLL
      for (int term = 0; term < kTerms; ++term)
        squares[term] = _mm512_fmadd_ps(terms[term], terms[term], squares[term]);
    });
    const float total = sum_lanes(squares[0] + squares[1] + squares[2]);
    if (total > 0x1p-80F && total < 0x1p120F)
      return power_near(std::sqrt(total / static_cast<float>(depth())), 126);
    double exact = 0;
    for (int64_t at = 0; at < depth(); ++at) {
      const double term = row[at] * depth_scales_[at];
      exact += term * term;
    }
    if (!std::isfinite(exact)) return INFINITY;
    const double root = std::sqrt(exact / static_cast<double>(depth()));
    return exact == 0 ? 0 : power_near(static_cast<float>(root), 126);
  }

  // Only what is not finite counts in such a row. Beside a zero, a0 gives (a0 + b1) * b0, which has
  // the sign of a0 * b0. Two infinities in one pair give NaN.
  SARD_AVX512 void recode_infinite_row(const float* row, float* chunk, int64_t chunk_stride,
                                       float* trailer) const {
    __mmask16 clashes = 0;
    layout_.for_each_chunk(row, depth_scales_.data(), [&](const Vector512* terms) SARD_AVX512 {
      __mmask16 kept[kTerms];
      for (int term = 0; term < kTerms; ++term) {
        kept[term] = _mm512_cmpnlt_ps_mask(_mm512_abs_ps(terms[term]), _mm512_set1_ps(INFINITY));
        _mm512_store_ps(chunk + term * kLineFloats, _mm512_maskz_mov_ps(kept[term], terms[term]));
      }
      clashes |= kept[0] & kept[1];
      chunk += chunk_stride;
    });
    trailer[kPairSum] = clashes != 0 ? NAN : 0;
    trailer[kScale] = 1;
  }

  SARD_AVX512 void recode_strip(const float* a, int64_t a_stride, int64_t rows,
                                float* strip) const override {
    float* trailers = strip + rows * layout_.chunks() * kChunkDepth;
    for (int64_t row = 0; row < rows; ++row)
      trailers[row * kLineFloats + kScale] = scale_of(a + row * a_stride);
    for (int64_t row = 0; row < rows; ++row, trailers += kLineFloats) {
      const float factor = trailers[kScale] == 0 ? 0 : 1 / trailers[kScale];
      float* chunk = strip + row * kChunkDepth;
      if (std::isinf(trailers[kScale])) {
        recode_infinite_row(a + row * a_stride, chunk, rows * kChunkDepth, trailers);
        continue;
      }
      Vector512 pair_sum = _mm512_setzero_ps();
      layout_.for_each_chunk(a + row * a_stride, depth_scales_.data(),
                             [&](Vector512* terms) SARD_AVX512 {
                               SARD_UNROLL
                               for (int term = 0; term < kTerms; ++term) {
                                 terms[term] *= factor;
                                 _mm512_store_ps(chunk + term * kLineFloats, terms[term]);
                               }
                               pair_sum = _mm512_fmadd_ps(terms[0], terms[1], pair_sum);
                               chunk += rows * kChunkDepth;
                             });
      trailers[kPairSum] = sum_lanes(pair_sum);
    }
  }

  void multiply_tile(const RecodedTile& tile, int64_t rows) const override {
    multiply_recoded_tile<PairedCode>(tile, rows, layout_.steps());
  }

  DepthLayout layout_;
  Array<float> depth_scales_;  // B's rows were divided by these, so A's columns are multiplied.
};

}  // namespace

std::unique_ptr<RecodedMatrix> make_paired_matrix(std::span<const MatrixView> parts) {
  auto matrix = std::make_unique<PairedMatrix>(parts, DepthLayout(parts[0].rows));
  return matrix->pack(parts) ? std::move(matrix) : nullptr;
}

}  // namespace sard::kernels

#endif

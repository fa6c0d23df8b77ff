// The register tile of indirect convolution: a few pixels, each with a few vectors of sums.
#if defined(SARD_KERNELS_CONV_INDIRECT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_CONV_INDIRECT_TILE_INL_H
#undef SARD_KERNELS_CONV_INDIRECT_TILE_INL_H
#else
#define SARD_KERNELS_CONV_INDIRECT_TILE_INL_H
#endif

#include <array>
#include <span>

#include "kernels/gemm/float_tile-inl.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// What the lanes of a sum stand for.
enum class Lanes {
  kOutputs,  // A step broadcasts one input.
  // In these, a step multiplies a vector of inputs, lane by lane.
  kInputs,  // Each sum is one output, once its lanes are added up.
  kGroups,  // Lane i of sum j is a term of output i ^ j, which is in the same group.
};

// Steps whose inputs follow each other. All three are in floats.
struct StepRun {
  int64_t input;
  int64_t end;
  int64_t weights;
};

// The pointers are at the first channel that is of interest.
struct IndirectJob {
  Lanes lanes;
  const float* input;
  const int64_t* origins;  // of each pixel
  const int64_t* targets;
  std::span<const StepRun> runs;
  const float* weights;
  const float* bias;
  const float* addend;
  float* output;
  int64_t columns;  // of the output
  int first_sum;    // of the groups
  bool clamps;
  float low;
  float high;
  const std::byte* prefetch;  // weights
  int64_t prefetch_step;
  int64_t input_prefetch_step;  // in floats, for the next strip's pixels
};

// With one vector, it takes more pixels to keep the units busy.
constexpr int tallest_strip(int vectors, bool is_lanewise) {
  return vectors == 1 && !is_lanewise ? 10 : kTileRows;
}

template <bool kLanewise, int kRows, int kVectors>
class IndirectTile {
 public:
  static HWY_FLATTEN void multiply_strips(IndirectJob& job, int64_t strips) {
    for (; strips > 0; --strips, job.origins += kRows, job.targets += kRows) {
      FloatVector sums[kRows][kVectors];
      multiply(job, sums);
      if constexpr (kLanewise) {
        FloatVector totals[kRows][1];
        fold(job, sums, totals);
        finish(job, totals);
      } else {
        finish(job, sums);
      }
    }
  }

 private:
  static HWY_INLINE auto read(const float* input) {
    if constexpr (kLanewise) {
      return hn::LoadU(kFloats, input);
    } else {
      return broadcast(*input);
    }
  }

  static HWY_INLINE void multiply(IndirectJob& job, FloatVector (&sums)[kRows][kVectors]) {
    const float* rows[kRows];
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      rows[row] = job.input + job.origins[row];
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = hn::Zero(kFloats);
    }
    const std::byte* prefetch = job.prefetch;
    const int64_t prefetch_step = job.prefetch_step;
    const int64_t input_step = job.input_prefetch_step;
    for (int row = 0; job.addend != nullptr && row < kRows; ++row)
      prefetch_tile<1, kLanewise ? 1 : kVectors>(job.addend + job.targets[row], 0);
    for (const StepRun& run : job.runs) {
      const float* b = job.weights + run.weights;
      const int64_t end = run.end;
      int64_t index = run.input;
      const float* ahead = rows[kRows - 1] + end;
      do {
        if constexpr (!kLanewise && kVectors > 1) {
          __builtin_prefetch(prefetch += prefetch_step, 0, 2);
          __builtin_prefetch(ahead += input_step);
        }
        FloatVector weights[kVectors];
        SARD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector, b += kLanes)
          weights[vector] = hn::Load(kFloats, b);
        SARD_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const auto x = read(rows[row] + index);
          SARD_UNROLL
          for (int vector = 0; vector < kVectors; ++vector)
            sums[row][vector] = accumulated(sums[row][vector], x, weights[vector]);
        }
        index += kLanewise ? kLanes : 1;
      } while (index != end);
    }
    job.prefetch = prefetch;
  }

  static HWY_INLINE void fold(const IndirectJob& job, const FloatVector (&sums)[kRows][kVectors],
                              FloatVector (&totals)[kRows][1]) {
    const hn::RebindToSigned<FloatTag> ints;
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) totals[row][0] = hn::Zero(kFloats);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const auto partners = hn::IndicesFromVec(
          kFloats, hn::Xor(hn::Iota(ints, 0), hn::Set(ints, job.first_sum + vector)));
      const auto own = hn::Eq(hn::Iota(kFloats, 0), splat(vector));
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        totals[row][0] =
            job.lanes == Lanes::kGroups
                ? hn::Add(totals[row][0], hn::TableLookupLanes(sums[row][vector], partners))
                : hn::IfThenElse(own, hn::SumOfLanes(kFloats, sums[row][vector]), totals[row][0]);
      }
    }
  }

  template <int kWidth>
  static HWY_INLINE void finish(const IndirectJob& job, FloatVector (&sums)[kRows][kWidth]) {
    const int64_t rest = job.columns - (kWidth - 1) * kLanes;
    const int64_t* const targets = job.targets;
    const auto update = [&](const auto& change) HWY_ATTR {
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const int64_t target = targets[row];
        SARD_UNROLL
        for (int vector = 0; vector < kWidth; ++vector) {
          sums[row][vector] = change(sums[row][vector], target, vector * kLanes,
                                     vector + 1 < kWidth ? kLanes : rest);
        }
      }
    };
    if (const float* bias = job.bias) {
      update([=](FloatVector sum, int64_t, int64_t column, int64_t count)
                 HWY_ATTR { return hn::Add(sum, load_up_to(bias + column, count)); });
    }
    if (const float* addend = job.addend) {
      update([=](FloatVector sum, int64_t pixel, int64_t column, int64_t count)
                 HWY_ATTR { return hn::Add(sum, load_up_to(addend + pixel + column, count)); });
    }
    if (job.clamps) {
      update([low = splat(job.low), high = splat(job.high)](FloatVector sum, auto...)
                 HWY_ATTR { return clamp(sum, low, high); });
    }
    update([output = job.output](FloatVector sum, int64_t pixel, int64_t column, int64_t count)
               HWY_ATTR {
                 store_up_to(sum, output + pixel + column, count);
                 return sum;
               });
  }
};

using StripFunction = void (*)(IndirectJob&, int64_t strips);

template <bool kLanewise, int kVectors = kTileVectors>
StripFunction strip_function(int64_t rows, int vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return strip_function<kLanewise, kVectors - 1>(rows, vectors);
  }
  static constexpr std::array kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{IndirectTile<kLanewise, kIndex + 1, kVectors>::multiply_strips...};
  }
  (std::make_integer_sequence<int, tallest_strip(kVectors, kLanewise)>());
  return kByRows[rows - 1];
}

// Takes the job through its next pixels.
inline void multiply_pixels(IndirectJob& job, int vectors, int64_t pixels) {
  const bool is_lanewise = job.lanes != Lanes::kOutputs;
  const Strips strips(pixels, tallest_strip(vectors, is_lanewise));
  const auto function = is_lanewise ? strip_function<true> : strip_function<false>;
  if (strips.taller > 0) function(strips.short_height + 1, vectors)(job, strips.taller);
  function(strips.short_height, vectors)(job, strips.count - strips.taller);
}

// With it, the strips of so many pixels take turns at fetching as many weights as they read.
inline int64_t weight_prefetch_step(int vectors, int64_t pixels) {
  return std::min(kLineFloats * 4, ceil_div(6 * kLanes * kTileRows * vectors, pixels));
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

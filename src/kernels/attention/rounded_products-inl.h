// The two products of a block of queries, with operands of 16 bits. The keys, and the columns of
// the values, are the rows of a rounded product; the queries, and then their weights, are its
// panel.
#if defined(SARD_KERNELS_ATTENTION_ROUNDED_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_ROUNDED_PRODUCTS_INL_H
#undef SARD_KERNELS_ATTENTION_ROUNDED_PRODUCTS_INL_H
#else
#define SARD_KERNELS_ATTENTION_ROUNDED_PRODUCTS_INL_H
#endif

#include "kernels/attention/flash_attention.h"
#include "kernels/gemm/rounded_panel-inl.h"
#include "kernels/gemm/rounded_tile.h"
#include "kernels/movement/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// One head's keys and values, and the panels of one block at a time.
class RoundedProducts {
 public:
  // In floats.
  static int64_t scratch_size(const AttentionShape& shape, Rounding rounding) {
    return Parts(shape, rounding).size;
  }

  // The rows of keys and values have adjacent columns.
  RoundedProducts(const AttentionShape& shape, Rounding rounding, const float* key,
                  const float* value, int64_t keys, float* scratch)
      : parts_(shape, rounding), value_depth_(shape.value_depth), scratch_(scratch) {
    parts_.value_format.depth = keys;
    kernels::round_rows(parts_.key_format, key, shape.key.row, keys, nullptr, words(parts_.keys));
    float* columns = scratch + parts_.columns;
    transpose_2d(value, shape.value.row, columns, parts_.column_stride, keys, value_depth_,
                 sizeof(float));
    if (is_fixed_point()) balance_values(keys);
    kernels::round_rows(parts_.value_format, columns, parts_.column_stride, value_depth_,
                        scratch + parts_.factors, words(parts_.values));
  }

  bool is_fixed_point() const { return parts_.key_format.rounding == Rounding::kFixedPoint; }

  // In fixed point, each key's values have been divided by this, so its weights must be multiplied.
  const float* value_sizes() const { return scratch_ + parts_.sizes; }

  template <int kVectors>
  HWY_NOINLINE HWY_FLATTEN void round_queries(const float* queries) const {
    const Loader<kVectors> load = {queries};
    if (is_fixed_point())
      return round_panel<Rounding::kFixedPoint, kVectors>(load, parts_.key_format, 1, words(0));
    round_panel<Rounding::kBfloat16, kVectors>(load, parts_.key_format, 1, words(0));
  }

  void score(int64_t key, int64_t keys, int64_t width, float* scores, bool adds) const {
    const RowFormat& format = parts_.key_format;
    kernels::multiply_rounded(
        format.rounding, {.a = {words(parts_.keys) + key * format.size()},
                          .a_stride = format.size(),
                          .rows = keys,
                          .pairs = format.pairs(),
                          .block_pairs = kScaleBlock / 2,
                          .scales = format.scales(),
                          .panels = words(0),
                          .columns = width,
                          .c = scores,
                          .c_stride = width,
                          .epilogue = {.addend = adds ? scores : nullptr, .addend_stride = width}});
  }

  // `squares` are the sums of those of the weights.
  template <int kVectors>
  HWY_NOINLINE HWY_FLATTEN void round_weights(const float* weights, int64_t keys,
                                              const FloatVector (&squares)[kVectors]) const {
    int32_t* panel = words(parts_.weights);
    FloatVector factors[kVectors];
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector unit = hn::Mul(hn::Sqrt(squares[vector]), splat(1 / kRowNorm));
      const FloatVector scale = is_fixed_point() ? hn::Mul(unit, splat(kHeadroom)) : splat(1);
      hn::Store(hn::BitCast(kInts, scale), kInts, panel + vector * kLanes);
      factors[vector] = hn::Div(splat(1), unit);
    }
    const Loader<kVectors> load = {weights};
    if (is_fixed_point()) {
      store_pairs<Rounding::kFixedPoint>(load, keys, factors, panel + kPanelWidth);
    } else {
      store_pairs<Rounding::kBfloat16>(load, keys, factors, panel + kPanelWidth);
    }
  }

  // The keys lie within one block of scales, and begin at a multiple of 2 * kPairUnroll.
  void weigh_values(int64_t key, int64_t keys, int64_t width, float* sums, bool adds) const {
    const RowFormat& format = parts_.value_format;
    kernels::multiply_rounded(
        format.rounding, {.a = {words(parts_.values) + key / 2},
                          .a_stride = format.size(),
                          .rows = value_depth_,
                          .pairs = round_up(keys, 2 * kPairUnroll) / 2,
                          .block_pairs = kScaleBlock / 2,
                          .scales = format.scales() + key / kScaleBlock - key / 2,
                          .panels = words(parts_.weights),
                          .columns = width,
                          .c = sums,
                          .c_stride = width,
                          .epilogue = {.addend = adds ? sums : nullptr, .addend_stride = width}});
  }

 private:
  // Where each lies in the scratch memory, after the panel of queries.
  struct Parts {
    Parts(const AttentionShape& shape, Rounding rounding)
        : key_format{rounding, shape.depth},
          value_format{rounding, shape.keys},
          column_stride((ceil_div(shape.keys, kLineFloats) | 1) * kLineFloats),
          weights(checked_mul(1 + key_format.pairs(), kPanelWidth)),
          keys(round_up(weights + (1 + kScaleBlock / 2) * kPanelWidth, kLineFloats)),
          values(checked_add(keys, checked_mul(shape.keys, key_format.size()))),
          columns(checked_add(values, checked_mul(shape.value_depth, value_format.size()))),
          sizes(checked_add(columns, checked_mul(shape.value_depth, column_stride))),
          factors(checked_add(sizes, column_stride)),
          size(checked_add(factors, column_stride)) {}

    RowFormat key_format;
    RowFormat value_format;
    int64_t column_stride;
    int64_t weights;
    int64_t keys;
    int64_t values;
    int64_t columns;  // of the values, as floats
    int64_t sizes;
    int64_t factors;
    int64_t size;
  };

  template <int kVectors>
  struct Loader {
    HWY_INLINE FloatVector operator()(int64_t row, int vector) const {
      return hn::Load(kFloats, rows + (row * kVectors + vector) * kLanes);
    }

    const float* rows;
  };

  int32_t* words(int64_t offset) const { return reinterpret_cast<int32_t*>(scratch_ + offset); }

  // A hidden key's large values must not take the precision of the others in their block.
  void balance_values(int64_t keys) const {
    for (int64_t key = 0; key < keys; key += kLanes) {
      FloatVector largest = splat(kLeastNorm);
      const float* column = scratch_ + parts_.columns + key;
      for (int64_t rest = value_depth_; rest > 0; --rest, column += parts_.column_stride)
        largest = at_least(largest, hn::Abs(load_up_to(column, keys - key)));
      hn::Store(largest, kFloats, scratch_ + parts_.sizes + key);
      hn::Store(hn::Div(splat(1), largest), kFloats, scratch_ + parts_.factors + key);
    }
  }

  Parts parts_;
  int64_t value_depth_;
  float* scratch_;
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

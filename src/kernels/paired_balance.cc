// Brings the entries of a right side to one size, and finds the panels where that cannot be done.
#include <cmath>

#include "kernels/paired_gemm.h"

#define SARD_KERNEL_FILE "kernels/paired_balance.cc"
#include "kernels/simd.h"

#include "kernels/float_loops-inl.h"
#include "kernels/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = PairedShape::kPanelWidth;
constexpr float kSmallestDepthScale = 0x1p-30F;
constexpr float kSmallestColumnScale = 0x1p-120F;

// A paired sum's error follows the sizes of the whole row and column. That is no worse than a plain
// sum's unless the column passes over parts of the row, as a band or a block matrix does.
constexpr float kTiny = 0x1p-10F;
constexpr float kMaxTinyShare = 0.125F;
constexpr float kMaxSpread = 4;  // the root of the mean square, over the mean

FloatVector nearest_power_of_two(FloatVector x) {
  const hn::RebindToUnsigned<FloatTag> bits;
  const FloatVector bounded = hn::Min(hn::IfThenElseZero(hn::Eq(x, x), x), splat(0x1p120F));
  return hn::Max(hn::And(hn::Mul(bounded, splat(1.41421356F)),
                         hn::BitCast(kFloats, hn::Set(bits, 0x7F800000U))),
                 splat(kSmallestColumnScale));
}

// Of a vector of columns, whose rows are multiplied by `factors` unless that is null.
struct ColumnSizes {
  FloatVector mean = splat(0);
  FloatVector root_mean_square = splat(0);  // or the mean, where the squares leave float's range

  ColumnSizes(const float* columns, const float* factors, int64_t depth) {
    for (int64_t index = 0; index < depth; index += 3) {
      FloatVector x[3];
      SARD_UNROLL
      for (int64_t part = 0; part < 3; ++part) {
        x[part] = hn::Abs(hn::Load(kFloats, columns + (index + part) * kWidth));
        if (factors != nullptr) x[part] = hn::Mul(x[part], hn::Abs(splat(factors[index + part])));
      }
      mean = hn::Add(mean, hn::Add(hn::Add(x[0], x[1]), x[2]));
      root_mean_square = hn::Add(
          root_mean_square, hn::MulAdd(x[0], x[0], hn::MulAdd(x[1], x[1], hn::Mul(x[2], x[2]))));
    }
    const FloatVector count = splat(static_cast<float>(depth));
    mean = hn::Div(mean, count);
    root_mean_square =
        hn::IfThenElse(hn::And(hn::Gt(mean, splat(1e-15F)), hn::Lt(mean, splat(1e10F))),
                       hn::Sqrt(hn::Div(root_mean_square, count)), mean);
  }
};

// Balances a vector of columns, and returns whether they may be paired.
bool balance_columns(const PairedPanels& b, int64_t column, const float* factors, int64_t unused) {
  const PairedShape& shape = b.shape;
  const int64_t depth = shape.panel_depth();
  float* entries = b.panels + column / kWidth * shape.panel_size() + column % kWidth;
  const ColumnSizes sizes(entries, factors, depth);
  const FloatVector size = sizes.root_mean_square;
  const FloatVector scale = nearest_power_of_two(size);
  const FloatVector inverse = hn::Div(splat(1), scale);
  hn::StoreU(hn::IfThenZeroElse(hn::Eq(size, splat(0)), scale), kFloats,
             b.column_scales() + column);
  FloatVector tiny = splat(0);
  const int64_t depth_block = shape.depth_block();
  for (int64_t block = 0, index = 0; index < depth; ++block) {
    FloatVector term = splat(0);
    for (const int64_t end = std::min(depth, index + depth_block); index < end; index += 3) {
      FloatVector triple[3];
      SARD_UNROLL
      for (int64_t part = 0; part < 3; ++part) {
        float* entry = entries + (index + part) * kWidth;
        triple[part] =
            hn::Mul(hn::Mul(hn::Load(kFloats, entry), inverse), splat(factors[index + part]));
        hn::Store(triple[part], kFloats, entry);
      }
      const auto smaller = hn::Min(hn::Abs(triple[0]), hn::Abs(triple[1]));
      const auto is_tiny = hn::Lt(hn::Min(smaller, hn::Abs(triple[2])), splat(kTiny));
      tiny = hn::Add(tiny, hn::IfThenElseZero(is_tiny, splat(1)));
      term = hn::MulAdd(triple[0], triple[1], term);
    }
    hn::StoreU(term, kFloats, b.column_terms(block) + column);
  }
  const auto count = static_cast<float>(depth);
  const float tiny_limit = static_cast<float>(unused + 2) + kMaxTinyShare * count / 3;
  const auto is_even = hn::And(hn::Le(size, hn::Mul(sizes.mean, splat(kMaxSpread))),
                               hn::Le(tiny, splat(tiny_limit)));
  return hn::AllTrue(kFloats, hn::Or(is_even, hn::Le(size, splat(kSmallestColumnScale))));
}

}  // namespace

// Returns how many rows are next to nothing in all the sampled columns, unless most are.
int64_t choose_depth_scales(const PairedPanels& b, float* factors) {
  const PairedShape& shape = b.shape;
  const int64_t vectors = shape.sampled_panels() * kWidth / kLanes;
  const float* columns[PairedShape::kMaxSampledPanels * kWidth / kLanes];
  FloatVector weights[PairedShape::kMaxSampledPanels * kWidth / kLanes];
  for (int64_t vector = 0; vector < vectors; ++vector) {
    const int64_t panel = vector * kLanes / kWidth;
    columns[vector] = b.panels + panel * shape.panel_size() + vector * kLanes % kWidth;
    weights[vector] = hn::Div(
        splat(1),
        nearest_power_of_two(ColumnSizes(columns[vector], nullptr, shape.panel_depth()).mean));
  }
  float* scales = b.depth_scales();
  std::fill_n(scales, shape.chunked_depth(), 0.0F);
  for (int64_t index = 0; index < shape.depth; ++index) {
    FloatVector sum = splat(0);
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const FloatVector size =
          hn::Mul(hn::Abs(hn::Load(kFloats, columns[vector] + index * kWidth)), weights[vector]);
      sum = hn::Add(sum, hn::IfThenElseZero(hn::Lt(size, splat(INFINITY)), size));
    }
    scales[index] = sum_of_lanes(sum);
  }
  // No scale exceeds 1, so that the left side cannot overflow.
  const FloatVector largest = nearest_power_of_two(largest_float(scales, shape.depth));
  map_floats(scales, scales, shape.chunked_depth(), [&](FloatVector size) HWY_ATTR {
    return hn::Max(hn::Div(nearest_power_of_two(size), largest), splat(kSmallestDepthScale));
  });
  const int64_t unused = std::count(scales, scales + shape.depth, kSmallestDepthScale);
  // Every other pair changes its sign, which keeps the sums of positive numbers' pairs near zero.
  for (int64_t index = 0; index < shape.depth; index += 6) scales[index] = -scales[index];
  map_floats(scales, factors, shape.chunked_depth(),
             [](FloatVector scale) HWY_ATTR { return hn::Div(splat(1), scale); });
  return unused < shape.depth / 2 ? unused : 0;
}

void balance_panel(const PairedPanels& b, int64_t panel, const float* factors, int64_t unused) {
  bool pairs = true;
  for (int64_t column = 0; column < kWidth; column += kLanes)
    pairs &= balance_columns(b, panel * kWidth + column, factors, unused);
  for (int64_t block = 0; !pairs && block < b.shape.depth_blocks(); ++block)
    std::fill_n(b.column_terms(block) + panel * kWidth, kWidth, NAN);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void Balancer::take_next_panel() {
  const PairedShape& shape = b_.shape;
  float* start = b_.panels + taken_ * shape.panel_size();
  std::fill(start + shape.depth * PairedShape::kPanelWidth, start + shape.panel_size(), 0.0F);
  if (++taken_ < shape.sampled_panels()) return;
  int64_t panel = taken_ - 1;
  if (taken_ == shape.sampled_panels()) {
    depth_factors_ = Array<float>(shape.chunked_depth());
    unused_rows_ = SARD_DISPATCH(choose_depth_scales)(b_, depth_factors_.data());
    panel = 0;
  }
  for (; panel < taken_; ++panel)
    SARD_DISPATCH(balance_panel)(b_, panel, depth_factors_.data(), unused_rows_);
}

}  // namespace sard::kernels
#endif

// Flash attention for a block of queries, each in a lane of its own. Keys and values are then only
// ever broadcast, so they need no packing, and the softmax needs no sums across lanes.
//
// Keys and values must have adjacent columns, and values be readable up to a multiple of
// kTallestTile.
#if defined(SARD_KERNELS_ATTENTION_QUERY_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_QUERY_BLOCK_INL_H
#undef SARD_KERNELS_ATTENTION_QUERY_BLOCK_INL_H
#else
#define SARD_KERNELS_ATTENTION_QUERY_BLOCK_INL_H
#endif

#include "kernels/attention/key_range-inl.h"
#include "kernels/attention/rounded_products-inl.h"
#include "kernels/gemm/float_tile-inl.h"
#include "kernels/movement/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

constexpr int most_query_vectors(bool rounds) { return rounds ? kTileVectors : 3; }
inline constexpr int kTallestTile = 8;
inline constexpr int64_t kKeyBlock = kScaleBlock;

// Rows of scratch memory, each as wide as a block: the queries' columns, the sums of values, the
// scores and their mask.
inline int64_t query_block_rows(const AttentionShape& shape) {
  return checked_add(checked_add(shape.depth, round_up(shape.value_depth, kTallestTile)),
                     2 * kKeyBlock);
}

template <int kVectors, bool kRounds>
class QueryBlock {
 public:
  QueryBlock(const AttentionHead& head, const RoundedProducts* rounded, int64_t first,
             int64_t count, float* scratch)
      : head_(head),
        rounded_(rounded),
        shape_(*head.shape),
        first_(first),
        count_(count),
        queries_(scratch),
        sums_(queries_ + shape_.depth * kWidth),
        scores_(sums_ + round_up(shape_.value_depth, kTallestTile) * kWidth),
        mask_(scores_ + kKeyBlock * kWidth) {}

  // `key_bound` keeps bound_skipped_keys() for the head's other blocks. Returns a bit for each
  // query whose result is not finite, and cannot be trusted.
  uint64_t attend(std::optional<float>& key_bound) {
    const KeyRange* ranges = head_.ranges + first_;
    load_queries();
    const bool needs_proof = sweep_keys(ranges).needs_proof;
    if (needs_proof && !key_bound) key_bound = bound_skipped_keys(head_);
    if (needs_proof && !skipped_keys_weigh_nothing(ranges, *key_bound)) {
      std::array<KeyRange, kWidth> whole;
      for (int64_t lane = 0; lane < count_; ++lane) whole[lane] = head_.whole_range(first_ + lane);
      sweep_keys(whole.data());
    }
    return store_results();
  }

 private:
  static constexpr int64_t kWidth = kVectors * kLanes;
  static constexpr int kRows = kVectorRegisters >= 32 || kVectors == 1 ? kTallestTile : 4;

  // The online softmax over the keys that any query visits, whose range is returned.
  HWY_NOINLINE KeyRange sweep_keys(const KeyRange* ranges) {
    KeyRange any = {shape_.keys, 0, false, false};
    KeySpan every = {0, shape_.keys};
    for (const KeyRange& range : std::span(ranges, count_)) {
      every = {std::max(every.begin, range.begin), std::min(every.end, range.end)};
      if (range.begin == range.end) continue;
      any = {std::min(any.begin, range.begin), std::max(any.end, range.end),
             any.is_masked || range.is_masked, any.selects || range.selects,
             any.needs_proof || range.needs_proof};
    }
    const FloatVector sink =
        splat(head_.data.sinks != nullptr ? *head_.data.sinks : kMinusInfinity);
    // Not minus infinity, so that a query whose first keys are all hidden does not get NaN.
    const FloatVector start = at_least(sink, splat(std::numeric_limits<float>::lowest()));
    std::fill_n(largest_, kVectors, start);
    std::fill_n(totals_, kVectors, vector_exp_bounded(hn::Sub(sink, start)));
    const int64_t blocks = ceil_div(std::max<int64_t>(any.end - any.begin, 0), kKeyBlock);
    if (blocks == 0) std::fill_n(sums_, shape_.value_depth * kWidth, 0.0F);
    const int64_t step =
        blocks > 0 ? round_up(ceil_div(any.end - any.begin, blocks), kTallestTile) : 0;
    // A mask with a term for each score is added as the products are stored.
    const bool adds_mask = any.is_masked && shape_.mask.row != 0 && shape_.mask.column != 0 &&
                           !(shape_.cap > 0) && !any.selects;
    // Rounded values have their blocks already.
    const int64_t begin = kRounds && blocks > 0 ? any.begin & -(2 * kPairUnroll) : any.begin;
    for (int64_t key = begin, keys = 0; key < any.end; key += keys) {
      keys = std::min(kRounds ? kScaleBlock - key % kScaleBlock : step, any.end - key);
      if (adds_mask) transpose_in(head_.data.mask + key, shape_.mask.row, keys, scores_);
      if constexpr (kRounds) {
        rounded_->score(key, keys, kWidth, scores_, adds_mask);
      } else {
        score(key, keys, adds_mask);
      }
      if (shape_.cap > 0) cap_scores(scores_, keys * kWidth, shape_.cap);
      for (int64_t lane = 0; any.selects && lane < count_; ++lane) {
        if (ranges[lane].selects)
          select_scores(head_, first_ + lane, key, keys, scores_ + lane, kWidth);
      }
      if (any.is_masked && !adds_mask) add_mask(key, keys);
      if (key < every.begin || key + keys > every.end) hide_keys(ranges, key, keys, every);
      exponentiate(key, keys);
      if constexpr (kRounds) {
        weigh_rounded_values(key, keys, key == begin);
      } else {
        weigh_values(key, keys, key == begin);
      }
    }
    return any;
  }

  // No skipped score exceeds its mask by more than the query's summed magnitudes times `key_bound`.
  bool skipped_keys_weigh_nothing(const KeyRange* ranges, float key_bound) const {
    constexpr float kUnderflow = 128;  // exp(-128) is 0 in float
    constexpr float kRoundingRoom = 1.01F;
    HWY_ALIGN float limits[kWidth];
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector room =
          hn::MulAdd(magnitudes_[vector], splat(key_bound * kRoundingRoom), splat(kUnderflow));
      hn::Store(hn::Sub(largest_[vector], room), kFloats, limits + vector * kLanes);
    }
    for (int64_t lane = 0; lane < count_; ++lane) {
      if (ranges[lane].needs_proof && !(ranges[lane].ceiling < limits[lane])) return false;
    }
    return true;
  }

  // Replaces each vector of the rows by function(x, row, vector).
  template <class Function>
  static HWY_INLINE void update(float* data, int64_t rows, const Function& function) {
    for (int64_t row = 0; row < rows; ++row) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector, data += kLanes)
        hn::Store(function(hn::Load(kFloats, data), row, vector), kFloats, data);
    }
  }

  // Keys are fetched while values are in use, and values while keys are, if they are dense.
  struct Prefetcher {
    Prefetcher(const float* data, int64_t stride, int64_t columns)
        : next(data),
          step(stride <= columns + kLineFloats
                   ? ceil_div(stride * kLineFloats, std::max<int64_t>(columns, 1))
                   : 0) {}

    const float* next;
    int64_t step;
  };

  // Writes kRows rows of c = a * b + c * kept, where `kept` may be null. The elements of a's rows
  // lie `stride` apart.
  static HWY_INLINE void multiply(const float* const (&a)[kRows], int64_t stride, const float* b,
                                  int64_t depth, float* c, const FloatVector* kept,
                                  Prefetcher& prefetcher) {
    FloatVector sums[kRows][kVectors];
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = splat(0);
    }
    constexpr int kSteps = 4;
    int64_t index = 0;
    for (; index + kSteps <= depth; index += kSteps) {
      SARD_UNROLL
      for (int line = 0; line < kRows * kSteps / kLineFloats;
           ++line, prefetcher.next += prefetcher.step)
        __builtin_prefetch(prefetcher.next, 0, 2);
      SARD_UNROLL
      for (int step = 0; step < kSteps; ++step, b += kWidth)
        multiply_step<Last::kWhole>(a, (index + step) * stride, b, kPanelWidth, sums);
    }
    for (; index < depth; ++index, b += kWidth)
      multiply_step<Last::kWhole>(a, index * stride, b, kPanelWidth, sums);
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector, c += kLanes) {
        const FloatVector sum = sums[row][vector];
        hn::Store(kept != nullptr ? hn::MulAdd(hn::Load(kFloats, c), kept[vector], sum) : sum,
                  kFloats, c);
      }
    }
  }

  // Rows of the queries' own become their lanes, and the other lanes are zero.
  void transpose_in(const float* from, int64_t stride, int64_t columns, float* to) const {
    for (int64_t column = 1; count_ < kWidth && column <= columns; ++column)
      hn::Store(splat(0), kFloats, to + column * kWidth - kLanes);
    transpose_2d(from + first_ * stride, stride, to, kWidth, count_, columns, sizeof(float));
  }

  void load_queries() {
    transpose_in(head_.data.query, shape_.query.row, shape_.depth, queries_);
    FloatVector magnitudes[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) magnitudes[vector] = splat(0);
    const FloatVector scale = splat(static_cast<float>(shape_.scale));
    update(queries_, shape_.depth, [&](FloatVector x, int64_t, int vector) HWY_ATTR {
      x = hn::Mul(x, scale);
      magnitudes[vector] = hn::Add(magnitudes[vector], hn::Abs(x));
      return x;
    });
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) magnitudes_[vector] = magnitudes[vector];
    if constexpr (kRounds) rounded_->round_queries<kVectors>(queries_);
  }

  // Past the last key come the first ones of the block that is next, whose queries are earlier.
  HWY_INLINE void prefetch_mask(int64_t key) const {
    const bool wraps = key >= shape_.keys;
    const int64_t stride = shape_.mask.row;
    const float* line = head_.data.mask + (wraps ? first_ - kWidth : first_) * stride + key -
                        (wraps ? shape_.keys : 0);
    for (int64_t row = 0; row < kWidth; ++row) __builtin_prefetch(line + row * stride, 0, 2);
  }

  HWY_NOINLINE HWY_FLATTEN void score(int64_t key, int64_t keys, bool adds) {
    FloatVector ones[kVectors];
    for (FloatVector& one : ones) one = splat(1);
    Prefetcher values(head_.data.value + key * shape_.value.row, shape_.value.row,
                      shape_.value_depth);
    for (int64_t first = 0; first < keys; first += kRows) {
      // The last key stands in for those that a tile lacks.
      if (adds && first % kLineFloats == 0) prefetch_mask(key + keys + first);
      const float* rows[kRows];
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row)
        rows[row] = head_.data.key + (key + std::min(first + row, keys - 1)) * shape_.key.row;
      multiply(rows, 1, queries_, shape_.depth, scores_ + first * kWidth, adds ? ones : nullptr,
               values);
    }
  }

  void add_mask(int64_t key, int64_t keys) {
    const float* mask = head_.data.mask + key * shape_.mask.column;
    if (shape_.mask.row == 0) {
      update(scores_, keys,
             [mask, step = shape_.mask.column](FloatVector score, int64_t row, int)
                 HWY_ATTR { return hn::Add(score, splat(mask[row * step])); });
      return;
    }
    transpose_in(mask, shape_.mask.row, shape_.mask.column == 0 ? 1 : keys, mask_);
    update(scores_, keys,
           [terms = mask_, step = shape_.mask.column * kWidth](FloatVector score, int64_t row,
                                                               int vector) HWY_ATTR {
             return hn::Add(score, hn::Load(kFloats, terms + row * step + vector * kLanes));
           });
  }

  // All the queries see the keys in `every`.
  void hide_keys(const KeyRange* ranges, int64_t key, int64_t keys, const KeySpan& every) {
    HWY_ALIGN float begins[kWidth] = {};
    HWY_ALIGN float ends[kWidth] = {};
    const auto place = [&](int64_t index) { return std::clamp<int64_t>(index - key, 0, keys); };
    for (int64_t lane = 0; lane < count_; ++lane) {
      begins[lane] = static_cast<float>(place(ranges[lane].begin));
      ends[lane] = static_cast<float>(place(ranges[lane].end));
    }
    const int64_t skipped = key >= every.begin ? place(every.end) : 0;
    update(scores_ + skipped * kWidth, keys - skipped,
           [&](FloatVector score, int64_t row, int vector) HWY_ATTR {
             const FloatVector index = splat(static_cast<float>(skipped + row));
             const auto seen = hn::And(hn::Ge(index, hn::Load(kFloats, begins + vector * kLanes)),
                                       hn::Lt(index, hn::Load(kFloats, ends + vector * kLanes)));
             return hn::IfThenElse(seen, score, splat(kMinusInfinity));
           });
  }

  // Turns scores into weights, relative to the largest score so far.
  HWY_NOINLINE HWY_FLATTEN void exponentiate(int64_t key, int64_t keys) {
    FloatVector largest[kVectors];
    FloatVector totals[kVectors];
    FloatVector squares[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) largest[vector] = largest_[vector];
    for (const float* row = scores_; row != scores_ + keys * kWidth; row += kWidth) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        largest[vector] = at_least(largest[vector], hn::Load(kFloats, row + vector * kLanes));
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      kept_[vector] = vector_exp_bounded(hn::Sub(largest_[vector], largest[vector]));
      largest_[vector] = largest[vector];
      totals[vector] = splat(0);
      squares[vector] = splat(1e-36F);  // keeps the sum from being denormal
    }
    const auto weigh = [&](FloatVector score, int64_t, int vector) HWY_ATTR {
      const FloatVector weight = vector_exp_bounded(hn::Sub(score, largest[vector]));
      totals[vector] = hn::Add(totals[vector], weight);
      return weight;
    };
    if (kRounds && rounded_->is_fixed_point()) {
      const float* sizes = rounded_->value_sizes() + key;
      update(scores_, keys, [&](FloatVector score, int64_t row, int vector) HWY_ATTR {
        const FloatVector weight = hn::Mul(weigh(score, row, vector), splat(sizes[row]));
        squares[vector] = hn::MulAdd(weight, weight, squares[vector]);
        return weight;
      });
    } else {
      update(scores_, keys, weigh);
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) squares_[vector] = squares[vector];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      totals_[vector] = hn::MulAdd(totals_[vector], kept_[vector], totals[vector]);
  }

  HWY_NOINLINE HWY_FLATTEN void weigh_values(int64_t key, int64_t keys, bool is_first) {
    const int64_t stride = shape_.value.row;
    Prefetcher next_keys(head_.data.key + (key + keys) * shape_.key.row, shape_.key.row,
                         shape_.depth);
    for (int64_t column = 0; column < shape_.value_depth; column += kRows) {
      const float* columns[kRows];
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row)
        columns[row] = head_.data.value + key * stride + column + row;
      multiply(columns, stride, scores_, keys, sums_ + column * kWidth, is_first ? nullptr : kept_,
               next_keys);
    }
  }

  void weigh_rounded_values(int64_t key, int64_t keys, bool is_first) {
    rounded_->round_weights(scores_, keys, squares_);
    update(sums_, is_first ? 0 : shape_.value_depth,
           [&](FloatVector sum, int64_t, int vector)
               HWY_ATTR { return hn::Mul(sum, kept_[vector]); });
    rounded_->weigh_values(key, keys, kWidth, sums_, !is_first);
  }

  uint64_t store_results() {
    HWY_ALIGN float flaws[kWidth];  // NaN where a result is not finite, and else zero
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector factor = hn::Div(splat(1), totals_[vector]);
      FloatVector flaw = splat(0);
      float* sum = sums_ + vector * kLanes;
      for (int64_t column = shape_.value_depth; column > 0; --column, sum += kWidth) {
        const FloatVector result = hn::Mul(hn::Load(kFloats, sum), factor);
        flaw = hn::Or(flaw, hn::Sub(result, result));
        hn::Store(result, kFloats, sum);
      }
      hn::Store(flaw, kFloats, flaws + vector * kLanes);
    }
    transpose_2d(sums_, kWidth, head_.data.output + first_ * shape_.output.row, shape_.output.row,
                 shape_.value_depth, count_, sizeof(float));
    uint64_t flawed = 0;
    for (int64_t lane = 0; lane < count_; ++lane)
      flawed |= static_cast<uint64_t>(std::isnan(flaws[lane])) << lane;
    return flawed;
  }

  const AttentionHead& head_;
  const RoundedProducts* rounded_;  // if kRounds
  const AttentionShape& shape_;
  int64_t first_;
  int64_t count_;
  float* queries_;
  float* sums_;
  float* scores_;
  float* mask_;
  FloatVector magnitudes_[kVectors];  // of each scaled query's elements, summed
  FloatVector largest_[kVectors];
  FloatVector totals_[kVectors];   // of the weights
  FloatVector kept_[kVectors];     // what is left of the earlier keys' weights after the last block
  FloatVector squares_[kVectors];  // of the last block's weights, in fixed point
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

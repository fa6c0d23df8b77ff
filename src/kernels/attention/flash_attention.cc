#include "kernels/attention/flash_attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "base/work_meter.h"
#include "kernels/gemm.h"
#include "kernels/softmax.h"
#include "kernels/transpose.h"

#define SARD_KERNEL_FILE "kernels/attention/flash_attention.cc"
#include "kernels/simd.h"

#include "kernels/attention/query_block-inl.h"
#include "kernels/attention/query_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kRowsTogether = 8;

// How the queries are taken, and where the pieces of scratch memory lie, in floats.
struct AttentionLayout {
  explicit AttentionLayout(const AttentionShape& shape)
      : by_rows(shape.queries <= std::max<int64_t>(2, kLanes / 2 - 1)),
        vectors(ceil_div(shape.queries, kLanes)),
        heads(by_rows ? shape.group : 1),
        blocks(by_rows ? checked_mul(heads, shape.queries) : ceil_div(vectors, kMaxQueryVectors)),
        value_width(by_rows ? shape.value_depth
                            : spread(round_up(shape.value_depth, kTallestTile))),
        copies_keys(needs_copy(shape.key, shape.depth)),
        copies_values(needs_copy(shape.value, shape.value_depth) ||
                      (!by_rows && shape.value_depth % kTallestTile != 0)),
        ranges(round_up(checked_mul(checked_mul(shape.batches, shape.heads, shape.queries),
                                    sizeof(KeyRange) / sizeof(float)),
                        kLineFloats)),
        keys(std::max(
            lines(by_rows ? std::min(blocks, kRowsTogether) : 1, checked_add(shape.keys, 1)),
            by_rows ? 0 : lines(query_block_rows(shape), kMaxQueryVectors * kLanes))),
        values(checked_add(keys, copies_keys ? lines(shape.keys, shape.depth) : 0)),
        worker(checked_add(values, copies_values ? lines(shape.keys, value_width) : 0)) {}

  // Rows that lie far apart evict each other, which is worth a copy if they are read often.
  bool needs_copy(const HeadStrides& strides, int64_t columns) const {
    return strides.column != 1 || (!by_rows && blocks > 1 && strides.row > columns);
  }

  // Values are read down their columns, which should fall into all the sets of the cache.
  static int64_t spread(int64_t width) {
    return width % (4 * kLineFloats) == 0 ? width + kLineFloats : width;
  }

  static int64_t lines(int64_t rows, int64_t columns) {
    return round_up(checked_mul(rows, columns), kLineFloats);
  }

  bool by_rows;
  int64_t vectors;  // of queries
  int64_t heads;    // that a task takes together
  int64_t blocks;   // of queries in those heads, or single rows
  int64_t value_width;
  bool copies_keys;  // into dense rows
  bool copies_values;
  int64_t ranges;  // the size of these, which come before the workers' parts
  int64_t keys;
  int64_t values;
  int64_t worker;
};

AttentionHead head_of(const AttentionShape& shape, const AttentionData& data, int64_t batch,
                      int64_t head) {
  const auto at = [&](auto* base, const HeadStrides& strides, int64_t index) {
    return base != nullptr ? base + strides.offset(batch, index) : nullptr;
  };
  return {&shape,
          {at(data.query, shape.query, head), at(data.key, shape.key, head / shape.group),
           at(data.value, shape.value, head / shape.group), at(data.output, shape.output, head),
           at(data.mask, shape.mask, head), at(data.selection, shape.selection, head),
           at(data.sinks, {.head = 1}, head)},
          shape.sequence(data.sequences, batch)};
}

// The ranges of keys, found once for all the heads that share a mask.
class KeyRanges {
 public:
  KeyRanges(const AttentionShape& shape, const AttentionData& data, bool speculates, float* scratch,
            Threads threads)
      : ranges_(reinterpret_cast<KeyRange*>(scratch)),
        queries_(shape.queries),
        batches_(shape.mask.batch != 0 || data.sequences != nullptr ? shape.batches : 1),
        heads_(shape.mask.head != 0 ? shape.heads : 1) {
    const bool same_rows = shape.mask.row == 0 && shape.window.before < 0 && shape.window.after < 0;
    threads.for_each(batches_ * heads_, [&](int64_t plane, int) HWY_ATTR {
      const AttentionHead head = head_of(shape, data, plane / heads_, plane % heads_);
      KeyRange* ranges = ranges_ + plane * queries_;
      WorkMeter meter;
      for (int64_t query = 0; query < queries_; ++query, meter.add(shape.keys))
        ranges[query] = same_rows && query > 0 ? ranges[0] : head.trimmed_range(query, speculates);
    });
  }

  std::span<const KeyRange> of(int64_t batch, int64_t head) const {
    return {ranges_ + (batch % batches_ * heads_ + head % heads_) * queries_,
            static_cast<size_t>(queries_)};
  }

 private:
  KeyRange* ranges_;
  int64_t queries_;
  int64_t batches_;
  int64_t heads_;
};

// The largest magnitude in the keys that any query skips on speculation, or NaN unless all their
// values are finite.
float bound_skipped_keys(const AttentionHead& head, std::span<const KeyRange> ranges) {
  const AttentionShape& shape = *head.shape;
  KeySpan kept = {0, head.sequence.keys};
  for (const KeyRange& range : ranges) {
    if (range.needs_proof)
      kept = {std::max(kept.begin, range.begin), std::min(kept.end, range.end)};
  }
  float bound = 0;
  for (const auto [begin, end] :
       {KeySpan{0, kept.begin}, {std::max(kept.begin, kept.end), head.sequence.keys}}) {
    if (begin == end) continue;
    const float key = largest_magnitude(head.data.key + begin * shape.key.row, shape.key.row,
                                        end - begin, shape.depth);
    const float value = largest_magnitude(head.data.value + begin * shape.value.row,
                                          shape.value.row, end - begin, shape.value_depth);
    if (!std::isfinite(key) || !std::isfinite(value)) return NAN;
    bound = std::max(bound, key);
  }
  return bound;
}

// Copies the matrix into rows of `width` floats, with zeros up to a whole tile, and describes the
// copy.
void make_dense(const float*& data, HeadStrides& strides, int64_t rows, int64_t columns,
                int64_t width, float* copy) {
  if (width > columns && columns % kTallestTile != 0) std::fill_n(copy, rows * width, 0.0F);
  if (strides.column == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      map_floats(data + row * strides.row, copy + row * width, columns,
                 [](FloatVector x) HWY_ATTR { return x; });
    }
  } else if (strides.row == 1) {
    transpose_2d(data, strides.column, copy, width, columns, rows, sizeof(float));
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        copy[row * width + column] = data[row * strides.row + column * strides.column];
    }
  }
  data = copy;
  strides = {.row = width};
}

// Some queries of the heads that read one head of keys and values.
class AttentionTask {
 public:
  AttentionTask(const AttentionShape& shape, const AttentionLayout& layout,
                const AttentionData& data, const KeyRanges& ranges, int64_t batch,
                int64_t first_head, float* scratch)
      : shape_(shape),
        layout_(layout),
        data_(data),
        ranges_(ranges),
        batch_(batch),
        first_head_(first_head),
        scratch_(scratch),
        head_(head_of(shape_, data, batch, first_head)) {
    const int64_t keys = head_.sequence.keys;
    if (layout.copies_keys)
      make_dense(head_.data.key, shape_.key, keys, shape.depth, shape.depth, scratch + layout.keys);
    if (layout.copies_values) {
      make_dense(head_.data.value, shape_.value, keys, shape.value_depth, layout.value_width,
                 scratch + layout.values);
    }
  }

  // Both take every `step`th row or block, which evens out the work under a causal mask.
  void attend_by_rows(int64_t first, int64_t step) {
    std::array<QueryRow, kRowsTogether> rows;
    int64_t count = 0;
    for (int64_t row = first; row < layout_.blocks; row += step) {
      const int64_t index = first_head_ + row / shape_.queries;
      const int64_t query = row % shape_.queries;
      AttentionHead head = head_of(shape_, data_, batch_, index);
      head.data.key = head_.data.key;
      head.data.value = head_.data.value;
      rows[count] = {head, query, ranges_.of(batch_, index)[query],
                     scratch_ + count * (shape_.keys + 1)};
      count_work();
      if (++count == kRowsTogether || row + step >= layout_.blocks)
        attend_rows(std::span(rows).first(std::exchange(count, 0)), head_);
    }
  }

  void attend_by_blocks(int64_t first_block, int64_t step) {
    const std::span<const KeyRange> ranges = ranges_.of(batch_, first_head_);
    const float key_bound = data_.mask != nullptr ? bound_skipped_keys(head_, ranges) : 0;
    const int64_t narrow = layout_.vectors / layout_.blocks;
    const int64_t wider = layout_.vectors % layout_.blocks;
    for (int64_t block = first_block; block < layout_.blocks; block += step) {
      const int64_t first = (block * narrow + std::min(block, wider)) * kLanes;
      const int64_t vectors = narrow + (block < wider ? 1 : 0);
      const int64_t count = std::min(vectors * kLanes, shape_.queries - first);
      const auto attend = [&]<int kVectors>() HWY_ATTR {
        return QueryBlock<kVectors>(head_, first, count, scratch_)
            .attend(&ranges[first], key_bound);
      };
      count_work();
      uint64_t flawed = vectors == 1   ? attend.template operator()<1>()
                        : vectors == 2 ? attend.template operator()<2>()
                                       : attend.template operator()<kMaxQueryVectors>();
      for (; flawed != 0; flawed &= flawed - 1) {
        const int64_t query = first + std::countr_zero(flawed);
        const QueryRow row(head_, query, ranges[query], scratch_);
        count_work();
        attend_rows({&row, 1}, head_);
      }
    }
  }

 private:
  void count_work() { meter_.add(shape_.keys * (shape_.depth + shape_.value_depth)); }

  AttentionShape shape_;  // with the strides of any copies
  const AttentionLayout& layout_;
  const AttentionData& data_;
  const KeyRanges& ranges_;
  int64_t batch_;
  int64_t first_head_;
  float* scratch_;
  AttentionHead head_;  // the first
  WorkMeter meter_;
};

}  // namespace

int64_t flash_attention_scratch_size(const AttentionShape& shape, Threads threads) {
  const AttentionLayout layout(shape);
  return checked_add(layout.ranges, checked_mul(layout.worker, threads.count()));
}

void flash_attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
                     Threads threads) {
  if (shape.batches == 0 || shape.heads == 0 || shape.queries == 0) return;
  const AttentionLayout layout(shape);
  const int64_t units = shape.batches * shape.heads / layout.heads;
  const double work = static_cast<double>(shape.batches * shape.heads * shape.queries) *
                      static_cast<double>(shape.keys * shape.depth);
  if (work < kStreamingGrain) threads = Threads();
  // For a few queries, proving that keys weigh nothing costs as much as visiting them.
  const KeyRanges ranges(shape, data, !layout.by_rows, scratch, threads);
  // Each part of a unit reads all its keys, so units are split only when there are too few.
  const int64_t parts =
      threads.count() == 1 ? 1
                           : std::min(layout.blocks, ceil_div(int64_t{2} * threads.count(), units));
  threads.for_each(units * parts, [&](int64_t task, int worker) HWY_ATTR {
    const int64_t first_head = task / parts * layout.heads;
    AttentionTask own(shape, layout, data, ranges, first_head / shape.heads,
                      first_head % shape.heads, scratch + layout.ranges + worker * layout.worker);
    if (layout.by_rows) return own.attend_by_rows(task % parts, parts);
    own.attend_by_blocks(task % parts, parts);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t flash_attention_scratch_size(const AttentionShape& shape, Threads threads) {
  return SARD_DISPATCH(flash_attention_scratch_size)(shape, threads);
}

void flash_attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
                     Threads threads) {
  SARD_DISPATCH(flash_attention)(shape, data, scratch, threads);
}

}  // namespace sard::kernels
#endif

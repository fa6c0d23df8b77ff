#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/work_meter.h"
#include "kernels/gemm.h"
#include "kernels/transpose.h"

#define SARD_KERNEL_FILE "kernels/attention.cc"
#include "kernels/simd.h"

#include "kernels/attention_block-inl.h"
#include "kernels/attention_row-inl.h"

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
        keys(round_up(by_rows ? checked_mul(shape.keys, std::min(blocks, kRowsTogether))
                              : checked_mul(query_block_rows(shape), kMaxQueryVectors * kLanes),
                      kLineFloats)),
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

// The ranges of keys, found once for all the heads that share a mask.
class KeyRanges {
 public:
  KeyRanges(const AttentionShape& shape, const float* mask, float* scratch, Threads threads)
      : ranges_(reinterpret_cast<KeyRange*>(scratch)),
        queries_(shape.queries),
        batches_(mask != nullptr && shape.mask.batch != 0 ? shape.batches : 1),
        heads_(mask != nullptr && shape.mask.head != 0 ? shape.heads : 1) {
    const bool same_rows = shape.mask.row == 0 && !shape.causal_offset && !shape.window_offset;
    threads.for_each(batches_ * heads_, [&](int64_t plane, int) HWY_ATTR {
      KeyRange* ranges = ranges_ + plane * queries_;
      const int64_t offset = plane / heads_ * shape.mask.batch + plane % heads_ * shape.mask.head;
      for (int64_t query = 0; query < queries_; ++query) {
        const float* row = mask != nullptr ? mask + offset + query * shape.mask.row : nullptr;
        ranges[query] = same_rows && query > 0 ? ranges[0] : find_key_range(shape, query, row);
      }
    });
  }

  const KeyRange* of(int64_t batch, int64_t head) const {
    return ranges_ + (batch % batches_ * heads_ + head % heads_) * queries_;
  }

 private:
  KeyRange* ranges_;
  int64_t queries_;
  int64_t batches_;
  int64_t heads_;
};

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
        scratch_(scratch) {
    data_.key += offset(shape.key, first_head / shape.group);
    data_.value += offset(shape.value, first_head / shape.group);
    if (layout.copies_keys)
      make_dense(data_.key, shape_.key, shape.keys, shape.depth, shape.depth,
                 scratch + layout.keys);
    if (layout.copies_values) {
      make_dense(data_.value, shape_.value, shape.keys, shape.value_depth, layout.value_width,
                 scratch + layout.values);
    }
  }

  // Every `step`th block, which evens out the work under a causal mask.
  void attend(int64_t first, int64_t step) const {
    std::array<AttentionRow, kRowsTogether> rows;
    int64_t count = 0;
    WorkMeter meter;
    for (int64_t block = first; block < layout_.blocks; block += step) {
      meter.add(shape_.keys * (shape_.depth + shape_.value_depth));
      if (!layout_.by_rows) {
        attend_block(block);
        continue;
      }
      rows[count] = {head(first_head_ + block / shape_.queries), block % shape_.queries,
                     scratch_ + count * shape_.keys};
      if (++count == kRowsTogether || block + step >= layout_.blocks)
        attend_rows(std::span(rows).first(std::exchange(count, 0)), shape_.keys);
    }
  }

 private:
  int64_t offset(const HeadStrides& strides, int64_t head) const {
    return batch_ * strides.batch + head * strides.head;
  }

  AttentionHead head(int64_t index) const {
    return {shape_,
            {data_.query + offset(shape_.query, index), data_.key, data_.value,
             data_.mask != nullptr ? data_.mask + offset(shape_.mask, index) : nullptr,
             data_.output + offset(shape_.output, index)},
            ranges_.of(batch_, index)};
  }

  void attend_block(int64_t block) const {
    const AttentionHead own = head(first_head_);
    const int64_t narrow = layout_.vectors / layout_.blocks;
    const int64_t wider = layout_.vectors % layout_.blocks;
    const int64_t first = (block * narrow + std::min(block, wider)) * kLanes;
    const int64_t vectors = narrow + (block < wider ? 1 : 0);
    const int64_t count = std::min(vectors * kLanes, shape_.queries - first);
    if (vectors == 1) return QueryBlock<1>(own, first, count, scratch_).attend();
    if (vectors == 2) return QueryBlock<2>(own, first, count, scratch_).attend();
    QueryBlock<kMaxQueryVectors>(own, first, count, scratch_).attend();
  }

  AttentionShape shape_;  // with the strides of any copies
  const AttentionLayout& layout_;
  AttentionData data_;
  const KeyRanges& ranges_;
  int64_t batch_;
  int64_t first_head_;
  float* scratch_;
};

}  // namespace

int64_t attention_scratch_size(const AttentionShape& shape, Threads threads) {
  const AttentionLayout layout(shape);
  return checked_add(layout.ranges, checked_mul(layout.worker, threads.count()));
}

void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads) {
  if (shape.batches == 0 || shape.heads == 0 || shape.queries == 0) return;
  const AttentionLayout layout(shape);
  const int64_t units = shape.batches * shape.heads / layout.heads;
  const double work = static_cast<double>(shape.batches * shape.heads * shape.queries) *
                      static_cast<double>(shape.keys * shape.depth);
  if (work < kStreamingGrain) threads = Threads();
  const KeyRanges ranges(shape, data.mask, scratch, threads);
  // Each part of a unit reads all its keys, so units are split only when there are too few.
  const int64_t parts =
      threads.count() == 1 ? 1
                           : std::min(layout.blocks, ceil_div(int64_t{2} * threads.count(), units));
  threads.for_each(units * parts, [&](int64_t task, int worker) HWY_ATTR {
    const int64_t first_head = task / parts * layout.heads;
    AttentionTask(shape, layout, data, ranges, first_head / shape.heads, first_head % shape.heads,
                  scratch + layout.ranges + worker * layout.worker)
        .attend(task % parts, parts);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t attention_scratch_size(const AttentionShape& shape, Threads threads) {
  return SARD_DISPATCH(attention_scratch_size)(shape, threads);
}

void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads) {
  SARD_DISPATCH(attention)(shape, data, scratch, threads);
}

}  // namespace sard::kernels
#endif

#include "kernels/attention.h"

#include <algorithm>
#include <span>

#include "kernels/gemm.h"
#include "kernels/transpose.h"

#define SARD_KERNEL_FILE "kernels/attention.cc"
#include "kernels/simd.h"

#include "kernels/attention_block-inl.h"
#include "kernels/attention_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

bool is_dense(const HeadStrides& strides, int64_t columns) {
  return strides.column == 1 && strides.row <= columns;
}

// How the queries are taken, and where the pieces of scratch memory lie, in floats.
struct AttentionLayout {
  explicit AttentionLayout(const AttentionShape& shape)
      : by_rows(shape.queries <= std::max<int64_t>(2, kLanes / 3) && shape.key.column == 1 &&
                shape.value.column == 1),
        vectors(ceil_div(shape.queries, kLanes)),
        blocks(by_rows ? shape.queries : ceil_div(vectors, kMaxQueryVectors)),
        // Rows that lie far apart evict each other, which is worth a copy if they are read often.
        copies(!by_rows && blocks > 1 &&
               !(is_dense(shape.key, shape.depth) && is_dense(shape.value, shape.value_depth))),
        ranges(round_up(checked_mul(checked_mul(shape.batches, shape.heads, shape.queries),
                                    sizeof(KeyRange) / sizeof(float)),
                        kLineFloats)),
        keys(round_up(
            by_rows ? shape.keys : checked_mul(query_block_rows(shape), kMaxQueryVectors * kLanes),
            kLineFloats)),
        values(checked_add(keys, copied(shape, shape.depth))),
        worker(checked_add(values, copied(shape, shape.value_depth))) {}

  int64_t copied(const AttentionShape& shape, int64_t columns) const {
    return copies ? round_up(checked_mul(shape.keys, columns), kLineFloats) : 0;
  }

  bool by_rows;
  int64_t vectors;  // of queries
  int64_t blocks;
  bool copies;     // keys and values into dense rows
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

void make_dense(const float*& data, HeadStrides& strides, int64_t rows, int64_t columns,
                float* copy) {
  if (is_dense(strides, columns)) return;
  if (strides.row == 1) {
    transpose_2d(data, strides.column, copy, columns, columns, rows, sizeof(float));
  } else if (strides.column == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      map_floats(data + row * strides.row, copy + row * columns, columns,
                 [](FloatVector x) HWY_ATTR { return x; });
    }
  } else {
    return;
  }
  data = copy;
  strides = {.row = columns};
}

void attend_block(const AttentionHead& head, const AttentionLayout& layout, int64_t block,
                  float* scratch) {
  if (layout.by_rows) return attend_row(head, block, scratch);
  const int64_t narrow = layout.vectors / layout.blocks;
  const int64_t wider = layout.vectors % layout.blocks;
  const int64_t first = (block * narrow + std::min(block, wider)) * kLanes;
  const int64_t vectors = narrow + (block < wider ? 1 : 0);
  const int64_t count = std::min(vectors * kLanes, head.shape.queries - first);
  if (vectors == 1) return QueryBlock<1>(head, first, count, scratch).attend();
  if (vectors == 2) return QueryBlock<2>(head, first, count, scratch).attend();
  QueryBlock<kMaxQueryVectors>(head, first, count, scratch).attend();
}

}  // namespace

int64_t attention_scratch_size(const AttentionShape& shape, Threads threads) {
  const AttentionLayout layout(shape);
  return checked_add(layout.ranges, checked_mul(layout.worker, threads.count()));
}

void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads) {
  const int64_t heads = shape.batches * shape.heads;
  if (heads == 0 || shape.queries == 0) return;
  const AttentionLayout layout(shape);
  const double work =
      static_cast<double>(heads * shape.queries) * static_cast<double>(shape.keys * shape.depth);
  if (work < kStreamingGrain) threads = Threads();
  const KeyRanges ranges(shape, data.mask, scratch, threads);
  // Each part of a head reads all its keys, so heads are split only when there are too few.
  const int64_t parts =
      threads.count() == 1 ? 1
                           : std::min(layout.blocks, ceil_div(int64_t{2} * threads.count(), heads));
  threads.for_each(heads * parts, [&](int64_t task, int worker) HWY_ATTR {
    const int64_t batch = task / parts / shape.heads;
    const int64_t index = task / parts % shape.heads;
    const auto offset = [&](const HeadStrides& strides, int64_t group = 1) {
      return batch * strides.batch + index / group * strides.head;
    };
    AttentionShape own = shape;
    AttentionHead head = {
        own,
        {data.query + offset(shape.query), data.key + offset(shape.key, shape.group),
         data.value + offset(shape.value, shape.group),
         data.mask != nullptr ? data.mask + offset(shape.mask) : nullptr,
         data.output + offset(shape.output)},
        ranges.of(batch, index)};
    float* memory = scratch + layout.ranges + worker * layout.worker;
    if (layout.copies) {
      make_dense(head.data.key, own.key, shape.keys, shape.depth, memory + layout.keys);
      make_dense(head.data.value, own.value, shape.keys, shape.value_depth, memory + layout.values);
    }
    for (int64_t block = task % parts; block < layout.blocks; block += parts)
      attend_block(head, layout, block, memory);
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

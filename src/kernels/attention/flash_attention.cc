#include "kernels/attention/flash_attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "base/cpu.h"
#include "base/work_meter.h"
#include "kernels/elementwise/cast.h"
#include "kernels/gemm/gemm.h"
#include "kernels/movement/transpose.h"
#include "kernels/reduce/softmax.h"

#define SARD_KERNEL_FILE "kernels/attention/flash_attention.cc"
#include "kernels/simd/simd.h"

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
        rounding(gains_from_rounding(shape) ? rounding_for(shape.precision) : Rounding::kNone),
        rounds(rounding != Rounding::kNone),
        vectors(ceil_div(shape.queries, kLanes)),
        heads(by_rows ? shape.group : 1),
        blocks(by_rows ? checked_mul(heads, shape.queries)
                       : ceil_div(vectors, most_query_vectors(rounds))),
        value_width(by_rows ? shape.value_depth
                            : spread(round_up(shape.value_depth, kTallestTile))),
        widens(shape.has_half_cache &&
               (!by_rows || !has_cpu_features(kFloat16Conversion) || shape.depth % kLanes != 0 ||
                shape.value_depth % kLanes != 0)),
        copies_keys(widens || needs_copy(shape.key, shape.depth)),
        copies_values(widens || needs_copy(shape.value, shape.value_depth) ||
                      (!by_rows && !rounds && shape.value_depth % kTallestTile != 0)),
        ranges(round_up(checked_mul(checked_mul(shape.batches, shape.heads, shape.queries),
                                    sizeof(KeyRange) / sizeof(float)),
                        kLineFloats)),
        keys(std::max(
            lines(by_rows ? std::min(blocks, kRowsTogether) : 1, checked_add(shape.keys, 1)),
            by_rows ? 0 : lines(query_block_rows(shape), most_query_vectors(rounds) * kLanes))),
        values(checked_add(keys, copies_keys ? lines(shape.keys, shape.depth) : 0)),
        rounded(checked_add(values, copies_values ? lines(shape.keys, value_width) : 0)),
        worker(checked_add(rounded, rounds ? RoundedProducts::scratch_size(shape, rounding) : 0)) {}

  // Enough queries must share the work of rounding the keys and values.
  static bool gains_from_rounding(const AttentionShape& shape) {
    return shape.queries > 48 && shape.keys >= 64 && std::min(shape.depth, shape.value_depth) >= 32;
  }

  // Rows that lie far apart evict each other, which is worth a copy if they are read often.
  bool needs_copy(const HeadStrides& strides, int64_t columns) const {
    return strides.column != 1 || (!by_rows && !rounds && blocks > 1 && strides.row > columns);
  }

  // Values are read down their columns, which should fall into all the sets of the cache.
  static int64_t spread(int64_t width) {
    return width % (4 * kLineFloats) == 0 ? width + kLineFloats : width;
  }

  static int64_t lines(int64_t rows, int64_t columns) {
    return round_up(checked_mul(rows, columns), kLineFloats);
  }

  bool by_rows;
  Rounding rounding;
  bool rounds;
  int64_t vectors;  // of queries
  int64_t heads;    // that a task takes together
  int64_t blocks;   // of queries in those heads, or single rows
  int64_t value_width;
  bool widens;       // a half cache, as it is copied
  bool copies_keys;  // into dense rows
  bool copies_values;
  int64_t ranges;  // the size of these, which come before the workers' parts
  int64_t keys;
  int64_t values;
  int64_t rounded;
  int64_t worker;
};

// Copies the matrix into rows of `width` floats, with zeros up to a whole tile.
const float* dense_copy(const float* data, bool is_half, const HeadStrides& strides, int64_t rows,
                        int64_t columns, int64_t width, float* copy) {
  if (width > columns && columns % kTallestTile != 0) std::fill_n(copy, rows * width, 0.0F);
  if (is_half) {
    const auto* halves = reinterpret_cast<const uint16_t*>(data);
    const int64_t together =
        strides.row == width && columns == width ? std::max<int64_t>(rows, 1) : 1;
    for (int64_t row = 0; row < rows; row += together)
      convert_halves(DType::kFloat16, halves + row * strides.row, DType::kFloat32,
                     copy + row * width, together * columns);
  } else if (strides.column == 1) {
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
  return copy;
}

class FlashAttention {
 public:
  FlashAttention(const AttentionShape& shape, const AttentionData& data, float* scratch)
      : shape_(shape), read_(shape), data_(data), layout_(shape), scratch_(scratch) {
    read_.has_half_cache &= !layout_.widens;
    if (layout_.copies_keys) read_.key = {.row = shape.depth};
    if (layout_.copies_values) read_.value = {.row = layout_.value_width};
  }

  void run(Threads threads) const {
    threads.for_each(mask_batches_ * mask_heads_, [&](int64_t plane, int) HWY_ATTR {
      find_ranges(plane / mask_heads_, plane % mask_heads_);
    });
    // A unit is the heads that a task takes together. Each of its parts reads all its keys, so it
    // is split only when there are too few.
    const int64_t units = shape_.batches * shape_.heads / layout_.heads;
    const int64_t wanted = threads.count() == 1 ? 1 : ceil_div(int64_t{2} * threads.count(), units);
    const int64_t parts = std::min(layout_.blocks, wanted);
    const bool tasks_fill = data_.fill != nullptr && layout_.by_rows && parts == 1;
    if (data_.fill != nullptr && !tasks_fill) fill_heads(shape_, *data_.fill, threads);
    threads.for_each(units * parts, [&](int64_t task, int worker) HWY_ATTR {
      const int64_t first_head = task / parts * layout_.heads;
      if (tasks_fill)
        (*data_.fill)(first_head / shape_.heads, first_head % shape_.heads / shape_.group);
      float* scratch = scratch_ + layout_.ranges + worker * layout_.worker;
      const AttentionHead head =
          load_head(first_head / shape_.heads, first_head % shape_.heads, scratch);
      if (layout_.by_rows) return attend_by_rows(head, task % parts, parts, scratch);
      if (!layout_.rounds)
        return attend_by_blocks<false>(head, nullptr, task % parts, parts, scratch);
      const RoundedProducts rounded(read_, layout_.rounding, head.data.key, head.data.value,
                                    head.sequence.keys, scratch + layout_.rounded);
      attend_by_blocks<true>(head, &rounded, task % parts, parts, scratch);
    });
  }

 private:
  AttentionHead head_of(int64_t batch, int64_t head, const float* key, const float* value) const {
    const KeySequence sequence = shape_.sequence(data_.sequences, batch);
    const auto at = [&](auto* base, const HeadStrides& strides, int64_t column = 0) {
      return base != nullptr ? base + strides.offset(batch, head) + column * strides.column
                             : nullptr;
    };
    const int64_t plane =
        (mask_batches_ > 1 ? batch : 0) * mask_heads_ + (mask_heads_ > 1 ? head : 0);
    return {
        &read_,
        {at(data_.query, shape_.query), key, value, at(data_.output, shape_.output),
         at(data_.mask, shape_.mask, sequence.mask_offset),
         at(data_.selection, shape_.selection, sequence.mask_offset), at(data_.sinks, {.head = 1})},
        batch,
        head,
        sequence,
        reinterpret_cast<KeyRange*>(scratch_) + plane * shape_.queries};
  }

  AttentionHead load_head(int64_t batch, int64_t index, float* scratch) const {
    const auto own = [&](const float* all, const HeadStrides& strides) {
      const int64_t offset =
          strides.offset(batch, index / shape_.group) * (shape_.has_half_cache ? 2 : 4);
      return reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(all) + offset);
    };
    const float* key = own(data_.key, shape_.key);
    const float* value = own(data_.value, shape_.value);
    const int64_t keys = shape_.sequence(data_.sequences, batch).keys;
    if (layout_.copies_keys)
      key = dense_copy(key, layout_.widens, shape_.key, keys, shape_.depth, shape_.depth,
                       scratch + layout_.keys);
    if (layout_.copies_values) {
      value = dense_copy(value, layout_.widens, shape_.value, keys, shape_.value_depth,
                         layout_.value_width, scratch + layout_.values);
    }
    return head_of(batch, index, key, value);
  }

  void find_ranges(int64_t batch, int64_t index) const {
    const AttentionHead head = head_of(batch, index, nullptr, nullptr);
    const bool same_rows =
        shape_.mask.row == 0 && shape_.window.before < 0 && shape_.window.after < 0;
    // For a few queries, proving that keys weigh nothing costs as much as visiting them.
    const bool speculates = !layout_.by_rows;
    WorkMeter meter;
    for (int64_t query = 0; query < shape_.queries; ++query, meter.add(shape_.keys))
      head.ranges[query] =
          same_rows && query > 0 ? *head.ranges : head.trimmed_range(query, speculates);
  }

  // Both take every `step`th row or block, which evens out the work under a causal mask.
  void attend_by_rows(const AttentionHead& first_head, int64_t first, int64_t step,
                      float* scratch) const {
    alignas(QueryRow) std::byte room[kRowsTogether * sizeof(QueryRow)];  // too large to clear
    auto* rows = reinterpret_cast<QueryRow*>(room);
    int64_t count = 0;
    WorkMeter meter;
    for (int64_t row = first; row < layout_.blocks; row += step, meter.add(query_work_)) {
      const AttentionHead head = head_of(first_head.batch, first_head.index + row / shape_.queries,
                                         first_head.data.key, first_head.data.value);
      std::construct_at(rows + count, head, row % shape_.queries,
                        scratch + count * (shape_.keys + 1));
      if (++count == kRowsTogether || row + step >= layout_.blocks)
        attend_rows(std::span(rows, std::exchange(count, 0)), head);
    }
  }

  template <bool kRounds>
  void attend_by_blocks(const AttentionHead& head, const RoundedProducts* rounded, int64_t part,
                        int64_t step, float* scratch) const {
    std::optional<float> bound;
    const int64_t queries = std::min(shape_.queries, head.sequence.queries);
    const int64_t all = ceil_div(queries, kLanes);
    const int64_t blocks = ceil_div(all, most_query_vectors(kRounds));
    const int64_t narrow = all / blocks;
    const int64_t wider = all % blocks;
    WorkMeter meter;
    // Under a causal mask the last block visits every key, so the bound then finds them in cache.
    for (int64_t block = blocks - 1 - part; block >= 0; block -= step, meter.add(query_work_)) {
      const int64_t first = (block * narrow + std::min(block, wider)) * kLanes;
      const int64_t vectors = narrow + (block < wider ? 1 : 0);
      const int64_t count = std::min(vectors * kLanes, queries - first);
      const auto attend = [&]<int kVectors>() HWY_ATTR {
        return QueryBlock<std::min(kVectors, most_query_vectors(kRounds)), kRounds>(
                   head, rounded, first, count, scratch)
            .attend(bound);
      };
      uint64_t flawed = vectors == 1   ? attend.template operator()<1>()
                        : vectors == 2 ? attend.template operator()<2>()
                        : vectors == 3 ? attend.template operator()<3>()
                                       : attend.template operator()<4>();
      for (; flawed != 0; flawed &= flawed - 1, meter.add(query_work_)) {
        const QueryRow row(head, first + std::countr_zero(flawed), scratch);
        attend_rows({&row, 1}, head);
      }
    }
  }

  const AttentionShape& shape_;
  AttentionShape read_;  // with the strides of any copies
  const AttentionData& data_;
  AttentionLayout layout_;
  float* scratch_;
  int64_t query_work_ = shape_.keys * (shape_.depth + shape_.value_depth);
  // The ranges of keys are found once for all the heads that share a mask.
  int64_t mask_batches_ = shape_.mask.batch != 0 || data_.sequences != nullptr ? shape_.batches : 1;
  int64_t mask_heads_ = shape_.mask.head != 0 ? shape_.heads : 1;
};

}  // namespace

int64_t flash_attention_scratch_size(const AttentionShape& shape, Threads threads) {
  const AttentionLayout layout(shape);
  return checked_add(layout.ranges, checked_mul(layout.worker, threads.count()));
}

void flash_attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
                     Threads threads) {
  if (shape.batches == 0 || shape.heads == 0 || shape.queries == 0) return;
  FlashAttention(shape, data, scratch)
      .run(shape.multiply_adds() < 2 * kStreamingGrain ? Threads() : threads);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void fill_heads(const AttentionShape& shape, HeadFiller fill, Threads threads) {
  const int64_t heads = shape.heads / shape.group;
  threads.for_range(shape.batches * heads, rows_per_task(shape.keys * shape.depth),
                    [&](int64_t index, int64_t end) {
                      for (; index < end; ++index) fill(index / heads, index % heads);
                    });
}

int64_t flash_attention_scratch_size(const AttentionShape& shape, Threads threads) {
  return SARD_DISPATCH(flash_attention_scratch_size)(shape, threads);
}

void flash_attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
                     Threads threads) {
  SARD_DISPATCH(flash_attention)(shape, data, scratch, threads);
}

}  // namespace sard::kernels
#endif

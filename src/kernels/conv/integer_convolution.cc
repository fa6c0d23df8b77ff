// A depthwise filter slides over a padded copy of the images. Any other is a matrix product, with
// the patches gathered a block at a time. In long lines, only their columns are gathered: the taps
// that share a position along the line. A patch is then some neighbouring columns.
#include "kernels/conv/integer_convolution.h"

#include <array>
#include <cstring>

#include "base/cpu.h"
#include "kernels/conv/block_schedule.h"
#include "kernels/movement/transpose.h"

namespace sard::kernels {
namespace {

Array<int32_t> arrange_channels(const ByteFilter& filter) {
  const int64_t channels = filter.outputs;
  Array<int32_t> weights(channels * filter.taps + ChannelProducts::kSlack, 0);
  for (int64_t tap = 0; tap < filter.taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const uint8_t byte = filter.data[channel * filter.taps + tap];
      weights[tap * channels + channel] =
          (filter.is_signed ? static_cast<int8_t>(byte) : byte) - filter.zero_points[channel];
    }
  }
  return weights;
}

// Narrow groups are multiplied several at a time, since a tile is that wide anyway. Their weights
// for each other's inputs stand for zeros.
int64_t groups_together(const ByteFilter& filter) {
  constexpr int64_t kNarrowestTile = 16;
  int64_t count =
      std::max<int64_t>(1, kNarrowestTile * filter.groups / std::max<int64_t>(filter.outputs, 1));
  while (filter.groups % count != 0) --count;
  return count;
}

Array<uint8_t> join_groups(const ByteFilter& filter, int64_t together) {
  const int64_t depth = filter.group_inputs * filter.taps;
  const Array<uint8_t> joined(checked_mul(filter.outputs, together, depth));
  for (int64_t output = 0; output < filter.outputs; ++output) {
    uint8_t* row = joined.data() + output * together * depth;
    std::fill_n(row, together * depth, static_cast<uint8_t>(filter.zero_points[output]));
    std::copy_n(filter.data + output * depth, depth,
                row + output / (filter.outputs / filter.groups) % together * depth);
  }
  return joined;
}

// A group's filters as columns, in a patch's order: by tap, and then by channel. Taps that are
// `width` apart come together.
PackedMatrix pack_group(const ByteFilter& filter, int64_t group, bool is_constant, int64_t width) {
  const int64_t count = filter.outputs / filter.groups;
  const int64_t depth = filter.group_inputs * filter.taps;
  const uint8_t* source = filter.data + group * count * depth;
  const Array<uint8_t> rows(filter.taps > 1 ? count * depth : 0);
  for (int64_t start = 0; start < rows.size(); start += depth) {
    for (int64_t tap = 0; tap < filter.taps; tap += width == 1 ? filter.taps : width) {
      transpose_2d(source + start + tap, filter.taps,
                   &rows[start + tap / width * filter.group_inputs],
                   width == 1 ? filter.group_inputs : depth / width, filter.group_inputs,
                   width == 1 ? filter.taps : width, 1);
    }
  }
  return prepack(
      ByteMatrix{rows.empty() ? source : rows.data(), filter.is_signed, depth, count, 1, depth},
      is_constant);
}

constexpr int64_t kMostLinePixels = 240;

// The filters are read again for each line.
bool suits_columns(const ByteFilter& filter, const Window& window) {
  const WindowAxis& along = window.back();
  return along.output >= 24 && along.dilation == 1 && along.kernel > along.stride &&
         filter.groups == 1 && filter.group_inputs >= 16 &&
         filter.outputs * filter.group_inputs * filter.taps <= cache_sizes().level2 / 2;
}

// The patches stay in the second-level cache while the filters pass by. Where all the filters stay
// too, fewer patches keep their results close together.
BlockSchedule patch_blocks(const PackedMatrix& filters, int64_t pixels, Threads threads) {
  const int64_t cache = cache_sizes().level2;
  const int64_t most = filters.depth * filters.columns <= cache / 4 ? 96 : 204;
  const int64_t largest =
      std::clamp<int64_t>(cache * 3 / 8 / std::max<int64_t>(filters.depth, 1), 24, most);
  return {pixels, largest, largest / 2, threads};
}

// The groups may have different microkernels.
int64_t work_bytes(std::span<const PackedMatrix> groups, int64_t rows, Threads threads) {
  int64_t most = 0;
  for (const PackedMatrix& group : groups)
    most = std::max(most, gemm_scratch_size(rows, group, threads));
  return most;
}

int64_t patch_block_bytes(const PackedMatrix& filters, const BlockSchedule& blocks) {
  return round_up(checked_add(checked_mul(blocks.block_size(), filters.depth), 3),
                  kBufferAlignment);
}

int64_t block_bytes(std::span<const PackedMatrix> groups, const BlockSchedule& blocks) {
  return checked_add(patch_block_bytes(groups[0], blocks),
                     work_bytes(groups, blocks.block_size(), blocks.inner_threads()));
}

// [batch, padded spatial axes..., channels]
Shape padded_shape(const Window& window, int64_t batch, int64_t channels) {
  Shape shape = {batch};
  for (const WindowAxis& axis : window) shape.push_back(axis.input + axis.pad_begin + axis.pad_end);
  shape.push_back(channels);
  return shape;
}

void copy_padded(const Window& window, const ByteImages& images, const Shape& padded, uint8_t* copy,
                 Threads threads) {
  const WindowAxis& across = window.back();
  const int64_t channels = padded.back();
  const int64_t line_bytes = padded[window.rank()] * channels;
  const int64_t before = across.pad_begin * channels;
  const int64_t inside = across.input * channels;
  const auto copy_line = [&](int64_t line) {
    uint8_t* to = copy + line * line_bytes;
    int64_t source = 0;
    int64_t step = inside;
    for (int axis = window.rank() - 2; axis >= 0; step *= window[axis--].input) {
      const int64_t position = line % padded[axis + 1] - window[axis].pad_begin;
      if (!window[axis].is_inside(position)) {
        std::memset(to, images.zero_point, line_bytes);
        return;
      }
      source += position * step;
      line /= padded[axis + 1];
    }
    std::memset(to, images.zero_point, before);
    std::copy_n(images.data + source + line * step, inside, to + before);
    std::memset(to + before + inside, images.zero_point, line_bytes - before - inside);
  };
  threads.for_range(product(padded, 0, window.rank()), rows_per_task(line_bytes / 4),
                    [&](int64_t first, int64_t last) {
                      for (int64_t line = first; line < last; ++line) copy_line(line);
                    });
}

// Where an index that runs over `count` of each of the first `axes` axes, and then through the
// batch, leads in the padded images if it moves by `step` along each.
int64_t padded_offset(const Window& window, const Shape& strides, int axes, int64_t index,
                      int64_t WindowAxis::*count, int64_t WindowAxis::*step) {
  int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0; index /= window[axis--].*count)
    offset += index % (window[axis].*count) * (window[axis].*step) * strides[axis + 1];
  return offset + index * strides[0];
}

}  // namespace

IntegerConvolution::IntegerConvolution(const ByteFilter& filter, bool is_constant,
                                       const Window* window)
    : inputs_(checked_mul(filter.group_inputs, filter.groups)), zero_points_(filter.outputs) {
  std::copy_n(filter.zero_points, filter.outputs, zero_points_.data());
  if (filter.groups > 1 && filter.outputs == filter.groups && filter.group_inputs == 1) {
    channel_weights_ = arrange_channels(filter);
    return;
  }
  by_columns_ = window != nullptr && suits_columns(filter, *window);
  const int64_t together = groups_together(filter);
  const Array<uint8_t> weights = together > 1 ? join_groups(filter, together) : Array<uint8_t>();
  ByteFilter joined = filter;
  if (together > 1) joined.data = weights.data();
  joined.group_inputs *= together;
  joined.groups /= together;
  for (int64_t group = 0; group < joined.groups; ++group)
    filters_.push_back(
        pack_group(joined, group, is_constant, by_columns_ ? window->back().kernel : 1));
}

int64_t IntegerConvolution::scratch_size(const Window& window, int64_t batch,
                                         Threads threads) const {
  if (filters_.empty())
    return checked_add(product(padded_shape(window, batch, inputs_)), ChannelProducts::kSlack);
  if (by_columns_) return checked_mul(line_bytes(window), threads.count());
  const int64_t pixels = checked_mul(batch, output_pixels(window));
  if (is_pointwise(window)) return work_bytes(filters_, pixels, threads);
  const BlockSchedule blocks = patch_blocks(filters_[0], pixels, threads);
  return checked_mul(block_bytes(filters_, blocks), blocks.scratch_copies());
}

void IntegerConvolution::run(const Window& window, const ByteImages& images,
                             const IntegerOutput& output, uint8_t* scratch, Threads threads) const {
  if (filters_.empty()) return multiply_channels(window, images, output, scratch, threads);
  if (by_columns_) return multiply_columns(window, images, output, scratch, threads);
  multiply_patches(window, images, output, scratch, threads);
}

int64_t IntegerConvolution::line_bytes(const Window& window) const {
  const WindowAxis& along = window.back();
  const int64_t columns = kMostLinePixels * along.stride + along.kernel;
  return work_bytes(filters_, kMostLinePixels, {}) +
         round_up(columns * (filters_[0].depth / along.kernel), kBufferAlignment);
}

void IntegerConvolution::multiply_columns(const Window& window, const ByteImages& images,
                                          const IntegerOutput& output, uint8_t* scratch,
                                          Threads threads) const {
  const WindowAxis& along = window.back();
  const PackedMatrix& filters = filters_[0];
  Window by_column = window;
  by_column.back() = {.input = along.input,
                      .output = (along.output - 1) * along.stride + along.kernel,
                      .pad_begin = along.pad_begin};
  const PatchSource source = {images.data, inputs_, inputs_,
                              static_cast<std::byte>(images.zero_point)};
  const int64_t pieces = ceil_div(along.output, kMostLinePixels);
  const int64_t worker_bytes = line_bytes(window);
  const int64_t work = work_bytes(filters_, kMostLinePixels, {});
  const int64_t lines = images.batch * output_pixels(window) / along.output;
  threads.for_each(lines * pieces, [&](int64_t task, int worker) {
    const int64_t first = along.output * (task % pieces) / pieces;
    const int64_t count = along.output * (task % pieces + 1) / pieces - first;
    const int64_t column = task / pieces * by_column.back().output + first * along.stride;
    uint8_t* own = scratch + worker * worker_bytes;
    im2col(by_column, source, column, column + (count - 1) * along.stride + along.kernel,
           own + work);
    integer_gemm({own + work, images.is_signed, count, filters.depth,
                  along.stride * (filters.depth / along.kernel), 1, true},
                 filters, {&images.zero_point, 0, zero_points_.data()},
                 output.from(task / pieces * along.output + first, 0), {}, own);
  });
}

void IntegerConvolution::multiply_patches(const Window& window, const ByteImages& images,
                                          const IntegerOutput& output, uint8_t* scratch,
                                          Threads threads) const {
  const int64_t groups = std::ssize(filters_);
  const int64_t channels = inputs_ / groups;
  const int64_t depth = filters_[0].depth;
  const int64_t pixels = images.batch * output_pixels(window);
  const auto multiply = [&](int64_t group, const ByteMatrix& rows, int64_t first, Threads inner,
                            uint8_t* work) {
    const int64_t column = group * filters_[group].columns;
    integer_gemm(rows, filters_[group], {&images.zero_point, 0, &zero_points_[column]},
                 output.from(first, column), inner, work);
  };
  if (is_pointwise(window) || depth == 0) {
    for (int64_t group = 0; group < groups; ++group) {
      multiply(group, {images.data + group * channels, images.is_signed, pixels, depth, inputs_}, 0,
               threads, scratch);
    }
    return;
  }
  const BlockSchedule blocks = patch_blocks(filters_[0], pixels, threads);
  const int64_t stride = block_bytes(filters_, blocks);
  blocks.run([&](int64_t first, int64_t last, int copy, Threads inner) {
    uint8_t* patches = scratch + copy * stride;
    for (int64_t group = 0; group < groups; ++group) {
      const PatchSource source = {images.data + group * channels, inputs_, channels,
                                  static_cast<std::byte>(images.zero_point)};
      inner.for_range(last - first, inner.count() > 1 ? rows_per_task(depth) : last - first,
                      [&](int64_t begin, int64_t end) {
                        im2col(window, source, first + begin, first + end, patches + begin * depth);
                      });
      multiply(group, {patches, images.is_signed, last - first, depth, depth, 1, true}, first,
               inner, patches + patch_block_bytes(filters_[0], blocks));
    }
  });
}

void IntegerConvolution::multiply_channels(const Window& window, const ByteImages& images,
                                           const IntegerOutput& output, uint8_t* scratch,
                                           Threads threads) const {
  constexpr int64_t kMostLines = 16;
  const Shape padded = padded_shape(window, images.batch, inputs_);
  copy_padded(window, images, padded, scratch, threads);
  const Shape strides = contiguous_strides(padded);
  const Array<int64_t> taps(tap_count(window));
  for (int64_t tap = 0; tap < taps.size(); ++tap) {
    taps[tap] = padded_offset(window, strides, window.rank(), tap, &WindowAxis::kernel,
                              &WindowAxis::dilation);
  }
  const WindowAxis& across = window.back();
  const int64_t lines = images.batch * output_pixels(window) / across.output;
  const int64_t grain = std::min(kMostLines, rows_per_task(across.output * inputs_));
  threads.for_range(lines, grain, [&](int64_t first, int64_t last) {
    std::array<int64_t, kMostLines> offsets;
    for (int64_t line = first; line < last; ++line) {
      offsets[line - first] = padded_offset(window, strides, window.rank() - 1, line,
                                            &WindowAxis::output, &WindowAxis::stride);
    }
    integer_channel_products({.data = scratch,
                              .is_signed = images.is_signed,
                              .zero_point = images.zero_point,
                              .line_offsets = std::span(offsets).first(last - first),
                              .pixels = across.output,
                              .pixel_stride = across.output > 1 ? across.stride * inputs_ : 0,
                              .channels = inputs_,
                              .tap_offsets = {taps.begin(), taps.end()},
                              .weights = channel_weights_.data()},
                             output.from(first * across.output, 0));
  });
}

}  // namespace sard::kernels

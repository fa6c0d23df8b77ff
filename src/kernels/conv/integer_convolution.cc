// Chooses a filter's method. The general one is a matrix product, with the patches gathered a block
// at a time. In long lines, only their columns are gathered: the taps that share a position along
// the line. A patch is then some neighbouring columns.
#include "kernels/conv/integer_convolution.h"

#include "base/cpu.h"
#include "kernels/conv/block_schedule.h"
#include "kernels/movement/transpose.h"

namespace sard::kernels {
namespace {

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

// Where the outputs are too few for a tile, or the patches too short to be worth gathering, some
// neighbours along a line count as one pixel with all their outputs, under a wider filter.
Window join_pixels(Window window, int64_t count) {
  WindowAxis& along = window.back();
  along.kernel += (count - 1) * along.stride;
  along.stride *= count;
  along.output /= count;
  return window;
}

int64_t pixels_to_join(const ByteFilter& filter) {
  constexpr int64_t kMostJoined = 16;
  constexpr double kLeastGain = 1.1;
  if (!filter.knows_image || filter.groups != 1 || filter.taps == 1) return 1;
  const WindowAxis& along = filter.window->back();
  if (along.dilation != 1 || along.stride > along.kernel) return 1;
  const int64_t lines = filter.taps / along.kernel;
  const int64_t panel = float_panel_width();
  // In cycles for each pixel.
  const auto cost = [&](int64_t count) {
    const int64_t columns = count * filter.outputs;
    const int64_t rest = (columns - 1) % panel + 1;
    const int64_t panels = ceil_div(columns, panel);
    const double quad = 2.1 * static_cast<double>(panels - 1) + (rest <= panel / 4   ? 0.95
                                                                 : rest <= panel / 2 ? 1.2
                                                                                     : 2.1);
    const int64_t depth = lines * (along.kernel + (count - 1) * along.stride) * filter.group_inputs;
    const int64_t gathering = filter.group_inputs < 16 ? 9 * lines : 0;
    return (quad * static_cast<double>(depth) / 4 + static_cast<double>(gathering + 12 * panels)) /
           static_cast<double>(count);
  };
  int64_t best = 1;
  for (int64_t count = 2; count <= kMostJoined; ++count) {
    if (along.output % count == 0 && cost(count) * kLeastGain < cost(best)) best = count;
  }
  return best;
}

Array<uint8_t> widen_filter(const ByteFilter& filter, int64_t count) {
  const WindowAxis& along = filter.window->back();
  const int64_t width = join_pixels(*filter.window, count).back().kernel;
  const int64_t lines = filter.group_inputs * filter.taps / along.kernel;
  const Array<uint8_t> wider(checked_mul(count * filter.outputs, lines, width));
  uint8_t* to = wider.data();
  for (int64_t pixel = 0; pixel < count; ++pixel) {
    for (int64_t line = 0; line < filter.outputs * lines; ++line, to += width) {
      std::fill_n(to, width, static_cast<uint8_t>(filter.zero_points[line / lines]));
      std::copy_n(filter.data + line * along.kernel, along.kernel, to + pixel * along.stride);
    }
  }
  return wider;
}

// Room for the three lists of an IntegerOutput that have an entry for each column.
int64_t list_bytes(int64_t columns) { return round_up(3 * 4 * columns, kBufferAlignment); }

IntegerOutput join_rows(IntegerOutput output, int64_t count, uint8_t* lists) {
  const auto repeat = [&]<class T>(const T*& list) {
    if (list == nullptr) return;
    const T* own = std::exchange(list, reinterpret_cast<T*>(lists));
    for (int64_t copy = 0; copy < count; ++copy, lists += output.row_stride * sizeof(T))
      std::copy_n(own, output.row_stride, reinterpret_cast<T*>(lists));
  };
  repeat(output.bias);
  repeat(output.scales);
  repeat(output.shifts);
  output.row_stride *= count;
  return output;
}

// A group's filters as columns, in a patch's order: by tap, and then by channel. Taps that are
// `width` apart come together.
PackedMatrix pack_group(const ByteFilter& filter, int64_t group, int64_t width) {
  const int64_t count = filter.outputs / filter.groups;
  const int64_t depth = filter.group_inputs * filter.taps;
  const uint8_t* source = filter.data + group * count * depth;
  const Array<uint8_t> rows(filter.taps > 1 ? count * depth : 0);
  for (int64_t start = 0; start < rows.size(); start += depth) {
    for (int64_t tap = 0; tap < filter.taps; tap += width) {
      transpose_2d(source + start + tap, filter.taps,
                   &rows[start + tap / width * filter.group_inputs], depth / width,
                   filter.group_inputs, width, 1);
    }
  }
  return prepack(
      ByteMatrix{rows.empty() ? source : rows.data(), filter.is_signed, depth, count, 1, depth},
      filter.window.has_value());
}

constexpr int64_t kMostLinePixels = 240;

// The filters are read again for each line.
bool suits_columns(const ByteFilter& filter) {
  if (!filter.knows_image) return false;
  const WindowAxis& along = filter.window->back();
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

}  // namespace

IntegerConvolution::IntegerConvolution(const ByteFilter& filter)
    : inputs_(checked_mul(filter.group_inputs, filter.groups)) {
  if (filter.groups > 1 && filter.outputs == filter.groups && filter.group_inputs == 1) {
    method_ = Method::kDepthwise;
    stacked_ = StackedDepthwise::make(filter);
    if (!stacked_) sliding_weights_ = arrange_depthwise(filter);
    return;
  }
  if (filter.taps > 1) sliding_weights_ = arrange_narrow_groups(filter);
  winograd_ = IntegerWinograd::make(filter);
  if (winograd_ || !sliding_weights_.empty()) {
    method_ = winograd_ ? Method::kWinograd : Method::kNarrowGroups;
    return;
  }
  if (split_into_bands(filter)) return;
  joined_pixels_ = pixels_to_join(filter);
  zero_points_ = Array<int32_t>(joined_pixels_ * filter.outputs);
  for (int64_t pixel = 0; pixel < joined_pixels_; ++pixel)
    std::copy_n(filter.zero_points, filter.outputs, zero_points_.data() + pixel * filter.outputs);
  if (joined_pixels_ == 1) {
    pack_products(filter);
    return;
  }
  const Array<uint8_t> weights = widen_filter(filter, joined_pixels_);
  const Window window = join_pixels(*filter.window, joined_pixels_);
  pack_products({weights.data(), filter.is_signed, zero_points_.size(), inputs_, tap_count(window),
                 1, zero_points_.data(), window, true});
}

Window IntegerConvolution::Band::within(Window whole) const {
  const WindowAxis& down = whole[0];
  whole[0] = {(outputs - 1) * down.stride + (taps - 1) * down.dilation + 1, outputs, taps,
              down.stride, down.dilation};
  return whole;
}

// A widely dilated filter lies mostly in the padding. Each band has a copy of the taps that it
// needs.
bool IntegerConvolution::split_into_bands(const ByteFilter& filter) {
  constexpr int64_t kMostLines = 256;
  constexpr int64_t kMostTaps = 3;
  if (!filter.knows_image || filter.window->rank() < 2) return false;
  const WindowAxis& down = (*filter.window)[0];
  if (down.dilation == 1 || down.output > kMostLines || down.kernel > kMostTaps) return false;
  std::vector<Band> bands;
  int64_t needed = 0;
  for (int64_t line = 0; line < down.output; ++line) {
    Band band = {line, 1};
    for (int64_t tap = down.kernel - 1; tap >= 0; --tap) {
      if (!down.is_inside(down.source(line, tap))) continue;
      band.first_tap = tap;
      ++band.taps;
    }
    if (band.taps == 0) return false;
    needed += band.taps;
    if (!bands.empty() && bands.back().first_tap == band.first_tap &&
        bands.back().taps == band.taps) {
      ++bands.back().outputs;
    } else {
      bands.push_back(std::move(band));
    }
  }
  if (8 * needed > 7 * down.output * down.kernel) return false;
  const int64_t line_taps = filter.taps / down.kernel;
  for (Band& band : bands) {
    ByteFilter part = filter;
    part.taps = band.taps * line_taps;
    part.window = band.within(*filter.window);
    const Array<uint8_t> weights(filter.outputs * filter.group_inputs * part.taps);
    for (int64_t pair = 0; pair < filter.outputs * filter.group_inputs; ++pair) {
      std::copy_n(filter.data + pair * filter.taps + band.first_tap * line_taps, part.taps,
                  weights.data() + pair * part.taps);
    }
    part.data = weights.data();
    band.convolution = IntegerConvolution(part);
  }
  bands_ = std::move(bands);
  return true;
}

void IntegerConvolution::pack_products(const ByteFilter& filter) {
  if (suits_columns(filter)) method_ = Method::kColumns;
  const int64_t together = groups_together(filter);
  const Array<uint8_t> weights = together > 1 ? join_groups(filter, together) : Array<uint8_t>();
  ByteFilter joined = filter;
  if (together > 1) joined.data = weights.data();
  joined.group_inputs *= together;
  joined.groups /= together;
  const int64_t width = method_ == Method::kColumns ? filter.window->back().kernel : filter.taps;
  for (int64_t group = 0; group < joined.groups; ++group)
    filters_.push_back(pack_group(joined, group, width));
}

int64_t IntegerConvolution::scratch_size(const Window& window, int64_t batch,
                                         Threads threads) const {
  int64_t most = 0;
  for (const Band& band : bands_)
    most = std::max(most, band.convolution.scratch_size(band.within(window), 1, threads));
  if (!bands_.empty()) return most;
  if (winograd_) return winograd_->scratch_size(window, batch, threads);
  if (stacked_) {
    return checked_add(list_bytes(stacked_->joined_pixels(window) * inputs_),
                       stacked_->scratch_size(window, threads));
  }
  if (filters_.empty()) return sliding_scratch_size(window, batch, inputs_);
  return checked_add(list_bytes(zero_points_.size()),
                     product_bytes(join_pixels(window, joined_pixels_), batch, threads));
}

int64_t IntegerConvolution::product_bytes(const Window& window, int64_t batch,
                                          Threads threads) const {
  if (method_ == Method::kColumns) return checked_mul(line_bytes(window), threads.count());
  const int64_t pixels = checked_mul(batch, output_pixels(window));
  if (is_pointwise(window)) return work_bytes(filters_, pixels, threads);
  const BlockSchedule blocks = patch_blocks(filters_[0], pixels, threads);
  return checked_mul(block_bytes(filters_, blocks), blocks.scratch_copies());
}

void IntegerConvolution::run(const Window& window, const ByteImages& images,
                             const IntegerOutput& output, uint8_t* scratch, Threads threads) const {
  for (const Band& band : bands_) {
    for (int64_t image = 0; image < images.batch; ++image) {
      const int64_t line = image * window[0].input + band.first_input(window);
      const int64_t row = image * window[0].output + band.first_output;
      band.convolution.run(band.within(window),
                           {images.data + line * (input_pixels(window) / window[0].input) * inputs_,
                            images.is_signed, images.zero_point, 1},
                           output.from(row * (output_pixels(window) / window[0].output), 0),
                           scratch, threads);
    }
  }
  if (!bands_.empty()) return;
  if (winograd_) return winograd_->run(window, images, output, scratch, threads);
  if (stacked_) {
    const int64_t joined = stacked_->joined_pixels(window);
    return stacked_->run(window, images, joined > 1 ? join_rows(output, joined, scratch) : output,
                         scratch + list_bytes(joined * inputs_), threads);
  }
  if (filters_.empty()) {
    return slide(method_ == Method::kDepthwise ? slide_depthwise : slide_narrow_groups,
                 sliding_weights_.data(), inputs_, window, images, output, scratch, threads);
  }
  const auto multiply = method_ == Method::kColumns ? &IntegerConvolution::multiply_columns
                                                    : &IntegerConvolution::multiply_patches;
  (this->*multiply)(join_pixels(window, joined_pixels_), images,
                    joined_pixels_ > 1 ? join_rows(output, joined_pixels_, scratch) : output,
                    scratch + list_bytes(zero_points_.size()), threads);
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

}  // namespace sard::kernels

// Winograd's method on bytes, at the points 0, 1, -1, 2, -2 and infinity. The filter's transform is
// scaled by 24 along each axis, so that all three transforms are of integers. Transformed pixels
// and weights fit 16 bits. Their sums wrap around, and end as 576 times the true ones modulo 2^32,
// which gives those exactly if they fit 26 bits.
#include "kernels/conv/integer_methods.h"

#include <array>

#include "kernels/conv/winograd_geometry.h"
#include "kernels/gemm/microkernel.h"

#define SARD_KERNEL_FILE "kernels/conv/integer_winograd.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/integer_epilogue-inl.h"
#include "kernels/gemm/word_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_WASM
namespace {

using namespace winograd;

constexpr hn::Repartition<int16_t, IntTag> kWords;
constexpr int64_t kLeastChannels = 16;
constexpr int64_t kLargestSum = (1 << 25) - 1;
constexpr int32_t kLargestWeight = INT16_MAX / (12 * 12);
constexpr int32_t kInverseOfNine = 0x38E38E39;
constexpr int64_t kMostTiles = 54;  // of a block whose weights come from beyond the cache

// The last point still lacks a factor of 2, which would not fit here.
template <class In, class Out>
HWY_INLINE void transform_filter(const In& in, const Out& out) {
  const auto times = [](auto x, int16_t factor) HWY_ATTR { return x * hn::Set(kWords, factor); };
  out(0, times(in(0), 6));
  out(1, times(in(0) + in(1) + in(2), -4));
  out(2, times(in(0) - in(1) + in(2), -4));
  out(3, in(0) + times(in(1), 2) + times(in(2), 4));
  out(4, in(0) - times(in(1), 2) + times(in(2), 4));
  out(5, times(in(2), 12));
}

template <class In, class Out>
HWY_INLINE void transform_input(const In& in, const Out& out) {
  const auto x1 = in(1);
  const auto x2 = in(2);
  const auto x3 = in(3);
  const auto x4 = in(4);
  const auto near_even = x4 - hn::ShiftLeft<2>(x2);
  const auto near_odd = x3 - hn::ShiftLeft<2>(x1);
  const auto far_even = x4 - x2;
  const auto far_odd = x3 - x1;
  out(0, hn::ShiftLeft<2>(in(0) - x2) + far_even);
  out(1, near_even + near_odd);
  out(2, near_even - near_odd);
  out(3, far_even + hn::ShiftLeft<1>(far_odd));
  out(4, far_even - hn::ShiftLeft<1>(far_odd));
  out(5, in(5) - x3 - hn::ShiftLeft<2>(far_odd));
}

template <class In, class Out>
HWY_INLINE void transform_output(const In& in, const Out& out) {
  const IntVector near_even = in(1) + in(2);
  const IntVector near_odd = in(1) - in(2);
  const IntVector far_even = in(3) + in(4);
  const IntVector far_odd = in(3) - in(4);
  out(0, in(0) + near_even + far_even);
  out(1, near_odd + hn::ShiftLeft<1>(far_odd));
  out(2, near_even + hn::ShiftLeft<2>(far_even));
  out(3, near_odd + hn::ShiftLeft<3>(far_odd) + hn::ShiftLeft<1>(in(5)));
}

// In vectors.
Strips panels_of(int64_t outputs) { return {ceil_div(outputs, kLanes), kTileVectors}; }

// Writes one slice of a tile as points that lie `plane` apart. The last vector of channels overlaps
// the one before it.
template <class Tag>
HWY_FLATTEN void read_tile(Tag tag, const uint8_t* const (&pixels)[kSide][kSide], int64_t channels,
                           const ByteImages& images, int16_t* points, int64_t plane) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  const auto flip = hn::Set(tag, images.is_signed ? kSignOffset : 0);
  // A constant shows in only one point.
  const auto zero = hn::Set(tag, kPoints) * (hn::Set(tag, images.zero_point) + flip);
  for (int64_t next = 0; next < channels; next += kCount) {
    const int64_t channel = std::min(next, channels - kCount);
    hn::Vec<Tag> half[kSide][kSide];
    for (int x = 0; x < kSide; ++x) {
      transform_input(
          [&](int y) HWY_ATTR {
            const hn::Rebind<uint8_t, Tag> bytes;
            return hn::Xor(hn::PromoteTo(tag, hn::LoadU(bytes, pixels[y][x] + channel)), flip);
          },
          [&](int y, auto value) HWY_ATTR { half[y][x] = value; });
    }
    SARD_UNROLL
    for (int y = 0; y < kSide; ++y) {
      int16_t* row = points + y * kSide * plane + channel;
      transform_input([&](int x) HWY_ATTR { return half[y][x]; },
                      [&](int x, auto value) HWY_ATTR {
                        hn::StoreU(x == 1 && y == 1 ? value - zero : value, tag, row + x * plane);
                      });
    }
  }
}

// One point of some tiles times a panel.
struct PointProduct {
  const int32_t* factors;
  int64_t stride;  // from tile to tile
  const int32_t* weights;
  int64_t pairs;
  int32_t* products;
  const char* prefetch;
  int64_t prefetch_step;
};

template <Instruction kInstruction, int kRows, int kVectors>
HWY_FLATTEN void multiply_strip(PointProduct& product) {
  FloatVector sums[kRows][kVectors];
  SARD_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) sums[at / kVectors][at % kVectors] = splat(0);
  const PointProduct own = product;
  const int32_t* b = own.weights;
  const char* prefetch = own.prefetch;
  for (const int32_t* a = own.factors; a != own.factors + own.pairs; ++a, b += kVectors * kLanes) {
    __builtin_prefetch(prefetch, 0, 2);
    prefetch += own.prefetch_step;
    IntVector weights[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      weights[vector] = hn::Load(kInts, b + vector * kLanes);
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row)
      add_pairs<kInstruction>(sums[row], hn::Set(kInts, a[row * own.stride]), weights, b);
  }
  SARD_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) {
    hn::Store(hn::BitCast(kInts, sums[at / kVectors][at % kVectors]), kInts,
              own.products + at * kLanes);
  }
  product.factors += kRows * own.stride;
  product.products += kRows * kVectors * kLanes;
  product.prefetch = prefetch;
}

template <Instruction kInstruction, int... kIndex>
constexpr auto list_strips(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_strip<kInstruction, kIndex % kTileRows + 1, kIndex / kTileRows + 1>...};
}

template <Instruction kInstruction>
constexpr std::array kStrips =
    list_strips<kInstruction>(std::make_integer_sequence<int, kTileRows * kTileVectors>());

// Gives the sums of a tile's 16 pixels, in rows of kPanelWidth.
HWY_FLATTEN void sum_tile(const int32_t* products, int64_t plane, int64_t vectors,
                          const PanelWriter& writer, int32_t* sums) {
  for (int64_t lane = 0; lane < vectors * kLanes; lane += kLanes) {
    IntVector half[kOutputSide][kSide];
    SARD_UNROLL
    for (int x = 0; x < kSide; ++x) {
      transform_output(
          [&](int y)
              HWY_ATTR { return hn::Load(kInts, products + (y * kSide + x) * plane + lane); },
          [&](int y, IntVector value) HWY_ATTR { half[y][x] = value; });
    }
    const IntVector bias = writer.bias(lane);
    SARD_UNROLL
    for (int y = 0; y < kOutputSide; ++y) {
      transform_output(
          [&](int x) HWY_ATTR { return half[y][x]; },
          [&](int x, IntVector value) HWY_ATTR {
            const IntVector sum = hn::ShiftRight<6>(value * hn::Set(kInts, kInverseOfNine));
            hn::Store(sum + bias, kInts, sums + (y * kOutputSide + x) * kPanelWidth + lane);
          });
    }
  }
}

class Job {
 public:
  Job(const IntegerWinograd& filter, const Window& window, int64_t batch, Threads threads)
      : filter_(filter),
        window_(window),
        slice_pairs_(ceil_div(filter.inputs, 2)),
        pairs_(slices_of(window) * slice_pairs_),
        panels_(panels_of(filter.outputs)),
        blocks_(count_tiles(window, batch),
                4 * filter.weights.size() > 2 * cache_sizes().level2 ? kMostTiles : kMostBlockTiles,
                panels_.count < threads.count() ? kTileRows : 3 * kTileRows, threads),
        plane_(plane_size(blocks_, pairs_)),
        product_plane_(plane_size(blocks_, panels_.height(0) * kLanes)) {}

  int64_t scratch_words() const {
    return padding_words() + block_words() * blocks_.scratch_copies();
  }

  void run(const ByteImages& images, const IntegerOutput& output, uint8_t* scratch) const {
    std::fill_n(scratch, filter_.inputs, static_cast<uint8_t>(images.zero_point));
    blocks_.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      int32_t* factors =
          reinterpret_cast<int32_t*>(scratch) + padding_words() + copy * block_words();
      std::array<Corner, kMostTiles> corners;
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        corners[index] = corner_of(window_, first + index);
        read(images, corners[index], scratch, factors + index * pairs_);
      });
      threads.for_each(panels_.count, [&](int64_t panel, int worker) HWY_ATTR {
        int32_t* products = factors + kPoints * (plane_ + worker * product_plane_);
        const std::span tiles = std::span(corners).first(last - first);
        multiply(panel, tiles, factors, products);
        write(panel, tiles, products, output);
      });
    });
  }

 private:
  int64_t padding_words() const { return round_up(slice_pairs_, kLineFloats); }
  int64_t block_words() const {
    return kPoints * (plane_ + blocks_.inner_threads().count() * product_plane_);
  }

  void read(const ByteImages& images, const Corner& corner, const uint8_t* padding,
            int32_t* factors) const {
    TilePixels<uint8_t> pixels;
    find_pixels(window_, images.data, corner, filter_.inputs, padding, pixels);
    for (int64_t slice = 0; slice < slices_of(window_); ++slice) {
      auto* points = reinterpret_cast<int16_t*>(factors + slice * slice_pairs_);
      if (filter_.inputs >= 2 * kLanes) {
        read_tile(kWords, pixels[slice], filter_.inputs, images, points, 2 * plane_);
      } else {
        read_tile(hn::CappedTag<int16_t, kLeastChannels>(), pixels[slice], filter_.inputs, images,
                  points, 2 * plane_);
      }
    }
  }

  // Those of the slices that are not padding for every tile.
  std::pair<int64_t, int64_t> pairs_inside(std::span<const Corner> tiles) const {
    if (window_.rank() < 3 || tiles.front().plane != tiles.back().plane) return {0, pairs_};
    const WindowAxis& axis = window_[0];
    const int64_t position = tiles.front().plane % axis.output;
    return {axis.taps_below(position, 0) * slice_pairs_,
            axis.taps_below(position, axis.input) * slice_pairs_};
  }

  void multiply(int64_t panel, std::span<const Corner> tiles, const int32_t* factors,
                int32_t* products) const {
    const int64_t vectors = panels_.height(panel);
    const int64_t width = vectors * kLanes;
    const auto [first, end] = pairs_inside(tiles);
    factors += first;
    const Strips strips(std::ssize(tiles), kTileRows);
    const int32_t* weights =
        &filter_.weights[panels_.begin(panel) * kLanes * kPoints * pairs_ + first * width];
    const int64_t count = end - first;
    with_word_dot([&]<Instruction kInstruction>() HWY_ATTR {
      for (int64_t point = 0; point < kPoints; ++point, weights += pairs_ * width) {
        PointProduct product = {factors + point * plane_,
                                pairs_,
                                weights,
                                count,
                                products + point * product_plane_,
                                reinterpret_cast<const char*>(weights + pairs_ * width),
                                std::min(ceil_div(4 * width, strips.count), kBufferAlignment)};
        for (int64_t strip = 0; strip < strips.count; ++strip)
          kStrips<kInstruction>[(vectors - 1) * kTileRows + strips.height(strip) - 1](product);
      }
    });
  }

  void write(int64_t panel, std::span<const Corner> tiles, const int32_t* products,
             const IntegerOutput& output) const {
    const int64_t vectors = panels_.height(panel);
    const int64_t column = panels_.begin(panel) * kLanes;
    const int64_t columns = std::min(vectors * kLanes, filter_.outputs - column);
    const int64_t down = down_of(window_).dilation * window_.back().output;
    const int64_t across = window_.back().dilation;
    const PanelWriter writer(output, column, columns);
    HWY_ALIGN int32_t sums[kOutputSide * kOutputSide * kPanelWidth] = {};
    const auto write_tiles = [&]<OutputForm kForm, int kVectors>() HWY_ATTR {
      const PanelWriter own = writer;
      for (const Corner& corner : tiles) {
        sum_tile(products, product_plane_, vectors, writer, sums);
        products += vectors * kLanes;
        for (int64_t y = 0; y < corner.rows; ++y) {
          for (int64_t x = 0; x < corner.columns; ++x) {
            const int32_t* row = sums + (y * kOutputSide + x) * kPanelWidth;
            const int64_t pixel = corner.pixel + y * down + x * across;
            own.prefetch_row<kForm>(pixel + kOutputSide * across);
            own.write_row<kForm, false, kVectors>(
                pixel, [=](int64_t lane) HWY_ATTR { return hn::Load(kInts, row + lane); });
          }
          if (kForm == OutputForm::kFloats) {
            output.from(corner.pixel + y * down, column).activate(corner.columns, columns, across);
          }
        }
      }
    };
    writer.with_form([&]<OutputForm kForm>() HWY_ATTR {
      if constexpr (kForm >= OutputForm::kBytes && HWY_TARGET == HWY_AVX3) {
        if (vectors == 1) return write_tiles.template operator()<kForm, 1>();
        if (vectors == 2) return write_tiles.template operator()<kForm, 2>();
      }
      write_tiles.template operator()<kForm, 0>();
    });
  }

  const IntegerWinograd& filter_;
  const Window& window_;
  int64_t slice_pairs_;
  int64_t pairs_;
  Strips panels_;
  BlockSchedule blocks_;
  int64_t plane_;  // from one point's factors to the next one's
  int64_t product_plane_;
};

// The costs are in products of 16 bits.
bool is_faster(const ByteFilter& filter) {
  // The weights take eight times the memory, and larger ones tend to meet small images.
  constexpr int64_t kMostPairsForAnyImage = int64_t{128} * 128;
  constexpr double kInputCost = 250;  // of a channel's transform
  constexpr double kOutputCost = 500;
  constexpr double kTilesPerRead = 24;  // Fewer wait for the weights.
  if (!filter.knows_image) return filter.group_inputs * filter.outputs <= kMostPairsForAnyImage;
  const Window& window = *filter.window;
  const auto tiles = static_cast<double>(count_tiles(window, 1));
  const auto depth = static_cast<double>(slices_of(window) * filter.group_inputs);
  const auto width = static_cast<double>(filter.outputs);
  const double byte_cost = has_cpu_features(kByteDot) ? 0.5 : 0.65;
  return std::max(tiles, kTilesPerRead) * kPoints * depth * width +
             tiles * (kInputCost * depth + kOutputCost * width) <
         static_cast<double>(output_pixels(window)) * 9 * depth * (width + kLanes) * byte_cost;
}

bool sums_fit(const ByteFilter& filter) {
  for (int64_t output = 0; output < filter.outputs; ++output) {
    int64_t sum = 0;
    int64_t magnitude = 0;
    int32_t largest = 0;
    for (int64_t index = 0; index < filter.group_inputs * filter.taps; ++index) {
      const int32_t weight = filter.weight(output, 0, index);
      sum += weight;
      magnitude += std::abs(weight);
      largest = std::max(largest, std::abs(weight));
    }
    // Whatever the zero point, a sum lies within 255 times that of the weights of one sign.
    if (largest > kLargestWeight || (magnitude + std::abs(sum)) / 2 * 255 > kLargestSum)
      return false;
  }
  return true;
}

// For a vector of outputs and a pair of inputs.
HWY_FLATTEN void transform_weights(const ByteFilter& filter, int64_t output, int64_t slice,
                                   int64_t input, int32_t* points, int64_t plane) {
  HWY_ALIGN int16_t taps[9][2 * kLanes] = {};
  for (int64_t lane = 0; lane < 2 * kLanes && output + lane / 2 < filter.outputs; ++lane) {
    for (int tap = 0; tap < 9 && input + lane % 2 < filter.group_inputs; ++tap) {
      taps[tap][lane] =
          static_cast<int16_t>(filter.weight(output + lane / 2, input + lane % 2, slice * 9 + tap));
    }
  }
  hn::Vec<decltype(kWords)> half[kSide][3];
  for (int x = 0; x < 3; ++x) {
    transform_filter([&](int y) HWY_ATTR { return hn::Load(kWords, taps[y * 3 + x]); },
                     [&](int y, auto value) HWY_ATTR { half[y][x] = value; });
  }
  for (int y = 0; y < kSide; ++y) {
    transform_filter([&](int x) HWY_ATTR { return half[y][x]; },
                     [&](int x, auto value) HWY_ATTR {
                       hn::Store(hn::BitCast(kInts, value), kInts,
                                 points + (y * kSide + x) * plane);
                     });
  }
}

}  // namespace

std::optional<IntegerWinograd> make_integer_winograd(const ByteFilter& filter) {
  if (!has_cpu_features(kWordDot) || filter.groups != 1 || !filter.window ||
      !has_tiles(*filter.window) ||
      std::min(filter.group_inputs, filter.outputs) < kLeastChannels || !is_faster(filter) ||
      !sums_fit(filter)) {
    return std::nullopt;
  }
  const int64_t slice_pairs = ceil_div(filter.group_inputs, 2);
  const int64_t pairs = slices_of(*filter.window) * slice_pairs;
  const Array<int32_t> weights(checked_mul(round_up(filter.outputs, kLanes), kPoints, pairs));
  const Strips panels = panels_of(filter.outputs);
  for (int64_t panel = 0; panel < panels.count; ++panel) {
    const int64_t first = panels.begin(panel) * kLanes;
    const int64_t width = panels.height(panel) * kLanes;
    for (int64_t pair = 0; pair < pairs; ++pair) {
      for (int64_t lane = 0; lane < width; lane += kLanes) {
        transform_weights(filter, first + lane, pair / slice_pairs, pair % slice_pairs * 2,
                          &weights[first * kPoints * pairs + pair * width + lane], pairs * width);
      }
    }
  }
  return IntegerWinograd{filter.group_inputs, filter.outputs, weights};
}

int64_t integer_winograd_scratch(const IntegerWinograd& filter, const Window& window, int64_t batch,
                                 Threads threads) {
  return 4 * Job(filter, window, batch, threads).scratch_words();
}

void run_integer_winograd(const IntegerWinograd& filter, const Window& window,
                          const ByteImages& images, const IntegerOutput& output, uint8_t* scratch,
                          Threads threads) {
  Job(filter, window, images.batch, threads).run(images, output, scratch);
}

#else  // Here 16-bit products are too slow, so no filter is made that could be run.

std::optional<IntegerWinograd> make_integer_winograd(const ByteFilter&) { return std::nullopt; }
int64_t integer_winograd_scratch(const IntegerWinograd&, const Window&, int64_t, Threads) {
  return 0;
}
void run_integer_winograd(const IntegerWinograd&, const Window&, const ByteImages&,
                          const IntegerOutput&, uint8_t*, Threads) {}

#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::optional<IntegerWinograd> IntegerWinograd::make(const ByteFilter& filter) {
  return SARD_DISPATCH(make_integer_winograd)(filter);
}

int64_t IntegerWinograd::scratch_size(const Window& window, int64_t batch, Threads threads) const {
  return SARD_DISPATCH(integer_winograd_scratch)(*this, window, batch, threads);
}

void IntegerWinograd::run(const Window& window, const ByteImages& images,
                          const IntegerOutput& output, uint8_t* scratch, Threads threads) const {
  SARD_DISPATCH(run_integer_winograd)(*this, window, images, output, scratch, threads);
}

}  // namespace sard::kernels
#endif

// Depthwise filters with VNNI. For each line of the output, the input's lines that it reads are
// stacked four deep, a byte of each in a word, so that one instruction takes a column of four taps.
// A stride along the line is undone by giving each phase a plane of its own. Each plane is then one
// flat list of pixels and channels, which vectors can cross however few the channels are.
#include "kernels/conv/integer_methods.h"

#include "base/work_meter.h"
#include "kernels/gemm/microkernel.h"

#define SARD_KERNEL_FILE "kernels/conv/integer_stacked.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

constexpr int64_t kWidth = StackedDepthwise::kPanel;
static_assert(kWidth == kPanelWidth);

// A line that lies in the padding is one vector, read again and again.
struct SourceLine {
  const uint8_t* data;
  int64_t mask;  // of offsets
};

// Some vectors of each line, `step` apart, of which `width` bytes exist.
struct Run {
  int64_t from;
  int64_t step;
  int64_t vectors;
  int64_t width;
};

HWY_INLINE void stack_run(const std::array<SourceLine, 4>& lines, Run run, IntVector flip,
                          int32_t* to, int64_t to_step) {
  // Unpacking works within blocks of 128 bits.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const __mmask64 present = hn::FirstN(hn::ScalableTag<uint8_t>(), run.width).raw;
  for (; run.vectors > 0; --run.vectors, run.from += run.step, to += to_step) {
    const auto load = [&](const SourceLine& line) HWY_ATTR {
      const __m512i bytes = _mm512_maskz_loadu_epi8(present, line.data + (run.from & line.mask));
      return _mm512_permutexvar_epi32(order, _mm512_xor_si512(bytes, flip.raw));
    };
    const __m512i a = load(lines[0]);
    const __m512i b = load(lines[1]);
    const __m512i c = load(lines[2]);
    const __m512i d = load(lines[3]);
    const auto store = [&](int32_t* words, __m512i low, __m512i high) HWY_ATTR {
      _mm512_storeu_si512(words, _mm512_unpacklo_epi16(low, high));
      _mm512_storeu_si512(words + kLanes, _mm512_unpackhi_epi16(low, high));
    };
    store(to, _mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d));
    if (run.width > 2 * kLanes)
      store(to + 2 * kLanes, _mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d));
  }
}

// Like stack_run, it may write up to a panel too far, where later planes go.
HWY_INLINE void fill_words(IntVector value, int64_t count, int32_t* to) {
  for (int64_t at = 0; at < count; at += kLanes) hn::StoreU(value, kInts, to + at);
}

class Band {
 public:
  explicit Band(const StackedDepthwise::Task& task)
      : task_(task),
        window_(task.window),
        along_(task.window.back()),
        layout_(task.layout),
        count_(std::min(layout_.block, task.channels - task.first_channel)),
        zero_(task.images.zero_point + (task.images.is_signed ? kSignOffset : 0)) {
    padding_.fill(static_cast<uint8_t>(task.images.zero_point));
  }

  HWY_FLATTEN void stack() const {
    int32_t* to = task_.words;
    Position line;
    line[0] = task_.first_line;
    for (int axis = window_.rank() - 2; axis >= 0; line[0] /= window_[axis--].output)
      line[axis + 1] = line[0] % window_[axis].output;
    for (int64_t done = 0; done < task_.lines; ++done, advance(line)) {
      for (int64_t quad = 0; quad < layout_.quads; ++quad) {
        std::array<SourceLine, 4> lines;
        for (int64_t at = 0; at < 4; ++at) lines[at] = source(line, 4 * quad + at);
        for (int64_t phase = 0; phase < along_.stride; ++phase, to += layout_.plane_words)
          stack_plane(lines, phase, to);
      }
    }
  }

  HWY_FLATTEN void multiply() const {
    constexpr int64_t kWaitingRows = 32;
    const int64_t rows = along_.output / layout_.joined;  // of a line
    const Strips strips(rows, std::ssize(kTiles));
    const int64_t taps = std::ssize(task_.tap_offsets);
    const int64_t end = task_.first_channel + layout_.joined * count_;
    HWY_ALIGN int32_t sums[kWaitingRows * kWidth];
    HWY_ALIGN int32_t starts[kWidth];
    WorkMeter meter;
    for (int64_t column = task_.first_channel; column < end; column += kWidth) {
      const PanelWriter writer(task_.output, column, end - column);
      const int32_t* panel = task_.weights + column * (1 + taps);
      for (int64_t lane = 0; lane < kWidth; lane += kLanes) {
        const IntVector zeros = hn::Mul(hn::Load(kInts, panel + lane), hn::Set(kInts, zero_));
        hn::Store(hn::Sub(writer.bias(lane), zeros), kInts, starts + lane);
      }
      if (taps == 3 && task_.output.kind == IntegerOutput::Kind::kBytes &&
          task_.output.byte_addend == nullptr) {
        const int32_t* x = task_.words + column - task_.first_channel;
        finish_three_taps(x, panel + kWidth, starts, writer);
        meter.add(task_.lines * rows * taps);
        continue;
      }
      int64_t row = task_.first_line * rows;
      int64_t waiting = 0;
      for (int64_t line = 0; line < task_.lines; ++line) {
        const int32_t* x = task_.words + line * layout_.line_words + column - task_.first_channel;
        for (int64_t strip = 0; strip < strips.count; ++strip) {
          const int64_t height = strips.height(strip);
          if (waiting + height > kWaitingRows) {
            writer.write(sums, row, waiting);
            row += std::exchange(waiting, 0);
          }
          (this->*kTiles[height - 1])(x, panel + kWidth, starts, sums + waiting * kWidth);
          x += height * layout_.joined * layout_.block;
          waiting += height;
        }
        meter.add(rows * taps);
      }
      writer.write(sums, row, waiting);
    }
    task_.output.from(task_.first_line * rows, task_.first_channel)
        .activate(task_.lines * rows, end - task_.first_channel);
  }

 private:
  // Of a line of the output: its image, and its place along each axis but the last.
  using Position = std::array<int64_t, kMaxRank>;

  HWY_INLINE void advance(Position& line) const {
    int axis = window_.rank() - 1;
    while (++line[axis] == (axis > 0 ? window_[axis - 1].output : -1)) line[axis--] = 0;
  }

  // `tap` counts along all the axes but the last. Those past the filter have no weights.
  HWY_INLINE SourceLine source(const Position& line, int64_t tap) const {
    if (tap >= layout_.source_lines) return {padding_.data(), 0};
    int64_t offset = task_.first_channel;
    int64_t step = along_.input * task_.channels;
    for (int axis = window_.rank() - 2; axis >= 0; step *= window_[axis--].input) {
      const WindowAxis& outer = window_[axis];
      const int64_t at = outer.source(line[axis + 1], axis > 0 ? tap % outer.kernel : tap);
      if (!outer.is_inside(at)) return {padding_.data(), 0};
      offset += at * step;
      if (axis > 0) tap /= outer.kernel;
    }
    return {task_.images.data + offset + line[0] * step, -1};
  }

  HWY_NOINLINE HWY_FLATTEN void stack_plane(const std::array<SourceLine, 4> lines, int64_t phase,
                                            int32_t* to) const {
    const int64_t block = layout_.block;
    const int64_t channels = task_.channels;
    const int64_t stride = along_.stride;
    const int64_t shift = phase - along_.pad_begin;
    const auto [first, last] = layout_.inside[phase];
    const IntVector zeros = hn::Set(kInts, static_cast<int32_t>(zero_ * 0x01010101U));
    const IntVector flip = hn::Set(kInts, task_.images.is_signed ? kTopBits : 0);
    fill_words(zeros, first * block, to);
    const int64_t from = (first * stride + shift) * channels;
    int32_t* const inside = to + first * block;
    if (stride == 1 && block == channels) {
      const int64_t rest = (last - first) * block % kWidth;
      const int64_t whole = (last - first) * block - rest;
      stack_run(lines, {from, kWidth, whole / kWidth, kWidth}, flip, inside, kWidth);
      stack_run(lines, {from + whole, 0, rest > 0 ? 1 : 0, rest}, flip, inside + whole, 0);
    } else {
      // The last channels go first, since they overwrite the next pixel's first ones.
      for (int64_t at = (count_ - 1) / kWidth * kWidth; at >= 0; at -= kWidth) {
        stack_run(lines,
                  {from + at, stride * channels, last - first, std::min(count_ - at, kWidth)}, flip,
                  inside + at, block);
      }
    }
    fill_words(zeros, (layout_.plane_pixels - last) * block, to + last * block);
  }

  // The usual case, whose weights stay in registers, and whose sums never leave them.
  HWY_NOINLINE HWY_FLATTEN void finish_three_taps(const int32_t* first, const int32_t* weights,
                                                  const int32_t* starts,
                                                  const PanelWriter& panel) const {
    const PanelWriter writer = panel;
    IntVector factors[3 * kTileVectors];
    SARD_UNROLL
    for (int at = 0; at < 3 * kTileVectors; ++at)
      factors[at] = hn::Load(kInts, weights + at * kLanes);
    const std::array<int64_t, 3> offsets = {0, task_.tap_offsets[1], task_.tap_offsets[2]};
    const int64_t rows = along_.output / layout_.joined;
    const int64_t stride = layout_.joined * layout_.block;
    int64_t row = task_.first_line * rows;
    for (int64_t line = 0; line < task_.lines; ++line, first += layout_.line_words) {
      for (const int32_t *x = first, *end = first + rows * stride; x < end; x += stride, ++row) {
        IntVector sums[kTileVectors];
        SARD_UNROLL
        for (int at = 0; at < 3 * kTileVectors; ++at) {
          const int vector = at % kTileVectors;
          if (at == vector) sums[vector] = hn::Load(kInts, starts + vector * kLanes);
          sums[vector] = add_quads<kByteDot>(
              sums[vector], hn::LoadU(kInts, x + offsets[at / kTileVectors] + vector * kLanes),
              factors[at]);
        }
        writer.write_row<OutputForm::kBytes, false, kTileVectors>(
            row, [&](int64_t lane) HWY_ATTR { return sums[lane / kLanes]; });
      }
    }
  }

  template <int kRows>
  HWY_FLATTEN void sum_rows(const int32_t* x, const int32_t* weights, const int32_t* starts,
                            int32_t* results) const {
    IntVector sums[kRows * kTileVectors];
    SARD_UNROLL
    for (int at = 0; at < kRows * kTileVectors; ++at)
      sums[at] = hn::Load(kInts, starts + at % kTileVectors * kLanes);
    const int64_t stride = layout_.joined * layout_.block;
    for (const int64_t offset : task_.tap_offsets) {
      IntVector factors[kTileVectors];
      SARD_UNROLL
      for (int vector = 0; vector < kTileVectors; ++vector, weights += kLanes)
        factors[vector] = hn::Load(kInts, weights);
      const int32_t* words = x + offset;
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row, words += stride) {
        asm("" : "+r"(words));  // Otherwise each vector's address gets a register.
        SARD_UNROLL
        for (int vector = 0; vector < kTileVectors; ++vector) {
          sums[row * kTileVectors + vector] =
              add_quads<kByteDot>(sums[row * kTileVectors + vector],
                                  hn::LoadU(kInts, words + vector * kLanes), factors[vector]);
        }
      }
    }
    SARD_UNROLL
    for (int at = 0; at < kRows * kTileVectors; ++at)
      hn::Store(sums[at], kInts, results + at * kLanes);
  }

  static constexpr std::array kTiles = {&Band::sum_rows<1>, &Band::sum_rows<2>, &Band::sum_rows<3>,
                                        &Band::sum_rows<4>, &Band::sum_rows<5>};

  const StackedDepthwise::Task& task_;
  const Window& window_;
  const WindowAxis& along_;
  const StackedDepthwise::Layout& layout_;
  int64_t count_;  // of channels
  int32_t zero_;   // as if the images were unsigned
  std::array<uint8_t, kWidth> padding_;
};

}  // namespace

bool can_stack_lines() { return has_cpu_features(kByteDot); }

void convolve_stacked(const StackedDepthwise::Task& task) {
  const Band band(task);
  band.stack();
  band.multiply();
}

#else

bool can_stack_lines() { return false; }

void convolve_stacked(const StackedDepthwise::Task& /*task*/) {
  fail(ErrorCode::kInternal, "the weights were arranged for another instruction set");
}

#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {
namespace {

constexpr int64_t kMostJoined = 8;
constexpr int64_t kPanel = StackedDepthwise::kPanel;

// Otherwise a panel at a time wastes few lanes, and needs less of the cache.
bool stacks_all_channels(int64_t channels) { return channels < 160 && channels % kPanel != 0; }

StackedDepthwise::Layout stacked_layout(const Window& window, int64_t channels) {
  constexpr int64_t kBandBytes = 48 << 10;
  const WindowAxis& along = window.back();
  StackedDepthwise::Layout layout = {.block = stacks_all_channels(channels) ? channels : kPanel};
  const auto cost = [&](int64_t joined) {
    const int64_t rows = along.output / joined;
    return static_cast<double>(ceil_div(joined * channels, kPanel)) * static_cast<double>(rows + 2);
  };
  for (int64_t joined = 2; stacks_all_channels(channels) && joined <= kMostJoined; ++joined) {
    if (along.output % joined == 0 && cost(joined) < cost(layout.joined)) layout.joined = joined;
  }
  layout.source_lines = tap_count(window) / along.kernel;
  layout.quads = ceil_div(layout.source_lines, 4);
  layout.plane_pixels =
      checked_add(along.output, checked_mul(along.kernel - 1, along.dilation) / along.stride);
  layout.plane_words = round_up(checked_mul(layout.plane_pixels, layout.block), kPanel / 4);
  layout.line_words = checked_mul(layout.quads, along.stride, layout.plane_words);
  layout.band_lines = std::max<int64_t>(1, kBandBytes / 4 / layout.line_words);
  for (int64_t phase = 0; phase < along.stride; ++phase) {
    const auto reaching = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position + along.pad_begin - phase, 0);
      return std::min(ceil_div(distance, along.stride), layout.plane_pixels);
    };
    layout.inside[phase] = {reaching(0), reaching(along.input)};
  }
  return layout;
}

int64_t band_bytes(const StackedDepthwise::Layout& layout) {
  return checked_mul(checked_add(layout.band_lines * layout.line_words, kPanel), 4);
}

}  // namespace

std::optional<StackedDepthwise> StackedDepthwise::make(const ByteFilter& filter) {
  if (!SARD_DISPATCH(can_stack_lines)() || !filter.window) return std::nullopt;
  const WindowAxis& along = filter.window->back();
  const int64_t lines = filter.taps / along.kernel;
  if (lines < 2 || along.stride > kMostStride) return std::nullopt;
  const int64_t channels = filter.outputs;
  const int64_t columns = stacks_all_channels(channels) ? kMostJoined * channels : channels;
  const int64_t rows = 1 + ceil_div(lines, 4) * along.kernel;
  const Array<int32_t> weights(checked_mul(round_up(columns, kPanel), rows), 0);
  for (int64_t column = 0; column < columns; ++column) {
    int32_t* total = &weights[column / kPanel * kPanel * rows + column % kPanel];
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      const int32_t weight = filter.weight(column % channels, 0, tap);
      if (!std::in_range<int8_t>(weight)) return std::nullopt;
      *total += weight;
      const int64_t line = tap / along.kernel;
      int32_t* quad = total + (1 + line / 4 * along.kernel + tap % along.kernel) * kPanel;
      reinterpret_cast<int8_t*>(quad)[line % 4] = static_cast<int8_t>(weight);
    }
  }
  return StackedDepthwise{channels, weights};
}

int64_t StackedDepthwise::joined_pixels(const Window& window) const {
  return stacked_layout(window, channels).joined;
}

int64_t StackedDepthwise::scratch_size(const Window& window, Threads threads) const {
  return checked_mul(band_bytes(stacked_layout(window, channels)), threads.count());
}

void StackedDepthwise::run(const Window& window, const ByteImages& images,
                           const IntegerOutput& output, uint8_t* scratch, Threads threads) const {
  const Layout layout = stacked_layout(window, channels);
  const WindowAxis& along = window.back();
  const Array<int64_t> taps(layout.quads * along.kernel);
  for (int64_t tap = 0; tap < taps.size(); ++tap) {
    const int64_t position = tap % along.kernel * along.dilation;
    const int64_t plane = tap / along.kernel * along.stride + position % along.stride;
    taps[tap] = plane * layout.plane_words + position / along.stride * layout.block;
  }
  const int64_t lines = images.batch * output_pixels(window) / along.output;
  const int64_t bands = ceil_div(lines, layout.band_lines);
  const int64_t blocks = ceil_div(channels, layout.block);
  threads.for_each(bands * blocks, [&](int64_t task, int worker) {
    const int64_t first = lines * (task / blocks) / bands;
    SARD_DISPATCH(convolve_stacked)
    ({.window = window,
      .images = images,
      .output = output,
      .layout = layout,
      .channels = channels,
      .weights = weights.data(),
      .tap_offsets = {taps.begin(), taps.end()},
      .first_line = first,
      .lines = lines * (task / blocks + 1) / bands - first,
      .first_channel = task % blocks * layout.block,
      .words = reinterpret_cast<int32_t*>(scratch + worker * band_bytes(layout))});
  });
}

}  // namespace sard::kernels
#endif

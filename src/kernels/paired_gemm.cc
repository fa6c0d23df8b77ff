#include "kernels/paired_gemm.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/block_schedule.h"

#define SARD_KERNEL_FILE "kernels/paired_gemm.cc"
#include "kernels/simd.h"

#include "kernels/paired_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

// The squares of a row's elements are summed as floats, unless they leave this range.
constexpr float kSmallestSquare = 1e-30F;
constexpr float kLargestSquare = 1e30F;

// The columns of a task. They are activated together, and their weights are fetched together.
constexpr int64_t kGroupPanels = 2;

constexpr int64_t kStreamLead = 1024;  // floats
// Multiply-adds below which a product does not pay for being shared between threads.
constexpr int64_t kMinSharedWork = 300'000;

float power_of_two(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

// One depth block of one row, as its chunks are read.
class RowReader {
 public:
  RowReader(const float* row, const float* scales, int64_t depth)
      : row_(row), scales_(scales), depth_(depth) {}

  // The power of two that is nearest to the root of the mean square, or 0 for zeros.
  float size() const {
    FloatVector sums[3] = {splat(0), splat(0), splat(0)};
    for_each_chunk([&](const FloatVector(&chunk)[3]) HWY_ATTR {
      SARD_UNROLL
      for (int part = 0; part < 3; ++part)
        sums[part] = hn::MulAdd(chunk[part], chunk[part], sums[part]);
    });
    const float square =
        sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), sums[2])) / static_cast<float>(depth_);
    if (square > kSmallestSquare && square < kLargestSquare)
      return power_of_two(((std::bit_cast<int32_t>(square) >> 23) - 126) >> 1);
    return unusual_size();
  }

  // Writes the balanced chunks, and returns the sum of their pairs' products.
  float copy(float size, float* to, int64_t chunk_stride) const {
    constexpr __mmask16 kFirstOfTriple[] = {0x9249, 0x4924, 0x2492};
    const FloatVector factor = splat(size != 0 ? 1 / size : 1);
    __m512 sums[3] = {};
    for_each_chunk([&](FloatVector(&chunk)[3]) HWY_ATTR {
      SARD_UNROLL
      for (int part = 0; part < 3; ++part) {
        chunk[part] = hn::Mul(chunk[part], factor);
        hn::Store(chunk[part], kFloats, to + part * kLanes);
      }
      SARD_UNROLL
      for (int part = 0; part < 3; ++part) {
        const __m512i next =
            _mm512_maskz_alignr_epi32(0xFFFF, _mm512_castps_si512(chunk[(part + 1) % 3].raw),
                                      _mm512_castps_si512(chunk[part].raw), 1);
        sums[part] = _mm512_mask3_fmadd_ps(chunk[part].raw, _mm512_castsi512_ps(next), sums[part],
                                           kFirstOfTriple[part]);
      }
      to += chunk_stride;
    });
    return sum_of_lanes(FloatVector{sums[0] + sums[1] + sums[2]});
  }

 private:
  template <class Visit>
  HWY_INLINE void for_each_chunk(const Visit& visit) const {
    const auto read = [&](int64_t index, const auto& load) HWY_ATTR {
      FloatVector chunk[3];
      SARD_UNROLL
      for (int part = 0; part < 3; ++part, index += kLanes)
        chunk[part] = hn::Mul(load(index), hn::LoadU(kFloats, scales_ + index));
      visit(chunk);
    };
    int64_t index = 0;
    for (; index + kChunk <= depth_; index += kChunk)
      read(index, [&](int64_t at) HWY_ATTR { return hn::LoadU(kFloats, row_ + at); });
    if (index == depth_) return;
    read(index, [&](int64_t at) HWY_ATTR {
      return load_first(row_ + at, std::clamp<int64_t>(depth_ - at, 0, kLanes));
    });
  }

  // An element that is not finite counts as 1.
  HWY_NOINLINE float unusual_size() const {
    FloatVector largest = splat(0);
    for_each_chunk([&](const FloatVector(&chunk)[3]) HWY_ATTR {
      for (const FloatVector part : chunk) {
        const FloatVector size = hn::Abs(part);
        largest = hn::Max(largest, hn::IfThenElse(hn::Lt(size, splat(INFINITY)), size, splat(1)));
      }
    });
    const float size = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
    return size == 0 ? 0 : power_of_two(std::clamp(std::ilogb(size) - 1, -126, 126));
  }

  const float* row_;
  const float* scales_;
  int64_t depth_;
};

// Some rows of A, balanced in scratch memory, in strips of nearly equal height.
class RowBlock {
 public:
  RowBlock(const PairedPanels& b, int64_t rows, float* scratch)
      : b_(b),
        rows_(rows),
        strips_(ceil_div(rows, kPairedRows)),
        short_height_(rows / strips_),
        tall_strips_(rows % strips_),
        depth_block_(b.shape.depth_block()),
        chunks_(scratch),
        terms_(reinterpret_cast<RowTerms*>(scratch + rows * b.shape.chunked_depth())) {}

  void balance(const float* a, int64_t a_stride, Threads threads) {
    threads.for_each(strips_,
                     [&](int64_t strip, int) HWY_ATTR { balance_strip(a, a_stride, strip); });
    is_finite_ = std::all_of(terms_, terms_ + rows_ * b_.shape.depth_blocks(),
                             [](const RowTerms& row) { return std::isfinite(row.term); });
  }

  void multiply_group(int64_t group, float* c, int64_t c_stride, const Epilogue& epilogue) const {
    const int64_t first = group * kGroupPanels * kPairedWidth;
    const int64_t end = std::min(b_.shape.columns, first + kGroupPanels * kPairedWidth);
    const int64_t span = only_streams() ? kPairedWidth : end - first;
    for (int64_t column = first; column < end; column += span)
      multiply_columns(column, std::min(end, column + span), c, c_stride, epilogue);
    const Activation& activation = epilogue.activation;
    if (activation.kind != Activation::Kind::kClamp &&
        activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, c + first, rows_, end - first, c_stride);
  }

 private:
  // Rows so few that they only wait for memory do best with one stream from it, read in order.
  bool only_streams() const { return rows_ <= 4; }

  void multiply_columns(int64_t first_column, int64_t end_column, float* c, int64_t c_stride,
                        const Epilogue& epilogue) const {
    const PairedShape& shape = b_.shape;
    const Activation& activation = epilogue.activation;
    const int64_t panel_size = shape.panel_size();
    PairedTile tile = {.c_stride = c_stride};
    const bool clamps = activation.kind == Activation::Kind::kClamp;
    tile.prefetch_step = ceil_div(kTripleBytes / kPairedPrefetches, strips_);
    for (int64_t block = 0, begin = 0; begin < shape.depth; ++block, begin += depth_block_) {
      const bool is_last = begin + depth_block_ >= shape.depth;
      tile.triples = ceil_div(depth_from(begin), 3);
      tile.low = is_last && clamps ? activation.alpha : -INFINITY;
      tile.high = is_last && clamps ? activation.beta : INFINITY;
      const float* addend = block == 0 ? epilogue.addend : c;
      tile.addend_stride = block == 0 ? epilogue.addend_stride : c_stride;
      const float* column_terms = b_.column_terms(block);
      // What is read next: the next block of these panels, or else the next panels.
      const int64_t ahead =
          is_last ? kGroupPanels * panel_size - begin * kPairedWidth : depth_block_ * kPairedWidth;
      const RowTerms* terms = terms_ + block * rows_;
      for (int64_t column = first_column; column < end_column; column += kPairedWidth) {
        tile.a = chunks_at(begin, 0);
        tile.row_terms = terms;
        tile.b = b_.panels + column / kPairedWidth * panel_size + begin * kPairedWidth;
        tile.prefetch =
            reinterpret_cast<const char*>(tile.b + (only_streams() ? kStreamLead : ahead));
        tile.columns = std::min(kPairedWidth, end_column - column);
        tile.column_scales = b_.column_scales() + column;
        tile.column_terms = column_terms + column;
        tile.bias = block == 0 && epilogue.bias != nullptr ? epilogue.bias + column : nullptr;
        tile.addend = addend != nullptr ? addend + column : nullptr;
        tile.c = c + column;
        multiply_paired_strips(tile, tall_strips_, short_height_ + 1, is_finite_);
        multiply_paired_strips(tile, strips_ - tall_strips_, short_height_, is_finite_);
      }
    }
  }

  HWY_FLATTEN void balance_strip(const float* a, int64_t a_stride, int64_t strip) const {
    const int64_t first = first_row(strip);
    const int64_t height = first_row(strip + 1) - first;
    for (int64_t block = 0, begin = 0; begin < b_.shape.depth; ++block, begin += depth_block_) {
      const auto reader = [&](int64_t row) HWY_ATTR {
        return RowReader(a + (first + row) * a_stride + begin, b_.depth_scales() + begin,
                         depth_from(begin));
      };
      RowTerms* terms = terms_ + block * rows_ + first;
      float* chunks = chunks_at(begin, first);
      for (int64_t row = 0; row < height; ++row) terms[row].scale = reader(row).size();
      for (int64_t row = 0; row < height; ++row)
        terms[row].term =
            reader(row).copy(terms[row].scale, chunks + row * kChunk, height * kChunk);
    }
  }

  int64_t first_row(int64_t strip) const {
    return strip * short_height_ + std::min(strip, tall_strips_);
  }
  int64_t depth_from(int64_t begin) const { return std::min(depth_block_, b_.shape.depth - begin); }
  float* chunks_at(int64_t begin, int64_t row) const {
    return chunks_ + begin * rows_ + row * round_up(depth_from(begin), kChunk);
  }

  const PairedPanels& b_;
  int64_t rows_;
  int64_t strips_;
  int64_t short_height_;
  int64_t tall_strips_;
  int64_t depth_block_;
  float* chunks_;
  RowTerms* terms_;
  bool is_finite_ = false;
};

// Weights that do not stay in the cache are read once per block, which calls for long blocks.
int64_t longest_block(const PairedShape& shape) {
  if (shape.depth * shape.columns * int64_t{sizeof(float)} <= cache_sizes().level2 / 4)
    return 4 * kPairedRows;
  return (shape.depth <= 1024 ? 14 : 20) * kPairedRows;
}

BlockSchedule schedule(const PairedShape& shape, int64_t rows, Threads threads) {
  const int64_t weights = shape.depth * shape.columns;
  const double work =
      static_cast<double>(std::max<int64_t>(rows, kPairedRows)) * static_cast<double>(weights);
  if (work < kMinSharedWork) threads = Threads();
  const int64_t longest = longest_block(shape);
  // Few groups of columns would not divide evenly between the threads.
  const bool is_narrow = shape.panels() < 4 * kGroupPanels * threads.count();
  return {rows, longest, is_narrow ? 2 * kPairedRows : longest / 2, threads};
}

int64_t block_floats(const PairedShape& shape, int64_t rows) {
  return round_up(checked_mul(rows, shape.chunked_depth() + 2 * shape.depth_blocks()), kLineFloats);
}

}  // namespace

int64_t paired_scratch_size(const PairedShape& shape, int64_t rows, Threads threads) {
  const int64_t held = std::min(rows + threads.count(), longest_block(shape) * threads.count());
  return checked_add(block_floats(shape, held), kLineFloats * threads.count());
}

void paired_gemm(const float* a, int64_t a_stride, int64_t rows, const PairedPanels& b, float* c,
                 int64_t c_stride, const Epilogue& epilogue, float* scratch, Threads threads) {
  const BlockSchedule blocks = schedule(b.shape, rows, threads);
  blocks.run([&](int64_t first, int64_t last, int copy, Threads inner) HWY_ATTR {
    RowBlock block(b, last - first, scratch + copy * block_floats(b.shape, blocks.block_size()));
    block.balance(a + first * a_stride, a_stride, inner);
    Epilogue moved = epilogue;
    if (moved.addend != nullptr) moved.addend += first * moved.addend_stride;
    inner.for_each(ceil_div(b.shape.panels(), kGroupPanels), [&](int64_t group, int) HWY_ATTR {
      block.multiply_group(group, c + first * c_stride, c_stride, moved);
    });
  });
}

#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {
namespace {

// Both are null in a build without AVX-512.
constexpr decltype(&paired_scratch_size) kScratchSize = HWY_CHOOSE_AVX3(paired_scratch_size);
constexpr decltype(&paired_gemm) kMultiply = HWY_CHOOSE_AVX3(paired_gemm);

}  // namespace

bool has_paired_gemm() { return (HWY_TARGETS & HWY_AVX3) != 0 && active_isa() == Isa::kAvx512; }

bool prefers_paired_gemm([[maybe_unused]] int64_t depth, [[maybe_unused]] int64_t columns) {
#if defined(__x86_64__)
  if (!has_paired_gemm() || !__builtin_cpu_is("amd")) return false;
  // Zen 4. Below these sizes, balancing the left side and the result takes what pairing saves.
  if (__builtin_cpu_is("amdfam19h")) return depth >= 48 && columns >= 64;
  // Zen 5 needs six instructions a cycle for it, which it lacks while its second thread is busy.
  // Smaller matrices lose more then than they gain at other times.
  return std::min(depth, columns) >= 768;
#else
  return false;
#endif
}

int64_t paired_scratch_size(const PairedShape& shape, int64_t rows, Threads threads) {
  return kScratchSize(shape, rows, threads);
}

void paired_gemm(const float* a, int64_t a_stride, int64_t rows, const PairedPanels& b, float* c,
                 int64_t c_stride, const Epilogue& epilogue, float* scratch, Threads threads) {
  if (rows > 0) kMultiply(a, a_stride, rows, b, c, c_stride, epilogue, scratch, threads);
}

}  // namespace sard::kernels
#endif

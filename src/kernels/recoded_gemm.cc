// Cuts a recoded product into tiles. A panel of B stays in the second-level cache while all the
// strips of a block of rows pass by, and those need so little bandwidth that any cache will do.
#include "kernels/recoded_gemm.h"

#include <cstring>

#include "base/cpu.h"
#include "kernels/block_schedule.h"
#include "kernels/recoded_gemm_tile.h"
#include "kernels/transpose.h"

namespace sard::kernels {
namespace {

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr int64_t kMinTaskWork = 200'000;

BlockSchedule schedule_rows(int64_t rows, Threads threads) {
  return {rows, int64_t{22} * kRecodedRows, int64_t{10} * kRecodedRows, threads};
}

void prefetch_rows(const float* row, int64_t stride, int64_t rows) {
  for (; rows > 0; --rows, row += stride) {
    for (int64_t column = 0; column < kRecodedWidth; column += kLineFloats)
      __builtin_prefetch(row + column, 0, 2);
  }
}

}  // namespace

// Of nearly equal height, since a short strip has too few sums to keep the units busy.
class RecodedMatrix::Strips {
 public:
  explicit Strips(int64_t rows)
      : count_(ceil_div(rows, kRecodedRows)), height_(rows / count_), taller_(rows % count_) {}

  int64_t count() const { return count_; }
  int64_t begin(int64_t strip) const { return strip * height_ + std::min(strip, taller_); }
  int64_t height(int64_t strip) const { return height_ + (strip < taller_ ? 1 : 0); }

 private:
  int64_t count_;
  int64_t height_;
  int64_t taller_;
};

bool supports(Recoding recoding) {
  if (recoding == Recoding::kBfloat16) return has_bfloat16_dot();
  return recoding == Recoding::kPaired && active_isa() == Isa::kAvx512;
}

bool pairing_pays(int64_t depth, int64_t columns) {
#if defined(__x86_64__)
  // Zen 4 adds in pipes of their own, and loads two operands for each multiply-add that it starts.
  const bool adds_apart = __builtin_cpu_is("amdfam19h");
#else
  const bool adds_apart = false;
#endif
  return adds_apart && supports(Recoding::kPaired) && std::min(depth, columns) >= 128;
}

std::unique_ptr<RecodedMatrix> RecodedMatrix::make(
    [[maybe_unused]] Recoding recoding, [[maybe_unused]] std::span<const MatrixView> parts) {
#if defined(__x86_64__)
  if (supports(recoding))
    return recoding == Recoding::kBfloat16 ? make_bfloat16_matrix(parts)
                                           : make_paired_matrix(parts);
#endif
  return nullptr;
}

RecodedMatrix::RecodedMatrix(std::span<const MatrixView> parts, int64_t row_floats,
                             int64_t panel_floats)
    : depth_(parts[0].rows), row_floats_(row_floats), panel_floats_(panel_floats) {
  for (size_t part = 0; part < parts.size(); ++part) {
    for (int64_t column = 0; column < parts[part].columns; column += kRecodedWidth)
      places_.push_back({part, column, std::min(kRecodedWidth, parts[part].columns - column)});
  }
  panels_ = Array<float>(checked_mul(panel_count(), panel_floats));
}

void RecodedMatrix::gather(std::span<const MatrixView> parts, int64_t panel, float* rows) const {
  const auto [part, first, width] = places_[panel];
  const MatrixView& matrix = parts[part];
  const float* source = matrix.data + first * matrix.column_stride;
  if (width < kRecodedWidth) std::fill_n(rows, depth_ * kRecodedWidth, 0.0F);
  if (matrix.row_stride == 1) {
    transpose_2d(source, matrix.column_stride, rows, kRecodedWidth, width, depth_, sizeof(float));
    return;
  }
  for (int64_t row = 0; row < depth_; ++row, rows += kRecodedWidth, source += matrix.row_stride) {
    if (matrix.column_stride == 1 && width == kRecodedWidth) {
      prefetch_rows(source + 16 * matrix.row_stride, 0, 1);
      std::memcpy(rows, source, kRecodedWidth * sizeof(float));
      continue;
    }
    for (int64_t column = 0; column < width; ++column)
      rows[column] = source[column * matrix.column_stride];
  }
}

int64_t RecodedMatrix::scratch_size(int64_t rows, Threads threads) const {
  const BlockSchedule blocks = schedule_rows(rows, threads);
  return checked_mul(blocks.scratch_copies(), blocks.block_size(), row_floats_);
}

void RecodedMatrix::multiply(const float* a, int64_t a_stride, int64_t rows,
                             std::span<const ProductOutput> outputs, float* scratch,
                             Threads threads) const {
  const BlockSchedule blocks = schedule_rows(rows, threads);
  blocks.run([&](int64_t first, int64_t last, int copy, Threads inner) {
    float* recoded = scratch + copy * blocks.block_size() * row_floats_;
    const Strips strips(last - first);
    inner.for_range(strips.count(), rows_per_task(kRecodedRows * depth_ * 2),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t strip = begin; strip < end; ++strip) {
                        const int64_t row = strips.begin(strip);
                        recode_strip(a + (first + row) * a_stride, a_stride, strips.height(strip),
                                     recoded + row * row_floats_);
                      }
                    });
    // Few rows are bound by reading B, and cost as much as a whole strip.
    const int64_t panel_work = strips.count() * kRecodedRows * depth_ * kRecodedWidth;
    inner.for_range(panel_count(), kMinTaskWork / panel_work, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel)
        multiply_panel(strips, recoded, first, panel, outputs[places_[panel].part]);
    });
  });
}

void RecodedMatrix::multiply_panel(const Strips& strips, const float* recoded, int64_t first_row,
                                   int64_t panel, const ProductOutput& output) const {
  const auto [part, column, width] = places_[panel];
  const Epilogue& epilogue = output.epilogue;
  // A tile asks for one address with each row of the panel that it reads.
  constexpr int64_t kRowBytes = kRecodedWidth * sizeof(float);
  // Rows so few that they only wait for memory do best with one stream from it, not two.
  const int64_t lead = strips.count() == 1 && strips.height(0) <= 4 ? 1024 : panel_floats_;
  RecodedTile tile = {.panel = panel_data(panel),
                      .width = width,
                      .c_stride = output.stride,
                      .bias = epilogue.bias != nullptr ? epilogue.bias + column : nullptr,
                      .addend_stride = epilogue.addend_stride,
                      .prefetch = reinterpret_cast<const char*>(panel_data(panel) + lead),
                      .prefetch_step = ceil_div(kRowBytes, strips.count())};
  for (int64_t strip = 0; strip < strips.count(); ++strip) {
    const int64_t row = first_row + strips.begin(strip);
    const int64_t height = strips.height(strip);
    tile.c = output.c + row * output.stride + column;
    prefetch_rows(tile.c, output.stride, height);
    if (epilogue.addend != nullptr) {
      tile.addend = epilogue.addend + row * epilogue.addend_stride + column;
      prefetch_rows(tile.addend, epilogue.addend_stride, height);
    }
    tile.strip = recoded + strips.begin(strip) * row_floats_;
    multiply_tile(tile, height);
    tile.prefetch += panel_floats_ / kRecodedWidth * tile.prefetch_step;
    if (epilogue.activation.kind != Activation::Kind::kIdentity)
      activate_rows(epilogue.activation, tile.c, height, width, output.stride);
  }
}

}  // namespace sard::kernels

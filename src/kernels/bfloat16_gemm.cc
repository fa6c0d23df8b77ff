// Cuts a bfloat16 product into tiles. A panel of B stays in the second-level cache while all the
// strips of a block of rows pass by, and those need so little bandwidth that any cache will do.
#include "kernels/bfloat16_gemm.h"

#include "kernels/block_schedule.h"
#include "kernels/weight_matrices.h"

namespace sard::kernels {
namespace {

using bfloat16::kPanelWidth;
using bfloat16::kTileRows;

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr int64_t kMinTaskWork = 200'000;

BlockSchedule schedule_rows(int64_t rows, Threads threads) {
  return {rows, int64_t{22} * kTileRows, int64_t{10} * kTileRows, threads};
}

void prefetch_rows(const float* row, int64_t stride, int64_t rows) {
  for (; rows > 0; --rows, row += stride) {
    for (int64_t column = 0; column < kPanelWidth; column += kLineFloats)
      __builtin_prefetch(row + column, 0, 2);
  }
}

}  // namespace

// Of nearly equal height, since a short strip has too few sums to keep the units busy.
class Bfloat16Matrix::Strips {
 public:
  explicit Strips(int64_t rows)
      : count_(ceil_div(rows, kTileRows)), height_(rows / count_), taller_(rows % count_) {}

  int64_t count() const { return count_; }
  int64_t begin(int64_t strip) const { return strip * height_ + std::min(strip, taller_); }
  int64_t height(int64_t strip) const { return height_ + (strip < taller_ ? 1 : 0); }

 private:
  int64_t count_;
  int64_t height_;
  int64_t taller_;
};

Bfloat16Matrix::Bfloat16Matrix(std::span<const MatrixView> parts)
    : depth_(parts[0].rows), steps_(ceil_div(depth_, 2)) {
  for (size_t part = 0; part < parts.size(); ++part) {
    for (int64_t column = 0; column < parts[part].columns; column += kPanelWidth)
      places_.push_back({part, column, std::min(kPanelWidth, parts[part].columns - column)});
  }
  panels_ = Array<float>(checked_mul(std::ssize(places_), steps_, kPanelWidth));
  const Array<float> rows(checked_mul(2 * steps_, kPanelWidth), 0.0F);
  float* panel = panels_.data();
  for (const Place& place : places_) {
    pack_panel(parts[place.part], place.column, kPanelWidth, rows.data());
    routines_.round_panel(rows.data(), steps_, panel);
    panel += panel_floats();
  }
}

int64_t Bfloat16Matrix::row_floats() const { return round_up(steps_, kLineFloats); }
int64_t Bfloat16Matrix::panel_floats() const { return steps_ * kPanelWidth; }

int64_t Bfloat16Matrix::scratch_size(int64_t rows, Threads threads) const {
  const BlockSchedule blocks = schedule_rows(rows, threads);
  return checked_mul(blocks.scratch_copies(), blocks.block_size(), row_floats());
}

void Bfloat16Matrix::multiply(const float* a, int64_t a_stride, int64_t rows,
                              std::span<const ProductOutput> outputs, float* scratch,
                              Threads threads) const {
  const BlockSchedule blocks = schedule_rows(rows, threads);
  blocks.run([&](int64_t first, int64_t last, int copy, Threads inner) {
    float* rounded = scratch + copy * blocks.block_size() * row_floats();
    const Strips strips(last - first);
    inner.for_range(
        strips.count(), rows_per_task(kTileRows * depth_ * 2), [&](int64_t begin, int64_t end) {
          for (int64_t strip = begin; strip < end; ++strip) {
            const int64_t row = strips.begin(strip);
            routines_.round_strip(a + (first + row) * a_stride, a_stride, strips.height(strip),
                                  depth_, rounded + row * row_floats());
          }
        });
    // Few rows are bound by reading B, and cost as much as a whole strip.
    const int64_t panel_work = strips.count() * kTileRows * depth_ * kPanelWidth;
    inner.for_range(std::ssize(places_), kMinTaskWork / panel_work,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t panel = begin; panel < end; ++panel)
                        multiply_panel(strips, rounded, first, panel, outputs[places_[panel].part]);
                    });
  });
}

void Bfloat16Matrix::multiply_panel(const Strips& strips, const float* rounded, int64_t first_row,
                                    int64_t panel, const ProductOutput& output) const {
  const auto [part, column, width] = places_[panel];
  const Epilogue& epilogue = output.epilogue;
  // A tile asks for one address with each row of the panel that it reads.
  constexpr int64_t kRowBytes = kPanelWidth * sizeof(float);
  // Rows so few that they only wait for memory do best with one stream from it, not two.
  const int64_t lead = strips.count() == 1 && strips.height(0) <= 4 ? 1024 : panel_floats();
  const float* weights = panels_.data() + panel * panel_floats();
  bfloat16::Tile tile = {.panel = weights,
                         .steps = steps_,
                         .width = width,
                         .c_stride = output.stride,
                         .bias = epilogue.bias != nullptr ? epilogue.bias + column : nullptr,
                         .addend_stride = epilogue.addend_stride,
                         .prefetch = reinterpret_cast<const char*>(weights + lead),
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
    tile.strip = rounded + strips.begin(strip) * row_floats();
    routines_.multiply_tile(tile, height);
    tile.prefetch += steps_ * tile.prefetch_step;
    if (epilogue.activation.kind != Activation::Kind::kIdentity)
      activate_rows(epilogue.activation, tile.c, height, width, output.stride);
  }
}

}  // namespace sard::kernels

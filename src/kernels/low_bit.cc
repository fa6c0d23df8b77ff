// Chooses how a low-bit product is computed, and splits it into tasks.
#include "kernels/low_bit.h"

#include <algorithm>
#include <type_traits>

#define SARD_KERNEL_FILE "kernels/low_bit.cc"
#include "kernels/simd.h"

#include "kernels/gemm_shape-inl.h"
#include "kernels/low_bit_bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace low_bit {
namespace {

// With more rows of floats than this, turning the weights into floats first pays.
constexpr int64_t kMostStreamedRows = 5 * FloatRows<4>::kTallest;

// The piece of B that is held as floats at a time, and the most rows of A that pass by it.
constexpr int64_t kPieceDepth = 512;
constexpr int64_t kPieceColumns = 128;
constexpr int64_t kPieceRows = 288;
static_assert(kWidth % kPanelWidth == 0 && kPieceColumns % kWidth == 0);

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr double kMinTaskWork = 40'000;

struct Product {
  const LowBitInput& a;
  const LowBitPanels& b;
  float* c;
  const Epilogue& epilogue;

  const std::byte* panel(int64_t column) const {
    return b.data + column / kWidth * b.shape.blocks() * b.record_bytes;
  }
};

struct Tile {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Covers C with tiles of at most `most_rows`, which begin at multiples of `column_unit`.
void for_each_tile(const Product& product, int64_t most_rows, int64_t column_unit, Threads threads,
                   FunctionRef<void(Tile, int worker)> body) {
  const int64_t rows = product.a.rows;
  const LowBitShape& shape = product.b.shape;
  const int64_t height = ceil_div(rows, ceil_div(rows, most_rows));
  const int64_t units = ceil_div(shape.columns, column_unit);
  const double work =
      static_cast<double>(height) * static_cast<double>(shape.columns * shape.depth);
  const double wanted = threads.count() == 1 ? 1 : 4.0 * threads.count();
  const auto parts =
      std::clamp(static_cast<int64_t>(std::min(work / kMinTaskWork, wanted)), int64_t{1}, units);
  threads.for_each(ceil_div(rows, height) * parts, [&](int64_t task, int worker) {
    const int64_t row = task / parts * height;
    const int64_t begin = units * (task % parts) / parts * column_unit;
    const int64_t end = std::min(shape.columns, units * (task % parts + 1) / parts * column_unit);
    body({row, std::min(height, rows - row), begin, end - begin}, worker);
  });
}

// Moves a tile of at most one panel from `totals` to C, with the bias and the addend.
void write_totals(const Product& product, Tile tile, const float* totals) {
  const Epilogue& epilogue = product.epilogue;
  for (int64_t row = tile.row; row < tile.row + tile.rows; ++row, totals += kWidth) {
    float* c = product.c + row * product.b.shape.columns + tile.column;
    for (int64_t at = 0; at < tile.columns; at += kLanes) {
      FloatVector sum = hn::Load(kFloats, totals + at);
      if (epilogue.bias != nullptr)
        sum += load_padded(epilogue.bias + tile.column, at, tile.columns);
      if (epilogue.addend != nullptr) {
        sum += load_padded(epilogue.addend + row * epilogue.addend_stride + tile.column, at,
                           tile.columns);
      }
      store_up_to(sum, c + at, tile.columns - at);
    }
  }
}

// Strips of kRows rows, and then lower ones.
template <int kRows, class Rows>
void multiply_panel(const Product& product, const Rows& rows, Tile tile) {
  for (; tile.rows >= kRows; tile.row += kRows, tile.rows -= kRows) {
    HWY_ALIGN float totals[kRows * kWidth];
    SARD_UNROLL for (int at = 0; at < kRows * kVectors; ++at) {
      hn::Store(hn::Zero(kFloats), kFloats, totals + at * kLanes);
    }
    rows.template multiply<kRows>(tile.row, product.panel(tile.column), totals);
    write_totals(product, {tile.row, kRows, tile.column, tile.columns}, totals);
  }
  if constexpr (kRows > 1) multiply_panel<std::max(kRows - 2, 1)>(product, rows, tile);
}

// Multiplies by the weights as they lie.
template <class Rows>
struct Streamed {
  static int64_t scratch_size(int64_t rows, const LowBitShape& shape, Threads /*threads*/) {
    return checked_mul(rows, Rows::row_bytes(shape));
  }

  static void compute(const Product& product, std::byte* scratch, Threads threads) {
    const LowBitShape& shape = product.b.shape;
    const Rows rows(product.b, scratch);
    threads.for_range(product.a.rows, rows_per_task(2 * shape.depth),
                      [&](int64_t row, int64_t end) HWY_ATTR {
                        for (; row < end; ++row)
                          rows.prepare(row, product.a.data + row * shape.depth);
                      });
    const int64_t cached_rows =
        std::max<int64_t>(cache_sizes().level2 / 2 / std::max<int64_t>(Rows::row_bytes(shape), 1),
                          4 * Rows::kTallest);
    for_each_tile(product, cached_rows, kWidth, threads, [&](Tile tile, int) HWY_ATTR {
      // Enough columns for an activation to get going, while they are still in the cache.
      const int64_t step = tile.rows == 1 ? tile.columns : kWidth;
      for (int64_t first = tile.column; first < tile.column + tile.columns; first += step) {
        const int64_t end = std::min(first + step, tile.column + tile.columns);
        for (int64_t at = first; at < end; at += kWidth) {
          multiply_panel<Rows::kTallest>(product, rows,
                                         {tile.row, tile.rows, at, std::min(kWidth, end - at)});
        }
        if (product.epilogue.activation.kind == Activation::Kind::kIdentity) continue;
        activate_rows(product.epilogue.activation, product.c + tile.row * shape.columns + first,
                      tile.rows, end - first, shape.columns);
      }
    });
  }
};

// Turns the weights into floats a piece at a time, for the product in float.
template <int kBits>
struct Dequantized {
  static int64_t scratch_size(int64_t /*rows*/, const LowBitShape& /*shape*/, Threads threads) {
    return threads.count() * kPieceDepth * kPieceColumns * int64_t{sizeof(float)};
  }

  static void compute(const Product& product, std::byte* scratch, Threads threads) {
    for_each_tile(product, kPieceRows, kWidth, threads, [&](Tile tile, int worker) HWY_ATTR {
      float* piece = reinterpret_cast<float*>(scratch) + worker * kPieceDepth * kPieceColumns;
      const int64_t end = tile.column + tile.columns;
      for (; tile.column < end; tile.column += kPieceColumns) {
        tile.columns = std::min(kPieceColumns, end - tile.column);
        compute_tile(product, tile, piece);
      }
    });
  }

  static void compute_tile(const Product& product, Tile tile, float* piece) {
    const LowBitShape& shape = product.b.shape;
    const int64_t step =
        round_up(ceil_div(shape.depth, ceil_div(shape.depth, kPieceDepth)), kSmallestBlock);
    float* c = product.c + tile.row * shape.columns + tile.column;
    Epilogue epilogue = product.epilogue;
    if (epilogue.bias != nullptr) epilogue.bias += tile.column;
    if (epilogue.addend != nullptr)
      epilogue.addend += tile.row * epilogue.addend_stride + tile.column;
    for (int64_t begin = 0; begin < shape.depth; begin += step) {
      const int64_t depth = std::min(step, shape.depth - begin);
      for (int64_t first = 0; first < tile.columns; first += kWidth) {
        std::array<float*, kVectors> targets = {};
        for (int at = 0; at < kVectors; ++at) {
          const int64_t column = first + at * kLanes;
          targets[at] = piece + column / kPanelWidth * kPanelWidth * depth + column % kPanelWidth;
        }
        dequantize_panel<kBits>(product.b, product.panel(tile.column + first), begin, begin + depth,
                                targets, kPanelWidth);
      }
      epilogue.activation =
          begin + depth == shape.depth ? product.epilogue.activation : Activation();
      kernels::gemm(product.a.data + tile.row * shape.depth + begin, shape.depth, tile.rows,
                    {piece, depth, tile.columns}, c, shape.columns, epilogue);
      epilogue = {.addend = c, .addend_stride = shape.columns};
    }
  }
};

struct Method {
  int64_t (*scratch_size)(int64_t rows, const LowBitShape& shape, Threads threads);
  void (*compute)(const Product& product, std::byte* scratch, Threads threads);
};

template <class Way>
constexpr Method kMethod = {Way::scratch_size, Way::compute};

template <int kBits>
Method choose_method(const LowBitInput& a, const LowBitShape& shape) {
#if HWY_TARGET == HWY_AVX3
  if (a.may_round && has_byte_dot()) return kMethod<Streamed<ByteRows<kBits, true>>>;
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if constexpr (kBits < 8) {
    if (a.may_round) return kMethod<Streamed<ByteRows<kBits, false>>>;
  }
#endif
  if (a.rows > kMostStreamedRows && shape.depth > 0) return kMethod<Dequantized<kBits>>;
  return kMethod<Streamed<FloatRows<kBits>>>;
}

Method method_for(const LowBitInput& a, const LowBitShape& shape) {
  if (shape.bits == 2) return choose_method<2>(a, shape);
  return shape.bits == 4 ? choose_method<4>(a, shape) : choose_method<8>(a, shape);
}

}  // namespace
}  // namespace low_bit

int64_t low_bit_panel_width() { return low_bit::kWidth; }

int64_t low_bit_scratch_size(const LowBitInput& a, const LowBitShape& b, Threads threads) {
  return low_bit::method_for(a, b).scratch_size(a.rows, b, threads);
}

void low_bit_gemm(const LowBitInput& a, const LowBitPanels& b, float* c, const Epilogue& epilogue,
                  std::byte* scratch, Threads threads) {
  low_bit::method_for(a, b.shape).compute({a, b, c, epilogue}, scratch, threads);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t low_bit_panel_width() { return SARD_DISPATCH(low_bit_panel_width)(); }

int64_t low_bit_scratch_size(const LowBitInput& a, const LowBitShape& b, Threads threads) {
  return SARD_DISPATCH(low_bit_scratch_size)(a, b, threads);
}

void low_bit_gemm(const LowBitInput& a, const LowBitPanels& b, float* c, const Epilogue& epilogue,
                  std::byte* scratch, Threads threads) {
  if (a.rows > 0 && b.shape.columns > 0)
    SARD_DISPATCH(low_bit_gemm)(a, b, c, epilogue, scratch, threads);
}

}  // namespace sard::kernels
#endif

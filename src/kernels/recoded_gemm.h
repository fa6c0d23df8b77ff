// Products with constant weights, C = epilogue(A * B), in which both sides are first put into a
// form that AVX-512 multiplies faster than plain floats.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/gemm.h"

namespace sard::kernels {

enum class Recoding : uint8_t {
  kNone,
  // Both sides are rounded to bfloat16, and the sums are floats.
  kBfloat16,
  // Winograd's inner product, in float, which trades a third of the multiplications for additions.
  // It rounds a little more than a plain sum, and may give NaN for a row with several infinities.
  kPaired,
};

// Whether the active instruction set runs it.
bool supports(Recoding recoding);

// Whether kPaired beats `gemm` on this processor, for weights of this size.
bool pairing_pays(int64_t depth, int64_t columns);

// Where the product with one part of B goes.
struct ProductOutput {
  float* c = nullptr;
  int64_t stride = 0;
  Epilogue epilogue;
};

struct RecodedTile;

class RecodedMatrix {
 public:
  // B is its parts side by side, which have one depth and are not empty. Gives null if the recoding
  // is not supported, or would not be accurate for these weights.
  static std::unique_ptr<RecodedMatrix> make(Recoding recoding, std::span<const MatrixView> parts);

  RecodedMatrix(const RecodedMatrix&) = delete;
  RecodedMatrix& operator=(const RecodedMatrix&) = delete;
  virtual ~RecodedMatrix() = default;

  int64_t scratch_size(int64_t rows, Threads threads) const;  // in floats

  // There is an output for each part, and `scratch` is aligned like a Buffer. An element's bits
  // depend neither on the thread count nor on the other rows.
  void multiply(const float* a, int64_t a_stride, int64_t rows,
                std::span<const ProductOutput> outputs, float* scratch, Threads threads) const;

 protected:
  // The sizes of a recoded row of A, and of a panel of B.
  RecodedMatrix(std::span<const MatrixView> parts, int64_t row_floats, int64_t panel_floats);

  int64_t depth() const { return depth_; }
  int64_t panel_count() const { return std::ssize(places_); }
  float* panel_data(int64_t panel) const { return panels_.data() + panel * panel_floats_; }
  // Copies a panel's columns of B into dense rows, padded with zeros.
  void gather(std::span<const MatrixView> parts, int64_t panel, float* rows) const;

 private:
  struct Place {
    size_t part;
    int64_t column;
    int64_t width;
  };
  class Strips;

  virtual void recode_strip(const float* a, int64_t a_stride, int64_t rows, float* strip) const = 0;
  virtual void multiply_tile(const RecodedTile& tile, int64_t rows) const = 0;

  void multiply_panel(const Strips& strips, const float* recoded, int64_t first_row, int64_t panel,
                      const ProductOutput& output) const;

  int64_t depth_;
  int64_t row_floats_;
  int64_t panel_floats_;
  std::vector<Place> places_;
  Array<float> panels_;
};

}  // namespace sard::kernels

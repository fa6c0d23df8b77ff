// Matrix products, and convolutions as products with the patches of images.
#pragma once

#include "kernels/gemm/low_bit.h"
#include "vulkan/encoding/kernel.h"
#include "vulkan/encoding/plane_window.h"

namespace sard::vulkan {

// A batch of matrices. The strides count elements.
struct Matrices {
  Span span;
  int64_t batch = 0;
  int64_t row = 0;
  int64_t column = 1;
};

struct Product {
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  // With a window, `left.row` steps between pixels, and the batches are groups of channels.
  std::optional<PlaneWindow> window;
  Matrices left;
  Matrices output;  // with adjacent columns
  float scale = 1;  // of the sums, before the epilogue
  Epilogue epilogue;
};

// The right side of a product: matrices as they lie, or weights that were laid out for the shaders.
class RightSide {
 public:
  // A constant's element (batch, row, column) is at `batch * batch_stride + row_offset(row) +
  // column * column_stride`.
  struct Source {
    size_t input;
    std::string layout;  // tells it from other readings of the same constant
    int64_t batches;
    int64_t depth;
    int64_t columns;
    int64_t batch_stride;
    FunctionRef<int64_t(int64_t)> row_offset;
    int64_t column_stride;
  };

  RightSide() = default;
  RightSide(const Matrices& matrices, int64_t columns);
  RightSide(Packer& packer, const Source& source);
  // The levels and the scales are those of these inputs, and `layout` tells the zero points apart.
  RightSide(Packer& packer, const kernels::LowBitSource& source, size_t levels_input,
            size_t scales_input, std::string_view layout);
  // Empty unless the input is a constant matrix.
  static RightSide packed_matrix(Packer& packer, size_t input, bool transposed);

  explicit operator bool() const { return !panels_.empty(); }

  void multiply(Encoder& encoder, const Product& product) const;

 private:
  // Weights that are too large for one binding are cut into runs of columns.
  struct Panel {
    Matrices matrices;
    int64_t first_column;
    int64_t columns;
    Span blocks;  // the scales and zero points of levels
  };

  void multiply_part(Encoder& encoder, const Product& product, const Panel& panel) const;

  std::vector<Panel> panels_;
  bool is_padded_ = false;  // to whole vectors
  bool holds_halves_ = false;
  bool multiplies_halves_ = false;
  int bits_ = 32;  // of levels
  int64_t block_size_ = 16;
  bool has_zero_points_ = false;
};

}  // namespace sard::vulkan

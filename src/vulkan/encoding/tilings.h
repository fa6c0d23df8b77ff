// The ways to share a product out among workgroups.
#pragma once

#include "vulkan/encoding/products.h"

namespace sard::vulkan {

struct Tiling {
  std::string_view shader;
  int64_t thread_rows;
  int64_t thread_vectors;
  int64_t subgroups_across = 0;  // for cooperative matrices
  int64_t split_depth = 0;

  int64_t rows() const { return shader == "product_rows" ? thread_rows : 8 * thread_rows; }
  int64_t columns() const { return 64 * thread_vectors; }
  int64_t groups(const Product& product) const {
    return product.batches * ceil_div(product.rows, rows()) * ceil_div(product.columns, columns());
  }
  std::string name() const {
    return fmt::format("{} {}x{}x{}", shader, rows(), columns(), split_depth);
  }
};

// `in_halves` asks for float16 in plain shaders. Cooperative matrices take any product.
Tiling choose_tiling(Encoder& encoder, const Product& product, int weight_bits, bool in_halves);

}  // namespace sard::vulkan

#include "vulkan/encoding/products.h"

#include "tensor/convert.h"
#include "vulkan/encoding/tilings.h"

namespace sard::vulkan {
namespace {

bool are_vectors(const Matrices& matrices, int64_t length) {
  return matrices.column == 1 && (matrices.batch | matrices.row | length) % 4 == 0;
}

// One panel, [batch, depth, padded columns], in blocks so that a transposition stays in the cache.
void arrange_panel(const float* from, const RightSide::Source& source, int64_t columns, float* to) {
  constexpr int64_t kBlock = 64;
  const int64_t padded = round_up(columns, 4);
  for (int64_t batch = 0; batch < source.batches; ++batch) {
    for (int64_t first = 0; first < padded; first += kBlock) {
      for (int64_t k = 0; k < source.depth; ++k) {
        const float* row = from + batch * source.batch_stride + source.row_offset(k);
        float* packed = to + (batch * source.depth + k) * padded;
        for (int64_t column = first; column < std::min(padded, first + kBlock); ++column)
          packed[column] = column < columns ? row[column * source.column_stride] : 0;
      }
    }
  }
}

// Large weights that were float16 in their file lose nothing by it, and are read twice as fast.
bool are_exact_halves(const Tensor& weights) {
  constexpr int64_t kPiece = 1 << 15;
  for (int64_t first = 0; first < weights.size(); first += kPiece) {
    const Tensor piece = weights.part(first, {std::min(kPiece, weights.size() - first)});
    if (!identical(converted(converted(piece, DType::kFloat16), DType::kFloat32), piece))
      return false;
  }
  return weights.size() >= kPiece;
}

}  // namespace

RightSide::RightSide(const Matrices& matrices, int64_t columns) : panels_{{matrices, 0, columns}} {}

RightSide::RightSide(Packer& packer, const Source& source)
    : is_padded_(true),
      holds_halves_(packer.target().uses_halves ||
                    are_exact_halves(*packer.constant(source.input))),
      multiplies_halves_(packer.target().uses_halves) {
  const int64_t per_word = holds_halves_ ? 2 : 1;
  const int64_t height = source.batches * source.depth;
  const int64_t most_columns = packer.target().limits.binding_words * per_word / height / 4 * 4;
  if (most_columns == 0) throw Unfit{"its weights are deeper than the device can bind"};
  for (int64_t first = 0; first < source.columns; first += most_columns) {
    const int64_t columns = std::min(most_columns, source.columns - first);
    const int64_t padded = round_up(columns, 4);
    const auto arrange = [&](uint32_t* words) {
      const float* from =
          packer.constant(source.input)->data<float>() + first * source.column_stride;
      if (!holds_halves_)
        return arrange_panel(from, source, columns, reinterpret_cast<float*>(words));
      const Array<float> floats(height * padded);
      arrange_panel(from, source, columns, floats.data());
      convert_elements(DType::kFloat32, floats.data(), DType::kFloat16, words, floats.size());
    };
    const Span span = packer.pack(source.input, fmt::format("{} from {}", source.layout, first),
                                  height * padded / per_word, arrange);
    panels_.push_back(
        {{span, source.batches > 1 ? source.depth * padded : 0, padded}, first, columns});
  }
}

RightSide::RightSide(Packer& packer, const kernels::LowBitSource& source, size_t levels_input,
                     size_t scales_input, std::string_view layout)
    : is_padded_(true),
      multiplies_halves_(packer.target().uses_halves),
      bits_(source.shape.bits),
      block_size_(source.shape.block_size),
      has_zero_points_(source.zero_points != nullptr) {
  const kernels::LowBitShape& shape = source.shape;
  const int64_t height = shape.blocks() * shape.block_bytes() / kWordBytes;
  const int64_t block_rows = shape.blocks() * (has_zero_points_ ? 2 : 1);
  const int64_t most_columns =
      packer.target().limits.binding_words / std::max(height, block_rows) / 4 * 4;
  if (most_columns == 0) throw Unfit{"its weights are deeper than the device can bind"};
  for (int64_t first = 0; first < shape.columns; first += most_columns) {
    const int64_t columns = std::min(most_columns, shape.columns - first);
    const int64_t padded = round_up(columns, 4);
    const std::string name = fmt::format("{} from {}", layout, first);
    const auto pack_rows = [&](size_t input, int64_t rows, const auto& source_of) {
      return packer.pack(input, name, rows * padded, [&](uint32_t* words) {
        for (int64_t at = 0; at < rows * padded; ++at) {
          const int64_t column = first + std::min(at % padded, columns - 1);
          std::memcpy(words + at, source_of(at / padded, column), kWordBytes);
        }
      });
    };
    const Span levels = pack_rows(levels_input, height, [&](int64_t row, int64_t column) {
      return source.levels + (column * height + row) * kWordBytes;
    });
    const Span blocks = pack_rows(scales_input, block_rows, [&](int64_t row, int64_t column) {
      const float* list = has_zero_points_ && row % 2 == 1 ? source.zero_points : source.scales;
      return list + column * shape.blocks() + (has_zero_points_ ? row / 2 : row);
    });
    panels_.push_back({{levels, 0, padded}, first, columns, blocks});
  }
}

RightSide RightSide::packed_matrix(Packer& packer, size_t input, bool transposed) {
  const Tensor* weights = packer.constant(input);
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0) return {};
  const int64_t depth = weights->dim(transposed ? 1 : 0);
  const int64_t columns = weights->size() / depth;
  return {packer,
          {input, transposed ? "transposed matrix" : "matrix", 1, depth, columns, 0,
           [&](int64_t row) { return transposed ? row : row * columns; }, transposed ? depth : 1}};
}

// Large operands are cut between images, between the matrices of a batch, or between rows.
void RightSide::multiply(Encoder& encoder, const Product& product) const {
  const Matrices& left = product.left;
  const Matrices& output = product.output;
  const bool by_batch = !product.window && (product.batches > 1 || left.column != 1);
  const int64_t unit_rows = product.window ? product.window->output_pixels() : 1;
  const int64_t left_words =
      by_batch ? left.batch : left.row * (product.window ? product.window->input_pixels() : 1);
  const int64_t output_words = by_batch ? product.rows * output.row : unit_rows * output.row;
  const int64_t units = by_batch ? product.batches : product.rows / unit_rows;
  for (const Panel& whole_panel : panels_) {
    const int64_t right_words = by_batch ? whole_panel.matrices.batch : 0;
    for (const Part part : encoder.parts(units, {left_words, right_words, output_words})) {
      Product piece = product;
      Panel panel = whole_panel;
      (by_batch ? piece.batches : piece.rows) = part.count * unit_rows;
      piece.columns = panel.columns;
      piece.left.span = part.of(left.span, left_words);
      piece.output.span = part.of(output.span, output_words);
      piece.epilogue.addend = part.of(product.epilogue.addend, output_words);
      panel.matrices.span = part.of(panel.matrices.span, right_words);
      multiply_part(encoder, piece, panel);
    }
  }
}

void RightSide::multiply_part(Encoder& encoder, const Product& product, const Panel& panel) const {
  const Matrices& left = product.left;
  const Matrices& right = panel.matrices;
  const Matrices& output = product.output;
  const Epilogue& epilogue = product.epilogue;
  const bool in_halves = multiplies_halves_ && encoder.limits().half_arithmetic;
  const Tiling tiling = choose_tiling(encoder, product,
                                      bits_ < 32      ? bits_
                                      : holds_halves_ ? 16
                                                      : 32,
                                      in_halves);
  const int64_t split_depth = tiling.split_depth;
  const int64_t splits = split_depth > 0 ? ceil_div(product.depth, split_depth) : 1;
  const int64_t channels = product.window ? product.depth / product.window->taps() : 0;

  std::vector<Word> parameters = {product.batches,
                                  product.rows,
                                  product.columns,
                                  product.depth,
                                  splits,
                                  split_depth,
                                  left.batch,
                                  left.row,
                                  left.column,
                                  right.batch,
                                  right.row,
                                  right.column,
                                  output.batch,
                                  output.row,
                                  panel.first_column,
                                  product.scale,
                                  epilogue.activation.alpha,
                                  epilogue.activation.beta};
  if (product.window) {
    product.window->append_to(parameters);
    parameters.insert(parameters.end(), {product.window->x.kernel, channels});
  }
  const std::vector<Word> finishing = epilogue.constants(are_vectors(output, product.columns));
  const int64_t vectors = product.batches * product.rows * ceil_div(product.columns, 4);
  const Span shares = splits > 1 ? encoder.temporary(splits * vectors * 4) : Span();

  std::vector<Word> constants = shares ? Epilogue().constants(true) : finishing;
  constants.insert(
      constants.end(),
      {splits > 1, are_vectors(left, product.window ? channels : product.depth),
       is_padded_ || are_vectors(right, product.columns), holds_halves_, product.window.has_value(),
       tiling.thread_rows, tiling.thread_vectors, bits_, block_size_, has_zero_points_});
  if (tiling.subgroups_across > 0) {
    append_matrices(constants, encoder.matrices());
    constants.emplace_back(tiling.subgroups_across);
  }
  encoder.launch({.shader = tiling.shader,
                  .constants = std::move(constants),
                  .parameters = parameters,
                  .bindings = {shares ? shares : output.span, left.span, right.span, epilogue.bias,
                               epilogue.addend, panel.blocks},
                  .groups = tiling.groups(product) * splits,
                  .loop_iterations = split_depth / 2});
  if (!shares) return;
  encoder.launch({.shader = "product_sum",
                  .constants = finishing,
                  .parameters = std::move(parameters),
                  .bindings = {output.span, shares, {}, epilogue.bias, epilogue.addend},
                  .groups = groups_for(vectors)});
}

}  // namespace sard::vulkan

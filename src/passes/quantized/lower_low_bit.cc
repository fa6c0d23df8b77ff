#include "passes/passes.h"

#include <numeric>

#include "kernels/gemm/low_bit.h"
#include "ops/low_bit/packed_levels.h"
#include "passes/framework/patterns.h"
#include "tensor/convert.h"

namespace sard {
namespace {

constexpr TypeSet kSignedLevels = DType::kInt2 | DType::kInt4 | DType::kInt8;
constexpr TypeSet kLevelTypes = kSignedLevels | DType::kUint2 | DType::kUint4 | DType::kUint8;
constexpr int64_t kSmallestLowBitBlock = 16;
constexpr int64_t kLargestLowBitBlock = 256;

// A DequantizeLinear of constants, with the scales in the rank of the levels.
struct LowBitConstant {
  ValueId id;
  Tensor levels;
  Tensor scales;
  std::optional<Tensor> zero_points;
  int axis;
  int64_t block_size;
};

std::optional<LowBitConstant> low_bit_constant(const Graph& graph, ValueId id) {
  const Node* node = producer_of(graph, id, "DequantizeLinear");
  // A known shape says that the shape rule has accepted the node.
  if (node == nullptr || rank_of(graph, id).value_or(0) == 0) return std::nullopt;
  const Tensor* levels = graph.constant(node->input(0));
  const Tensor* scales = graph.constant(node->input(1));
  const Tensor* zeros = graph.constant(node->input(2));
  if (levels == nullptr || scales == nullptr || (zeros == nullptr && node->input(2) != kAbsent) ||
      !kLevelTypes.contains(levels->type()) || levels->size() == 0 ||
      scales->type() != graph.value(id).info.type.element) {
    return std::nullopt;
  }
  const bool is_single = scales->size() == 1;
  const int axis =
      is_single ? 0 : normalize_axis(node->attributes.get_int("axis", 1), levels->rank());
  int64_t block_size = node->attributes.get_int("block_size", 0);
  if (block_size == 0 && element_bits(levels->type()) == 8) return std::nullopt;
  Shape shape = scales->shape();
  if (is_single || block_size == 0) {
    shape = Shape::filled(levels->rank(), 1);
    shape[axis] = scales->size();
    block_size = is_single ? levels->dim(0) : 1;
  }
  return LowBitConstant{node->input(0),
                        *levels,
                        scales->reshaped(shape),
                        zeros != nullptr ? std::optional(zeros->reshaped(shape)) : std::nullopt,
                        axis,
                        block_size};
}

void lower_gather(Rewriter& rewriter, const Node& gather) {
  Graph& graph = rewriter.graph();
  const std::optional<LowBitConstant> table = low_bit_constant(graph, gather.input(0));
  if (!table) return;
  rewriter.replace(
      gather.output(0),
      fused_node("LowBitGather", gather,
                 {table->id, gather.input(1), graph.add_constant(table->scales),
                  table->zero_points ? graph.add_constant(*table->zero_points) : kAbsent},
                 {{"gather_axis", gather.attributes.get_int("axis", 0)},
                  {"quantize_axis", int64_t{table->axis}},
                  {"block_size", table->block_size}}));
}

// The right side of a product, whose sums run along `depth_axis`.
class LowBitOperand {
 public:
  LowBitOperand(LowBitConstant source, int depth_axis)
      : source_(std::move(source)),
        depth_axis_(depth_axis),
        shape_{source_.levels.dim(depth_axis), source_.levels.dim(1 - depth_axis), 0,
               element_bits(source_.levels.type())} {
    // The kernel's blocks are powers of two, each within one of the source's.
    const int64_t shared = sharing(depth_axis);
    shape_.block_size =
        std::gcd(shared < shape_.depth ? shared : round_up(shape_.depth, kSmallestLowBitBlock),
                 kLargestLowBitBlock);
  }

  bool fits_kernel() const { return shape_.block_size >= kSmallestLowBitBlock; }

  Node linear(Graph& graph, const Node& origin) const {
    Tensor zeros = per_block(source_.zero_points.value_or(Tensor::zeros(DType::kFloat32, {1, 1})));
    for (float& zero : zeros.elements<float>()) zero += static_cast<float>(sign_offset());
    return fused_node("LowBitLinear", origin,
                      {origin.input(0), graph.add_constant(packed_levels()), kAbsent, kAbsent,
                       graph.add_constant(per_block(source_.scales)), graph.add_constant(zeros)},
                      {{"K", shape_.depth},
                       {"N", shape_.columns},
                       {"bits", int64_t{shape_.bits}},
                       {"block_size", shape_.block_size}});
  }

 private:
  // Flipping its top bit turns a signed level into an unsigned one that is this much larger.
  int sign_offset() const {
    return kSignedLevels.contains(source_.levels.type()) ? shape_.middle_level() : 0;
  }

  int64_t sharing(int axis) const {
    if (source_.scales.dim(axis) == 1) return source_.levels.dim(axis);
    return axis == source_.axis ? source_.block_size : 1;
  }

  // Element (row, column) of a matrix that lies as the levels do.
  template <class T>
  T element(const Tensor& matrix, int64_t row, int64_t column) const {
    const int64_t width = matrix.dim(1);
    return matrix.data<T>()[depth_axis_ == 0 ? row * width + column : column * width + row];
  }

  Tensor packed_levels() const {
    Tensor packed =
        Tensor::zeros(DType::kUint8, {shape_.columns, shape_.blocks(), shape_.block_bytes()});
    const int64_t padded_depth = shape_.padded_depth();
    const int flip = sign_offset();
    // A block at a time, so that either order of the source is read from the cache.
    for (int64_t first = 0; first < shape_.depth; first += shape_.block_size) {
      const int64_t end = std::min(shape_.depth, first + shape_.block_size);
      for (int64_t column = 0; column < shape_.columns; ++column) {
        for (int64_t row = first; row < end; ++row) {
          ops::write_level(packed.data<uint8_t>(), column * padded_depth + row, shape_.bits,
                           element<uint8_t>(source_.levels, row, column) ^ flip);
        }
      }
    }
    return packed;
  }

  Tensor per_block(const Tensor& parameters) const {
    const Tensor floats = converted(parameters, DType::kFloat32);
    const int64_t blocks = shape_.blocks();
    Tensor spread(DType::kFloat32, {shape_.columns, blocks});
    for (int64_t at = 0; at < spread.size(); ++at) {
      spread.data<float>()[at] =
          floats.size() == 1
              ? *floats.data<float>()
              : element<float>(floats, at % blocks * shape_.block_size / sharing(depth_axis_),
                               at / blocks / sharing(1 - depth_axis_));
    }
    return spread;
  }

  LowBitConstant source_;
  int depth_axis_;
  kernels::LowBitShape shape_;
};

// Looks through a transposition, and through the cast that widens an output_dtype of halves.
std::optional<LowBitOperand> low_bit_operand(const Graph& graph, ValueId id, bool transposed) {
  if (!is_float_tensor(graph, id) || rank_of(graph, id) != 2) return std::nullopt;
  if (const Node* cast = producer_of(graph, id, "Cast")) id = cast->input(0);
  const Node* transpose = producer_of(graph, id, "Transpose");
  if (transpose != nullptr && permutation_of(graph, *transpose) == Ints{1, 0}) {
    id = transpose->input(0);
    transposed = !transposed;
  }
  std::optional<LowBitConstant> source = low_bit_constant(graph, id);
  if (!source) return std::nullopt;
  const LowBitOperand operand(std::move(*source), transposed ? 1 : 0);
  return operand.fits_kernel() ? std::optional(operand) : std::nullopt;
}

void lower_dequantized_product(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const Attributes& attributes = node.attributes;
  const ValueId term = node.input(2);
  if (node.is("Gemm")) {
    const std::optional<Dims>& shape = graph.value(node.output(0)).info.shape;
    const bool adds_bias = shape && shape->back().known() &&
                           attributes.get_float("beta", 1.0F) == 1 &&
                           lies_along(graph.constant(term), shape->back().value(), 0, 2);
    if (attributes.get_flag("transA") || attributes.get_float("alpha", 1.0F) != 1 ||
        rank_of(graph, node.input(0)) != 2 || (term != kAbsent && !adds_bias)) {
      return;
    }
  }
  const auto operand = low_bit_operand(graph, node.input(1), attributes.get_flag("transB"));
  if (!operand) return;
  Node linear = operand->linear(graph, node);
  linear.inputs[2] = term;
  rewriter.replace(node.output(0), std::move(linear));
}

void lower_matmul_n_bits(Rewriter& rewriter, const Node& node) {
  rewriter.replace(node.output(0), fused_node("LowBitLinear", node,
                                              {node.input(0), node.input(1), node.input(5), kAbsent,
                                               node.input(2), node.input(3), node.input(4)},
                                              node.attributes));
}

}  // namespace

void lower_low_bit(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (node.is("MatMulNBits", kMicrosoftDomain)) {
      lower_matmul_n_bits(rewriter, node);
    } else if (node.is("MatMul") || node.is("Gemm")) {
      lower_dequantized_product(rewriter, node);
    } else if (node.is("Gather")) {
      lower_gather(rewriter, node);
    }
  }
}

}  // namespace sard

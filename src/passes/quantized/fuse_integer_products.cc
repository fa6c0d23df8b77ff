#include "passes/passes.h"

#include "passes/framework/patterns.h"
#include "passes/quantized/quantized_patterns.h"

namespace sard {
namespace {

// A product that the graph defines in floats must not wrap around in 32 bits.
constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

// Constant bytes: a matrix, or the filters of a convolution.
struct ByteWeights {
  ValueId id = kAbsent;
  const Tensor* tensor = nullptr;
  bool convolves = false;
  int column_axis = 0;

  int64_t columns() const { return tensor->dim(column_axis); }
  // The axes that follow that of the columns in the product.
  int trailing_axes() const { return convolves ? tensor->rank() - 2 : 0; }
};

struct IntegerProduct {
  ValueId x;
  ValueId x_scale;
  ValueId x_zero_point;
  ByteWeights weights;
  ValueId w_scale;
  ValueId w_zero_point;
  ValueId sum_bias = kAbsent;
  ValueId bias = kAbsent;
  std::optional<ByteCoding> coding;
};

class ProductFuser {
 public:
  explicit ProductFuser(Rewriter& rewriter) : graph_(rewriter.graph()), rewriter_(rewriter) {}

  void run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      const Node& node = graph_.node(id);
      if (node.is("MatMulInteger") || node.is("ConvInteger")) {
        fuse_scaled_sums(node);
      } else if (node.is("QLinearMatMul") || node.is("QLinearConv")) {
        fuse_qlinear(node);
      } else if (node.is("MatMul") || node.is("Gemm") || node.is("Conv")) {
        if (!fuse_dequantized(node) && node.is("MatMul")) fuse_two_activations(node);
      }
    }
  }

 private:
  std::optional<ByteWeights> weights_of(const Node& node, ValueId id, bool transposed) const {
    const Tensor* tensor = graph_.constant(id);
    const bool convolves = node.op_type.find("Conv") != std::string::npos;
    if (tensor == nullptr || !is_byte_tensor(graph_, id) || tensor->size() == 0 ||
        (convolves ? tensor->rank() < 3 : tensor->rank() != 2)) {
      return std::nullopt;
    }
    return ByteWeights{id, tensor, convolves, convolves || transposed ? 0 : 1};
  }

  // Whether the value has one element for each column, all along their axis in the product.
  bool is_by_column(ValueId id, const ByteWeights& weights, int trailing, int max_rank) const {
    const std::optional<Dims>& shape = graph_.value(id).info.shape;
    return shape && shape->rank() > trailing && shape->rank() <= max_rank &&
           (*shape)[shape->rank() - 1 - trailing].is(weights.columns()) &&
           product(*shape).is(weights.columns());
  }

  bool is_weight_parameter(ValueId id, const ByteWeights& weights) const {
    return graph_.constant(id) != nullptr &&
           (is_single(graph_, id) || is_by_column(id, weights, 0, 2));
  }

  // Puts the fused node in the place of what makes `output`, if its parameters allow.
  bool replace(const Node& origin, ValueId output, const IntegerProduct& product) {
    const ByteWeights& weights = product.weights;
    const auto is_bias = [&](ValueId id) {
      return id == kAbsent || is_by_column(id, weights, 0, 2);
    };
    if (!is_byte_tensor(graph_, product.x) || !is_float_tensor(graph_, product.x_scale) ||
        !is_single(graph_, product.x_scale) ||
        (product.x_zero_point != kAbsent && !is_single(graph_, product.x_zero_point)) ||
        !is_float_tensor(graph_, product.w_scale) ||
        !is_weight_parameter(product.w_scale, weights) ||
        (product.w_zero_point != kAbsent && !is_weight_parameter(product.w_zero_point, weights)) ||
        !is_bias(product.bias) || !is_bias(product.sum_bias)) {
      return false;
    }
    const auto by_column = [&](ValueId id, DType type) {
      return graph_.add_constant(ops::one_for_each(graph_.constant(id), weights.columns(), type));
    };
    Node fused = fused_node(weights.convolves ? "IntegerConv" : "IntegerLinear", origin,
                            {product.x, weights.id, product.bias, kAbsent, product.x_scale,
                             product.x_zero_point, by_column(product.w_scale, DType::kFloat32),
                             by_column(product.w_zero_point, DType::kInt32), product.sum_bias},
                            weights.convolves ? origin.attributes : Attributes());
    fused.attributes.set_parameters(ops::ProductParameters{
        .transposed = !weights.convolves && weights.column_axis == 0, .coding = product.coding});
    if (weights.convolves) {
      rewriter_.replace_channels_last(output, weights.tensor->rank(), std::move(fused));
    } else {
      rewriter_.replace(output, std::move(fused));
    }
    return true;
  }

  // Mul(Cast(sums + bias), x_scale * w_scale), which is how dynamic quantization is written.
  void fuse_scaled_sums(const Node& node) {
    const std::optional<ByteWeights> weights = weights_of(node, node.input(1), false);
    if (!weights) return;
    const int rank = rank_of(graph_, node.output(0)).value_or(1);
    const auto is_scalar = [&](ValueId id) {
      return is_single(graph_, id) && rank_of(graph_, id) <= rank;
    };
    const auto is_column_constant = [&](ValueId id) {
      return graph_.constant(id) != nullptr &&
             (is_scalar(id) || is_by_column(id, *weights, weights->trailing_axes(), rank));
    };
    ValueId sums = node.output(0);
    ValueId bias = kAbsent;
    if (const Node* sum = only_consumer(graph_, sums, "Add")) {
      bias = other_input(*sum, sums);
      if (!broadcasts_like_numpy(*sum) || !is_column_constant(bias)) return;
      sums = sum->output(0);
    }
    const Node* cast = only_consumer(graph_, sums, "Cast");
    const Node* scaling = cast != nullptr ? only_consumer(graph_, cast->output(0), "Mul") : nullptr;
    if (scaling == nullptr || !broadcasts_like_numpy(*scaling)) return;
    const auto listed = [&](ValueId id) {
      if (id == kAbsent) return id;
      const Tensor* constant = graph_.constant(id);
      return graph_.add_constant(ops::one_for_each(constant, weights->columns(), constant->type()));
    };
    const auto fuse = [&](ValueId x_scale, ValueId w_scale) {
      return is_scalar(x_scale) && is_column_constant(w_scale) &&
             replace(node, scaling->output(0),
                     {node.input(0), x_scale, node.input(2), *weights, listed(w_scale),
                      node.input(3), listed(bias)});
    };
    const ValueId scale = other_input(*scaling, cast->output(0));
    const Node* both = producer_of(graph_, scale, "Mul");
    if (both != nullptr && broadcasts_like_numpy(*both) &&
        (fuse(both->input(0), both->input(1)) || fuse(both->input(1), both->input(0)))) {
      return;
    }
    const ValueId one = graph_.add_constant(Tensor::scalar(1.0F));
    if (!fuse(one, scale)) fuse(scale, one);
  }

  void fuse_qlinear(const Node& node) {
    const std::optional<ByteWeights> weights = weights_of(node, node.input(3), false);
    const auto coding = constant_coding(graph_, node.input(6), node.input(7), node.output(0));
    if (!weights || !coding) return;
    replace(node, node.output(0),
            {node.input(0), node.input(1), node.input(2), *weights, node.input(4), node.input(5),
             node.input(8), kAbsent, coding});
  }

  bool is_plain_gemm(const Node& node) const {
    const Attributes& attributes = node.attributes;
    return !attributes.get_flag("transA") && attributes.get_float("alpha", 1.0F) == 1 &&
           (node.input(2) == kAbsent || attributes.get_float("beta", 1.0F) == 1) &&
           rank_of(graph_, node.input(0)) == 2;
  }

  bool fuse_dequantized(const Node& node) {
    if (!is_float_tensor(graph_, node.output(0)) || (node.is("Gemm") && !is_plain_gemm(node)))
      return false;
    bool transposed = node.attributes.get_flag("transB");
    ValueId right = node.input(1);
    const Node* transpose = producer_of(graph_, right, "Transpose");
    if (transpose != nullptr && permutation_of(graph_, *transpose) == Ints{1, 0}) {
      transposed = !transposed;
      right = transpose->input(0);
    }
    const Node* x = producer_of(graph_, node.input(0), "DequantizeLinear");
    const Node* w = producer_of(graph_, right, "DequantizeLinear");
    const auto weights = w != nullptr ? weights_of(node, w->input(0), transposed) : std::nullopt;
    if (x == nullptr || !weights || weights->tensor->size() / weights->columns() > kMaxExactDepth)
      return false;
    const int64_t axis = w->attributes.get_int("axis", 1);
    const bool scales_columns =
        w->attributes.get_int("block_size", 0) == 0 &&
        (axis == weights->column_axis || axis == weights->column_axis - weights->tensor->rank());
    return (scales_columns || is_single(graph_, w->input(1))) &&
           replace(node, node.output(0),
                   {x->input(0), x->input(1), x->input(2), *weights, w->input(1), w->input(2),
                    kAbsent, node.input(2)});
  }

  void fuse_two_activations(const Node& node) {
    const auto left = dequantized_from(graph_, node.input(0));
    const auto right = dequantized_from(graph_, node.input(1));
    const auto target = only_quantized_to(graph_, node.output(0));
    if (!left || !right || !target) return;
    const auto is_shallow = [&](ValueId id, int from_end) {
      const std::optional<Dims>& shape = graph_.value(id).info.shape;
      if (!shape || shape->rank() < 2) return false;
      const Dim depth = (*shape)[shape->rank() - from_end];
      return depth.known() && depth.value() <= kMaxExactDepth;
    };
    if (!is_shallow(left->bytes, 1) && !is_shallow(right->bytes, 2)) return;
    Node fused = {.op_type = "QLinearMatMul", .opset = kQuantizationOpset, .name = node.name};
    for (const CodedBytes* side : {&*left, &*right, &*target}) {
      if (side != &*target) fused.inputs.push_back(side->bytes);
      fused.inputs.push_back(graph_.add_constant(Tensor::scalar(side->coding.scale)));
      fused.inputs.push_back(add_zero_point(graph_, side->coding));
    }
    rewriter_.replace(target->bytes, std::move(fused));
  }

  Graph& graph_;
  Rewriter& rewriter_;
};

}  // namespace

void fuse_integer_products(Rewriter& rewriter) { ProductFuser(rewriter).run(); }

}  // namespace sard

// Every pass. pipeline.cc has their order.
#pragma once

#include "ir/model.h"
#include "passes/framework/rewrite.h"

namespace sard {

// Replaces each call of one of the model's own functions by its body, and drops the functions.
// Comes before the analysis. Within a function, an If that tests for an optional input is replaced
// by the branch that it takes, since the other may name an input that the call left out.
void inline_functions(Model& model, const Registry& registry);
// ONNX has no atan2, and the formula that PyTorch exports for it is wrong on the axes: NaN at the
// origin, and -pi on the negative x axis. This finds that whole formula, in subgraphs too, and puts
// standard operators in its place that give PyTorch's results. The graph need not be analysed.
void resolve_atan2(Graph& graph);
// Replaces each Gradient node of an analysed graph, and of its subgraphs, by the standard operators
// that compute it in reverse mode. The new nodes are analysed.
void expand_gradients(Graph& graph, PassContext& context);

// The others can be switched off. Each rewrites one analysed graph. The pipeline takes it through
// the subgraphs, removes the nodes that it left unused, and analyses the graph again.
using Pass = void(Rewriter& rewriter);

// Turns CastLike into Cast, which does not wait for the second input, and so can be folded.
Pass resolve_cast_like;
// Settles OptionalHasElement and OptionalGetElement on values that are known to be present.
Pass resolve_optionals;
// Removes the nodes that hand their input on unchanged.
Pass drop_identities;
// Runs, with the real kernels, the nodes whose results are known at load.
Pass fold_constants;
// Hands constants into the subgraphs that capture them, where they can be folded and packed, and
// drops the captures that a subgraph does not read.
Pass simplify_captures;
// Replaces an If whose condition is constant by the branch that it takes.
Pass inline_branches;
// Drops an Add of constant zeros, where that provably changes no shape and no bit.
Pass drop_zero_addends;
// Joins neighbouring Transpose nodes, and removes those that move nothing.
Pass merge_transposes;
// Moves constant scales and shifts per channel into the weights of the Conv before them.
Pass fold_into_conv;
// Keeps word counts and one-hot codes sparse, from the encoder to the model that reads them.
Pass sparse_features;
// Lets operators that only move elements work on the quantized ones, and makes those unsigned where
// nothing can tell.
Pass move_bytes;
// Turns the quantized forms of MatMul, Gemm and Conv into IntegerLinear and IntegerConv.
Pass fuse_integer_products;
// MatMulNBits becomes LowBitLinear. So does a MatMul or Gemm whose weights are constant integers
// that are dequantized in blocks, or from fewer than 8 bits; a Gather of such becomes LowBitGather.
Pass lower_low_bit;
// Replaces elementwise arithmetic and averages between DequantizeLinear and QuantizeLinear by
// operators on bytes, and dequantizes the small constants that are left.
Pass fuse_byte_operators;
// Replaces Softmax and LogSoftmax that are spelled out, from ReduceMax on, by the operators.
Pass fuse_softmax;
// Replaces GELU, Swish and HardSwish, written out in arithmetic, by their operators.
Pass fuse_activations;
// Replaces layer, RMS and group normalization, written out in arithmetic, by their operators.
Pass fuse_normalizations;
// Turns MatMul and Gemm with constant weights into Linear, which can take an epilogue.
Pass lower_products;
// Widens the constant halves that fold_constants kept for products, and that none has taken.
Pass fold_half_weights;
// Takes the Shape of a batch of products, scaled or not, from its factors, so that attention's
// scores have no reader that keeps them from being fused.
Pass bypass_products;
// Takes Reshape nodes out of the way of fusion: the pair around a transposition of matrices, and
// the one that gives the result of a Linear its leading axes back.
Pass bypass_reshapes;
// Lets Shape read the value before a Transpose, which may then drop out or be fused.
Pass bypass_transposes;
// Replaces MatMul, Softmax and MatMul, with the scales, mask and transposes around them, by one
// node.
Pass fuse_attention;
// Lets a fused attention read keys and values from before their heads were repeated.
Pass group_heads;
// Lets attention read and write a float16 cache without the casts around it.
Pass keep_half_caches;
// Replaces x * cos + Concat(-x[half:], x[:half]) * sin, and a Transpose of x, by one node.
Pass fuse_rotary;
// Makes convolutions channels-last, and with them the nodes in between, so that images are
// transposed only where they enter and leave.
Pass choose_layouts;
// Moves a bias, a residual sum and an activation into the Linear or fused Conv before them.
Pass fuse_epilogues;
// Moves QuantizeLinear, and then a sum with other bytes, into IntegerLinear and IntegerConv.
Pass fuse_requantization;
// Joins a depthwise convolution with the pointwise ones around it, so that they share the cache.
Pass fuse_separable;
// Replaces each group of elementwise operators on floats, of which only the last is read from
// outside, by one ElementwiseChain. It hides patterns from other fusions, so it runs after them.
Pass fuse_elementwise;
// Keeps one of the nodes that compute the same thing from the same inputs.
Pass merge_duplicates;
// Computes only the first or the last token in the row-wise nodes of which no other is read.
Pass slice_early;
// Leaves out the padded tokens that reach the outputs only through attention that masks them.
Pass pack_tokens;
// Joins the Linear nodes that read one input, as those for queries, keys and values do.
Pass merge_products;

}  // namespace sard

// The fused operators that are another operator in another layout, with an epilogue, or on sparse
// rows. Each shares that operator's code, and takes its attributes.
#include "ops/fused/integer_epilogue.h"

namespace sard::ops {

using Definitions = std::span<const OperatorDef>;

// clang-format off
namespace attention_op { Definitions definitions(); }
namespace conv_op { Definitions definitions(); }
namespace depth_to_space_op { Definitions definitions(); }
namespace gather_block_quantized_op { Definitions definitions(); }
namespace group_query_attention_op { Definitions definitions(); }
namespace integer_conv_op { Definitions definitions(); Factory make_fused; }
namespace linear_op { Definitions definitions(); }
namespace matmul_n_bits_op { Definitions definitions(); }
namespace multi_head_attention_op { Definitions definitions(); }
namespace normalizer_op { Definitions definitions(); Factory make_sparse; }
namespace one_hot_encoder_op { Definitions definitions(); Factory make_sparse; }
namespace pool_op { Definitions definitions(); }
namespace svm_op { Definitions definitions(); }
namespace tree_ensemble_op { Definitions definitions(); }
// clang-format on

namespace variants_op {

// Fills in what `changed` leaves out from the operator of that name.
OperatorDef variant_of(Definitions file, std::string_view name, OperatorDef changed) {
  const OperatorDef& original = *std::ranges::find(file, name, &OperatorDef::name);
  changed.domain = kFusedDomain;
  changed.attributes = original.attributes;
  changed.kv_cache = original.kv_cache;
  if (original.kv_cache) changed.shape_inputs = original.shape_inputs;
  if (changed.name.empty()) changed.name = name;
  if (changed.signature.empty()) changed.signature = original.signature;
  if (changed.types[0].name.empty()) changed.types = original.types;
  if (changed.create == nullptr) changed.create = original.create;
  return changed;
}

std::vector<OperatorDef> list_variants() {
  constexpr OperatorDef kOnImages = {.signature = "X:float -> Y:float", .traits = kChannelsLast};
  constexpr TypeSet kCacheTypes = TypeSet(DType::kFloat32) | DType::kFloat16;
  std::vector<OperatorDef> variants = {
      variant_of(conv_op::definitions(), "Conv",
                 {.signature = "X:float, W:float, B?:float, addend?:float -> Y:float",
                  .traits = kHasEpilogue | kChannelsLast}),
      variant_of(pool_op::definitions(), "MaxPool", kOnImages),
      variant_of(pool_op::definitions(), "AveragePool", kOnImages),
      variant_of(depth_to_space_op::definitions(), "DepthToSpace", kOnImages),
      variant_of(group_query_attention_op::definitions(), "GroupQueryAttention",
                 {.signature =
                      "query:T, key?:T, value?:T, past_key:float16, past_value:float16, "
                      "seqlens_k:int32, total_sequence_length:int32, cos_cache?:T, sin_cache?:T, "
                      "position_ids?:int64, attention_bias?:T, head_sink?:T, k_scale?:float, "
                      "v_scale?:float, q_norm_weight?:T, k_norm_weight?:T, query_seqlens?:int32 -> "
                      "output:T, present_key:float16, present_value:float16, output_qk?:T"}),
      variant_of(multi_head_attention_op::definitions(), "MultiHeadAttention",
                 {.signature = "query:T, key?:T, value?:T, bias?:T, key_padding_mask?:int32, "
                               "attention_bias?:T, past_key:float16, past_value:float16, "
                               "past_sequence_length?:int32, cache_indirection?:int32 -> "
                               "output:T, present_key:float16, present_value:float16, qk?:T"}),
      variant_of(attention_op::definitions(), "Attention",
                 {.name = "CachedAttention",
                  .signature = "Q:float, K:F, V:F, attn_mask?:U, past_key?:C, past_value?:C, "
                               "nonpad_kv_seqlen?:int64, buffered_lengths?:int64 -> "
                               "Y:float, present_key?:C, present_value?:C",
                  .types = {{{"F", kCacheTypes},
                             {"C", kCacheTypes},
                             {"U", kNumberTypes | DType::kBool}}}}),
      variant_of(integer_conv_op::definitions(), "ConvInteger",
                 integer_product("IntegerConv", kChannelsLast, integer_conv_op::make_fused)),
      variant_of(matmul_n_bits_op::definitions(), "MatMulNBits",
                 {.name = "LowBitLinear",
                  .signature = "X:float, W:uint8, bias?:float, addend?:float, scales:float, "
                               "zero_points?:T3, g_idx?:int32 -> Y:float",
                  .traits = kHasEpilogue}),
      variant_of(gather_block_quantized_op::definitions(), "GatherBlockQuantized",
                 {.name = "LowBitGather",
                  .types = {{{"T1", kByteTypes | DType::kInt4 | DType::kUint4 | DType::kInt2 |
                                        DType::kUint2},
                             {"Tind", kIndexTypes},
                             {"T2", kHalfTypes | DType::kFloat32}}}}),
      variant_of(one_hot_encoder_op::definitions(), "OneHotEncoder",
                 {.name = "SparseOneHotEncoder",
                  .signature = "X:T -> entries:int64, ends:int64",
                  .create = one_hot_encoder_op::make_sparse}),
      variant_of(normalizer_op::definitions(), "Normalizer",
                 {.name = "SparseNormalizer",
                  .signature = "entries:int64, ends:int64 -> normalized:int64",
                  .create = normalizer_op::make_sparse})};
  // These read the CSR form of ml/sparse_rows.h. A classifier has a second type, for its labels.
  for (const Definitions file :
       {linear_op::definitions(), svm_op::definitions(), tree_ensemble_op::definitions()}) {
    for (const OperatorDef& model : file) {
      variants.push_back(
          variant_of(file, model.name,
                     {.signature = model.types[1].name.empty()
                                       ? "entries:int64, ends:int64, width:int64 -> Y:float"
                                       : "entries:int64, ends:int64, width:int64 -> Y:T2, Z:float",
                      .shape_inputs = inputs_at(2)}));
    }
  }
  return variants;
}

Definitions definitions() {
  static const auto& variants = *new std::vector(list_variants());  // as long as the registry
  return variants;
}

}  // namespace variants_op
}  // namespace sard::ops

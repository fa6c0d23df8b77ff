#include <array>

#include "ops/quantization/gguf_blocks.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::dequantize_packed_op {

class DequantizePacked final : public Operator {
 public:
  explicit DequantizePacked(const NodeInfo& node)
      : format_(block_format(node.attributes.get_string("format"))),
        type_(node.attributes.get_dtype("output_dtype", DType::kFloat32)),
        shape_(node.attributes.get_ints("shape")),
        blocks_(product(shape_) / format_.elements) {
    SARD_REQUIRE(!shape_.empty() && shape_.back() % format_.elements == 0,
                 "shape {} must end in a multiple of the {} elements of a block", shape_,
                 format_.elements);
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, to_dims(shape_));
    const Dim given = context.shape(0, 1, "x")[0];
    const int64_t needed = checked_mul(blocks_, format_.bytes);
    SARD_REQUIRE(given.may_be(needed), "shape {} in {} takes {} bytes, but x has {}", shape_,
                 format_.name, needed, given);
  }

  void run(RunContext& context) const override {
    const auto* bytes = context.input(0).data<uint8_t>();
    Tensor& y = context.output(0);
    context.threads().for_range(
        blocks_, rows_per_task(format_.elements), [&](int64_t first, int64_t last) {
          std::array<float, BlockFormat::kMostElements> floats;
          const bool direct = type_ == DType::kFloat32;
          for (int64_t block = first; block < last; ++block) {
            const int64_t offset = block * format_.elements;
            format_.decode(bytes + block * format_.bytes,
                           direct ? y.data<float>() + offset : floats.data());
            if (direct) continue;
            convert_elements(DType::kFloat32, floats.data(), type_,
                             y.bytes() + offset * element_size(type_), format_.elements);
          }
        });
  }

 private:
  BlockFormat format_;
  DType type_;
  Shape shape_;
  int64_t blocks_;
};

SARD_OPERATORS({.name = "DequantizePacked",
                .since = 29,
                .signature = "x:uint8 -> y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "format:string, output_dtype:int, shape:ints",
                .traits = kKeepUnfolded,
                .create = make<DequantizePacked>})

}  // namespace sard::ops::dequantize_packed_op

// Cast and CastLike.
#include <algorithm>

#include "kernels/elementwise/cast.h"
#include "ops/cast/number_text.h"
#include "registry/operator.h"

namespace sard::ops::cast_op {

DType target_type(const NodeInfo& node) {
  if (node.has_input(1)) return node.input_type(1);
  if (node.opset >= 6) return node.attributes.get_dtype("to");
  std::string name(node.attributes.get_string("to"));
  std::ranges::transform(name, name.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  const std::optional<DType> type = dtype_named(name);
  SARD_REQUIRE(type, "'{}' is not an element type", node.attributes.get_string("to"));
  return *type;
}

class Cast final : public Operator {
 public:
  explicit Cast(const NodeInfo& node)
      : to_(target_type(node)),
        options_{node.attributes.get_flag("saturate", true),
                 node.attributes.get_choice<RoundMode>("round_mode", {"up", "down", "nearest"})} {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {to_});
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const DType from = input.type();
    if (from != to_ && from == DType::kString) return text_to_numbers(input, output, options_);
    if (from != to_ && to_ == DType::kString) return numbers_to_text(input, output);
    context.threads().for_range(input.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
      first += kernels::convert_leading(from, input.bytes() + first * element_size(from), to_,
                                        output.bytes() + first * element_size(to_), last - first);
      convert_elements(from, input.bytes() + first * element_size(from), to_,
                       output.bytes() + first * element_size(to_), last - first, options_);
    });
  }

 private:
  DType to_;
  ConvertOptions options_;
};

constexpr TypeSet kTypes = kAllTypes - kComplexTypes;

SARD_OPERATORS({.name = "Cast",
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kTypes}, {"T2", kTypes}}},
                .attributes = "to:string",
                .create = make<Cast>},
               {.name = "Cast",
                .since = 6,
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kTypes}, {"T2", kTypes}}},
                .attributes = "to:int, saturate:int, round_mode:string",
                .traits = kUnary,
                .create = make<Cast>},
               {.name = "CastLike",
                .since = 15,
                .signature = "input:T1, target_type:T2 -> output:T2",
                .types = {{{"T1", kTypes}, {"T2", kTypes}}},
                .attributes = "saturate:int, round_mode:string",
                .create = make<Cast>})

}  // namespace sard::ops::cast_op

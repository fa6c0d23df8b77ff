// Cast and CastLike.
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::cast_kernel {

class Cast final : public Kernel {
 public:
  void encode(Encoder& encoder) const override {
    const bool from_float = kDeviceFloats.contains(encoder.input(0).type());
    const DType to = encoder.output().type();
    Expression expression(encoder);
    Expression::Term result = expression.input(0);
    const auto then = [&](uint32_t code) { result = expression.apply({code}, result); };
    if (to == DType::kBool) {
      then(from_float ? codes::kFloatToBool : codes::kIntegerToBool);
    } else if (kDeviceFloats.contains(to)) {
      if (!from_float) then(codes::kIntegerToFloat);
    } else if (from_float) {
      then(to == DType::kInt64 ? codes::kFloatToInt64 : codes::kFloatToInt32);
    }
    if (to == DType::kFloat16) then(codes::kRoundToHalf);
    if (to == DType::kInt8) then(codes::kWrapToInt8);
    if (to == DType::kUint8) then(codes::kWrapToUint8);
    expression.write(result);
  }
};

std::vector<KernelDef> definitions() {
  // `saturate` and `round_mode` bear only on types that the device lacks.
  const auto row = [](std::string_view name) -> KernelDef {
    return {.name = name,
            .attributes = "to saturate round_mode",
            .inputs = 2,
            .types = kDeviceTypes,
            .create = make<Cast>};
  };
  return {row("Cast"), row("CastLike")};
}

}  // namespace sard::vulkan::cast_kernel

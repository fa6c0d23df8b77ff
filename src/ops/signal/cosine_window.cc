// HannWindow, HammingWindow and BlackmanWindow: a - b cos(x) + c cos(2x) over one period.
#include <cmath>
#include <numbers>

#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::cosine_window_op {

class CosineWindow final : public Operator {
 public:
  explicit CosineWindow(const NodeInfo& node)
      : type_(node.attributes.get_dtype("output_datatype", DType::kFloat32)),
        periodic_(node.attributes.get_flag("periodic", true)) {
    if (node.definition.name == "HannWindow") {
      terms_ = {0.5, 0.5, 0};
    } else if (node.definition.name == "BlackmanWindow") {
      terms_ = {0.42, 0.5, 0.08};
    } else if (node.opset < 29) {
      terms_ = {25.0 / 46, 21.0 / 46, 0};
    } else {
      terms_ = {node.attributes.get_float("alpha", 0.54F), node.attributes.get_float("beta", 0.46F),
                0};
    }
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, {Dim()});
    const int64_t size = to_integer(context.value(0), "size");
    SARD_REQUIRE(size >= 0, "size must not be negative, but is {}", size);
    context.set_shape(0, {size});
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    const auto period = static_cast<double>(output.size() - (periodic_ ? 0 : 1));
    const Array<double> window(output.size());
    for (int64_t at = 0; at < window.size(); ++at) {
      // The formula has no value for a symmetric window of one sample, which is all peak.
      const double x = std::numbers::pi * (period > 0 ? 2 * static_cast<double>(at) / period : 1);
      window[at] = terms_[0] + terms_[2] * std::cos(2 * x) - terms_[1] * std::cos(x);
    }
    convert_elements(DType::kFloat64, window.data(), type_, output.bytes(), window.size());
  }

 private:
  DType type_;
  bool periodic_;
  std::array<double, 3> terms_{};
};

constexpr OperatorDef definition(std::string_view name,
                                 std::string_view attributes = "output_datatype:int, periodic:int",
                                 int since = 17) {
  return {.name = name,
          .since = since,
          .signature = "size:T1 -> output:T2",
          .types = {{{"T1", kIndexTypes}, {"T2", kNumberTypes}}},
          .attributes = attributes,
          .shape_inputs = inputs_at(0),
          .create = make<CosineWindow>};
}

SARD_OPERATORS(definition("BlackmanWindow"), definition("HannWindow"), definition("HammingWindow"),
               definition("HammingWindow",
                          "alpha:float, beta:float, output_datatype:int, periodic:int", 29))

}  // namespace sard::ops::cosine_window_op

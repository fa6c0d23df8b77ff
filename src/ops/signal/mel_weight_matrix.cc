#include <cmath>

#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::mel_weight_matrix_op {

// The mel scale without its constant factor, which cancels out.
double to_mel(double hertz) { return std::log1p(hertz / 700); }
double to_hertz(double mel) { return 700 * std::expm1(mel); }

class MelWeightMatrix final : public Operator {
 public:
  explicit MelWeightMatrix(const NodeInfo& node)
      : type_(node.attributes.get_dtype("output_datatype", DType::kFloat32)) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, {Dim(), Dim()});
    const int64_t bands = to_integer(context.value(0), "num_mel_bins");
    const int64_t length = to_integer(context.value(1), "dft_length");
    SARD_REQUIRE(bands >= 0 && length >= 0,
                 "num_mel_bins and dft_length must not be negative, but are {} and {}", bands,
                 length);
    context.set_shape(0, {length / 2 + 1, bands});
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    const int64_t bands = output.dim(1);
    const double length = to_double(context.input(1), "dft_length");
    const double rate = to_double(context.input(2), "sample_rate");
    const double lower = to_double(context.input(3), "lower_edge_hertz");
    const double upper = to_double(context.input(4), "upper_edge_hertz");
    SARD_REQUIRE(rate > 0, "sample_rate must be positive, but is {}", rate);
    SARD_REQUIRE(lower >= 0 && lower <= upper,
                 "the edges must rise from 0 Hz or more, but are {} and {}", lower, upper);
    const double step = (to_mel(upper) - to_mel(lower)) / static_cast<double>(bands + 2);
    const auto bin_of = [&](int64_t point) {
      const double hertz =
          point == 0 ? lower : to_hertz(to_mel(lower) + step * static_cast<double>(point));
      const double bin = std::floor((length + 1) * hertz / rate);
      SARD_REQUIRE(bin <= static_cast<double>(output.dim(0) - (point <= bands ? 1 : 0)),
                   "an upper edge of {} Hz is too high for a sample rate of {}", upper, rate);
      return static_cast<int64_t>(bin);
    };
    const Array<double> weights(output.size(), 0);
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t left = bin_of(band);
      const int64_t peak = bin_of(band + 1);
      const int64_t right = bin_of(band + 2);
      for (int64_t bin = left; bin < right; ++bin) {
        const int64_t foot = bin < peak ? left : right;
        weights[bin * bands + band] =
            static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
      }
      weights[peak * bands + band] = 1;
    }
    convert_elements(DType::kFloat64, weights.data(), type_, output.bytes(), weights.size());
  }

 private:
  DType type_;
};

SARD_OPERATORS({.name = "MelWeightMatrix",
                .since = 17,
                .signature = "num_mel_bins:T1, dft_length:T1, sample_rate:T1, "
                             "lower_edge_hertz:T2, upper_edge_hertz:T2 -> output:T3",
                .types = {{{"T1", kIndexTypes}, {"T2", kFloatTypes}, {"T3", kNumberTypes}}},
                .attributes = "output_datatype:int",
                .shape_inputs = inputs_at(0, 1),
                .create = make<MelWeightMatrix>})

}  // namespace sard::ops::mel_weight_matrix_op

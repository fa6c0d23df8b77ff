// The fused operator MergedLinear: several Linear nodes without addends that read one input, which
// is then packed once. The matrices follow X, and then the biases of the parts that have one.
#include "ops/common/matrix_product.h"
#include "ops/fused/parameters.h"
#include "registry/operator.h"

namespace sard::ops::merged_linear_op {

class MergedLinear final : public Operator {
 public:
  explicit MergedLinear(const NodeInfo& node) {
    for (const auto& [product, bias] : node.attributes.parameters<std::vector<MergedPart>>())
      parts_.push_back({product.transposed, bias, product.activation});
  }

  void infer(ShapeContext& context) const override {
    for (size_t part = 0; part < parts_.size(); ++part) {
      Dims weights = context.shape(1 + part, 2, "W");
      if (parts_[part].transposed) std::swap(weights[0], weights[1]);
      context.set_shape(part, matmul_dims(context.shape(0), weights));
    }
  }

  void pack(PackContext& context) override {
    for (size_t index = 0; index < parts_.size(); ++index)
      parts_[index].weights = prepack_weights(context, 1 + index, parts_[index].transposed);
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    state.rows = context.input(0).size() / context.input(0).shape().back();
    int64_t most = 0;
    for (const Part& part : parts_) {
      SARD_REQUIRE(part.weights, ErrorCode::kInternal, "its weights have not been prepacked");
      most = std::max(most, gemm_scratch_size(state.rows, part.weights, context.threads()));
    }
    state.scratch = context.reserve<std::byte>(most);
    state.outputs.resize(parts_.size());
  }

  void run(RunContext& context) const override {
    State& state = context.state<State>();
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      Tensor& output = context.output(index);
      state.outputs[index] = {
          &part.weights,
          output.data<float>(),
          output.shape().back(),
          {.bias = part.bias != 0 ? context.input(part.bias).data<float>() : nullptr,
           .activation = part.activation}};
    }
    gemm(context.input(0).data<float>(), context.input(0).shape().back(), state.rows, state.outputs,
         context.threads(), context.scratch(state.scratch));
  }

  double multiply_adds(const Call& call) const override {
    double sums = 0;
    for (size_t part = 0; part < parts_.size(); ++part)
      sums += static_cast<double>(call.output(part).size());
    return sums * static_cast<double>(call.input(0).shape().back());
  }

 private:
  struct Part {
    bool transposed;
    size_t bias;  // its input; 0 for none
    kernels::Activation activation;
    kernels::PackedMatrix weights;
  };

  struct State {
    int64_t rows = 0;
    Scratch<std::byte> scratch;
    std::vector<kernels::GemmPart> outputs;
  };

  std::vector<Part> parts_;
};

SARD_OPERATORS({.name = "MergedLinear",
                .domain = kFusedDomain,
                .signature = "X:float, constants...:any -> Y...:float",
                .create = make<MergedLinear>})

}  // namespace sard::ops::merged_linear_op

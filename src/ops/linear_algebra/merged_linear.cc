// The fused operator MergedLinear: several Linear nodes without addends that read one input, which
// is then recoded once, and the threads meet once. The matrices follow X, and then the biases of
// the parts that have one.
#include "ops/common/matrix_product.h"
#include "ops/linear_algebra/linear_weights.h"
#include "registry/operator.h"

namespace sard::ops::merged_linear_op {

class MergedLinear final : public Operator {
 public:
  explicit MergedLinear(const NodeInfo& node) : recoding_(read_recoding(node.attributes)) {
    const Attributes& attributes = node.attributes;
    const size_t count = attributes.get_ints("transposed").size();
    size_t next_bias = 1 + count;
    for (size_t part = 0; part < count; ++part) {
      parts_.push_back(
          {attributes.get_ints("transposed")[part] != 0,
           attributes.get_ints("biased")[part] != 0 ? next_bias++ : 0,
           {static_cast<kernels::Activation::Kind>(attributes.get_ints("activations")[part]),
            attributes.get_floats("alphas")[part], attributes.get_floats("betas")[part]}});
    }
  }

  void infer(ShapeContext& context) const override {
    for (size_t part = 0; part < parts_.size(); ++part) {
      Dims weights = context.shape(1 + part, 2, "W");
      if (parts_[part].transposed) std::swap(weights[0], weights[1]);
      context.set_shape(part, matmul_dims(context.shape(0), weights));
    }
  }

  void pack(PackContext& context) override {
    packed_ =
        LinearWeights(views([&](size_t input) { return context.constant(input); }), recoding_);
    for (size_t part = 0; part < parts_.size(); ++part) context.release(1 + part);
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    state.rows = context.input(0).size() / context.input(0).shape().back();
    state.scratch = context.reserve<float>(packed_.scratch_size(state.rows, context.threads()));
    state.outputs.resize(parts_.size());
  }

  void run(RunContext& context) const override {
    State& state = context.state<State>();
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      Tensor& output = context.output(index);
      state.outputs[index] = {
          output.data<float>(),
          output.shape().back(),
          {.bias = part.bias != 0 ? context.input(part.bias).data<float>() : nullptr,
           .activation = part.activation}};
    }
    LinearWeights fresh;
    if (!packed_) fresh = LinearWeights(views([&](size_t input) { return &context.input(input); }));
    (packed_ ? packed_ : fresh)
        .multiply(context.input(0).data<float>(), state.rows, state.outputs,
                  context.scratch(state.scratch), context.threads());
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
  };

  struct State {
    int64_t rows = 0;
    Scratch<float> scratch;
    std::vector<kernels::ProductOutput> outputs;
  };

  std::vector<kernels::MatrixView> views(FunctionRef<const Tensor*(size_t)> input) const {
    std::vector<kernels::MatrixView> views;
    views.reserve(parts_.size());
    for (const Part& part : parts_)
      views.push_back(view_of_weights(*input(1 + views.size()), part.transposed));
    return views;
  }

  Recoding recoding_;
  std::vector<Part> parts_;
  LinearWeights packed_;
};

SARD_OPERATORS({.name = "MergedLinear",
                .domain = "sard",
                .signature = "X:float, constants...:float -> Y...:float",
                .attributes = "transposed:ints, biased:ints, activations:ints, alphas:floats, "
                              "betas:floats, recoding:int",
                .create = make<MergedLinear>})

}  // namespace sard::ops::merged_linear_op

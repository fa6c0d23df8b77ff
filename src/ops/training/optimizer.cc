// Adagrad, Adam and Momentum. After the rate and the step count come the tensors, their gradients,
// and each kind of state in turn; the outputs are the same without the gradients.
#include <cmath>

#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::optimizer_op {

constexpr size_t kFirstTensor = 2;
constexpr size_t kMaxStates = 2;

// A run of one tensor's elements, which are updated in place.
struct Block {
  static constexpr int64_t kCapacity = 256;
  using Numbers = std::array<double, kCapacity>;

  double rate;
  double step;
  int64_t size;
  Numbers gradient;  // with the norm's term
  Numbers value;
  std::array<Numbers, kMaxStates> states;
};

class Optimizer : public Operator {
 public:
  Optimizer(const NodeInfo& node, size_t states, std::optional<float> default_norm_coefficient)
      : states_(states),
        tensors_((node.input_types.size() - kFirstTensor) / (states + 2)),
        norm_coefficient_(node.attributes.get_float("norm_coefficient", default_norm_coefficient)) {
    SARD_REQUIRE(node.input_types.size() == kFirstTensor + tensors_ * (states + 2) &&
                     node.output_count <= tensors_ * (states + 1),
                 "each tensor needs {} inputs after R and T, and has {} outputs", states + 2,
                 states + 1);
    for (size_t index = kFirstTensor; index < node.input_types.size(); ++index) {
      const Type& type = node.input_types[index];
      SARD_REQUIRE(type.is_tensor() && (DType::kFloat32 | DType::kFloat64).contains(type.element),
                   "input {} must be a tensor of float or double, but is {}", index, type);
    }
  }

  void infer(ShapeContext& context) const final {
    for (size_t output = 0; output < context.output_count(); ++output) {
      context.set_type(output,
                       context.type(kFirstTensor + output + (output < tensors_ ? 0 : tensors_)));
    }
    for (size_t tensor = 0; tensor < tensors_; ++tensor) {
      Dims shape;
      for (size_t kind = 0; kind < states_ + 2; ++kind) {
        shape = broadcast(shape, context.shape(kFirstTensor + kind * tensors_ + tensor));
      }
      for (size_t kind = 0; kind <= states_; ++kind)
        context.set_shape(kind * tensors_ + tensor, shape);
    }
  }

  void run(RunContext& context) const final {
    Block block{.rate = to_double(context.input(0), "R"), .step = to_double(context.input(1), "T")};
    for (size_t tensor = 0; tensor < tensors_; ++tensor) {
      for (size_t kind = 0; kind <= states_; ++kind) {
        if (const Tensor* output = context.optional_output(kind * tensors_ + tensor)) {
          update_tensor(context, tensor, output->shape(), block);
          break;
        }
      }
    }
  }

 private:
  virtual void update(Block& block) const = 0;

  static void load(const Tensor& input, const Shape& shape, int64_t first, int64_t count,
                   double* to) {
    const int64_t width = element_size(input.type());
    if (input.size() == product(shape)) {
      convert_elements(input.type(), input.bytes() + first * width, DType::kFloat64, to, count);
      return;
    }
    const Shape strides = contiguous_strides(input.shape());
    for (int64_t at = 0; at < count; ++at) {
      int64_t offset = 0;
      int64_t rest = first + at;
      for (int axis = input.rank() - 1; axis >= 0; --axis) {
        const int64_t size = shape[axis + shape.rank() - input.rank()];
        offset += input.dim(axis) == 1 ? 0 : rest % size * strides[axis];
        rest /= size;
      }
      convert_elements(input.type(), input.bytes() + offset * width, DType::kFloat64, to + at, 1);
    }
  }

  void update_tensor(RunContext& context, size_t tensor, const Shape& shape, Block& block) const {
    const int64_t size = product(shape);
    for (int64_t first = 0; first < size; first += Block::kCapacity) {
      block.size = std::min(Block::kCapacity, size - first);
      const auto read = [&](size_t kind, Block::Numbers& numbers) {
        load(context.input(kFirstTensor + kind * tensors_ + tensor), shape, first, block.size,
             numbers.data());
      };
      const auto write = [&](size_t kind, const Block::Numbers& numbers) {
        if (Tensor* output = context.optional_output(kind * tensors_ + tensor)) {
          convert_elements(DType::kFloat64, numbers.data(), output->type(),
                           output->bytes() + first * element_size(output->type()), block.size);
        }
      };
      read(0, block.value);
      read(1, block.gradient);
      for (size_t state = 0; state < states_; ++state) read(state + 2, block.states[state]);
      for (int64_t at = 0; at < block.size; ++at)
        block.gradient[at] += norm_coefficient_ * block.value[at];
      update(block);
      write(0, block.value);
      for (size_t state = 0; state < states_; ++state) write(state + 1, block.states[state]);
    }
  }

  size_t states_;
  size_t tensors_;
  double norm_coefficient_;
};

class Adagrad final : public Optimizer {
 public:
  explicit Adagrad(const NodeInfo& node)
      : Optimizer(node, 1, 0.0F),
        decay_(node.attributes.get_float("decay_factor", 0.0F)),
        epsilon_(node.attributes.get_float("epsilon", 1e-6F)) {}

 private:
  void update(Block& block) const override {
    const double rate = block.rate / (1 + block.step * decay_);
    for (int64_t at = 0; at < block.size; ++at) {
      const double gradient = block.gradient[at];
      const double squares = block.states[0][at] += gradient * gradient;
      block.value[at] -= rate * gradient / (std::sqrt(squares) + epsilon_);
    }
  }

  double decay_;
  double epsilon_;
};

class Adam final : public Optimizer {
 public:
  explicit Adam(const NodeInfo& node)
      : Optimizer(node, 2, 0.0F),
        alpha_(node.attributes.get_float("alpha", 0.9F)),
        beta_(node.attributes.get_float("beta", 0.999F)),
        epsilon_(node.attributes.get_float("epsilon", 1e-6F)),
        shrinkage_(node.attributes.get_float("norm_coefficient_post", 0.0F)) {}

 private:
  void update(Block& block) const override {
    double rate = block.rate;
    if (block.step > 0) {
      rate *= std::sqrt(1 - std::pow(beta_, block.step)) / (1 - std::pow(alpha_, block.step));
    }
    for (int64_t at = 0; at < block.size; ++at) {
      const double gradient = block.gradient[at];
      double& mean = block.states[0][at];
      double& square = block.states[1][at];
      mean = alpha_ * mean + (1 - alpha_) * gradient;
      square = beta_ * square + (1 - beta_) * gradient * gradient;
      block.value[at] =
          (1 - shrinkage_) * (block.value[at] - rate * mean / (std::sqrt(square) + epsilon_));
    }
  }

  double alpha_;
  double beta_;
  double epsilon_;
  double shrinkage_;
};

class Momentum final : public Optimizer {
 public:
  explicit Momentum(const NodeInfo& node)
      : Optimizer(node, 1, std::nullopt),
        alpha_(node.attributes.get_float("alpha")),
        beta_(node.attributes.get_float("beta")),
        mode_(node.attributes.get_choice<Mode>("mode", {"standard", "nesterov"})) {}

 private:
  enum class Mode : uint8_t { kStandard, kNesterov };

  void update(Block& block) const override {
    const double beta = block.step > 0 ? beta_ : 1;
    for (int64_t at = 0; at < block.size; ++at) {
      const double gradient = block.gradient[at];
      double& velocity = block.states[0][at];
      velocity = alpha_ * velocity + beta * gradient;
      block.value[at] -=
          block.rate * (mode_ == Mode::kNesterov ? gradient + alpha_ * velocity : velocity);
    }
  }

  double alpha_;
  double beta_;
  Mode mode_;
};

template <class Op>
constexpr OperatorDef definition(std::string_view name, std::string_view attributes) {
  return {.name = name,
          .domain = "ai.onnx.preview.training",
          .signature = "R:T1, T:int64, inputs...:T3 -> outputs...:T3",
          .types = {{{"T1", DType::kFloat32 | DType::kFloat64},
                     {"T3", DType::kFloat32 | DType::kFloat64}}},
          .attributes = attributes,
          .create = make<Op>};
}

SARD_OPERATORS(definition<Adagrad>("Adagrad",
                                   "decay_factor:float, epsilon:float, norm_coefficient:float"),
               definition<Adam>("Adam",
                                "alpha:float, beta:float, epsilon:float, norm_coefficient:float, "
                                "norm_coefficient_post:float"),
               definition<Momentum>("Momentum",
                                    "alpha:float, beta:float, mode:string, norm_coefficient:float"))

}  // namespace sard::ops::optimizer_op

#include "kernels/recurrent/recurrent.h"
#include "ops/recurrent/recurrence.h"

namespace sard::ops::gru_op {

constexpr std::array kFunctions = {GateFunction::Kind::kSigmoid, GateFunction::Kind::kTanh};

// The gates are in the order update, reset, candidate.
template <class T>
class Gru final : public Recurrence<T> {
 public:
  explicit Gru(const NodeInfo& node)
      : Gru(node, node.attributes.get_int("linear_before_reset", 0) != 0) {}

 private:
  Gru(const NodeInfo& node, bool linear_before_reset)
      : Recurrence<T>(node,
                      {3, kFunctions, true,
                       linear_before_reset ? std::optional(kernels::Cell::kGru) : std::nullopt}),
        linear_before_reset_(linear_before_reset) {}

  void advance(const CellStep<T>& step) const override {
    if (linear_before_reset_) {
      reset_after_product(step);
    } else {
      reset_before_product(step);
    }
  }

  static void multiply_gates(const CellStep<T>& step) {
    step.multiply(step.weights.recurrence, step.hidden, {step.gates, step.gate_stride, true});
  }

  void reset_after_product(const CellStep<T>& step) const {
    const int64_t size = step.size;
    if (!step.backwards) multiply_gates(step);
    step.multiply(step.weights.last_recurrence, step.hidden, {step.spare, size}, step.last_bias);
    if (step.backwards) multiply_gates(step);
    for (int64_t row = 0; row < step.rows; ++row) {
      T* gates = step.gates + row * step.gate_stride;
      const T* recurrence = step.spare + row * size;
      if constexpr (std::is_same_v<T, float>) {
        if (this->is_plain()) {
          kernels::gru_step(gates, recurrence, step.hidden + row * size, size);
          continue;
        }
      }
      this->activate(step.functions[0], gates, 2 * size);
      for (int64_t at = 0; at < size; ++at)
        gates[2 * size + at] += gates[size + at] * recurrence[at];
      blend(step, row);
    }
  }

  void reset_before_product(const CellStep<T>& step) const {
    const int64_t size = step.size;
    multiply_gates(step);
    for (int64_t row = 0; row < step.rows; ++row) {
      T* gates = step.gates + row * step.gate_stride;
      this->activate(step.functions[0], gates, 2 * size);
      const T* hidden = step.hidden + row * size;
      std::transform(hidden, hidden + size, gates + size, step.spare + row * size,
                     std::multiplies<>());
    }
    step.multiply(step.weights.last_recurrence, step.spare,
                  {step.gates + 2 * size, step.gate_stride, true}, step.last_bias);
    for (int64_t row = 0; row < step.rows; ++row) blend(step, row);
  }

  void blend(const CellStep<T>& step, int64_t row) const {
    const int64_t size = step.size;
    const T* update = step.gates + row * step.gate_stride;
    T* candidate = step.gates + row * step.gate_stride + 2 * size;
    T* hidden = step.hidden + row * size;
    this->activate(step.functions[1], candidate, size);
    for (int64_t at = 0; at < size; ++at) {
      hidden[at] = (1 - update[at]) * candidate[at] + update[at] * hidden[at];
    }
  }

  bool linear_before_reset_;
};

SARD_OPERATORS(recurrent_operator<Gru>(
    "GRU", "X:T, W:T, R:T, B?:T, sequence_lens?:int32, initial_h?:T -> Y?:T, Y_h?:T",
    "activation_alpha:floats, activation_beta:floats, activations:strings, clip:float, "
    "direction:string, hidden_size:int, layout:int, linear_before_reset:int, output_sequence:int"))

}  // namespace sard::ops::gru_op

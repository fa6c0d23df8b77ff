#include "ops/recurrent/recurrence.h"

namespace sard::ops::rnn_op {

constexpr std::array kFunctions = {GateFunction::Kind::kTanh};

template <class T>
class Rnn final : public Recurrence<T> {
 public:
  explicit Rnn(const NodeInfo& node) : Recurrence<T>(node, {1, kFunctions}) {}

 private:
  void advance(const CellStep<T>& step) const override {
    step.multiply(step.weights.recurrence, step.hidden, {step.gates, step.gate_stride, true});
    for (int64_t row = 0; row < step.rows; ++row) {
      std::copy_n(step.gates + row * step.gate_stride, step.size, step.hidden + row * step.size);
    }
    this->activate(step.functions[0], step.hidden, step.rows * step.size);
  }
};

SARD_OPERATORS(recurrent_operator<Rnn>(
    "RNN", "X:T, W:T, R:T, B?:T, sequence_lens?:int32, initial_h?:T -> Y?:T, Y_h?:T",
    "activation_alpha:floats, activation_beta:floats, activations:strings, clip:float, "
    "direction:string, hidden_size:int, layout:int, output_sequence:int"))

}  // namespace sard::ops::rnn_op

#include "kernels/recurrent/recurrent.h"
#include "ops/recurrent/recurrence.h"

namespace sard::ops::lstm_op {

constexpr std::array kFunctions = {GateFunction::Kind::kSigmoid, GateFunction::Kind::kTanh,
                                   GateFunction::Kind::kTanh};

enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };

template <class T>
class Lstm final : public Recurrence<T> {
 public:
  explicit Lstm(const NodeInfo& node) : Lstm(node, node.attributes.get_flag("input_forget")) {}

 private:
  Lstm(const NodeInfo& node, bool couples_gates)
      : Recurrence<T>(node, {4, kFunctions, false,
                             couples_gates ? std::nullopt : std::optional(kernels::Cell::kLstm)}),
        couples_gates_(couples_gates) {}

  void advance(const CellStep<T>& step) const override {
    step.multiply(step.weights.recurrence, step.hidden, {step.gates, step.gate_stride, true});
    for (int64_t row = 0; row < step.rows; ++row) {
      T* gates = step.gates + row * step.gate_stride;
      T* cell = step.cell + row * step.size;
      T* hidden = step.hidden + row * step.size;
      if constexpr (std::is_same_v<T, float>) {
        if (this->is_plain() && step.peepholes == nullptr && !couples_gates_) {
          kernels::lstm_step(gates, cell, hidden, step.size);
          continue;
        }
      }
      update(step, gates, cell, hidden);
    }
  }

  void update(const CellStep<T>& step, T* gates, T* cell, T* hidden) const {
    const int64_t size = step.size;
    const auto open = [&](Gate gate) {
      T* sums = gates + gate * size;
      if (step.peepholes != nullptr && gate != kCandidate) {
        const T* peepholes = step.peepholes + gate * size;
        for (int64_t at = 0; at < size; ++at) sums[at] += peepholes[at] * cell[at];
      }
      this->activate(step.functions[gate == kCandidate ? 1 : 0], sums, size);
      return sums;
    };
    const T* input = open(kInput);
    const T* candidate = open(kCandidate);
    T* forget = open(kForget);
    for (int64_t at = 0; couples_gates_ && at < size; ++at) forget[at] = 1 - input[at];
    for (int64_t at = 0; at < size; ++at)
      cell[at] = forget[at] * cell[at] + input[at] * candidate[at];
    const T* output = open(kOutput);
    // `clip` bounds the gates' sums only, not the cell on its way out.
    std::copy_n(cell, size, hidden);
    step.functions[2].apply(hidden, size);
    for (int64_t at = 0; at < size; ++at) hidden[at] *= output[at];
  }

  bool couples_gates_;
};

SARD_OPERATORS(
    recurrent_operator<Lstm>(
        "LSTM",
        "X:T, W:T, R:T, B?:T, sequence_lens?:int32, initial_h?:T, initial_c?:T, P?:T -> "
        "Y?:T, Y_h?:T, Y_c?:T",
        "activation_alpha:floats, activation_beta:floats, activations:strings, clip:float, "
        "direction:string, hidden_size:int, input_forget:int, layout:int, output_sequence:int"),
    {.name = "DynamicQuantizeLSTM",
     .domain = kMicrosoftDomain,
     .signature = "X:float, W:T, R:T, B?:float, sequence_lens?:int32, initial_h?:float, "
                  "initial_c?:float, P?:float, W_scale:float, W_zero_point:T, R_scale:float, "
                  "R_zero_point:T -> Y?:float, Y_h?:float, Y_c?:float",
     .types = {{{"T", DType::kInt8 | DType::kUint8}}},
     .attributes = "activation_alpha:floats, activation_beta:floats, activations:strings, "
                   "clip:float, direction:string, hidden_size:int, input_forget:int",
     .create = make<Lstm<float>>})

}  // namespace sard::ops::lstm_op

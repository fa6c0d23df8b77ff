// One sequence through an LSTM or a GRU, reading only half of the recurrent weights at each step.
//
// The units are updated block by block, in the opposite order at every other step. A block's
// weights for the units that were updated before it are read once, for this step and for the next
// one, in which those units come after it. The others were applied during the last step.
#pragma once

#include "base/memory.h"

namespace sard::kernels {

// The cells of lstm_step and gru_step, by their numbers of gates.
enum class Cell : uint8_t { kGru = 3, kLstm = 4 };

struct Sequence {
  int64_t steps;
  const float* gates;  // the input's share of each step's sums, with the biases
  int64_t gate_stride;
  const float* candidate_bias;  // that a GRU's reset gate scales; may be null
  float* outputs;               // each step's state; may be null
  int64_t output_stride;
  float* hidden;  // before and after, like `cell`, which a GRU leaves alone
  float* cell;
};

class SweptWeights {
 public:
  SweptWeights() = default;
  // `weights` has a row of `size` floats for each gate and unit.
  SweptWeights(Cell cell, const float* weights, int64_t size);

  explicit operator bool() const { return !packed_.empty(); }

  int64_t scratch_size() const;  // in floats

  // `scratch` is aligned like a Buffer.
  void run(const Sequence& sequence, float* scratch) const;

  void transfer(auto& archive) { archive(cell_, size_, packed_); }

 private:
  Cell cell_ = Cell::kLstm;
  int64_t size_ = 0;
  Array<float> packed_;  // [block][state's unit][gate][block's unit]
};

}  // namespace sard::kernels

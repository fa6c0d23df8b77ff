// One step of a recurrent cell, after its matrix products.
#pragma once

#include <cstdint>

namespace sard::kernels {

// An LSTM with sigmoid gates and tanh elsewhere. `gates` holds `size` sums for each of the input,
// output and forget gates and the candidate.
void lstm_step(const float* gates, float* cell, float* hidden, int64_t size);

// A GRU with the same functions. `gates` holds the sums of the update and reset gates and the
// input's part of the candidate; `recurrence` is the state's part, which the reset gate scales.
void gru_step(const float* gates, const float* recurrence, float* hidden, int64_t size);

// Linear attention treats each column of its state alone, so these work on `depth` dense rows of
// this many columns.
inline constexpr int64_t kStateStripWidth = 32;

struct StateUpdate {
  const float* key;
  const float* value;  // a whole row of the strip
  const float* decay;  // the factor for row i is decay[i * decay_step]
  int64_t decay_step;
  const float* rate;  // null unless the delta rule applies
};

// S = decay * S + key * u', where u is the value, or rate * (value - (decay * S)' * key).
void update_state_strip(const StateUpdate& update, float* state, int64_t depth);

// output = scale * S' * query
void read_state_strip(const float* state, int64_t depth, const float* query, float scale,
                      float* output);

}  // namespace sard::kernels

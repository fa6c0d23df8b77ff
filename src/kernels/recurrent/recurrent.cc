#include "kernels/recurrent/recurrent.h"

#include "kernels/simd/unroll.h"

#define SARD_KERNEL_FILE "kernels/recurrent/recurrent.cc"
#include "kernels/simd/simd.h"

#include "kernels/recurrent/recurrent_cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

void lstm_step(const float* gates, float* cell, float* hidden, int64_t size) {
  // Two short loops overlap their iterations better than one long chain does.
  for (int64_t at = 0; at < size; at += kLanes) {
    const int64_t rest = size - at;
    const auto gate = [&](int index)
                          HWY_ATTR { return load_up_to(gates + index * size + at, rest); };
    store_up_to(lstm_cell(gate(0), gate(2), gate(3), load_up_to(cell + at, rest)), cell + at, rest);
  }
  for (int64_t at = 0; at < size; at += kLanes) {
    const int64_t rest = size - at;
    store_up_to(lstm_hidden(load_up_to(gates + size + at, rest), load_up_to(cell + at, rest)),
                hidden + at, rest);
  }
}

void gru_step(const float* gates, const float* recurrence, float* hidden, int64_t size) {
  for (int64_t at = 0; at < size; at += kLanes) {
    const auto load = [&](const float* row) HWY_ATTR { return load_up_to(row + at, size - at); };
    store_up_to(gru_hidden(load(gates), load(gates + size), load(gates + 2 * size),
                           load(recurrence), load(hidden)),
                hidden + at, size - at);
  }
}

constexpr int kStripVectors = kStateStripWidth / kLanes;

// Sums the strip's rows, each times weight(row). Even and odd rows go to sums of their own, which
// keeps enough additions in flight.
template <class Weight>
HWY_INLINE void weigh_rows(const float* state, int64_t depth, const Weight& weight,
                           FloatVector (&sums)[kStripVectors]) {
  FloatVector odd_sums[kStripVectors];
  const auto add_row = [&](int64_t row, FloatVector(&to)[kStripVectors]) HWY_ATTR {
    const FloatVector factor = splat(weight(row));
    SARD_UNROLL
    for (int vector = 0; vector < kStripVectors; ++vector) {
      to[vector] = hn::MulAdd(hn::LoadU(kFloats, state + row * kStateStripWidth + vector * kLanes),
                              factor, to[vector]);
    }
  };
  SARD_UNROLL
  for (int vector = 0; vector < kStripVectors; ++vector) sums[vector] = odd_sums[vector] = splat(0);
  for (int64_t row = 0; row + 1 < depth; row += 2) {
    add_row(row, sums);
    add_row(row + 1, odd_sums);
  }
  if (depth % 2 != 0) add_row(depth - 1, sums);
  SARD_UNROLL
  for (int vector = 0; vector < kStripVectors; ++vector)
    sums[vector] = hn::Add(sums[vector], odd_sums[vector]);
}

HWY_FLATTEN void update_state_strip(const StateUpdate& update, float* HWY_RESTRICT state,
                                    int64_t depth) {
  FloatVector values[kStripVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kStripVectors; ++vector)
    values[vector] = hn::LoadU(kFloats, update.value + vector * kLanes);
  const float* key = update.key;
  const float* decay = update.decay;
  const int64_t decay_step = update.decay_step;
  if (update.rate != nullptr) {
    FloatVector recalled[kStripVectors];
    weigh_rows(
        state, depth, [=](int64_t row) HWY_ATTR { return key[row] * decay[row * decay_step]; },
        recalled);
    SARD_UNROLL
    for (int vector = 0; vector < kStripVectors; ++vector) {
      values[vector] = hn::Mul(splat(*update.rate), hn::Sub(values[vector], recalled[vector]));
    }
  }
  for (int64_t row = 0; row < depth; ++row, state += kStateStripWidth) {
    const FloatVector kept = splat(decay[row * decay_step]);
    const FloatVector factor = splat(key[row]);
    SARD_UNROLL
    for (int vector = 0; vector < kStripVectors; ++vector) {
      float* place = state + vector * kLanes;
      hn::StoreU(hn::MulAdd(factor, values[vector], hn::Mul(kept, hn::LoadU(kFloats, place))),
                 kFloats, place);
    }
  }
}

HWY_FLATTEN void read_state_strip(const float* state, int64_t depth, const float* query,
                                  float scale, float* output) {
  FloatVector sums[kStripVectors];
  weigh_rows(
      state, depth, [=](int64_t row) HWY_ATTR { return query[row]; }, sums);
  SARD_UNROLL
  for (int vector = 0; vector < kStripVectors; ++vector) {
    hn::StoreU(hn::Mul(sums[vector], splat(scale)), kFloats, output + vector * kLanes);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void lstm_step(const float* gates, float* cell, float* hidden, int64_t size) {
  SARD_DISPATCH(lstm_step)(gates, cell, hidden, size);
}

void gru_step(const float* gates, const float* recurrence, float* hidden, int64_t size) {
  SARD_DISPATCH(gru_step)(gates, recurrence, hidden, size);
}

void update_state_strip(const StateUpdate& update, float* state, int64_t depth) {
  SARD_DISPATCH(update_state_strip)(update, state, depth);
}

void read_state_strip(const float* state, int64_t depth, const float* query, float scale,
                      float* output) {
  SARD_DISPATCH(read_state_strip)(state, depth, query, scale, output);
}

}  // namespace sard::kernels
#endif

#include "kernels/recurrent/recurrent_sweep.h"

#include "base/work_meter.h"
#include "kernels/gemm/gemm.h"
#include "kernels/movement/transpose.h"
#include "kernels/simd/unroll.h"

#define SARD_KERNEL_FILE "kernels/recurrent/recurrent_sweep.cc"
#include "kernels/simd/simd.h"

#include "kernels/recurrent/recurrent_cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

template <int kGates>
class Sweeper {
 public:
  Sweeper(const float* weights, int64_t size, const Sequence& sequence, float* scratch)
      : weights_(weights),
        size_(size),
        sequence_(sequence),
        older_(sequence.hidden),
        newer_(scratch),
        pending_(scratch + round_up(size, kLineFloats)) {}

  HWY_FLATTEN void run() {
    const int64_t last = (size_ - 1) / kLanes * kLanes;
    for (int64_t first = 0; first <= last; first += kLanes) {
      FloatVector sums[kGates];
      SARD_UNROLL
      for (int gate = 0; gate < kGates; ++gate) sums[gate] = splat(0);
      for (int64_t unit = first + kLanes; unit < size_; ++unit) add(first, unit, older_, sums);
      set_pending(first, sums);
    }
    WorkMeter meter;
    for (int64_t step = 0; step < sequence_.steps; ++step) {
      meter.add(size_ * size_);
      for (int64_t done = 0; done <= last; done += kLanes) {
        if (step % 2 == 0) {
          update_block<1>(step, done);
        } else {
          update_block<-1>(step, last - done);
        }
      }
      std::swap(older_, newer_);
    }
    if (older_ != sequence_.hidden) std::copy_n(older_, size_, sequence_.hidden);
  }

 private:
  const float* weights_of(int64_t first, int64_t unit) const {
    return weights_ + (first * size_ + unit * kLanes) * kGates;
  }

  HWY_INLINE void add(int64_t first, int64_t unit, const float* state,
                      FloatVector (&sums)[kGates]) const {
    SARD_UNROLL
    for (int gate = 0; gate < kGates; ++gate) {
      sums[gate] = hn::MulAdd(hn::Load(kFloats, weights_of(first, unit) + gate * kLanes),
                              splat(state[unit]), sums[gate]);
    }
  }

  HWY_INLINE void set_pending(int64_t first, const FloatVector (&sums)[kGates]) const {
    SARD_UNROLL
    for (int gate = 0; gate < kGates; ++gate)
      hn::Store(sums[gate], kFloats, pending_ + first * kGates + gate * kLanes);
  }

  template <int kDirection>
  HWY_INLINE void update_block(int64_t step, int64_t first) const {
    const int64_t count = std::min(kLanes, size_ - first);
    FloatVector sums[kGates];
    FloatVector next[kGates];
    SARD_UNROLL
    for (int gate = 0; gate < kGates; ++gate) {
      sums[gate] = hn::Load(kFloats, pending_ + first * kGates + gate * kLanes);
      next[gate] = splat(0);
    }
    // The last block's units come last, since their new values may still be on their way.
    int64_t unit = kDirection > 0 ? 0 : size_ - 1;
    for (int64_t left = kDirection > 0 ? first : size_ - first - count; left > 0;
         --left, unit += kDirection) {
      const FloatVector older = splat(older_[unit]);
      const FloatVector newer = splat(newer_[unit]);
      SARD_UNROLL
      for (int gate = 0; gate < kGates; ++gate) {
        const FloatVector weights = hn::Load(kFloats, weights_of(first, unit) + gate * kLanes);
        sums[gate] = hn::MulAdd(weights, older, sums[gate]);
        next[gate] = hn::MulAdd(weights, newer, next[gate]);
      }
    }
    for (int64_t left = count; left > 0; --left, unit += kDirection) add(first, unit, older_, sums);
    set_pending(first, next);
    const FloatVector hidden = apply_cell(step, first, count, sums);
    store_up_to(hidden, newer_ + first, count);
    if (sequence_.outputs != nullptr)
      store_up_to(hidden, sequence_.outputs + step * sequence_.output_stride + first, count);
  }

  HWY_INLINE FloatVector apply_cell(int64_t step, int64_t first, int64_t count,
                                    const FloatVector (&sums)[kGates]) const {
    const auto given = [&](int gate) HWY_ATTR {
      return load_up_to(sequence_.gates + step * sequence_.gate_stride + gate * size_ + first,
                        count);
    };
    const auto total = [&](int gate) HWY_ATTR { return hn::Add(given(gate), sums[gate]); };
    if constexpr (kGates == static_cast<int>(Cell::kLstm)) {
      const FloatVector cell =
          lstm_cell(total(0), total(2), total(3), load_up_to(sequence_.cell + first, count));
      store_up_to(cell, sequence_.cell + first, count);
      return lstm_hidden(total(1), cell);
    } else {
      const float* bias = sequence_.candidate_bias;
      return gru_hidden(
          total(0), total(1), given(2),
          bias != nullptr ? hn::Add(sums[2], load_up_to(bias + first, count)) : sums[2],
          load_up_to(older_ + first, count));
    }
  }

  const float* weights_;
  int64_t size_;
  const Sequence& sequence_;
  float* older_;
  float* newer_;
  float* pending_;  // each block's sums over the units that will be updated after it
};

}  // namespace

int64_t sweep_block_units() { return kLanes; }

void sweep_sequence(Cell cell, const float* weights, int64_t size, const Sequence& sequence,
                    float* scratch) {
  if (cell == Cell::kLstm)
    return Sweeper<static_cast<int>(Cell::kLstm)>(weights, size, sequence, scratch).run();
  Sweeper<static_cast<int>(Cell::kGru)>(weights, size, sequence, scratch).run();
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

SweptWeights::SweptWeights(Cell cell, const float* weights, int64_t size)
    : cell_(cell), size_(size) {
  const auto gates = static_cast<int64_t>(cell);
  const int64_t block = SARD_DISPATCH(sweep_block_units)();
  packed_ = Array<float>(checked_mul(round_up(size, block), size, gates), 0.0F);
  for (int64_t first = 0; first < size; first += block) {
    for (int64_t gate = 0; gate < gates; ++gate) {
      transpose_2d(weights + (gate * size + first) * size, size,
                   &packed_[first * size * gates + gate * block], gates * block,
                   std::min(block, size - first), size, sizeof(float));
    }
  }
}

int64_t SweptWeights::scratch_size() const {
  return round_up(size_, kLineFloats) * (1 + static_cast<int64_t>(cell_));
}

void SweptWeights::run(const Sequence& sequence, float* scratch) const {
  SARD_DISPATCH(sweep_sequence)(cell_, packed_.data(), size_, sequence, scratch);
}

}  // namespace sard::kernels
#endif

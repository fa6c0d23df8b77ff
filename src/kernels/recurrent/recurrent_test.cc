#include "kernels/recurrent/recurrent.h"

#include "base/run_limits.h"
#include "kernels/recurrent/recurrent_sweep.h"
#include "kernels/testing.h"

namespace sard::kernels {
namespace {

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

TEST(Recurrent, CellsMatchTheirEquations) {
  for_each_isa([] {
    for (const int64_t size : {1, 7, 16, 37}) {
      const std::vector<float> gates = random_floats(4 * size, 1, -6, 6);
      const std::vector<float> before = random_floats(size, 2);
      std::vector<float> cell(size), hidden(size), blended(size);
      for (int64_t at = 0; at < size; ++at) {
        const auto gate = [&](int index) { return gates[index * size + at]; };
        cell[at] = logistic(gate(2)) * before[at] + logistic(gate(0)) * std::tanh(gate(3));
        hidden[at] = logistic(gate(1)) * std::tanh(cell[at]);
        blended[at] = logistic(gate(0)) * before[at] +
                      (1 - logistic(gate(0))) * std::tanh(gate(2) + logistic(gate(1)) * gate(3));
      }
      std::vector<float> state = before;
      std::vector<float> output(size);
      lstm_step(gates.data(), state.data(), output.data(), size);
      EXPECT_TRUE(all_close(state, cell, 2e-6F));
      EXPECT_TRUE(all_close(output, hidden, 2e-6F));
      state = before;
      gru_step(gates.data(), &gates[3 * size], state.data(), size);
      EXPECT_TRUE(all_close(state, blended, 2e-6F));
    }
  });
}

void check_sweep(Cell cell, int64_t size, int64_t steps) {
  const int64_t width = static_cast<int64_t>(cell) * size;
  const std::vector<float> weights = random_floats(width * size, 1, -0.3F, 0.3F);
  const std::vector<float> gates = random_floats(steps * width, 2);
  const std::vector<float> bias = random_floats(size, 3);
  std::vector<float> state = random_floats(2 * size, 4);
  std::vector<float> expected_state = state;
  std::vector<float> expected;
  for (int64_t step = 0; step < steps; ++step) {
    float* hidden = expected_state.data();
    std::vector<float> sums(&gates[step * width], &gates[step * width] + width);
    sums.insert(sums.end(), bias.begin(), bias.end());
    for (int64_t row = 0; row < width; ++row) {
      sums[cell == Cell::kGru && row >= 2 * size ? row + size : row] +=
          std::inner_product(hidden, hidden + size, &weights[row * size], 0.0F);
    }
    if (cell == Cell::kGru) gru_step(sums.data(), &sums[width], hidden, size);
    if (cell == Cell::kLstm) lstm_step(sums.data(), hidden + size, hidden, size);
    expected.insert(expected.end(), hidden, hidden + size);
  }
  const SweptWeights swept(cell, weights.data(), size);
  const Array<float> scratch(swept.scratch_size(), NAN);
  std::vector<float> outputs(steps * size);
  swept.run(
      {steps, gates.data(), width, bias.data(), outputs.data(), size, state.data(), &state[size]},
      scratch.data());
  EXPECT_TRUE(all_close(outputs, expected, 1e-5F)) << size;
  EXPECT_TRUE(all_close(state, expected_state, 1e-5F)) << size;
}

TEST(Recurrent, SweepsMatchSingleSteps) {
  for_each_isa([] {
    for (const Cell cell : {Cell::kGru, Cell::kLstm}) {
      for (const int64_t size : {1, 7, 16, 32, 53}) check_sweep(cell, size, 3 + size % 2);
    }
  });
}

TEST(Recurrent, ALongSweepHeedsTheRunsLimits) {
  constexpr int64_t kSize = 64;
  const std::vector<float> weights = random_floats(4 * kSize * kSize, 1);
  const std::vector<float> gates = random_floats(4 * kSize, 2);
  std::vector<float> state(2 * kSize);
  const SweptWeights swept(Cell::kLstm, weights.data(), kSize);
  const Array<float> scratch(swept.scratch_size());
  const Sequence sequence = {
      .steps = 10'000, .gates = gates.data(), .hidden = state.data(), .cell = &state[kSize]};
  const std::atomic<bool> terminate = true;
  const RunLimits limits(terminate, 0);
  const RunLimits::Scope scope(&limits);
  EXPECT_THROW(swept.run(sequence, scratch.data()), RunStopped);
}

void check_strip(int64_t depth, int64_t decay_step, const float* rate) {
  const std::vector<float> key = random_floats(depth, 1);
  const std::vector<float> query = random_floats(depth, 2);
  const std::vector<float> decay = random_floats(depth, 3, 0, 1);
  const std::vector<float> value = random_floats(kStateStripWidth, 4);
  std::vector<float> state = random_floats(depth * kStateStripWidth, 5);
  std::vector<float> expected = state;
  std::vector<float> read(kStateStripWidth);
  for (int64_t column = 0; column < kStateStripWidth; ++column) {
    float recalled = 0;
    for (int64_t row = 0; row < depth; ++row) {
      recalled += key[row] * (expected[row * kStateStripWidth + column] *= decay[row * decay_step]);
    }
    const float written = rate != nullptr ? *rate * (value[column] - recalled) : value[column];
    for (int64_t row = 0; row < depth; ++row) {
      read[column] +=
          0.5F * query[row] * (expected[row * kStateStripWidth + column] += key[row] * written);
    }
  }
  update_state_strip({key.data(), value.data(), decay.data(), decay_step, rate}, state.data(),
                     depth);
  EXPECT_TRUE(all_close(state, expected, 1e-5F));
  std::vector<float> output(kStateStripWidth);
  read_state_strip(state.data(), depth, query.data(), 0.5F, output.data());
  EXPECT_TRUE(all_close(output, read, 1e-5F));
}

TEST(Recurrent, StateStripsMatchTheirEquations) {
  for_each_isa([] {
    const float rate = 0.75F;
    for (const int64_t depth : {1, 2, 9}) {
      check_strip(depth, 0, nullptr);
      check_strip(depth, 1, &rate);
    }
  });
}

}  // namespace
}  // namespace sard::kernels

// Several elementwise operators on floats, run tile by tile so that what lies between them stays in
// the cache. The results have the bits of the separate operators'.
#include <algorithm>
#include <vector>

#include "ir/graph.h"
#include "ops/common/broadcast_plan.h"
#include "ops/fused/parameters.h"
#include "registry/operator.h"

namespace sard::ops::elementwise_chain_op {

constexpr int64_t kTile = 2048;

class ElementwiseChain final : public Operator {
 public:
  explicit ElementwiseChain(const NodeInfo& node) : inputs_(std::ssize(node.input_types)) {
    for (const ElementwiseStep& step : node.attributes.parameters<std::vector<ElementwiseStep>>()) {
      const auto* binary = std::get_if<kernels::Binary>(&step.function);
      steps_.push_back({step, binary != nullptr ? kernels::binary_loop(*binary) : nullptr});
    }
    assign_tiles();
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    for (int64_t input = 1; input < inputs_; ++input)
      shape = broadcast(shape, context.shape(input));
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    auto& state = context.state<State>();
    const int64_t size = context.output(0).size();
    state.operands.resize(inputs_ + steps_.size());
    state.plans.resize(steps_.size());
    for (int64_t input = 0; input < inputs_; ++input) {
      state.operands[input].shape = context.input(input).shape();
    }
    for (int64_t index = 0; index < std::ssize(steps_); ++index) {
      const Shape& left = state.operands[steps_[index].left].shape;
      const Shape& right = state.operands[steps_[index].right].shape;
      Operand& result = state.operands[inputs_ + index];
      result.shape = left == right ? left : to_shape(broadcast(to_dims(left), to_dims(right)));
      result.size = product(result.shape);
      result.tiled = result.size == size && size > kTile;
      if (!result.tiled) result.whole = context.reserve<float>(result.size);
      if (steps_[index].loop == nullptr) continue;
      state.plans[index].prepare({result.shape, DType::kFloat32},
                                 {{left, DType::kFloat32}, {right, DType::kFloat32}});
    }
    if (size > kTile)
      state.tiles = context.reserve<float>(context.threads().count() * tiles_ * kTile);
  }

  void run(RunContext& context) const override {
    auto& state = context.state<State>();
    Tensor& output = context.output(0);
    for (int64_t input = 0; input < inputs_; ++input) {
      state.operands[input].data = context.input(input).data<float>();
    }
    run_whole_steps(context, state);
    if (output.size() <= kTile) return;
    context.threads().for_each(ceil_div(output.size(), kStreamingGrain), [&](int64_t task,
                                                                             int worker) {
      float* tiles = context.scratch(state.tiles) + worker * tiles_ * kTile;
      const int64_t end = std::min(output.size(), (task + 1) * kStreamingGrain);
      for (int64_t first = task * kStreamingGrain; first < end; first += kTile) {
        run_tile(state, tiles, output.data<float>() + first, first, std::min(end, first + kTile));
      }
    });
  }

 private:
  struct Step : ElementwiseStep {
    kernels::BlockLoop loop;  // for a function of two operands
    int64_t tile = 0;         // that holds its result
  };

  struct Operand {
    Shape shape;
    int64_t size = 0;
    // A result that will be broadcast is worked out whole, beforehand, as are small ones.
    bool tiled = false;
    Scratch<float> whole;
    const float* data = nullptr;  // unless tiled
  };

  struct State {
    std::vector<Operand> operands;
    std::vector<BroadcastPlan> plans;
    Scratch<float> tiles;
  };

  // A tile is used again as soon as the last step that reads it has begun.
  void assign_tiles() {
    std::vector<int64_t> last_reader(inputs_ + steps_.size());
    for (int64_t index = 0; index < std::ssize(steps_); ++index) {
      last_reader[steps_[index].left] = last_reader[steps_[index].right] = index;
    }
    std::vector<int64_t> busy_until;
    for (int64_t index = 0; index + 1 < std::ssize(steps_); ++index) {
      auto tile = std::ranges::find_if(busy_until, [&](int64_t step) { return step <= index; });
      if (tile == busy_until.end()) tile = busy_until.insert(tile, 0);
      *tile = last_reader[inputs_ + index];
      steps_[index].tile = tile - busy_until.begin();
    }
    tiles_ = std::ssize(busy_until);
  }

  static void map(const Step& step, const float* input, float* output, int64_t count) {
    if (const auto* unary = std::get_if<kernels::Unary>(&step.function)) {
      return kernels::apply_unary(*unary, input, output, count);
    }
    kernels::activate(std::get<kernels::Activation>(step.function), input, output, count);
  }

  void run_whole_steps(RunContext& context, State& state) const {
    for (int64_t index = 0; index < std::ssize(steps_); ++index) {
      const Step& step = steps_[index];
      Operand& result = state.operands[inputs_ + index];
      if (result.tiled) continue;
      float* y =
          &step == &steps_.back() ? context.output(0).data<float>() : context.scratch(result.whole);
      result.data = y;
      const float* left = state.operands[step.left].data;
      if (step.loop == nullptr) {
        map(step, left, y, result.size);
      } else {
        state.plans[index].run(step.loop, {left, state.operands[step.right].data}, y,
                               context.threads());
      }
    }
  }

  void run_tile(const State& state, float* tiles, float* output, int64_t first,
                int64_t last) const {
    const auto tiled = [&](int64_t operand) { return state.operands[operand].tiled; };
    const auto data = [&](int64_t operand) -> const float* {
      return tiled(operand) ? tiles + steps_[operand - inputs_].tile * kTile
                            : state.operands[operand].data;
    };
    for (int64_t index = 0; index < std::ssize(steps_); ++index) {
      const Step& step = steps_[index];
      if (!tiled(inputs_ + index)) continue;
      float* y = &step == &steps_.back() ? output : tiles + step.tile * kTile;
      if (step.loop == nullptr) {
        map(step, data(step.left) + (tiled(step.left) ? 0 : first), y, last - first);
      } else {
        state.plans[index].run_part(step.loop, {data(step.left), data(step.right)},
                                    {tiled(step.left) ? first : 0, tiled(step.right) ? first : 0},
                                    y, first, last);
      }
    }
  }

  int64_t inputs_;
  std::vector<Step> steps_;
  int64_t tiles_ = 0;
};

SARD_OPERATORS({.name = "ElementwiseChain",
                .domain = kFusedDomain,
                .signature = "inputs...:float -> output:float",

                .traits = kInPlace,
                .create = make<ElementwiseChain>})

}  // namespace sard::ops::elementwise_chain_op

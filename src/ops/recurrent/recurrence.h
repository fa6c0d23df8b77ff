// What RNN, GRU and LSTM share: everything but one step of their cell.
#pragma once

#include "kernels/recurrent/recurrent_sweep.h"
#include "ops/common/linear_map.h"
#include "ops/recurrent/gate_function.h"
#include "registry/operator.h"

namespace sard::ops {

struct CellForm {
  int64_t gates;
  std::span<const GateFunction::Kind> default_functions;
  // The last gate's part of R is a map of its own, and its bias in Rb is left to the cell.
  bool splits_last_gate = false;
  // What it is with the default functions, if a kernel runs whole sequences of that.
  std::optional<kernels::Cell> plain_cell;
};

// One direction's W and R.
template <class T>
struct CellWeights {
  LinearMap<T> input;
  LinearMap<T> recurrence;
  LinearMap<T> last_recurrence;  // if the last gate is split off
  kernels::SweptWeights swept;   // R again, for a batch of one; may be empty

  void transfer(Archive& archive) { archive(input, recurrence, last_recurrence, swept); }
};

// One time step of neighbouring batch entries in one direction.
template <class T>
struct CellStep {
  // y = x * map + bias, for dense rows x of the state's size.
  void multiply(const LinearMap<T>& map, const T* x, OutputRows<T> y,
                const T* bias = nullptr) const {
    (backwards ? map.apply_backwards(x, size, rows, y, bias, threads)
               : map.apply(x, size, rows, y, bias, threads));
  }

  const CellWeights<T>& weights;
  const GateFunction* functions;
  const T* last_bias;  // of the last gate in Rb; may be null
  const T* peepholes;  // may be null
  int64_t size;        // of the state
  int64_t gate_stride;
  // Dense rows of `size` elements.
  T* hidden;
  T* cell;
  T* spare;
  Threads threads;
  int64_t rows = 0;
  T* gates = nullptr;      // each row starts as the input's product plus the biases
  bool backwards = false;  // on every other step: the order in which to read the weights
};

// T is float or double.
template <class T>
class Recurrence : public Operator {
 public:
  Recurrence(const NodeInfo& node, const CellForm& form);

  void infer(ShapeContext& context) const final;
  void pack(PackContext& context) final;
  void prepare(PrepareContext& context) const final;
  void run(RunContext& context) const final;

 protected:
  // Updates `hidden` and `cell`, and may overwrite `gates` and `spare`.
  virtual void advance(const CellStep<T>& step) const = 0;

  // Clips a gate's sums and applies its function.
  void activate(const GateFunction& function, T* sums, int64_t count) const;
  // Whether the functions are the default ones and nothing is clipped.
  bool is_plain() const { return is_plain_; }

 private:
  enum class Direction : uint8_t { kForward, kReverse, kBidirectional };
  class Sweep;

  std::vector<CellWeights<T>> arrange(const Tensor& input_weights, const Tensor& state_weights,
                                      Precision precision) const;
  // Whether none of the inputs is null, or has the wrong shape.
  bool fits_quantized(FunctionRef<const Tensor*(size_t)> input) const;
  std::vector<CellWeights<T>> arrange_quantized(FunctionRef<const Tensor*(size_t)> input) const;
  void project_inputs(RunContext& context, const CellWeights<T>& weights, int64_t direction) const;

  int64_t gates_;
  bool splits_last_gate_;
  bool is_quantized_;  // W and R are bytes, and transposed
  std::optional<kernels::Cell> plain_cell_;
  Direction direction_;
  int64_t directions_;
  bool batch_first_;
  Dim hidden_size_;
  std::optional<T> clip_;
  std::vector<GateFunction> functions_;
  bool is_plain_;
  std::vector<CellWeights<T>> packed_;
};

extern template class Recurrence<float>;
extern template class Recurrence<double>;

template <template <class> class Cell>
std::unique_ptr<Operator> make_recurrence(const NodeInfo& node) {
  return node.input_type(0) == DType::kFloat64 ? make<Cell<double>>(node) : make<Cell<float>>(node);
}

template <template <class> class Cell>
constexpr OperatorDef recurrent_operator(std::string_view name, std::string_view signature,
                                         std::string_view attributes) {
  return {.name = name,
          .signature = signature,
          .types = {{{"T", kFloatTypes}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make_recurrence<Cell>};
}

}  // namespace sard::ops

#include "ops/recurrent/recurrence.h"

#include <algorithm>

#include "base/work_meter.h"

namespace sard::ops {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
// DynamicQuantizeLSTM has a scale and then a zero point for each of W and R.
constexpr size_t scale_of(Input matrix) { return matrix == kW ? 8 : 10; }
enum Output : uint8_t { kY, kFinalHidden, kFinalCell };

// Batch entries that are worth a thread of their own, which reads all the weights at every step.
constexpr int64_t kEntriesPerTask = 6;

// A sweep has one thread, and a second copy of R, so larger weights go step by step. So do
// sequences too short to gain from it.
constexpr int64_t kMostSweptWeights = int64_t{5} << 17;
constexpr int64_t kFewestSweptSteps = 3;

template <class T>
struct Plan {
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t size = 0;
  int64_t width = 0;  // of all gates
  Scratch<T> bias;
  Scratch<T> gates;       // for each direction, a row for each row of X
  Scratch<T> states;      // for each direction and entry: hidden, then cell, then spare
  Scratch<float> sweeps;  // for each direction
};

void require_shape(const ShapeContext& context, size_t input, std::string_view name,
                   const Dims& shape) {
  if (!context.has_input(input) || !context.has_shape(input)) return;
  SARD_REQUIRE(may_be_equal(context.shape(input), shape), "{} must have shape {}, but has {}", name,
               shape, context.shape(input));
}

}  // namespace

// Takes some batch entries through the whole sequence in one direction. An entry that is past its
// length is computed along with the rest, and its results are ignored.
template <class T>
class Recurrence<T>::Sweep {
 public:
  Sweep(const Recurrence& op, RunContext& context, int64_t direction, int64_t first, int64_t count)
      : op_(op),
        context_(context),
        plan_(context.state<Plan<T>>()),
        direction_(direction),
        first_(first),
        count_(count),
        lengths_(context.has_input(kLengths) ? context.input(kLengths).data<int32_t>() + first
                                             : nullptr) {}

  void run(const CellWeights<T>& weights, Threads threads) const {
    const bool reverse = direction_ == 1 || op_.direction_ == Direction::kReverse;
    CellStep<T> step = {
        .weights = weights,
        .functions = &op_.functions_[op_.functions_.size() / op_.directions_ * direction_],
        .last_bias = parameter(kBias, 2 * plan_.width * (direction_ + 1) - plan_.size),
        .peepholes = parameter(kPeepholes, 3 * plan_.size * direction_),
        .size = plan_.size,
        .gate_stride = (op_.batch_first_ ? plan_.steps : 1) * plan_.width,
        .hidden = state(0, 0),
        .cell = state(1, 0),
        .spare = state(2, 0),
        .threads = threads};
    for (int64_t entry = 0; entry < count_; ++entry) {
      start(entry);
      if (length(entry) == 0) finish(entry);
    }
    if constexpr (std::is_same_v<T, float>) {
      if (weights.swept && plan_.batch == 1 && length(0) >= kFewestSweptSteps)
        return run_whole(weights.swept, reverse, step.last_bias);
    }
    WorkMeter meter;
    for (int64_t done = 0; done < plan_.steps; ++done) {
      meter.add(count_ * plan_.size * plan_.width);
      const int64_t time = reverse ? plan_.steps - 1 - done : done;
      step.rows = 0;
      for (int64_t entry = 0; entry < count_; ++entry) {
        if (time < length(entry)) step.rows = entry + 1;
        if (reverse && time == length(entry) - 1) start(entry);
      }
      step.gates = gates_at(time);
      step.backwards = done % 2 != 0;
      if (step.rows > 0) op_.advance(step);
      for (int64_t entry = 0; entry < count_; ++entry) {
        emit(entry, time);
        if (time < length(entry) && time == (reverse ? 0 : length(entry) - 1)) finish(entry);
      }
    }
  }

 private:
  void run_whole(const kernels::SweptWeights& weights, bool reverse,
                 const T* last_bias) const requires std::is_same_v<T, float> {
    const int64_t time = reverse ? length(0) - 1 : 0;
    const int64_t sign = reverse ? -1 : 1;
    Tensor* y = context_.optional_output(kY);
    weights.run({.steps = length(0),
                 .gates = gates_at(time),
                 .gate_stride = sign * plan_.width,
                 .candidate_bias = last_bias,
                 .outputs = y != nullptr ? y->data<T>() + offset(0, time, plan_.steps) : nullptr,
                 .output_stride = sign * op_.directions_ * plan_.size,
                 .hidden = state(0, 0),
                 .cell = state(1, 0)},
                context_.scratch(plan_.sweeps) + direction_ * weights.scratch_size());
    for (int64_t unused = length(0); unused < plan_.steps; ++unused) emit(0, unused);
    finish(0);
  }

  T* gates_at(int64_t time) const {
    return context_.scratch(plan_.gates) +
           (direction_ * plan_.steps * plan_.batch + input_row(time)) * plan_.width;
  }

  int64_t length(int64_t entry) const {
    return lengths_ != nullptr ? lengths_[entry] : plan_.steps;
  }

  int64_t input_row(int64_t time) const {
    return op_.batch_first_ ? first_ * plan_.steps + time : time * plan_.batch + first_;
  }

  const T* parameter(size_t input, int64_t offset) const {
    return context_.has_input(input) ? context_.input(input).data<T>() + offset : nullptr;
  }

  T* state(int64_t kind, int64_t entry) const {
    return context_.scratch(plan_.states) +
           ((kind * op_.directions_ + direction_) * plan_.batch + first_ + entry) * plan_.size;
  }

  // Of an entry's row in a tensor that holds `steps` states for each entry and direction.
  int64_t offset(int64_t entry, int64_t time = 0, int64_t steps = 1) const {
    entry += first_;
    return plan_.size * (op_.batch_first_
                             ? (entry * steps + time) * op_.directions_ + direction_
                             : (time * op_.directions_ + direction_) * plan_.batch + entry);
  }

  void copy_or_clear(const T* from, T* to) const {
    if (from != nullptr) {
      std::copy_n(from, plan_.size, to);
    } else {
      std::fill_n(to, plan_.size, 0);
    }
  }

  void start(int64_t entry) const {
    copy_or_clear(parameter(kInitialHidden, offset(entry)), state(0, entry));
    copy_or_clear(parameter(kInitialCell, offset(entry)), state(1, entry));
  }

  void emit(int64_t entry, int64_t time) const {
    if (!context_.has_output(kY)) return;
    copy_or_clear(time < length(entry) ? state(0, entry) : nullptr,
                  context_.output(kY).data<T>() + offset(entry, time, plan_.steps));
  }

  void finish(int64_t entry) const {
    for (const int kind : {0, 1}) {
      if (Tensor* output = context_.optional_output(kFinalHidden + kind)) {
        std::copy_n(state(kind, entry), plan_.size, output->data<T>() + offset(entry));
      }
    }
  }

  const Recurrence& op_;
  RunContext& context_;
  const Plan<T>& plan_;
  int64_t direction_;
  int64_t first_;
  int64_t count_;
  const int32_t* lengths_;
};

template <class T>
Recurrence<T>::Recurrence(const NodeInfo& node, const CellForm& form)
    : gates_(form.gates),
      splits_last_gate_(form.splits_last_gate),
      is_quantized_(node.has_input(scale_of(kW))),
      // The first version of GRU misspells its default.
      direction_(node.attributes.get_string("direction", "") == "foward"
                     ? Direction::kForward
                     : node.attributes.get_choice<Direction>(
                           "direction", {"forward", "reverse", "bidirectional"})),
      directions_(direction_ == Direction::kBidirectional ? 2 : 1),
      batch_first_(node.attributes.get_flag("layout")),
      functions_(read_gate_functions(node.attributes, form.default_functions, directions_)) {
  if (node.attributes.has("hidden_size")) hidden_size_ = node.attributes.get_int("hidden_size");
  if (node.attributes.has("clip")) {
    clip_ = node.attributes.get_float("clip");
    SARD_REQUIRE(*clip_ >= 0, "clip must not be negative, but is {}", *clip_);
  }
  is_plain_ = !clip_ && functions_ == read_gate_functions({}, form.default_functions, directions_);
  if (is_plain_ && !node.has_input(kPeepholes)) plain_cell_ = form.plain_cell;
}

template <class T>
void Recurrence<T>::infer(ShapeContext& context) const {
  const Dims x = context.shape(kX, 3, "X");
  const Dim steps = x[batch_first_ ? 1 : 0];
  const Dim batch = x[batch_first_ ? 0 : 1];
  const Dim size = unify(hidden_size_, context.shape(kR, 3, "R")[is_quantized_ ? 1 : 2],
                         "hidden_size and the axis of R that takes the state");
  const Dims state = batch_first_ ? Dims{batch, directions_, size} : Dims{directions_, batch, size};
  const auto require_matrix = [&](Input input, std::string_view name, Dim depth) {
    const Dim width = size * gates_;
    if (!is_quantized_) return require_shape(context, input, name, {directions_, width, depth});
    require_shape(context, input, name, {directions_, depth, width});
    for (const size_t offset : {0, 1}) {
      const Dims shape = context.shape(scale_of(input) + offset);
      require_shape(context, scale_of(input) + offset,
                    fmt::format("{}_{}", name, offset == 0 ? "scale" : "zero_point"),
                    shape.rank() == 1 ? Dims{directions_} : Dims{directions_, width});
    }
  };
  require_matrix(kW, "W", x[2]);
  require_matrix(kR, "R", size);
  require_shape(context, kBias, "B", {directions_, size * (2 * gates_)});
  require_shape(context, kLengths, "sequence_lens", {batch});
  require_shape(context, kInitialHidden, "initial_h", state);
  require_shape(context, kInitialCell, "initial_c", state);
  require_shape(context, kPeepholes, "P", {directions_, size * 3});
  Dims sequence = state;
  sequence.insert(batch_first_ ? 1 : 0, steps);
  context.set_shape(kY, sequence);
  context.set_shape(kFinalHidden, state);
  context.set_shape(kFinalCell, state);
}

template <class T>
std::vector<CellWeights<T>> Recurrence<T>::arrange(const Tensor& input_weights,
                                                   const Tensor& state_weights,
                                                   Precision precision) const {
  const int64_t depth = input_weights.dim(2);
  const int64_t width = state_weights.dim(1);
  const int64_t size = state_weights.dim(2);
  const int64_t joined = splits_last_gate_ ? width - size : width;
  std::vector<CellWeights<T>> weights;
  for (int64_t direction = 0; direction < directions_; ++direction) {
    const T* w = input_weights.data<T>() + direction * width * depth;
    const T* r = state_weights.data<T>() + direction * width * size;
    weights.push_back({{{w, 1, depth}, depth, width, precision},
                       {{r, 1, size}, size, joined, precision},
                       {{r + joined * size, 1, size}, size, width - joined, precision}});
  }
  return weights;
}

template <class T>
bool Recurrence<T>::fits_quantized(FunctionRef<const Tensor*(size_t)> input) const {
  return std::ranges::all_of(std::array{kW, kR}, [&](Input matrix) {
    const Tensor* bytes = input(matrix);
    const Tensor* scales = input(scale_of(matrix));
    const Tensor* zeros = input(scale_of(matrix) + 1);
    return bytes != nullptr && scales != nullptr && zeros != nullptr &&
           DynamicProduct::accepts(bytes->shape(), scales->shape(), zeros->shape()) &&
           bytes->dim(0) == directions_;
  });
}

template <class T>
std::vector<CellWeights<T>> Recurrence<T>::arrange_quantized(
    FunctionRef<const Tensor*(size_t)> input) const {
  std::vector<CellWeights<T>> weights(directions_);
  for (const Input matrix : {kW, kR}) {
    const Tensor* bytes = input(matrix);
    const Tensor* scales = input(scale_of(matrix));
    const Tensor* zeros = input(scale_of(matrix) + 1);
    // States are quantized one by one, since threads share the entries of a batch between them.
    for (int64_t direction = 0; direction < directions_; ++direction) {
      (matrix == kW ? weights[direction].input : weights[direction].recurrence) =
          LinearMap<T>(DynamicProduct{*bytes, *scales, *zeros, direction, matrix == kR});
    }
  }
  return weights;
}

template <class T>
void Recurrence<T>::pack(PackContext& context) {
  if (is_quantized_) {
    const auto constant = [&](size_t input) { return context.constant(input); };
    if (!fits_quantized(constant)) return;
    packed_ =
        context.prepack({kW, kR, scale_of(kW), scale_of(kW) + 1, scale_of(kR), scale_of(kR) + 1},
                        "quantized cells", [&] { return arrange_quantized(constant); });
    return;
  }
  const Tensor* w = context.constant(kW);
  const Tensor* r = context.constant(kR);
  // Shapes that are wrong in a branch that may never run get this far.
  if (w == nullptr || r == nullptr || w->rank() != 3 || r->rank() != 3 || r->size() == 0 ||
      r->shape() != Shape{directions_, gates_ * r->dim(2), r->dim(2)} ||
      w->shape().slice(0, 2) != r->shape().slice(0, 2)) {
    return;
  }
  const int64_t count = r->size() / directions_;
  const bool sweeps = std::is_same_v<T, float> && plain_cell_ && count <= kMostSweptWeights;
  const std::string layout = fmt::format("cells, split: {}, swept as: {}", splits_last_gate_,
                                         sweeps ? static_cast<int>(*plain_cell_) : -1);
  packed_ = context.prepack({kW, kR}, layout, [&] {
    std::vector<CellWeights<T>> weights = arrange(*w, *r, context.precision());
    for (int64_t direction = 0; sweeps && direction < directions_; ++direction)
      weights[direction].swept = {*plain_cell_, r->data<float>() + direction * count, r->dim(2)};
    return weights;
  });
}

template <class T>
void Recurrence<T>::prepare(PrepareContext& context) const {
  const Tensor& x = context.input(kX);
  auto& plan = context.state<Plan<T>>();
  plan.steps = x.dim(batch_first_ ? 1 : 0);
  plan.batch = x.dim(batch_first_ ? 0 : 1);
  plan.size = context.input(kR).dim(is_quantized_ ? 1 : 2);
  plan.width = gates_ * plan.size;
  plan.bias = context.reserve<T>(plan.width);
  plan.gates = context.reserve<T>(checked_mul(directions_, plan.steps, plan.batch, plan.width));
  plan.states = context.reserve<T>(checked_mul(3 * directions_, plan.batch, plan.size));
  if (!packed_.empty())
    plan.sweeps = context.reserve<float>(directions_ * packed_[0].swept.scratch_size());
}

template <class T>
void Recurrence<T>::project_inputs(RunContext& context, const CellWeights<T>& weights,
                                   int64_t direction) const {
  const auto& plan = context.state<Plan<T>>();
  T* bias = nullptr;
  if (context.has_input(kBias)) {
    bias = context.scratch(plan.bias);
    const T* given = context.input(kBias).data<T>() + direction * 2 * plan.width;
    const int64_t joined = splits_last_gate_ ? plan.width - plan.size : plan.width;
    std::copy_n(given, plan.width, bias);
    for (int64_t at = 0; at < joined; ++at) bias[at] += given[plan.width + at];
  }
  const Tensor& x = context.input(kX);
  const int64_t rows = plan.steps * plan.batch;
  weights.input.apply(x.data<T>(), x.dim(2), rows,
                      {context.scratch(plan.gates) + direction * rows * plan.width, plan.width},
                      bias, context.threads());
}

template <class T>
void Recurrence<T>::run(RunContext& context) const {
  const auto& plan = context.state<Plan<T>>();
  if (const Tensor* lengths = context.optional_input(kLengths)) {
    for (const int32_t length : lengths->elements<int32_t>()) {
      SARD_REQUIRE(length >= 0 && length <= plan.steps,
                   "sequence_lens holds {}, but X has {} steps", length, plan.steps);
    }
  }
  std::vector<CellWeights<T>> arranged;
  if (packed_.empty()) {
    arranged = is_quantized_
                   ? arrange_quantized([&](size_t input) { return &context.input(input); })
                   : arrange(context.input(kW), context.input(kR), Precision::kFloat);
  }
  const std::vector<CellWeights<T>>& weights = packed_.empty() ? arranged : packed_;
  for (int64_t direction = 0; direction < directions_; ++direction) {
    project_inputs(context, weights[direction], direction);
  }
  // Directions and entries need no meeting between steps. If there are too few of them for the
  // threads, each step's products are shared out instead.
  const Threads threads = context.threads();
  const int64_t parts =
      std::clamp<int64_t>(plan.batch / kEntriesPerTask, 1, ceil_div(threads.count(), directions_));
  const bool independent = 2 * directions_ * parts > threads.count();
  const int64_t cuts = independent ? parts : 1;
  (independent ? threads : Threads()).for_each(directions_ * cuts, [&](int64_t task, int) {
    const int64_t first = plan.batch * (task % cuts) / cuts;
    const int64_t last = plan.batch * (task % cuts + 1) / cuts;
    Sweep(*this, context, task / cuts, first, last - first)
        .run(weights[task / cuts], independent ? Threads() : threads);
  });
}

template <class T>
void Recurrence<T>::activate(const GateFunction& function, T* sums, int64_t count) const {
  if (clip_) {
    const T limit = *clip_;
    for (int64_t at = 0; at < count; ++at) sums[at] = std::clamp(sums[at], -limit, limit);
  }
  function.apply(sums, count);
}

template class Recurrence<float>;
template class Recurrence<double>;

}  // namespace sard::ops

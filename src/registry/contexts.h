// What an operator sees at each stage of its life.
#pragma once

#include <any>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/threads.h"
#include "ir/attributes.h"
#include "kernels/precision.h"
#include "tensor/value.h"

namespace sard {

class Graph;
struct OperatorDef;

// For an operator's constructor. Nothing here outlives it.
struct NodeInfo {
  const OperatorDef& definition;
  int opset;
  const Attributes& attributes;
  std::span<const Type> input_types;  // undefined for an absent input
  size_t output_count;                // up to the last present one
  std::span<const std::string_view> subgraph_names;

  bool has_input(size_t index) const {
    return index < input_types.size() && input_types[index].defined();
  }
  DType input_type(size_t index) const {
    return has_input(index) ? input_types[index].element : DType::kUndefined;
  }
  // The number by which the contexts know a graph attribute. Throws if it is missing.
  size_t subgraph(std::string_view attribute) const;
};

// For the shape rule. What is not known yet throws Undetermined, so set any output types first.
class ShapeContext {
 public:
  virtual size_t input_count() const = 0;
  virtual size_t output_count() const = 0;
  virtual bool has_input(size_t index) const = 0;
  virtual Type type(size_t index) const = 0;
  virtual bool has_shape(size_t index) const = 0;
  virtual Dims shape(size_t index) const = 0;

  // The elements of an input that is among the definition's `shape_inputs`.
  virtual const Tensor& value(size_t index) const = 0;
  std::vector<int64_t> integers(size_t index) const { return to_integers(value(index)); }
  // The same for an input that lists dimensions; at load, some may be symbols.
  virtual Dims dims(size_t index) const;

  // Both ignore an output that the node does not have.
  virtual void set_type(size_t output, Type type) = 0;
  virtual void set_shape(size_t output, const Dims& shape) = 0;

  // Analyses a subgraph for these inputs, and returns what is known of its outputs. An input of
  // undefined type takes the type that the subgraph declares. At load only.
  virtual std::vector<ValueInfo> infer_subgraph(size_t subgraph, std::span<const ValueInfo> inputs);
  // For a look at what a subgraph declares. At load only.
  virtual const Graph& subgraph(size_t index) const;

  DType element_type(size_t index) const { return type(index).element; }
  ValueInfo info(size_t index) const;
  // The input's shape, which must have this rank; `what` names it in the error.
  Dims shape(size_t index, int rank, std::string_view what) const;

 protected:
  ~ShapeContext() = default;
};

class PackContext {
 public:
  // Null unless the input is present and constant.
  virtual const Tensor* constant(size_t index) const = 0;
  virtual Precision precision() const = 0;
  // What the analysis knows of a present input's shape.
  virtual std::optional<Dims> shape(size_t index) const = 0;

  // What `make` gives, from the session's weight store: it is called only for the first node that
  // asks for these constants in this layout. So `layout` must say all else that the result depends
  // on. Copies of the result should share their bytes, and an Archive must take it. The operator
  // may never read the inputs' elements again, since they are freed. Their shapes stay.
  template <class Make>
  auto prepack(std::initializer_list<size_t> inputs, std::string layout, const Make& make) {
    const auto erased = [&] { return std::any(make()); };
    using Packed = decltype(make());
    return std::any_cast<Packed>(
        find_or_make(inputs, std::move(layout), erased, transfer_any<Packed>));
  }

 protected:
  virtual const std::any& find_or_make(std::initializer_list<size_t> inputs, std::string layout,
                                       FunctionRef<std::any()> make, AnyTransfer transfer) = 0;
  ~PackContext() = default;
};

// A control-flow operator's way into one of its subgraphs.
class SubgraphRunner {
 public:
  virtual ~SubgraphRunner() = default;
  // Captured values are added by the engine. The results own their data, which they may share.
  virtual void run(std::span<const Value* const> inputs, std::span<Value> results) = 0;
};

// One node's values and working memory in one run. The executor fills it in.
struct Call {
  std::span<Value* const> inputs;  // null where absent
  std::span<Value* const> outputs;
  std::shared_ptr<void> state;
  std::byte* scratch = nullptr;
  int64_t scratch_bytes = 0;
  Threads threads;
  Precision precision = Precision::kFloat;
  std::vector<std::unique_ptr<SubgraphRunner>> subgraphs;

  const Tensor& input(size_t index) const { return inputs[index]->tensor(); }
  const Tensor& output(size_t index) const { return outputs[index]->tensor(); }
};

class CallView {
 public:
  explicit CallView(Call& call) : call_(call) {}

  size_t input_count() const { return call_.inputs.size(); }
  size_t output_count() const { return call_.outputs.size(); }
  bool has_input(size_t index) const {
    return index < input_count() && call_.inputs[index] != nullptr;
  }
  bool has_output(size_t index) const {
    return index < output_count() && call_.outputs[index] != nullptr;
  }
  const Tensor& input(size_t index) const { return call_.inputs[index]->tensor(); }
  const Tensor* optional_input(size_t index) const {
    return has_input(index) ? &input(index) : nullptr;
  }
  Threads threads() const { return call_.threads; }
  Precision precision() const { return call_.precision; }

 protected:
  Call& call_;
};

// A piece of scratch memory, reserved in `prepare` and fetched in `run`.
template <class T>
struct Scratch {
  int64_t offset = 0;
};

// Tensors have their types and shapes here, but only `shape_inputs` have their elements.
class PrepareContext : public CallView {
 public:
  using CallView::CallView;

  const Tensor& output(size_t index) const { return call_.outputs[index]->tensor(); }

  // State for `run`, private to one run at a time. It is made once and handed out again as it was
  // left, so that containers keep their capacity. An operator uses one State type throughout.
  template <class State>
  State& state() {
    if (!call_.state) call_.state = std::make_shared<State>();
    return *static_cast<State*>(call_.state.get());
  }

  // Aligned, uninitialized memory in the arena, valid during each `run`.
  template <class T>
  Scratch<T> reserve(int64_t count) {
    const Scratch<T> piece = {call_.scratch_bytes};
    call_.scratch_bytes =
        checked_add(piece.offset, round_up(checked_mul(count, sizeof(T)), kBufferAlignment));
    return piece;
  }
};

class RunContext : public CallView {
 public:
  using CallView::CallView;

  Tensor& output(size_t index) const { return call_.outputs[index]->tensor(); }
  Tensor* optional_output(size_t index) const {
    return has_output(index) ? &output(index) : nullptr;
  }

  template <class State>
  State& state() const {
    return *static_cast<State*>(call_.state.get());
  }
  template <class T>
  T* scratch(Scratch<T> piece) const {
    return reinterpret_cast<T*>(call_.scratch + piece.offset);
  }

  // The rest is for operators with dynamic outputs, which have no `prepare` and no scratch.
  const Value& input_value(size_t index) const { return *call_.inputs[index]; }
  // The output must be present.
  Tensor& allocate_output(size_t index, DType type, const Shape& shape) const;
  // Retains the value, so an input can be passed on. Ignores an absent output.
  void set_output(size_t index, const Value& value) const;
  SubgraphRunner& subgraph(size_t index) const { return *call_.subgraphs[index]; }
};

}  // namespace sard

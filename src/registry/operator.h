// The operator interface. docs/adding-an-operator.md walks through it.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ir/domains.h"
#include "kernels/elementwise/activation.h"
#include "registry/contexts.h"

namespace sard {

// One node's operator. Its constructor takes a `const NodeInfo&` and parses the attributes. After
// `pack` it is immutable, and is shared by concurrent runs.
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  // The shape rule: validates the inputs' shapes and gives the outputs'. It runs at load with
  // symbols, and with numbers whenever an input's shape has changed. `run` can rely on its checks.
  virtual void infer(ShapeContext& context) const = 0;

  // Prepacks constant inputs, once. `run` must also work if this is never called. Their elements
  // may be read only while a prepacked form is made: with that in the cache, they are absent.
  virtual void pack(PackContext& /*context*/) {}

  // An operator from the cache is made from its attributes, and `infer` is not called at load. This
  // puts there what that call has taught it, or what the constructor takes long to work out.
  virtual void remember(Attributes& /*attributes*/) const {}

  // Works out what depends on shapes alone, after `infer`.
  virtual void prepare(PrepareContext& /*context*/) const {}

  // Fills the outputs. Neither this nor `prepare` is called when every output is empty.
  virtual void run(RunContext& context) const = 0;

  // An operator with dynamic outputs may list, for each of them, the inputs that it needs. A run
  // then finds absent the outputs that are not wanted, and perhaps the inputs that only those need.
  virtual std::vector<std::vector<size_t>> inputs_by_output() const { return {}; }

  // Set if the node maps its first input, of floats, by this function and reads nothing else.
  virtual std::optional<kernels::Activation> as_activation() const { return std::nullopt; }

  // For profiles: the arithmetic in the products of the last `run`, if done the direct way.
  virtual double multiply_adds(const Call& /*call*/) const { return 0; }
};

enum Trait : uint32_t {
  // Two runs on the same inputs may differ, so the node is never folded, merged or cached.
  kImpure = 1U << 0,
  // Output 0 is input 0's elements in another shape. The executor shares them and does not call
  // `run`, unless the node has further outputs or its input is not a tensor.
  kView = 1U << 1,
  // Output 0 may take the memory of an input of its size and element width, so `run` must read each
  // element of such an input before it writes the same element of the output.
  kInPlace = 1U << 2,
  // The outputs' shapes depend on data, so `run` creates the outputs, and `infer` runs only at
  // load: `run` does its own validation. Implied by an input or output that is not a tensor.
  kDynamicOutputs = 1U << 3,
  // Reads its inputs' shapes and never their elements.
  kReadsShapesOnly = 1U << 4,
  // float16 and bfloat16 inputs arrive as float, and outputs of the same type variable are written
  // as float, so that it needs no kernel for them.
  kWidensHalves = 1U << 5,
  // Never folded, because its inputs are the compact form of its output.
  kKeepUnfolded = 1U << 6,
  // What it does depends on whether its inputs are halves, so it gets them rounded. Any other
  // operator that takes float gets the floats that they were computed as.
  kReadsRoundedHalves = 1U << 7,
  // Treats every element of input 0 alike, whatever its position. No other input is matched to it.
  kUnary = 1U << 8,
  // Each element of the output comes from those of the inputs at its position, after broadcasting.
  kBroadcasts = 1U << 9,

  // The rest are for fused operators; see ops/fused/parameters.h.
  // Adds a bias and an addend to its product, and applies an activation.
  kHasEpilogue = 1U << 10,
  // Can quantize that result, and add other bytes to it.
  kRequantizes = 1U << 11,
  // Input 0 and the output are NHWC.
  kChannelsLast = 1U << 12,
};

// The given input positions, as a mask.
template <class... Positions>
constexpr uint32_t inputs_at(Positions... positions) {
  return ((1U << positions) | ...);
}

struct TypeVariable {
  std::string_view name;
  TypeSet types;
};

using Factory = std::unique_ptr<Operator>(const NodeInfo& node);

// The keys' input and output. The values' follow them.
struct KvCachePorts {
  size_t past;
  size_t present;
};

struct OperatorDef {
  std::string_view name;
  std::string_view domain;  // empty for ai.onnx
  // The first opset that this definition serves. It serves later ones until another definition
  // takes over.
  int since = 1;
  // "X:T, W:T, B?:T -> Y:T". `?` marks an optional parameter and `...` a variadic last one. A type
  // is a variable of `types`, an element type ("int64"), "seq(T)", "map(K,V)", "seq(map(K,V))", or
  // "any", which takes every kind of value and binds nothing. An output's type follows from the
  // signature where it can; otherwise the shape rule sets it.
  std::string_view signature;
  std::array<TypeVariable, 6> types;
  // "axis:int, pads:ints, body:graph": every attribute of every opset served. Others are refused.
  std::string_view attributes;
  // The inputs whose elements the shape rule or `prepare` reads.
  uint32_t shape_inputs = 0;
  uint32_t traits = 0;
  // Each present may then be the very memory of its past.
  std::optional<KvCachePorts> kv_cache;
  Factory* create = nullptr;
};

template <class Op>
std::unique_ptr<Operator> make(const NodeInfo& node) {
  if constexpr (std::is_constructible_v<Op, const NodeInfo&>) {
    return std::make_unique<Op>(node);
  } else {
    return std::make_unique<Op>();
  }
}

// Base of the operators that have the kView trait.
class ViewOperator : public Operator {
 public:
  void run(RunContext& context) const override;
};

}  // namespace sard

// Ends each operator file `ops/<family>/<stem>.cc`, inside `namespace sard::ops::<stem>_op`, where
// the list that the build generates expects it. The arguments are OperatorDef definitions.
#define SARD_OPERATORS(...)                                              \
  std::span<const ::sard::OperatorDef> definitions() {                   \
    static constexpr ::sard::OperatorDef kDefinitions[] = {__VA_ARGS__}; \
    return kDefinitions;                                                 \
  }

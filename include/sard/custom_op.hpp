// A C++ lambda as a custom operator. docs/custom-operators.md shows it in use.
#pragma once

#include <sard/plugin.h>

#include <functional>
#include <sard/sard.hpp>
#include <tuple>

namespace sard {
inline namespace v1 {

template <>
inline constexpr SardType kTypeOf<SardString> = SARD_STRING;

// An input's elements and dims.
template <class T>
class Input : public std::span<const T> {
 public:
  explicit Input(const SardView& view)
      : std::span<const T>(static_cast<const T*>(view.data), view.size),
        dims_(view.dims, view.rank) {}

  std::span<const int64_t> dims() const { return dims_; }

 private:
  std::span<const int64_t> dims_;
};

template <class T>
class Output {
 public:
  Output(SardKernel* kernel, size_t index) : kernel_(kernel), index_(index) {}

  // The elements, to be filled. Call it once.
  std::span<T> allocate(DimsRef dims) const {
    void* data = sard_output(kernel_, index_, dims.data(), dims.size());
    if (data == nullptr) throw Error(SARD_FAILED, "the output cannot be allocated");
    size_t size = 1;
    for (const int64_t dim : dims) size *= static_cast<size_t>(dim);
    return {static_cast<T*>(data), size};
  }

 private:
  SardKernel* kernel_;
  size_t index_;
};

namespace detail {

// Exceptions must not cross the C interface.
template <class Body>
SardStatus report_exceptions(SardKernel* kernel, const Body& body) {
  try {
    body();
    return SARD_OK;
  } catch (const std::exception& error) {
    return sard_fail(kernel, "%s", error.what());
  } catch (...) {
    return sard_fail(kernel, "the operator threw something that is not a std::exception");
  }
}

struct Cursor {
  SardKernel* kernel;
  size_t input = 0;
  size_t output = 0;
};

struct PortTypes {
  std::vector<SardType> inputs;
  std::vector<SardType> outputs;
  size_t required_inputs = 0;
};

// For each type that a lambda's parameter may have: its port, and its value in a call.
template <class T>
struct Parameter {
  static_assert(sizeof(T) == 0,
                "a parameter must be an Input<T>, an optional one, an Output<T> or SardKernel*");
};

template <class T>
struct Parameter<Input<T>> {
  static void declare(PortTypes& types) {
    if (types.required_inputs < types.inputs.size()) {
      throw Error(SARD_INVALID_ARGUMENT, "optional inputs must come after the required ones");
    }
    types.inputs.push_back(kTypeOf<T>);
    ++types.required_inputs;
  }
  static Input<T> fetch(Cursor& at) { return Input<T>(*sard_input(at.kernel, at.input++)); }
};

template <class T>
struct Parameter<std::optional<Input<T>>> {
  static void declare(PortTypes& types) { types.inputs.push_back(kTypeOf<T>); }
  static std::optional<Input<T>> fetch(Cursor& at) {
    const SardView* view = sard_input(at.kernel, at.input++);
    return view != nullptr ? std::optional(Input<T>(*view)) : std::nullopt;
  }
};

template <class T>
struct Parameter<Output<T>> {
  static void declare(PortTypes& types) { types.outputs.push_back(kTypeOf<T>); }
  static Output<T> fetch(Cursor& at) { return {at.kernel, at.output++}; }
};

template <>
struct Parameter<SardKernel*> {
  static void declare(PortTypes& /*types*/) {}
  static SardKernel* fetch(Cursor& at) { return at.kernel; }
};

// std::function serves only to deduce the parameters.
template <class Function, class Deduced = decltype(std::function(std::declval<Function>()))>
struct Binding;

template <class Function, class... Parameters>
struct Binding<Function, std::function<void(Parameters...)>> {
  static PortTypes types() {
    PortTypes found;
    (Parameter<std::remove_cvref_t<Parameters>>::declare(found), ...);
    return found;
  }

  static SardStatus compute(SardKernel* kernel) {
    return report_exceptions(kernel, [&] {
      Cursor at = {kernel};
      // Braces evaluate from left to right.
      std::tuple<std::remove_cvref_t<Parameters>...> arguments{
          Parameter<std::remove_cvref_t<Parameters>>::fetch(at)...};
      std::apply(*static_cast<const Function*>(sard_context(kernel)), arguments);
    });
  }
};

}  // namespace detail

// Calls body(begin, end) as sard_parallel_for does, and throws if that fails.
template <class Body>
void parallel_for(SardKernel* kernel, size_t count, size_t grain, Body body) {
  const SardTask task = [](SardKernel* k, size_t begin, size_t end, void* argument) {
    return detail::report_exceptions(k, [&] { (*static_cast<const Body*>(argument))(begin, end); });
  };
  if (sard_parallel_for(kernel, count, grain, task, &body) != SARD_OK)
    throw Error(SARD_FAILED, "a parallel task failed");
}

// The function returns nothing, and fails by throwing. Its parameters give the operator's inputs
// and outputs, and may include the SardKernel*, for the helpers of plugin.h. Concurrent runs call
// it at once. `row` may set further fields, such as `{.flags = SARD_PURE}`.
template <class Function>
void register_op(Options& options, const std::string& domain, const std::string& name,
                 Function function, SardOp row = {}) {
  const detail::PortTypes types = detail::Binding<Function>::types();
  auto kept = std::make_shared<Function>(std::move(function));
  row.name = name.c_str();
  row.inputs = {types.inputs.size(), SARD_UNDEFINED, types.inputs.data(),
                types.inputs.size() - types.required_inputs, 0};
  row.outputs = {types.outputs.size(), SARD_UNDEFINED, types.outputs.data(), 0, 0};
  row.compute = detail::Binding<Function>::compute;
  row.context = kept.get();
  const SardOpTable table = SARD_OP_LIST(domain.c_str(), &row, 1);
  options.register_ops(table, std::move(kept));
}

}  // namespace v1
}  // namespace sard

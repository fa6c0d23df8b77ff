// What a kernel turns one node into dispatches with.
#pragma once

#include <bit>
#include <initializer_list>
#include <string>
#include <vector>

#include "registry/operator.h"
#include "vulkan/device/formats.h"
#include "vulkan/device/limits.h"
#include "vulkan/device/span.h"
#include "vulkan/tuning.h"

namespace sard::vulkan {

namespace codes {
using uint = uint32_t;
#include "vulkan/shaders/codes.h"
}  // namespace codes

struct Target {
  Limits limits;
  bool uses_halves = false;  // for the weights of products and convolutions, and to multiply in
  const Tuning* tuning = nullptr;
};

// Thrown for what a kernel or the device cannot do, and the CPU then does.
struct Unfit {
  std::string reason;
};

inline void require_allocatable(int64_t words, const Limits& limits) {
  if (words > limits.allocation_words) throw Unfit{"it needs a larger buffer than the device has"};
}

// A specialization constant or a parameter of a shader.
struct Word {
  Word(float number) : bits(std::bit_cast<uint32_t>(number)) {}
  template <std::integral Integer>
  Word(Integer number) : bits(static_cast<uint32_t>(number)) {
    const auto wide = static_cast<int64_t>(number);
    if (wide != static_cast<int32_t>(wide)) throw Unfit{"a size does not fit in 32 bits"};
  }

  uint32_t bits;
};

struct Launch {
  std::string_view shader;  // a literal: the name of a file in shaders/
  std::vector<Word> constants;
  std::vector<Word> parameters;
  std::vector<Span> bindings;  // An empty one may not be read.
  int64_t groups = 0;
  int64_t loop_iterations = 0;  // at most, of one thread's loops whose length the shapes decide
  int written = 1;              // the number of bindings, from the first on, that the shader writes
};

// For the name of some work: sizes that round up to the same power of two are tuned together.
inline uint64_t size_class(int64_t size) { return std::bit_ceil(static_cast<uint64_t>(size)); }

// The constants of matrices.glsl, which follow a shader's own.
inline void append_matrices(std::vector<Word>& constants, const MatrixShape& shape) {
  constants.resize(14, 0);
  constants.insert(constants.end(), {shape.rows, shape.columns, shape.depth, shape.threads});
}

// The workgroups for shaders that have one element per thread.
inline int64_t groups_for(int64_t threads) { return ceil_div(threads, codes::kGroupThreads); }

// Units [first, first + count) of work whose operands are too large to bind at once.
struct Part {
  int64_t first;
  int64_t count;

  // An operand of no words per unit is shared by all of them.
  Span of(Span span, int64_t unit_words) const {
    return unit_words == 0 ? span : span.part(first * unit_words, count * unit_words);
  }
};

// Tensors have their types and shapes here. Only the inputs that the host reads have elements.
class Encoder : public CallView {
 public:
  Encoder(Call& call, const Operator& cpu_operator, const Target& target)
      : CallView(call), cpu_operator_(cpu_operator), target_(target), limits_(target.limits) {}

  const Tensor& output(size_t index = 0) const { return call_.output(index); }
  bool has_output(size_t index) const {
    return index < call_.outputs.size() && call_.outputs[index] != nullptr;
  }
  bool has_work() const;  // false if every output is empty
  const Limits& limits() const { return limits_; }
  // None unless the session multiplies in float16.
  MatrixShape matrices() const { return target_.uses_halves ? limits_.matrices : MatrixShape(); }
  const Operator& cpu_operator() const { return cpu_operator_; }
  // Has the CPU's operator prepare for these shapes, so that a kernel can read its state.
  const Call& prepare_on_cpu();

  // Where an input lies; nothing if it is absent.
  virtual Span source(size_t input) = 0;
  virtual Span target(size_t output = 0) = 0;
  // Makes the input's memory the output's, if it is a DeviceCache of that shape.
  virtual bool grow_in_place(size_t /*input*/, size_t /*output*/) { return false; }
  // Memory that lasts until `encode` returns.
  virtual Span temporary(int64_t words) = 0;
  // Elements that the host has worked out.
  virtual Span table(Tensor tensor) = 0;
  // A word that a shader sets if its input is wrong. The CPU's operator then reports the error.
  virtual Span status() = 0;

  // One of the shapes that the launches to come may have: the tuned one, or else the first. Each
  // has a `name()`, and one that repeats a name is left out.
  template <class Candidate>
  Candidate choose(std::string work, std::vector<Candidate> candidates) {
    std::vector<std::string> names;
    for (const Candidate& candidate : candidates) {
      std::string name = candidate.name();
      if (std::ranges::count(names, name) > 0) continue;
      candidates[names.size()] = candidate;
      names.push_back(std::move(name));
    }
    const size_t chosen = target_.tuning->choose(work, names);
    choice_ = {std::move(work), names[chosen]};
    return candidates[chosen];
  }

  void launch(const Launch& launch);

  // Cuts work into parts, so that each operand's share can be bound. Usually there is just one.
  std::vector<Part> parts(int64_t units, std::span<const int64_t> unit_words) const;
  std::vector<Part> parts(int64_t units, std::initializer_list<int64_t> unit_words) const {
    return parts(units, std::span(unit_words));
  }

 protected:
  ~Encoder() = default;
  virtual void add(const Launch& launch) = 0;
  const Choice& choice() const { return choice_; }

 private:
  const Operator& cpu_operator_;
  const Target& target_;
  const Limits& limits_;
  Choice choice_;
};

}  // namespace sard::vulkan

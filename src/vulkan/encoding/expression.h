// Elementwise arithmetic on broadcast operands, in as few dispatches as elementwise.comp allows.
#pragma once

#include "kernels/elementwise/activation.h"
#include "vulkan/encoding/encoder.h"

namespace sard::vulkan {

struct Function {
  uint32_t code = codes::kIdentity;
  float alpha = 0;
  float beta = 0;
  float gamma = 0;
};

// Throws Unfit for a kind that the shaders lack.
Function to_function(const kernels::Activation& activation);

class Expression {
 public:
  using Term = size_t;  // Terms are numbered in the order of their making.

  // The expression has the shape of the node's first output.
  explicit Expression(Encoder& encoder) : encoder_(encoder), shape_(encoder.output().shape()) {}

  Term operand(Span span, const Shape& shape, DType type = DType::kFloat32);
  Term input(size_t index);

  Term apply(Function function, Term a) { return apply(function, a, a, a); }
  Term apply(Function function, Term a, Term b) { return apply(function, a, b, a); }
  Term apply(Function function, Term a, Term b, Term c);

  // Into the node's first output.
  void write(Term term);

 private:
  struct Entry {
    std::optional<Function> function;  // none for what lies in memory
    std::array<Term, 3> arguments = {};
    Span span;
    Shape strides;
    int64_t words = 1;  // of an element
  };

  // What one dispatch takes to compute a term, each list in order.
  struct Program {
    std::vector<Term> operands;
    std::vector<Term> steps;
  };

  struct Axis {
    int64_t size;
    std::array<int64_t, codes::kElementwiseInputs> strides;
  };

  void collect(Term term, Program& program) const;
  bool fits(Term term) const;
  std::vector<Word> constants_of(const Program& program, size_t rank) const;
  std::vector<Axis> axes_of(const Program& program) const;
  void compute(Term term, Span target);

  Encoder& encoder_;
  Shape shape_;
  std::vector<Entry> entries_;
};

}  // namespace sard::vulkan

#include "vulkan/encoding/expression.h"

#include "vulkan/encoding/copies.h"

namespace sard::vulkan {

Function to_function(const kernels::Activation& activation) {
  using Kind = kernels::Activation::Kind;
  constexpr std::pair<Kind, uint32_t> kCodes[] = {{Kind::kIdentity, codes::kIdentity},
                                                  {Kind::kClamp, codes::kClamp},
                                                  {Kind::kLeakyRelu, codes::kLeakyRelu},
                                                  {Kind::kSigmoid, codes::kSigmoid},
                                                  {Kind::kHardSigmoid, codes::kHardSigmoid},
                                                  {Kind::kHardSwish, codes::kHardSwish},
                                                  {Kind::kSwish, codes::kSwish},
                                                  {Kind::kTanh, codes::kTanh},
                                                  {Kind::kGelu, codes::kGelu},
                                                  {Kind::kGeluTanh, codes::kGeluTanh}};
  for (const auto& [kind, code] : kCodes) {
    if (kind == activation.kind) return {code, activation.alpha, activation.beta};
  }
  throw Unfit{"the GPU lacks its activation"};
}

Expression::Term Expression::operand(Span span, const Shape& shape, DType type) {
  entries_.push_back({.span = span,
                      .strides = broadcast_strides(shape, shape_.rank()),
                      .words = element_words(type)});
  return entries_.size() - 1;
}

Expression::Term Expression::input(size_t index) {
  const Tensor& tensor = encoder_.input(index);
  return operand(encoder_.source(index), tensor.shape(), tensor.type());
}

Expression::Term Expression::apply(Function function, Term a, Term b, Term c) {
  const int64_t words = element_words(encoder_.output().type());
  entries_.push_back({.function = function, .arguments = {a, b, c}, .words = words});
  const Term term = entries_.size() - 1;
  for (const Term argument : {a, b, c}) {
    if (entries_[argument].function && !fits(term))
      compute(argument, encoder_.temporary(product(shape_) * words));
  }
  return term;
}

void Expression::write(Term term) {
  compute(entries_[term].function ? term : apply({codes::kCopy}, term), encoder_.target());
}

void Expression::collect(Term term, Program& program) const {
  const Entry& entry = entries_[term];
  std::vector<Term>& list = entry.function ? program.steps : program.operands;
  if (std::ranges::find(list, term) != list.end()) return;
  if (entry.function) {
    for (const Term argument : entry.arguments) collect(argument, program);
  }
  list.push_back(term);
}

bool Expression::fits(Term term) const {
  Program program;
  collect(term, program);
  return program.operands.size() <= codes::kElementwiseInputs &&
         program.steps.size() <= codes::kElementwiseSteps;
}

std::vector<Word> Expression::constants_of(const Program& program, size_t rank) const {
  const auto register_of = [&](Term term) {
    if (!entries_[term].function)
      return std::ranges::find(program.operands, term) - program.operands.begin();
    return std::ranges::find(program.steps, term) - program.steps.begin() +
           codes::kElementwiseInputs;
  };
  uint32_t wide = 0;
  for (const Term term : program.operands)
    wide |= (entries_[term].words == 2 ? 1U : 0U) << register_of(term);
  std::vector<Word> constants = {rank, program.operands.size(), wide,
                                 entries_[program.steps.back()].words == 2, program.steps.size()};
  for (const Term term : program.steps) {
    const Function& function = *entries_[term].function;
    const auto [a, b, c] = entries_[term].arguments;
    const int64_t code =
        function.code | register_of(a) << 8 | register_of(b) << 16 | register_of(c) << 24;
    constants.insert(constants.end(), {code, function.alpha, function.beta, function.gamma});
  }
  return constants;
}

// Innermost first, and merged where every operand allows it.
std::vector<Expression::Axis> Expression::axes_of(const Program& program) const {
  std::vector<Axis> axes;
  for (int index = shape_.rank() - 1; index >= 0; --index) {
    if (shape_[index] == 1) continue;
    Axis axis = {shape_[index], {}};
    bool continues = !axes.empty();
    for (size_t n = 0; n < program.operands.size(); ++n) {
      axis.strides[n] = entries_[program.operands[n]].strides[index];
      continues = continues && axis.strides[n] == axes.back().strides[n] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, {}});
  if (axes.size() > codes::kElementwiseAxes) throw Unfit{"it broadcasts along too many axes"};
  return axes;
}

void Expression::compute(Term term, Span target) {
  Program program;
  collect(term, program);
  std::vector<Axis> axes = axes_of(program);
  const std::vector<Word> constants = constants_of(program, axes.size());
  const int64_t units = axes.back().size;
  const int64_t unit_elements = product(shape_) / units;
  std::vector<Span> spans = {target};
  std::vector<int64_t> unit_words = {unit_elements * entries_[term].words};
  for (size_t n = 0; n < program.operands.size(); ++n) {
    const Entry& entry = entries_[program.operands[n]];
    spans.push_back(entry.span);
    unit_words.push_back(axes.back().strides[n] * entry.words);
  }
  axes.resize(codes::kElementwiseAxes);
  for (const Part part : encoder_.parts(units, unit_words)) {
    Launch launch = {.shader = "elementwise",
                     .constants = constants,
                     .parameters = {part.count * unit_elements},
                     .groups = groups_for(part.count * unit_elements)};
    for (const Axis& axis : axes) launch.parameters.emplace_back(axis.size);
    for (size_t n = 0; n < program.operands.size(); ++n) {
      for (const Axis& axis : axes) launch.parameters.emplace_back(axis.strides[n]);
    }
    for (size_t n = 0; n < spans.size(); ++n)
      launch.bindings.push_back(part.of(spans[n], unit_words[n]));
    encoder_.launch(launch);
  }
  entries_[term] = {
      .span = target, .strides = contiguous_strides(shape_), .words = entries_[term].words};
}

}  // namespace sard::vulkan

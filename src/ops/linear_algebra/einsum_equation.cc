#include "ops/linear_algebra/einsum_equation.h"

#include <algorithm>

namespace sard::ops {
namespace {

constexpr char kEllipsis = '.';

bool has_ellipsis(std::string_view term) { return term.find(kEllipsis) != std::string_view::npos; }

std::string parse_term(std::string_view text) {
  std::string term;
  while (!text.empty()) {
    const char symbol = text.front();
    const bool is_ellipsis = text.starts_with("...") && !has_ellipsis(term);
    SARD_REQUIRE(
        is_ellipsis || (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z'),
        "a term of the equation holds letters and at most one ellipsis, but one ends in '{}'",
        text);
    term += symbol;
    text.remove_prefix(is_ellipsis ? 3 : 1);
  }
  return term;
}

Labels label_term(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  for (const char symbol : term) {
    if (symbol != kEllipsis) labels.push_back(symbol);
    for (int64_t axis = ellipsis_rank - 1; symbol == kEllipsis && axis >= 0; --axis)
      labels.push_back(axis);
  }
  return labels;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, size_t operands) {
  std::string compact(text);
  std::erase(compact, ' ');
  const std::string_view equation = compact;
  const size_t arrow = std::min(equation.find("->"), equation.size());
  std::array<int64_t, kLabelCount> uses{};
  for (size_t start = 0; start <= arrow;) {
    const size_t end = std::min(equation.find(',', start), arrow);
    inputs_.push_back(parse_term(equation.substr(start, end - start)));
    for (const char symbol : inputs_.back()) ++uses[symbol];
    start = end + 1;
  }
  SARD_REQUIRE(inputs_.size() == operands, "the equation has {} terms for {} inputs",
               inputs_.size(), operands);
  if (arrow == equation.size()) {
    output_ = kEllipsis;
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (uses[letter] == 1) output_ += letter;
    }
    return;
  }
  output_ = parse_term(equation.substr(arrow + 2));
  for (const char symbol : output_) {
    SARD_REQUIRE(symbol == kEllipsis || std::exchange(uses[symbol], 0) > 0,
                 "the output's '{}' must appear there once, and in an input", symbol);
  }
}

LabelledAxes EinsumEquation::label(std::span<const Dims> shapes) const {
  LabelledAxes axes;
  axes.sizes.fill(1);
  int64_t widest_ellipsis = 0;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Dims& shape = shapes[index];
    const bool open = has_ellipsis(inputs_[index]);
    const int64_t letters = std::ssize(inputs_[index]) - (open ? 1 : 0);
    SARD_REQUIRE(open ? shape.rank() >= letters : shape.rank() == letters,
                 "the equation names {} axes of input {}, which has shape {}", letters, index,
                 shape);
    widest_ellipsis = std::max(widest_ellipsis, shape.rank() - letters);
    const Labels& labels =
        axes.inputs.emplace_back(label_term(inputs_[index], shape.rank() - letters));
    for (int axis = 0; axis < shape.rank(); ++axis) {
      unify(shape[std::ranges::find(labels, labels[axis]) - labels.begin()], shape[axis],
            "the axes of a diagonal");
      Dim& size = axes.sizes[labels[axis]];
      SARD_REQUIRE(size.may_be(shape[axis]) || size.is(1) || shape[axis].is(1),
                   "axis {} of input {} has size {}, but an earlier one with its label has {}",
                   axis, index, shape[axis], size);
      size = broadcast({size}, {shape[axis]})[0];
    }
  }
  axes.output = label_term(output_, widest_ellipsis);
  return axes;
}

}  // namespace sard::ops

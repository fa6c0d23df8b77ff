#include "input_sizes.h"

#include <algorithm>

#include "text.h"

namespace sard::cli {
namespace {

constexpr std::string_view kPlus = " + ";

bool is_whole(const Port& port) {
  return is_integer(port.element_type) || port.element_type == SARD_BOOL;
}

// The one along which a decoder's cache grows.
bool is_past_axis(const Port& port, size_t axis) {
  const Dimension& dim = (*port.shape)[axis];
  if (dim.size >= 0 || mentions(dim.name, kPlus) || mentions(port.name, "encoder")) return false;
  return mentions(dim.name, "past") ||
         (port.name.starts_with("past") && port.shape->size() == 4 && axis == 2);
}

bool is_total_axis(const Port& port, size_t axis) {
  const std::string& name = (*port.shape)[axis].name;
  return mentions(name, "total") || mentions(name, kPlus) ||
         (name.empty() && port.name == "attention_mask" && axis + 1 == port.shape->size());
}

}  // namespace

bool mentions(std::string_view name, std::string_view word) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, word, {}, lower, lower).empty();
}

InputSizes::InputSizes(const std::vector<Port>& ports, const Json& demands, NamedDims given,
                       const UsualSizes& usual)
    : ports_(ports), demands_(demands), dims_(std::move(given)), usual_(usual) {
  for (size_t input = 0; input < ports.size(); ++input) {
    for (size_t axis = 0; ports[input].shape && axis < ports[input].shape->size(); ++axis) {
      const Dimension& dim = (*ports[input].shape)[axis];
      if (past_name_.empty() && is_past_axis(ports[input], axis))
        past_name_ = dim.name.empty() ? fmt::format("{}:{}", ports[input].name, axis) : dim.name;
      if (dim.size >= 0 || dim.name.empty()) continue;
      const Json& forced = demands[input]["shape"];
      if (axis < forced.size() && forced[axis].is_number()) named_size(dim.name, forced[axis]);
    }
  }
}

int64_t InputSizes::named_size(const std::string& name, int64_t otherwise) {
  const auto [entry, is_new] = dims_.emplace(name, otherwise);
  if (is_new) chosen_[name] = otherwise;
  return entry->second;
}

int64_t InputSizes::past_length() {
  return past_name_.empty() ? 0 : named_size(past_name_, usual_.tokens - 1);
}

int64_t InputSizes::total_length() {
  const auto tokens = std::ranges::find_if(ports_, [](const Port& port) {
    return (port.name == "input_ids" || port.name == "inputs_embeds") && port.shape &&
           port.shape->size() > 1;
  });
  const Dimension step = tokens != ports_.end() ? (*tokens->shape)[1] : Dimension{1};
  const int64_t count = step.size >= 0      ? step.size
                        : step.name.empty() ? 1
                                            : named_size(step.name, 1);
  return std::min(past_length(), INT64_MAX - count) + count;
}

// A decoder with a cache gets one step of decoding.
int64_t InputSizes::usual_size(const Port& port, size_t axis) const {
  const std::string& name = (*port.shape)[axis].name;
  const size_t rank = port.shape->size();
  const bool is_length =
      mentions(name, "seq") || mentions(name, "length") || mentions(name, "time");
  if (mentions(name, "batch") || (axis == 0 && !is_length)) return 1;
  if (mentions(name, "channel")) return rank < 4 ? 1 : 3;
  if (mentions(name, "height") || mentions(name, "width")) return usual_.pixels;
  if (!past_name_.empty() && !mentions(name, "encoder")) return 1;
  if (rank == 2 && !is_whole(port) && port.element_type != SARD_STRING) return usual_.samples;
  if (is_length || rank < 4) return usual_.tokens;
  return rank == 4 ? usual_.pixels : usual_.voxels;
}

Shape InputSizes::shape_of(size_t input) {
  const Port& port = ports_[input];
  if (!port.shape) {
    if (port.kind != SARD_TENSOR) return {1};
    refuse("input '{0}' has no declared shape; give one with --shape {0}=1x2x3", port.name);
  }
  const Json& forced = demands_[input]["shape"];
  Shape shape;
  for (const Dimension& dim : *port.shape) {
    const size_t axis = shape.size();
    if (dim.size >= 0) {
      shape.push_back(dim.size);
    } else if (is_past_axis(port, axis) && (dim.name.empty() || dim.name == past_name_)) {
      shape.push_back(past_length());
    } else if (!past_name_.empty() && is_total_axis(port, axis)) {
      shape.push_back(dims_.contains(dim.name) ? dims_[dim.name] : total_length());
    } else if (dim.name.empty()) {
      const bool is_forced = axis < forced.size() && forced[axis].is_number();
      shape.push_back(is_forced ? forced[axis].get<int64_t>() : usual_size(port, axis));
      chosen_[fmt::format("{}:{}", port.name, axis)] = shape.back();
    } else {
      shape.push_back(named_size(dim.name, usual_size(port, axis)));
    }
  }
  return shape;
}

}  // namespace sard::cli

// Sizes for the free dimensions of inputs that are made up.
#pragma once

#include "assignments.h"
#include "command.h"

namespace sard::cli {

using Shape = std::vector<int64_t>;

// Of dimensions that nothing forces.
struct UsualSizes {
  int64_t tokens;
  int64_t pixels;
  int64_t voxels;
  int64_t samples;
};

// Each is tried in turn, since a model may have fewer positions, or need a side of 256.
inline constexpr UsualSizes kUsualSizes[] = {
    {128, 224, 64, 16000}, {64, 256, 32, 512}, {1, 1, 1, 1}};

// Whether the name holds the word, in any case.
bool mentions(std::string_view name, std::string_view word);

class InputSizes {
 public:
  // `demands` has the model's entry for each port: see sard_model_input_demands.
  InputSizes(const std::vector<Port>& ports, const Json& demands, NamedDims given,
             const UsualSizes& usual);

  Shape shape_of(size_t input);
  // The tokens in a decoder's cache; 0 without one.
  int64_t past_length();
  // What was not given, by the dimension's name, or else by "INPUT:AXIS".
  const Json& chosen() const { return chosen_; }

 private:
  int64_t named_size(const std::string& name, int64_t otherwise);
  int64_t total_length();
  int64_t usual_size(const Port& port, size_t axis) const;

  const std::vector<Port>& ports_;
  const Json& demands_;
  NamedDims dims_;
  UsualSizes usual_;
  std::string past_name_;  // of the dimension along which the cache grows
  Json chosen_ = Json::object();
};

}  // namespace sard::cli

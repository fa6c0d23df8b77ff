// Elements for inputs that are made up: valid masks, positions and indices, and else random ones.
#pragma once

#include <random>

#include "input_sizes.h"

namespace sard::cli {

struct Surroundings {
  int64_t past_length;  // of a decoder's cache
  int64_t length;       // of the sequence in the model's first input
  int64_t index_limit;  // 0 if it is unknown
};

Value invent_value(const Port& port, const Shape& shape, const Surroundings& surroundings,
                   std::mt19937_64& generator);

}  // namespace sard::cli

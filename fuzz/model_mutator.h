// Changes a model's attributes, shapes, values and wiring, and keeps it well-formed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sard::fuzz {

enum class Numbers {
  kTame,     // small, so that two ways of computing a result agree
  kExtreme,  // the limits of each type too
};

// Has the contract of LLVMFuzzerCustomMutator.
size_t mutate_model(uint8_t* data, size_t size, size_t max_size, unsigned seed, Numbers numbers);

}  // namespace sard::fuzz

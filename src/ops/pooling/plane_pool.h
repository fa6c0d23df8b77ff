// Pooling of one plane after another, one axis at a time: maxima, sums and counts all separate.
#pragma once

#include "kernels/conv/pool.h"
#include "registry/operator.h"

namespace sard::ops {

class PlanePool {
 public:
  void prepare(PrepareContext& context, const kernels::Window& window);

  // These pool input 0 into output 0.
  void maximum(RunContext& context) const;
  void average(RunContext& context, kernels::Pooling pooling) const;
  void norm(RunContext& context, double power) const;

 private:
  template <class T, class Body>
  void for_each_plane(RunContext& context, const Body& body) const;

  kernels::Window window_;
  int64_t buffer_size_ = 0;  // elements in each of a worker's three buffers
  Scratch<std::byte> buffers_;
};

// The maxima and where they lie, as positions in the whole input.
void max_pool_with_indices(RunContext& context, const kernels::Window& window, bool column_major);

}  // namespace sard::ops

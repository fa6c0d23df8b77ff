// The discrete Fourier transform, in O(n log n) for every length.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "base/function_ref.h"
#include "registry/contexts.h"

namespace sard::ops {

// Forward transforms of many lines of one length: an operator's state from `prepare` to `run`.
// T is float or double.
template <class T>
class LineTransforms {
 public:
  using Complex = std::complex<T>;

  // Keeps its tables while the length, which must be positive, stays the same.
  void prepare(PrepareContext& context, int64_t length);

  int64_t length() const { return length_; }

  // For each line, `load` fills in length() elements, and `store` gets their transform.
  void run(RunContext& context, int64_t lines, bool is_real,
           FunctionRef<void(int64_t, Complex*)> load,
           FunctionRef<void(int64_t, const Complex*)> store) const;

 private:
  void make_tables(int64_t length);
  // Both overwrite `data` and `spare`, and return the one that holds the result.
  Complex* transform(Complex* data, Complex* spare) const;
  Complex* transform_by_radices(Complex* data, Complex* spare) const;

  int64_t length_ = 0;
  std::vector<int> radices_;  // the factors of roots_.size()
  Array<Complex> roots_;
  // A length with a large prime factor becomes a longer convolution with a chirp (Bluestein).
  Array<Complex> chirp_;
  Array<Complex> chirp_spectrum_;
  Scratch<Complex> buffers_;
};

// Checks the last axis of a signal, which holds a real number or a real and an imaginary part.
void require_real_or_complex(const Dims& shape);

}  // namespace sard::ops

#include "ops/signal/fft.h"

#include <bit>
#include <numbers>

namespace sard::ops {
namespace {

// Without the standard product's slow recovery of infinities.
template <class Complex>
Complex times(Complex left, Complex right) {
  return {left.real() * right.real() - left.imag() * right.imag(),
          left.real() * right.imag() + left.imag() * right.real()};
}

template <class Complex>
Complex times_i(Complex x) {
  return {-x.imag(), x.real()};
}

std::complex<double> unit_root(int64_t power, int64_t order) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(order));
}

// The transform of kRadix elements. Their roots of unity lie `step` apart in `roots`.
template <int kRadix, class Complex>
std::array<Complex, kRadix> butterfly(const Complex* x, int64_t step, const Complex* roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[step], x[0] - x[step]};
  } else if constexpr (kRadix == 4) {
    const Complex even_sum = x[0] + x[2 * step];
    const Complex even_difference = x[0] - x[2 * step];
    const Complex odd_sum = x[step] + x[3 * step];
    const Complex odd_difference = times_i(x[step] - x[3 * step]);
    return {even_sum + odd_sum, even_difference - odd_difference, even_sum - odd_sum,
            even_difference + odd_difference};
  } else {
    // Mirrored elements meet conjugate roots, so each pair needs only real factors.
    std::array<Complex, kRadix> y;
    y[0] = x[0];
    for (int in = 1; in < kRadix; ++in) y[0] += x[in * step];
#pragma GCC unroll 3
    for (int out = 1; out <= kRadix / 2; ++out) {
      Complex even = x[0];
      Complex odd = 0;
#pragma GCC unroll 3
      for (int in = 1; in <= kRadix / 2; ++in) {
        const Complex root = roots[in * out % kRadix * step];
        even += (x[in * step] + x[(kRadix - in) * step]) * root.real();
        odd += (x[in * step] - x[(kRadix - in) * step]) * root.imag();
      }
      y[out] = even + times_i(odd);
      y[kRadix - out] = even - times_i(odd);
    }
    return y;
  }
}

// One of Stockham's self-sorting passes. `done` is the product of the earlier passes' radices.
template <int kRadix, class Complex>
void stockham_pass(const Complex* __restrict from, Complex* __restrict to,
                   const Array<Complex>& table, int64_t done) {
  const Complex* roots = table.data();
  const int64_t step = table.size() / kRadix;
  for (int64_t block = 0; block < step; block += done) {
    for (int64_t at = 0; at < done; ++at) {
      const std::array<Complex, kRadix> y = butterfly<kRadix>(from + block + at, step, roots);
      Complex* results = to + block * kRadix + at;
      results[0] = y[0];
#pragma GCC unroll 6
      for (int out = 1; out < kRadix; ++out) {
        results[out * done] = block == 0 ? y[out] : times(y[out], roots[out * block]);
      }
    }
  }
}

// Returns what is left of `length` after the factors that have a butterfly.
int64_t split_into_radices(int64_t length, std::vector<int>& radices) {
  radices.clear();
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length;
}

}  // namespace

template <class T>
void LineTransforms<T>::prepare(PrepareContext& context, int64_t length) {
  if (length != length_) make_tables(length);
  buffers_ = context.reserve<Complex>(checked_mul(2, roots_.size(), context.threads().count()));
}

template <class T>
void LineTransforms<T>::make_tables(int64_t length) {
  *this = {};
  int64_t size = length;
  if (split_into_radices(length, radices_) != 1) {
    chirp_ = Array<Complex>(length);
    size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    split_into_radices(size, radices_);
  }
  roots_ = Array<Complex>(size);
  for (int64_t at = 0; at < size; ++at) roots_[at] = unit_root(at, size);
  if (!chirp_.empty()) {
    const Array<Complex> filter(size, 0);
    const Array<Complex> spare(size);
    for (int64_t at = 0, square = 0; at < length; ++at) {
      chirp_[at] = unit_root(square, 2 * length);
      filter[at] = filter[(size - at) % size] = std::conj(chirp_[at]) / static_cast<T>(size);
      square = (square + 2 * at + 1) % (2 * length);
    }
    chirp_spectrum_ =
        transform_by_radices(filter.data(), spare.data()) == filter.data() ? filter : spare;
  }
  length_ = length;
}

template <class T>
std::complex<T>* LineTransforms<T>::transform_by_radices(Complex* data, Complex* spare) const {
  int64_t done = 1;
  for (const int radix : radices_) {
    switch (radix) {
      case 2: stockham_pass<2>(data, spare, roots_, done); break;
      case 3: stockham_pass<3>(data, spare, roots_, done); break;
      case 4: stockham_pass<4>(data, spare, roots_, done); break;
      case 5: stockham_pass<5>(data, spare, roots_, done); break;
      default: stockham_pass<7>(data, spare, roots_, done);
    }
    std::swap(data, spare);
    done *= radix;
  }
  return data;
}

template <class T>
std::complex<T>* LineTransforms<T>::transform(Complex* data, Complex* spare) const {
  if (chirp_.empty()) return transform_by_radices(data, spare);
  const int64_t size = roots_.size();
  for (int64_t at = 0; at < length_; ++at) data[at] = times(data[at], chirp_[at]);
  std::fill(data + length_, data + size, 0);
  const Complex* spectrum = transform_by_radices(data, spare);
  // The inverse transform is the forward one between two conjugations.
  for (int64_t at = 0; at < size; ++at) {
    data[at] = std::conj(times(spectrum[at], chirp_spectrum_[at]));
  }
  Complex* result = transform_by_radices(data, spare);
  for (int64_t at = 0; at < length_; ++at) result[at] = times(std::conj(result[at]), chirp_[at]);
  return result;
}

template <class T>
void LineTransforms<T>::run(RunContext& context, int64_t lines, bool is_real,
                            FunctionRef<void(int64_t, Complex*)> load,
                            FunctionRef<void(int64_t, const Complex*)> store) const {
  const int64_t size = roots_.size();
  const int64_t grain = rows_per_task(8 * size);
  context.threads().for_each(ceil_div(lines, grain), [&](int64_t task, int worker) {
    Complex* data = context.scratch(buffers_) + size * 2 * worker;
    for (int64_t line = task * grain; line < std::min(lines, (task + 1) * grain); ++line) {
      load(line, data);
      Complex* spectrum = transform(data, data + size);
      if (is_real) {
        // These bins are their own conjugates. Rounding noise there would flip their phase at
        // random.
        spectrum[0].imag(0);
        if (length_ % 2 == 0) spectrum[length_ / 2].imag(0);
      }
      store(line, spectrum);
    }
  });
}

template class LineTransforms<float>;
template class LineTransforms<double>;

void require_real_or_complex(const Dims& shape) {
  SARD_REQUIRE(shape.rank() >= 2 && (shape.back().may_be(1) || shape.back().may_be(2)),
               "the signal's shape must end in 1 (real) or 2 (complex), but is {}", shape);
}

}  // namespace sard::ops

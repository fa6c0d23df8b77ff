#include "ops/movement/pieces.h"

#include "ops/common/strided_copy.h"

namespace sard::ops {

void Pieces::plan(const Tensor& whole, int axis) {
  pieces_.clear();
  rows_ = product(whole.shape(), 0, axis);
  inner_ = product(whole.shape(), axis + 1, whole.rank());
  row_length_ = whole.dim(axis) * inner_;
  filled_ = 0;
}

void Pieces::add(size_t index, int64_t length) {
  if (length > 0) pieces_.push_back({index, filled_, length * inner_});
  skip(length);
}

// Short rows go in bands, so that the whole tensor's part stays in cache while each piece is
// served.
template <class Copy>
void Pieces::for_each_band(Threads threads, const Copy& copy) const {
  if (rows_ == 1 || row_length_ > kStreamingGrain) {
    for (const Piece& piece : pieces_) copy(piece, 0, rows_, threads);
    return;
  }
  threads.for_range(rows_, rows_per_task(row_length_), [&](int64_t first, int64_t last) {
    for (const Piece& piece : pieces_) copy(piece, first, last - first, Threads());
  });
}

void Pieces::join(FunctionRef<const void*(size_t)> piece, Tensor& whole, Threads threads) const {
  const int64_t width = element_size(whole.type());
  for_each_band(threads, [&](const Piece& part, int64_t first, int64_t rows, Threads helpers) {
    const auto* from = static_cast<const std::byte*>(piece(part.index));
    copy_rows(whole.type(), from + first * part.length * width, part.length,
              whole.bytes() + (first * row_length_ + part.offset) * width, row_length_, rows,
              part.length, helpers);
  });
}

void Pieces::split(const Tensor& whole, FunctionRef<void*(size_t)> piece, Threads threads) const {
  const int64_t width = element_size(whole.type());
  for_each_band(threads, [&](const Piece& part, int64_t first, int64_t rows, Threads helpers) {
    auto* to = static_cast<std::byte*>(piece(part.index));
    copy_rows(whole.type(), whole.bytes() + (first * row_length_ + part.offset) * width,
              row_length_, to + first * part.length * width, part.length, rows, part.length,
              helpers);
  });
}

}  // namespace sard::ops
